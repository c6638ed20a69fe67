"""The correction where rows have covariates, or come from a survey."""

from collections.abc import Callable, Iterator

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.efficiency.rowwise import Linear, linearised, share_gradient
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading.survey import Survey
from histmix_bayes.results.draws import spaced

_DRAWS, _BASES = 4000, (2, 25)

# Of a whole state: some functions' values, their gradient, and what each row adds beside that.
type Functions = Callable[[Floats], tuple[Floats, Floats, Floats | float]]


def corrected_values(
    binned: Binned,
    cells: Cells,
    states: Floats,
    functions: Functions,
    rng: np.random.Generator,
    exact: Floats | None = None,
) -> Floats:
    """(draws, functions), from whole `states`, with the error that the rows' design gives.

    `cells` has the known counts as the correction is to see them. Where the functions' `exact`
    draws need no correction, those get only what the design adds.
    """
    rows, k = binned.rows, binned.k
    survey = (binned.beside and binned.beside.survey) or Survey.simple(rows.counts)
    given = cells.known_counts(k) - binned.labels_in_shares * binned.cells.known_counts(k)

    def at(bases: Floats) -> Iterator[tuple[Floats, Linear, Floats]]:
        for whole in bases:
            values, gradient, beside = functions(whole)
            linear = linearised(rows, cells, given.clip(0), whole, gradient, rng)
            linear = linear._replace(rows=linear.rows + beside)
            yield values, linear, survey.covariance(rows.weights[:, None] * linear.rows)

    def errors(cov: Floats, m: int) -> Floats:
        values, axes = np.linalg.eigh(cov)
        normals = rng.standard_normal((m, len(cov))) * np.sqrt(values.clip(0)) @ axes.T
        freedom = max(survey.freedom, 2)
        return normals * np.sqrt(freedom / rng.chisquare(freedom, (m, 1)))

    if exact is not None:
        _, linear, cov = next(at(states.mean(axis=0, keepdims=True)))
        cov -= (linear.rows.T * rows.counts) @ linear.rows
        return exact + (rows.weights - rows.counts) @ linear.rows + errors(cov, len(exact))
    bases = spaced(states, int(np.clip(2e5 / len(rows.counts), *_BASES)))
    drawn = [
        values
        + rows.weights @ linear.rows
        + linear.given
        + errors(cov + linear.given_cov, _DRAWS // len(bases))
        for values, linear, cov in at(bases)
    ]
    return rng.permutation(np.vstack(drawn))


def shares_and_coefficients(binned: Binned) -> Functions:
    """The shares averaged over the rows, the logarithms of the weights, and the slopes."""
    rows, layout, k = binned.rows, binned.layout, binned.k
    n_weights, sizes = layout.n_samples * k, np.bincount(rows.samples, rows.counts)

    def functions(whole: Floats) -> tuple[Floats, Floats, Floats]:
        before = rows.chances(whole)[0]
        shares, gradient = share_gradient(before, rows.samples, rows.covariates, rows.counts)
        gradient = np.hstack([gradient, np.eye(len(gradient))])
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
