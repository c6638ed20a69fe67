"""The correction where rows have covariates, or come from a survey."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.fisher.rowwise import Linear, linearised, share_gradient
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading.survey import Survey
from histmix_bayes.results.draws import spaced

_DRAWS, _BASES = 4000, (2, 25)

# Of a whole state: some functions' values, their gradient, and what each row adds beside that.
type Functions = Callable[[Floats], tuple[Floats, Floats, Floats | float]]


class Corrected(NamedTuple):
    """Draws of some functions with normal errors, and the degrees of freedom of their variances."""

    normal: Floats  # (draws, groups, functions in a group), such as (draws, samples, k)
    freedom: (
        Floats | None
    )  # (groups, groups), as `Survey.satterthwaite` gives; None without a design


def corrected_values(
    binned: Binned,
    cells: Cells,
    states: Floats,
    functions: Functions,
    group_size: int,
    rng: np.random.Generator,
    exact: Floats | None = None,
    widen: Callable[[Floats, Floats], Floats] = lambda draws, independent: draws,
) -> Corrected:
    """The one-step correction of `functions` of whole `states`, with the design's variance.

    A draw is f(state) + Σ w ψ + e, where w are the rows' weights, ψ their influence at that state,
    and e is normal with the linearised variance of Σ w ψ. `cells` has the known counts as the
    correction is to see them. Where the functions' `exact` (draws, functions) need no correction,
    those get only what the design adds. Each `group_size` functions share degrees of freedom.
    `widen` gets the one-step draws, and the same as if the rows had been drawn independently.
    """
    rows, k, design = binned.rows, binned.k, binned.survey
    survey = replace(design or Survey.simple(rows.counts), weights=rows.weights)
    given = cells.known_counts(k) - binned.labels_in_shares * binned.cells.known_counts(k)
    in_sample = np.eye(binned.layout.n_samples)[rows.samples]
    sample_means = in_sample.T * rows.weights / (rows.weights @ in_sample)[:, None]
    leverages = survey.leverages(np.hstack([in_sample, rows.covariates])) if design else None

    def at(whole: Floats) -> tuple[Floats, Linear, Floats]:
        """The functions' values, their influence, and its (rows, functions) weighted residuals."""
        values, gradient, beside = functions(whole)
        linear = linearised(rows, cells, given.clip(0), whole, gradient, rng)
        psi = linear.rows + beside
        residuals = rows.weights[:, None] * (psi - (sample_means @ psi)[rows.samples])
        return values, linear._replace(rows=psi), residuals

    def errors(cov: Floats, m: int) -> Floats:
        values, axes = np.linalg.eigh(cov)
        return rng.standard_normal((m, len(cov))) * np.sqrt(values.clip(0)) @ axes.T

    def by_group(values: Floats) -> Floats:
        return values.reshape(*values.shape[:-1], -1, group_size)

    if exact is not None:
        _, linear, residuals = at(states.mean(axis=0))
        cov = survey.covariance(residuals, leverages)
        added = errors(cov - (linear.rows.T * rows.counts) @ linear.rows, len(exact))
        drawn = by_group(exact + (rows.weights - rows.counts) @ linear.rows + added)
    else:
        bases, parts = spaced(states, int(np.clip(2e5 / len(rows.counts), *_BASES))), []
        for values, linear, residuals in map(at, bases):
            cov = survey.covariance(residuals, leverages)
            covs = [cov, (linear.rows.T * rows.counts) @ linear.rows] if design else [cov]
            centre = values + rows.weights @ linear.rows + linear.given
            parts.append(
                [centre + errors(c + linear.given_cov, _DRAWS // len(bases)) for c in covs]
            )
        both = by_group(np.hstack(parts))
        drawn = widen(rng.permutation(both[0]), both[-1])
    if leverages is None:
        return Corrected(drawn, None)

    freedom = survey.satterthwaite(by_group(residuals**2).sum(axis=2), leverages)
    # The variance that priors and reference rows add is not estimated from the units.
    from_units = np.maximum(np.diag(cov), rows.counts @ linear.rows**2) + 1e-100
    known, estimated = (by_group(v).sum(axis=1) for v in (np.diag(linear.given_cov), from_units))
    np.fill_diagonal(freedom, np.diag(freedom) * (1 + known / estimated) ** 2)
    return Corrected(drawn, freedom)


def shares_and_coefficients(binned: Binned) -> Functions:
    """The shares averaged over the rows, the logarithms of the weights, and the slopes."""
    rows, layout, k = binned.rows, binned.layout, binned.k
    n_weights, sizes = layout.n_samples * k, np.bincount(rows.samples, rows.counts)

    def functions(whole: Floats) -> tuple[Floats, Floats, Floats]:
        before = rows.chances(whole)[0]
        shares, gradient = share_gradient(before, rows.samples, rows.covariates, rows.counts)
        # Adding a constant to all populations' coefficients changes nothing, so it is left out.
        gradient = np.hstack([gradient, np.kron(np.eye(len(gradient) // k), np.eye(k) - 1 / k)])
        beside = np.zeros(
            (len(before), gradient.shape[1])
        )  # other rows would have other covariates
        places = rows.samples[:, None].astype(np.intp) * k + np.arange(k)
        np.put_along_axis(
            beside, places, (before - shares[rows.samples]) / sizes[rows.samples, None], 1
        )
        values = [shares, np.log(whole[: layout.n_samples]), whole[layout.n_rows :]]
        bins = [n_weights] * (layout.n_rows * k - n_weights)
        return np.vstack(values).ravel(), np.insert(gradient, bins, 0, axis=0), beside

    return functions
