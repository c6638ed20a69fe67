"""Scores, the Fisher information I, and the efficient information J̃ of the shares.

The parameters are the logarithms of a state's entries, and then the slopes of any covariates. For a
row with responsibilities r, prior probabilities p and covariates z, the scores s are

    rⱼ − pⱼ                            for its sample's weight of population j,
    rⱼ (1[x_c = m] − ω[j, c, m])       for bin m of each column c that it has,
    z (rⱼ − pⱼ)                        for the slopes.

So they are its expected label counts, centred, whether columns are tied or missing. I = Σ E[s s′]
over the rows, and J̃ = (I_θθ − I_θω I_ωω⁻¹ I_ωθ) / n is the information left for the shares when the
histograms are unknown (Gassiat, Rousseau and Vernet 2018). It is computed as the inverse of the
shares' block of n I⁻¹.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg.blas import dtrsm

from histmix_bayes.fisher.constants import MOST_NEIGHBOURS, ROUNDING_RIDGE, SIMULATION_RIDGE
from histmix_bayes.fisher.expectation import (
    ExpectedRows,
    expected_rows,
    expected_rows_with_covariates,
)
from histmix_bayes.fisher.rows import Rows, slope_scores
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.constants import SLOPE_SD
from histmix_bayes.kernels.layout import Floats, Ints, Layout
from histmix_bayes.kernels.moments import centre, second_moment, to_scores, weight_gradient
from histmix_bayes.kernels.responsibilities import responsibilities


class _Blocks(NamedTuple):
    """I, for the weights and for q directions of the parameters that all samples have in common.

    A row scores only for its own sample's weights, so their part is block diagonal.
    """

    weights: Floats  # (samples, k, k)
    cross: Floats  # (samples · k, q)
    common: Floats  # (q, q)


class Information:
    """The Fisher information as its Cholesky factor L, with I = L L′.

    The samples' weights are eliminated one sample at a time, so the factor's cost is linear in
    their number. The largest weight of each is held fixed, since the others determine it.
    """

    def __init__(self, blocks: _Blocks, directions: sparse.sparray, weights: Floats) -> None:
        """`directions` is (parameters but the weights, q), and `weights` is (samples, k)."""
        n_samples, k = weights.shape
        free = np.arange(k) != weights.argmax(axis=1)[:, None]
        scale = free / np.sqrt(np.maximum(np.einsum("sjj->sj", blocks.weights), 1e-290))
        scaled = blocks.weights * scale[:, :, None] * scale[:, None]
        scaled[:, np.arange(k), np.arange(k)] = 1 + ROUNDING_RIDGE
        self._inverse_roots = np.linalg.inv(np.linalg.cholesky(scaled)) * scale[:, None]
        cross = self._inverse_roots @ blocks.cross.reshape(n_samples, k, -1)
        self._cross = cross.reshape(weights.size, -1)

        schur = blocks.common - self._cross.T @ self._cross
        schur.flat[:: len(schur) + 1] += ROUNDING_RIDGE * np.diag(blocks.common) + 1e-290
        self._upper, self._directions = np.linalg.cholesky(schur).T, directions

    def whitened(self, gradient: Floats) -> Floats:
        """Z = L⁻¹ ∇g for a (parameters, functions) gradient, so that Z′Z = ∇g′ I⁻¹ ∇g."""
        n_weights = len(self._cross)
        weights = self._by_sample(self._inverse_roots, gradient[:n_weights])
        rest = self._directions.T @ gradient[n_weights:] - self._cross.T @ weights
        return np.vstack([weights, dtrsm(1.0, self._upper, rest, trans_a=True)])

    def solved(self, whitened: Floats) -> Floats:
        """(parameters, functions): I⁻¹ ∇g = L′⁻¹ Z."""
        n_weights = len(self._cross)
        rest = dtrsm(1.0, self._upper, whitened[n_weights:])
        weights = self._by_sample(self._inverse_roots.mT, whitened[:n_weights] - self._cross @ rest)
        return np.vstack([weights, self._directions @ rest])

    @staticmethod
    def _by_sample(blocks: Floats, right: Floats) -> Floats:
        return (blocks @ right.reshape(*blocks.shape[:2], -1)).reshape(right.shape)


def fisher_information(
    data: Cells,
    parameters: Floats,
    rng: np.random.Generator,
    n_expected: int,
    most_bins: int,
    damping: float = 0.0,
    *,
    known: Floats | None = None,
    rows: Rows | None = None,
    gradient: Floats | None = None,
) -> Information:
    """I under the model's own distribution, for a table shaped like `data`.

    Parameters
    ----------
    parameters : (state rows + terms, k)
        A state, and then the slopes of the covariates of `rows`, if there are any.
    n_expected
        Expectations are exact on up to this many possible cells, and simulated beyond.
    most_bins
        With more bin probabilities than this, only some changes of the histograms are allowed for:
        those that can pass for a change of shares, and those that `gradient` depends on.
    damping
        Is added to the information about each bin, as if that many rows were known.
    known : (state rows, k)
        The label counts of rows whose population is known; by default, those of `data`.
    """
    layout, k = data.layout, parameters.shape[1]
    state, slopes = parameters[: layout.n_rows], parameters[layout.n_rows :]
    weights, free = state[: layout.n_samples], _free_bins(layout, state)
    known = data.known_counts(k) if known is None else known
    n_bins = state.size - weights.size

    if n_bins <= most_bins and not len(slopes):
        expected = expected_rows(data, state, n_expected, rng)
        blocks = _from_label_counts(expected, state, known, damping, free)
        picked = np.ones(len(free)), free - weights.size, np.arange(len(free) + 1)
        return Information(blocks, sparse.csc_array(picked, (n_bins, len(free))), weights)

    if n_bins <= most_bins:
        directions = _bin_directions(layout, state, free)
    else:
        wanted = free[:0] if gradient is None else free[gradient[free].any(axis=1)]
        parts = [_confounding_directions(layout, state), _bin_directions(layout, state, wanted)]
        directions = sparse.hstack(parts, format="csr")
    if rows is None or not len(slopes):
        expected = expected_rows(data, state, n_expected, rng)
        priors, covariates = state[expected.cells.samples], np.empty((len(expected.weights), 0))
        blocks = _from_scores(expected, priors, covariates, directions, state, known, damping)
        return Information(blocks, directions, weights)

    # With covariates a labelled row informs the slopes too, so it is no longer just a known count.
    labelled, tallies = _labelled_rows(rows, parameters)
    known = np.vstack([(known[: len(weights)] - tallies).clip(0), known[len(weights) :]])
    with_covariates = expected_rows_with_covariates(data, rows, parameters, n_expected, rng)
    blocks, last = _from_scores(*with_covariates, directions, state, known, damping), -slopes.size
    blocks.weights[:] += labelled.weights
    blocks.cross[:, last:] += labelled.cross
    blocks.common[last:, last:] += labelled.common + np.eye(slopes.size) / SLOPE_SD**2
    directions = sparse.block_diag([directions, sparse.eye_array(slopes.size)], format="csr")
    return Information(blocks, directions, weights)


def efficient_information(theta: ArrayLike, omega: ArrayLike, tied: bool = False) -> Floats:
    """The efficient information J̃ that one row holds about the first k − 1 shares.

    Parameters
    ----------
    theta : (k,) array_like
        The shares.
    omega : (k, columns, bins) array_like
        Each population's bin probabilities. Bins may be empty, or padding.
    tied : bool
        Whether all columns are known to share one histogram within a population.

    Returns
    -------
    (k - 1, k - 1) ndarray
        Exact on up to 2²¹ possible cells. Beyond that it is simulated, with a fixed seed.

    Examples
    --------
    Where the bins reveal the population, 1 / J̃ is θ(1 − θ), as with known labels.

    >>> omega = [[[1, 0]] * 3, [[0, 1]] * 3]
    >>> round(1 / hb.efficient_information([0.3, 0.7], omega).item(), 3)
    0.21
    """
    theta, omega = np.asarray(theta, float), np.asarray(omega, float)
    if theta.ndim != 1 or len(theta) < 2 or (theta <= 0).any() or not np.isclose(theta.sum(), 1):
        raise ValueError(f"theta must be two or more positive shares that sum to 1, not {theta}.")
    if omega.ndim != 3 or len(omega) != len(theta):
        raise ValueError(f"omega must have shape ({len(theta)}, columns, bins), not {omega.shape}.")
    if (omega < 0).any() or not np.allclose(omega.sum(axis=2), 1, atol=1e-6):
        raise ValueError("Each histogram in omega must be non-negative and sum to 1.")
    if tied and not np.allclose(omega, omega[:, :1]):
        raise ValueError("With tied=True, omega must be the same in every column.")

    d = omega.shape[1]
    levels = omega.shape[2] - (omega.any(axis=0)[:, ::-1]).argmax(axis=1)
    layout = Layout((int(levels[0]),), (0,) * d) if tied else Layout.untied(levels)
    one_row = Cells.count(layout, np.zeros((1, d), np.int16))
    size = 2**21 if np.log2(levels).sum() <= 21 else min(2**18, 2**24 // d)
    state = layout.join(theta, omega[:, :, : levels.max()])
    information = fisher_information(one_row, state, np.random.default_rng(0), size, 5000)
    root = information.whitened(weight_gradient(layout, state)[:, :-1])
    return np.linalg.pinv(root.T @ root, hermitian=True)


def scores(cells: Cells, state: Floats) -> Floats:
    """(cells, rows, k): one individual's score for the logarithm of each entry of `state`."""
    counts = cells.indicators.toarray().T[:, None, :] * responsibilities(cells, state)[0].T
    return to_scores(cells.layout, state, counts).T.reshape(-1, *state.shape)


def centred(layout: Layout, state: Floats, changes: Floats) -> Floats:
    """(rows, k, ...) changes of the log state, shifted so that each Dirichlet vector sums to 1."""
    return changes - layout.totals(state[:, :, None] * changes)


def _from_label_counts(
    expected: ExpectedRows, state: Floats, known: Floats, damping: float, free: Ints
) -> _Blocks:
    """I for the `free` bins, from the compiled second moment of the label counts. It is quick."""
    layout, k = expected.cells.layout, state.shape[1]
    moment = second_moment(expected.cells, expected.weights, expected.responsibilities)
    diagonal = np.einsum("pp->p", moment)  # a view
    diagonal += _known_information(layout, state, known).ravel()
    rounding = ROUNDING_RIDGE * diagonal  # centring cancels terms of this size
    centre(layout, state, moment)
    diagonal += rounding
    diagonal[free] += SIMULATION_RIDGE * expected.resolution + damping

    n_weights = layout.n_samples * k
    weights = moment[:n_weights, :n_weights].reshape(layout.n_samples, k, -1, k)
    cross, common = moment[:n_weights].take(free, 1), moment[free].take(free, 1)
    return _Blocks(np.einsum("sjsl->sjl", weights), cross, common)


def _from_scores(
    expected: ExpectedRows,
    priors: Floats,
    covariates: Floats,
    directions: sparse.csr_array,
    state: Floats,
    known: Floats,
    damping: float,
) -> _Blocks:
    """I for centred (bins · k, q) `directions` and then the slopes, from the rows' scores."""
    cells, chances = expected.cells, expected.responsibilities
    n_samples, k, q = cells.layout.n_samples, state.shape[1], directions.shape[1]
    roots = np.sqrt(expected.weights)[:, None]
    residuals = (chances - priors) * roots
    common = np.zeros((len(chances), q + covariates.shape[1] * k))
    common[:, q:] = slope_scores(covariates, residuals)
    for j in range(k):
        of_population = directions[j::k]
        used = np.flatnonzero(np.bincount(of_population.indices))
        table = np.vstack([np.zeros((n_samples, len(used))), of_population[:, used].toarray()])
        common[:, used] = chances[:, [j]] * roots * cells.sums(table)
    blocks = _cross_products(cells.samples, residuals, common, n_samples)

    on_weights, on_bins = np.split(_known_information(cells.layout, state, known), [n_samples])
    by_label = np.eye(k) - state[:n_samples, None]  # the score of a row of each known label
    blocks.weights[:] += (by_label.mT * on_weights[:, None]) @ by_label
    on_bins = on_bins.reshape(-1, 1) + SIMULATION_RIDGE * expected.resolution + damping
    blocks.common[:q, :q] += (directions.T @ directions.multiply(on_bins)).toarray()
    return blocks


def _labelled_rows(rows: Rows, parameters: Floats) -> tuple[_Blocks, Floats]:
    """The labelled rows' information on the weights and slopes, and their (samples, k) counts."""
    n_samples, k = rows.cells.layout.n_samples, parameters.shape[1]
    kept = np.flatnonzero(rows.counts * (rows.labels >= 0))
    samples, labels, counts = rows.samples[kept], rows.labels[kept], rows.counts[kept]
    residuals = np.eye(k)[labels] - rows.prior_probabilities(parameters)[kept]
    residuals *= np.sqrt(counts)[:, None]
    tallies = np.zeros((n_samples, k))
    np.add.at(tallies, (samples, labels), counts)
    slopes = slope_scores(rows.covariates[kept], residuals)
    return _cross_products(samples, residuals, slopes, n_samples), tallies


def _cross_products(samples: Ints, weights: Floats, common: Floats, n_samples: int) -> _Blocks:
    """Σ s s′ of (rows, k) scores for the sample's weights and (rows, q) scores for the rest."""
    n, k = weights.shape
    places = samples.astype(np.intp)[:, None] * k + np.arange(k)
    entries = weights.ravel(), places.ravel(), k * np.arange(n + 1)
    by_sample = sparse.csc_array(entries, (n_samples * k, n))
    return _Blocks((by_sample @ weights).reshape(-1, k, k), by_sample @ common, common.T @ common)


def _known_information(layout: Layout, state: Floats, known: Floats) -> Floats:
    """(rows, k): the expected label counts of the rows whose population is known.

    A bin that holds part of such a row is informed by it, however rare this state finds it.
    """
    return np.maximum(layout.totals(known) * state, np.minimum(known, 1) / 2)


def _free_bins(layout: Layout, state: Floats) -> Ints:
    """Places in the flattened state of all bins but each histogram's largest, which they fix."""
    firsts, bins = layout.first_rows - layout.n_samples, state[layout.n_samples :]
    places = np.arange(state.size).reshape(state.shape)[layout.n_samples :]
    is_largest = bins == np.maximum.reduceat(bins, firsts).repeat(layout.levels, axis=0)
    fixed = np.maximum.reduceat(places * is_largest, firsts)  # the last, if several are equal
    return places[places != fixed.repeat(layout.levels, axis=0)]


def _bin_directions(layout: Layout, state: Floats, places: Ints) -> sparse.csr_array:
    """(bins · k, places): the centred change that raises each of these entries of the state."""
    changes = (np.arange(state.size)[:, None] == places).reshape(*state.shape, len(places))
    bins = centred(layout, state, changes)[layout.n_samples :]
    return sparse.csr_array(bins.reshape(len(bins) * state.shape[1], len(places)))


def _confounding_directions(layout: Layout, state: Floats) -> sparse.csr_array:
    """(bins · k, directions): changes that bring a population's histograms nearer to another's.

    Only these can pass for a change of shares. Each is a power of the other population's part in
    a bin, centred. There are up to three powers, as far as 256 directions allow.
    """
    n_samples, k = layout.n_samples, state.shape[1]
    powers = np.arange(1, np.clip(256 // k**2, 1, 3) + 1)
    roots = np.sqrt(state[n_samples:])
    affinities = np.where(np.eye(k), -1, roots.T @ roots)
    others = np.argsort(-affinities, axis=1)[:, : min(k - 1, MOST_NEIGHBOURS)]
    part = state[:, others] / (state[:, others] + state[:, :, None])
    bins = centred(layout, state, (part[..., None] ** powers).reshape(*state.shape, -1))[n_samples:]
    columns = np.broadcast_to(np.arange(bins[0].size).reshape(k, -1), bins.shape)
    bounds = np.arange(0, bins.size + 1, bins.shape[2])
    return sparse.csr_array((bins.ravel(), columns.ravel(), bounds))
