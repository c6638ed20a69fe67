"""The influence function row by row, for rows that have covariates or come from a survey.

The parameters are the logarithms of a state's entries, and then the slopes of any covariates.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from histmix_bayes.fisher.expectation import design
from histmix_bayes.fisher.information import confounding_directions, known_information, solve
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import TINY, Floats, Ints
from histmix_bayes.kernels.regression import SLOPE_SD
from histmix_bayes.kernels.responsibilities import responsibilities

_DESIGN_ROWS, _MOST_BINS = 6000, 500
_DAMPING = 0.05  # in rows, for each bin


class Rows(NamedTuple):
    """A table's rows, unmerged. Blank ones, and labelled ones outside the shares, count as 0."""

    cells: Cells
    cell_of: Ints
    labels: Ints  # -1 where unknown
    counts: Floats  # as the posterior has them
    weights: Floats  # as the survey has them, with the same sum
    covariates: Floats  # (rows, terms)

    @property
    def samples(self) -> Ints:
        return self.cells.samples[self.cell_of]

    def chances(self, whole: Floats) -> tuple[Floats, Floats]:
        """(rows, k) probabilities of the populations, before and after the row is seen."""
        state, slopes = np.split(whole, [self.cells.layout.n_rows])
        members = responsibilities(self.cells, state)[0][self.cell_of]
        before, after = (tilted(a, self.covariates, slopes) for a in (state[self.samples], members))
        return before, np.where(
            self.labels[:, None] < 0, after, np.eye(whole.shape[1])[self.labels]
        )


class Linear(NamedTuple):
    """Some functions of the parameters, to first order."""

    rows: Floats  # (rows, functions): what a row of weight 1 adds
    given: Floats  # what known counts and priors add
    given_cov: Floats


def tilted(weights: Floats, covariates: Floats, slopes: Floats) -> Floats:
    """(rows, k) weights, moved by each row's covariates."""
    if not len(slopes):
        return weights
    return softmax(np.log(np.maximum(weights, TINY)) + covariates @ slopes, axis=1)


def share_gradient(
    before: Floats, samples: Ints, covariates: Floats, sizes: Floats
) -> tuple[Floats, Floats]:
    """The (samples, k) means of rows' weights, and their gradient for log weights and slopes."""
    n_samples, k = samples.max() + 1, before.shape[1]
    shares, gradient = (
        np.zeros((n_samples, k)),
        np.zeros((n_samples + covariates.shape[1], k, n_samples, k)),
    )
    for s in range(n_samples):
        own, parts = before[samples == s], sizes[samples == s] / sizes[samples == s].sum()
        shares[s] = parts @ own
        for e, term in zip(
            [s, *range(n_samples, len(gradient))], [1, *covariates[samples == s].T], strict=True
        ):
            gradient[e, :, s] = np.diag(parts * term @ own) - (own.T * parts * term) @ own
    return shares, gradient.reshape(-1, shares.size)


def linearised(
    rows: Rows,
    pooled: Cells,
    given: Floats,
    whole: Floats,
    gradient: Floats,
    rng: np.random.Generator,
) -> Linear:
    """The influence on functions with this (parameters, functions) gradient.

    `pooled` are the unlabelled cells and all known counts. Of those, `given` are not among `rows`.
    """
    layout, k = pooled.layout, whole.shape[1]
    n_samples, (state, slopes) = layout.n_samples, np.split(whole, [layout.n_rows])
    before, after = rows.chances(whole)
    wanted = gradient[n_samples * k : state.size].any(axis=1)
    if wanted.size <= _MOST_BINS:
        bins = np.eye(wanted.size)
    else:
        mixed = confounding_directions(layout, state)[n_samples * k :, n_samples * (k - 1) :]
        bins = np.hstack([mixed.toarray(), np.eye(wanted.size)[:, wanted]])
    basis = np.vstack([np.zeros((n_samples * k, bins.shape[1])), bins]).reshape(*state.shape, -1)
    basis -= layout.totals(state[..., None] * basis)

    def scores(cells: Cells, cell_of: Ints, z: Floats, surplus: Floats, members: Floats) -> Floats:
        terms = np.hstack([np.eye(n_samples)[cells.samples[cell_of]], z])
        along = sum(members[:, [j]] * (cells.indicators @ basis[:, j])[cell_of] for j in range(k))
        return np.hstack([(terms[:, :, None] * surplus[:, None]).reshape(len(z), -1), along])

    # The unlabelled rows' information is expected under the model, with covariates at random.
    free = rows.counts * (rows.labels < 0)
    shares = share_gradient(before, rows.samples, rows.covariates[:, :0], free + 1e-12)[0]
    expected = design(pooled, np.vstack([shares, state[n_samples:]]), _DESIGN_ROWS, rng)
    repeats = 1 + (expected.weights * _DESIGN_ROWS / pooled.n).astype(int) * bool(len(slopes))
    cell_of = np.arange(len(repeats)).repeat(repeats)
    samples, order = expected.cells.samples[cell_of], np.argsort(rows.samples, kind="stable")
    sizes = np.bincount(rows.samples, free)
    places = (sizes.cumsum() - sizes)[samples] + rng.random(len(samples)) * sizes[samples]
    donors = order[np.searchsorted(free[order].cumsum()[:-1], places, side="right")]
    joint = expected.members[cell_of] * before[donors] / shares[samples]
    members, weights = (
        joint / joint.sum(axis=1, keepdims=True),
        joint.sum(axis=1) * expected.weights[cell_of],
    )
    each = scores(
        expected.cells, cell_of, rows.covariates[donors], members - before[donors], members
    )
    information = (each.T * weights / repeats[cell_of]) @ each

    known = np.flatnonzero(rows.counts * (rows.labels >= 0))
    if len(known):
        own = rows.cell_of[known], rows.covariates[known], (after - before)[known], 0 * after[known]
        each = scores(rows.cells, *own)
        information += (each.T * rows.counts[known]) @ each
    # Known counts inform through their own entries, and the slopes' prior through the slopes.
    entries = np.zeros((*state.shape, len(information)))
    entries[..., -basis.shape[2] :] = basis
    entries[:n_samples, :, : n_samples * k] = np.eye(n_samples * k).reshape(n_samples, k, -1)
    entries[:n_samples] -= (state[:n_samples, :, None] * entries[:n_samples]).sum(1, keepdims=True)
    entries, slope_places = entries.reshape(state.size, -1), n_samples * k + np.arange(slopes.size)
    told = known_information(pooled, state) + _DAMPING + 0.1 * expected.resolution
    told[: n_samples * k] = (layout.totals(given) * state)[:n_samples].ravel() + 1e-6
    information += (entries.T * told) @ entries
    information[slope_places, slope_places] += SLOPE_SD**-2

    right = entries.T @ gradient[: state.size]
    right[slope_places] += gradient[state.size :]
    solution = solve(information + 1e-9 * np.diag(np.diag(information)), right)
    by_entry, by_slope = entries @ solution, solution[slope_places]
    by_row = by_entry.reshape(*state.shape, -1).copy()
    by_weight, by_row[:n_samples] = by_row[:n_samples].copy(), 0
    psi = np.zeros((len(after), gradient.shape[1]))
    for j in range(k):
        logits = by_weight[rows.samples, j] + rows.covariates @ by_slope[j::k]
        psi += (after - before)[:, [j]] * logits
        psi += after[:, [j]] * (rows.cells.indicators @ by_row[:, j])[rows.cell_of]
    step = given.ravel() @ by_entry - slopes.ravel() @ by_slope / SLOPE_SD**2
    cov = (by_entry.T * given.ravel()) @ by_entry + by_slope.T @ by_slope / SLOPE_SD**2
    return Linear(psi, step, cov)
