"""Samples whose histograms may not be the others': slightly shifted, or wholly different."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import softmax

from histmix_bayes.fisher.correction import project_to_simplex
from histmix_bayes.fisher.identification import fixes_shares
from histmix_bayes.fisher.quick import quick_draws
from histmix_bayes.goodness_of_fit.constants import SMOOTHING
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats, Layout
from histmix_bayes.kernels.moments import to_scores
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.responsibilities import responsibilities
from histmix_bayes.kernels.separation import mean_ranks
from histmix_bayes.sensitivity.constants import (
    LIKELY_SHIFT,
    MATERIAL_SHIFT,
    MOST_CELLS,
    SHIFT_PRIOR,
)
from histmix_bayes.sensitivity.ranges import Alternative, Departure

_MOST_NUISANCE = 300  # with more probabilities, the histograms may change only as shifts would
_MOST_COLUMNS = 32  # that have a shift of their own


def small_shifts(
    cells: Cells, state: Floats, draws: Floats, has_reference: bool, rng: np.random.Generator
) -> tuple[Alternative, Floats]:
    """The (m, samples, k) `draws`, moved by the shifts of each sample that the rows leave open.

    The log-likelihood is taken as quadratic about the mode, so that a shift's posterior is a
    mixture of normals. Shifts are relative, so in each draw one sample stays where it is, unless
    labelled rows fix the histograms.

    The second result has a weight for each sample. It rises from 0 to 1 as a shift becomes likely
    and moves a share, so that the approximation matters.
    """
    layout, n_samples = cells.layout, cells.layout.n_samples
    cells = cells.informed  # the default prior is left out: a shift could undo its smoothing
    state = run_em(cells, state, SMOOTHING, 1e-3, 100).state
    shifts = _directions(layout, state)
    if len(shifts) <= _MOST_NUISANCE:
        basis = np.eye(len(shifts))
    else:
        basis, shifts = shifts, np.eye(shifts.shape[1])
    known = (SMOOTHING + cells.known_counts(state.shape[1]))[n_samples:].ravel()
    shared, parts = (basis.T * known) @ basis + 1e-6 * np.eye(basis.shape[1]), []
    for s in range(n_samples):
        part = _Quadratic.of(
            cells.with_counts(cells.counts * (cells.samples == s)), state, basis, rng
        )
        shared += part.information
        parts.append(part._replace(information=part.information @ shifts))

    inverse, follows = np.linalg.inv(shared), np.array([part.follows for part in parts])
    anchors = rng.choice(n_samples, len(draws), p=cells.sizes / cells.n)
    moves, absorbed, probabilities = np.zeros(draws.shape), np.zeros((len(draws), len(shared))), []
    for s, (score, information, _) in enumerate(parts):
        taken = inverse @ information  # by the shared histograms
        drawn, probability = _posterior(
            score @ shifts, (shifts - taken).T @ information, len(draws), rng
        )
        drawn[(anchors == s) & (not has_reference)] = 0
        moves[:, s] = drawn @ (follows[s] @ shifts).T
        absorbed += drawn @ taken.T
        probabilities.append(probability)
    moves -= np.tensordot(absorbed, follows, (1, 2))
    shifted = moves.any(axis=(1, 2))
    shares = project_to_simplex(draws + moves)[shifted] if shifted.any() else draws
    sizes = (np.sqrt((moves**2).mean(axis=0)) / (draws.std(axis=0) + 1e-12)).max(axis=1)
    too_large = np.interp(probabilities, LIKELY_SHIFT, (0, 1)) * np.interp(
        sizes, MATERIAL_SHIFT, (0, 1)
    )
    return Alternative(Departure.SMALL_SHIFTS, shifted.mean(), shares), too_large


class _Quadratic(NamedTuple):
    """One sample's profile log-likelihood of a change in the histograms, to second order."""

    score: Floats  # (directions,)
    information: Floats  # (directions, directions)
    follows: Floats  # (k, directions): the derivative of its estimated shares

    @classmethod
    def of(
        cls, cells: Cells, state: Floats, basis: Floats, rng: np.random.Generator
    ) -> "_Quadratic":
        """`basis` (bins · k, directions) has the changes of the bins' log-probabilities."""
        layout, k, theta = cells.layout, state.shape[1], state[cells.samples[0]]
        changes = np.vstack([np.zeros((layout.n_samples * k, basis.shape[1])), basis])
        changes = changes.reshape(*state.shape, -1)
        changes -= layout.totals(state[..., None] * changes)
        few = cells.thinned(MOST_CELLS, rng)
        posterior = responsibilities(few, state)[0]
        weights = few.counts[:, None] * cells.n / few.n
        bins = sum(posterior[:, [j]] * (few.indicators @ changes[:, j]) for j in range(k))
        shares = posterior - theta
        spread = np.diag(theta) - np.outer(theta, theta)
        both = (shares * weights).T @ bins
        taken = np.linalg.pinv((shares * weights).T @ shares + k * spread, hermitian=True) @ both
        counts = run_em(replace(cells, known=None), state, max_cycles=0).counts
        score = to_scores(layout, state, counts)[layout.n_samples * k :, 0] @ basis
        return cls(score, (bins * weights).T @ bins - both.T @ taken, -spread @ taken)


def shift_slopes(bins: Floats) -> Floats:
    """The derivative in δ of (bins, ...) probabilities, as their sums F go to Φ(Φ⁻¹(F) − δ)."""
    heights = stats.norm.pdf(stats.norm.ppf(bins.cumsum(axis=0)[:-1].clip(0, 1)))
    return -np.diff(heights, axis=0, prepend=0, append=0)


def _directions(layout: Layout, state: Floats) -> Floats:
    """(bins · k, directions): how log-probabilities change as normal scores are shifted.

    The directions are all columns at once, each population, and each of the most informative
    columns. All but the first have half the size.
    """
    slopes = [shift_slopes(bins) / bins for bins in np.split(state, layout.first_rows)[1:]]
    means = mean_ranks(layout, state)
    axis, k = np.linalg.svd(means, full_matrices=False)[0][:, 0], state.shape[1]
    oriented = np.vstack(slopes) * np.repeat(np.sign(axis), layout.levels)[:, None]
    histogram = np.repeat(np.arange(len(axis)), layout.levels)[:, None, None]
    each = histogram == np.argsort(-np.abs(axis), kind="stable")[:_MOST_COLUMNS]
    parts = [np.ones((1, 1, 1)), 0.5 * np.eye(k)[None], 0.5 * each]
    return np.dstack([oriented[..., None] * part for part in parts]).reshape(oriented.size, -1)


def _posterior(
    score: Floats, information: Floats, m: int, rng: np.random.Generator
) -> tuple[Floats, float]:
    """(m, directions) draws of a shift, and the probability that it is not 0."""
    values, axes = np.linalg.eigh((information + information.T) / 2)
    values, score = np.maximum(values, 0), score @ axes
    sizes, prior = np.array([*SHIFT_PRIOR.items()]).T
    variances = sizes[:, None] ** 2 / (1 + sizes[:, None] ** 2 * values)
    evidence = (score**2 * variances - np.log1p(sizes[:, None] ** 2 * values)).sum(axis=1) / 2
    probabilities = softmax(evidence + np.log(prior))
    drawn = variances[rng.choice(len(sizes), m, p=probabilities)]
    shifts = (drawn * score + np.sqrt(drawn) * rng.standard_normal(drawn.shape)) @ axes.T
    return shifts, 1 - probabilities[0]


def samples_alone(
    cells: Cells,
    state: Floats,
    draws: Floats,
    probabilities: Floats,
    prior: Prior,
    rng: np.random.Generator,
    advance: Callable[[float], object],
) -> Alternative:
    """The (m, samples, k) `draws`, with each sample's replaced by those of a fit to it alone.

    That is done with the (samples,) `probabilities`, where one sample identifies its shares.
    """
    layout, draws, k = replace(cells.layout, n_samples=1), draws.copy(), state.shape[1]
    for s in np.flatnonzero(probabilities):
        rows = cells.samples == s
        alone = Cells.count(layout, cells.codes[rows], cells.counts[rows])
        state_rows = np.r_[s, cells.layout.n_samples : len(state)]
        if cells.user_prior is not None:
            alone = replace(alone, user_prior=cells.user_prior[state_rows])
        if fixes_shares(alone, k):
            shares = quick_draws(alone, prior.concentrations(alone, k), state[state_rows], rng)
            replaced = rng.random(len(draws)) < probabilities[s] / probabilities.max()
            draws[replaced, s] = rng.choice(shares[:, 0], replaced.sum())
        advance(1 / np.count_nonzero(probabilities))
    return Alternative(Departure.LARGE_SHIFTS, probabilities.max(), draws)
