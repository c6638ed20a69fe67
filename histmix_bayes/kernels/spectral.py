"""The method of moments on three views (Anandkumar, Hsu and Kakade 2012).

A view is a group of columns, coded as indicators of their bins. Views are independent within a
population, so their third moments, whitened by the second, are matrices with common eigenvectors.
Each eigenvector gives a function of a view whose mean is zero in all populations but one.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from histmix_bayes.kernels.layout import Floats

MAX_ENTRIES = 2_000_000  # of `codes`; the moments of a larger table come from a sample of it
_DIRECTIONS = 32  # random contractions of the third view, of which the clearest is kept
_TOLERANCE = 1e-9  # below this, a singular value or an eigenvalue gap is rounding error
_FLOOR = 1e-12  # keeps every row possible after negative bin probabilities are cut off


class SpectralError(ValueError):
    """The moments have no solution with k populations.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> try:
    ...     found = hb.estimate(data, 2, bins=4, estimator="spectral")
    ... except hb.SpectralError:
    ...     found = hb.mle(data, 2, bins=4)
    """


def spectral_estimate(
    codes: NDArray[np.integer],
    counts: ArrayLike,
    levels: ArrayLike,
    k: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Estimate the weights and histograms from moments, without iteration.

    Parameters
    ----------
    codes : (cells, d) array
        The bin of each cell in each column, -1 where missing. Missing values are taken to be
        missing completely at random.
    counts : (cells,) array
        Individuals in each cell, or probabilities; on a population's the result is exact.
    levels : (d,) array
        The number of bins of each column.
    k : int
        The number of populations.
    rng : numpy.random.Generator

    Returns
    -------
    theta : (k,) array
    omega : (k, d, max(levels)) array
        Padded with zeros. Bins whose estimate is negative get a probability of nearly zero, so
        smooth it before starting EM there.

    Raises
    ------
    SpectralError
        Where the estimate does not exist. The message says why.
    """
    levels = np.asarray(levels, dtype=np.int64)
    groups = _group_columns(levels, k)
    codes, mass = _bounded_sample(codes, np.asarray(counts, dtype=float), rng)
    first, second, third = views = [_View(codes[:, g], mass, levels[g]) for g in groups]

    left, right = _whiten(first, second, k, rng)
    directions = np.linalg.qr(third.moments(left))[0]
    slices = np.array([(left.T * (mass * h)) @ right for h in third.values(directions).T])
    vectors = _common_eigenvectors(slices, rng)
    picks_first, picks_second = np.linalg.solve(vectors, left.T).T, right @ vectors

    theta = (mass @ picks_first) * (mass @ picks_second)
    if theta.min() <= 0:
        raise SpectralError("No spectral estimate: the moments give a weight that is not positive.")
    omega = np.zeros((k, len(levels), levels.max()))
    # A view's histograms are its means under a function of the other views.
    picks = (picks_second, picks_first, picks_first * picks_second)
    for group, view, pick in zip(groups, views, picks, strict=True):
        omega[:, group[view.column], view.bin] = np.maximum(view.means(pick).T, _FLOOR)
    return theta / theta.sum(), omega / omega.sum(axis=2, keepdims=True)


class _View:
    """The scaled bin indicators of some columns, as a linear map that is never stored densely."""

    def __init__(self, codes: NDArray[np.integer], mass: Floats, levels: NDArray[np.int64]) -> None:
        n_cells, n_columns = codes.shape
        self.mass = mass
        self.starts = np.cumsum(levels) - levels
        self.column = np.repeat(np.arange(n_columns), levels)
        self.bin = np.arange(levels.sum()) - self.starts[self.column]
        seen = codes >= 0
        seen_share = np.maximum(mass @ seen, _FLOOR)
        rows = np.arange(n_cells + 1) * n_columns
        bins = (np.maximum(codes, 0) + self.starts).ravel()
        self.indicators = sparse.csr_array(
            ((seen / seen_share).ravel(), bins, rows), shape=(n_cells, len(self.bin))
        )
        self.transposed = self.indicators.T
        self.margin = (self.transposed @ mass)[:, None]
        # Imputing the margin, and inflating the rest, keeps each population's mean.
        self.fill = None if seen.all() else 1 - seen / seen_share
        self.scale = 1 / np.sqrt(self.margin + 1 / levels[self.column, None])

    def values(self, coefficients: Floats) -> Floats:
        """Linear functions (bins, r) of the indicators, at each cell: (cells, r)."""
        coefficients = self.scale * coefficients
        values = self.indicators @ coefficients
        if self.fill is not None:
            values += self.fill @ np.add.reduceat(self.margin * coefficients, self.starts)
        return values

    def moments(self, values: Floats) -> Floats:
        """The mean products (bins, r) of the indicators with functions (cells, r)."""
        weighted = self.mass[:, None] * values
        moments = self.transposed @ weighted
        if self.fill is not None:
            moments += self.margin * (self.fill.T @ weighted)[self.column]
        return self.scale * moments

    def means(self, weights: Floats) -> Floats:
        """Bin probabilities (bins, r) under signed weights (cells, r) on the cells."""
        return self.moments(weights) / self.scale / (self.mass @ weights)


def _group_columns(levels: NDArray[np.int64], k: int) -> list[NDArray[np.int64]]:
    """Three balanced views, of which two have room for k independent histograms."""
    groups: list[list[int]] = [[], [], []]
    ranks = [1, 1, 1]
    for column in np.argsort(-levels, kind="stable"):
        view = int(np.argmin(ranks[:2] if min(ranks[:2]) < k else ranks))
        groups[view].append(column)
        ranks[view] += levels[column] - 1
    if min(ranks[:2]) < k or ranks[2] < 2 or not all(groups):
        raise SpectralError(
            f"No spectral estimate: {len(levels)} columns with at most {levels.max()} bins do not "
            f"make three views that can tell {k} populations apart."
        )
    return [np.array(group) for group in groups]


def _bounded_sample(
    codes: NDArray[np.integer], counts: Floats, rng: np.random.Generator
) -> tuple[NDArray[np.integer], Floats]:
    """The occupied cells and their probabilities, resampled if there are too many."""
    if not counts.sum() > 0:
        raise SpectralError("No spectral estimate: there are no rows.")
    limit = max(MAX_ENTRIES // codes.shape[1], 1)
    if np.count_nonzero(counts) > limit:
        counts = rng.multinomial(limit, counts / counts.sum()).astype(float)
    occupied = np.flatnonzero(counts)
    return codes[occupied], counts[occupied] / counts.sum()


def _whiten(first: _View, second: _View, k: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """k functions (cells, k) of each view whose mean products are the identity matrix."""
    basis = rng.standard_normal((len(second.bin), k + 10))
    small = min(len(first.bin), len(second.bin)) <= k + 10
    for _ in range(1 if small else 5):  # subspace iteration, exact at once on a small view
        span = np.linalg.qr(first.moments(second.values(basis)))[0]
        left = first.values(span)
        basis, singular, rotation = np.linalg.svd(second.moments(left), full_matrices=False)
    rank = np.count_nonzero(singular > _TOLERANCE * singular[0])
    if rank < k:
        raise SpectralError(
            f"No spectral estimate: the table of two views has rank {rank}, less than k = {k}."
        )
    return left @ rotation[:k].T, second.values(basis[:, :k] / singular[:k])


def _common_eigenvectors(slices: Floats, rng: np.random.Generator) -> Floats:
    """The eigenvectors of the combination of `slices` whose eigenvalues lie farthest apart."""
    directions = rng.standard_normal((_DIRECTIONS, len(slices)))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    values, vectors = np.linalg.eig(np.tensordot(directions, slices, 1))
    # A complex pair shares its real part, so its gap is zero.
    gaps = np.diff(np.sort(values.real), axis=1).min(axis=1, initial=np.inf)
    best = gaps.argmax()
    if gaps[best] < _TOLERANCE or np.linalg.cond(vectors[best]) > 1 / np.sqrt(_TOLERANCE):
        raise SpectralError(
            "No spectral estimate: the third moments have complex or repeated eigenvalues, "
            "so these bins do not separate the populations in this sample."
        )
    return vectors[best].real
