"""Whether the cell probabilities of k populations in general position fix their parameters."""

import math
from collections import Counter
from dataclasses import replace
from functools import lru_cache

import numpy as np

from histmix_bayes.fisher.constants import LARGEST_MATRIX
from histmix_bayes.fisher.information import scores
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Layout
from histmix_bayes.kernels.moments import centre, second_moment, weight_gradient
from histmix_bayes.kernels.patterns import rank_rows
from histmix_bayes.kernels.responsibilities import responsibilities


class NotIdentified(ValueError):
    """Different shares fit equally well, however many rows there are."""


def free_cells(layout: Layout) -> int:
    """The possible cells, less one. Cells that tied columns make equally likely count once."""
    sizes = Counter(layout.histogram_of)
    return math.prod(math.comb(layout.levels[h] + n - 1, n) for h, n in sizes.items()) - 1


@lru_cache(maxsize=64)
def is_identified(layout: Layout, k: int) -> bool:
    """Whether one sample of complete rows identifies k populations, at least locally.

    The Jacobian of the cell probabilities must have full rank at a random point. Counting is not
    enough: four yes-or-no columns have 15 free cells, yet do not identify the 14 parameters of
    three populations.
    """
    if k == 1:
        return True
    # k histograms span at most k dimensions, so further bins change nothing.
    small = Layout(tuple(min(n, k) for n in layout.levels), layout.histogram_of)
    levels = small.column_levels.tolist()
    if sum(n > 1 for n in levels) < 3 or small.n_parameters(k) > free_cells(small):
        return False
    if _has_three_views(small, k) or math.prod(levels) * small.n_rows * k > LARGEST_MATRIX:
        return True
    every = np.indices(levels, np.int16).reshape(len(levels), -1).T
    state = small.normalise(0.05 + np.random.default_rng(0).exponential(size=(small.n_rows, k)))
    jacobian = scores(Cells.count(small, every), state).reshape(len(every), -1)
    return bool(np.linalg.matrix_rank(jacobian, rtol=1e-11) == small.n_parameters(k))


def _has_three_views(layout: Layout, k: int) -> bool:
    """Kruskal's condition, which is enough for untied columns (Allman, Matias and Rhodes 2009)."""
    ranks = [1, 1, 1]
    for n_bins in sorted(layout.levels, reverse=True):
        ranks = sorted([min(ranks[0] * n_bins, k), *ranks[1:]])
    return sum(ranks) >= 2 * k + 2 and len(layout.levels) == len(layout.histogram_of)


def require_identified(layout: Layout, k: int) -> None:
    """Raises `NotIdentified` unless one complete sample, with no labels or priors, is enough."""
    if not is_identified(layout, k):
        raise NotIdentified(_too_few(layout, k))


def require_shares(cells: Cells, k: int) -> None:
    """Refuses rows that leave the shares open, given missing values, samples and known counts."""
    if fixes_shares(cells, k):
        return
    if cells.user_prior is not None and len(cells.fixed):
        informative = (
            cells.layout.totals(np.abs(cells.user_prior - 1)) > 0
        )  # unlike a uniform prior
        if fixes_shares(replace(cells, user_prior=cells.user_prior * informative).informed, k):
            return
        raise NotIdentified(
            "The shares are not identified, even with these priors. One yes/no test needs priors "
            "for both its sensitivity and its specificity, and two tests in one sample need two."
        )
    if not is_identified(replace(cells.layout, n_samples=1), k):
        raise NotIdentified(_too_few(replace(cells.layout, n_samples=1), k))
    raise NotIdentified(
        "The shares are not identified: too few columns are observed together. The fullest row "
        f"has {(cells.codes >= 0).sum(axis=1).max()} values, and with the rest missing different "
        "shares fit equally well. Some rows of every sample need three or more values; or give "
        "`labels`."
    )


def fixes_shares(cells: Cells, k: int) -> bool:
    """Whether the shares are identified by these patterns of missing values, samples and labels.

    They are if their gradient is orthogonal to the null space of the information at a random point.
    """
    layout, seen = cells.layout, cells.codes >= 0
    order = np.lexsort([-seen.sum(axis=1), cells.samples])
    fullest = seen[order[np.flatnonzero(np.diff(cells.samples[order], prepend=-1))]]
    if all(is_identified(_among(layout, columns), k) for columns in np.unique(fullest, axis=0)):
        return True
    small = replace(layout, levels=tuple(min(n, k) for n in layout.levels))
    if (small.n_rows * k) ** 2 > LARGEST_MATRIX:
        return bool(seen.sum(axis=1).max() >= 3 or cells.known is not None or layout.n_samples > 1)

    rng = np.random.default_rng(0)
    state = small.normalise(0.05 + rng.exponential(size=(small.n_rows, k)) ** 2)
    patterns = rank_rows([cells.samples, *seen.T], [layout.n_samples] + [2] * seen.shape[1])[1]
    rows = patterns.repeat(np.clip(20_000 // len(patterns), 8, 20 * state.size))
    codes = np.where(seen[rows], rng.integers(small.column_levels, size=seen[rows].shape), -1)
    every = Cells.count(small, codes.astype(np.int16), samples=cells.samples[rows])
    moment = second_moment(every, np.ones(len(every.counts)), responsibilities(every, state)[0])
    known = layout.totals(cells.known_counts(k))[[*range(layout.n_samples), *layout.first_rows]] > 0
    known = known.repeat([1] * layout.n_samples + list(small.levels), axis=0)
    values, axes = np.linalg.eigh(centre(small, state, moment + np.diag(known.ravel())))
    null_space = axes[:, values < 1e-13 * values[-1]]
    return bool(np.abs(weight_gradient(small, state).T @ null_space).max() < 1e-4)


def _among(layout: Layout, columns: np.ndarray) -> Layout:
    """The layout of one sample with only the columns under this mask."""
    kept, histogram_of = np.unique(np.array(layout.histogram_of)[columns], return_inverse=True)
    return Layout(tuple(layout.levels[h] for h in kept), tuple(histogram_of.tolist()))


def _too_few(layout: Layout, k: int) -> str:
    """The message that says why this layout does not identify k populations."""
    if (usable := (layout.column_levels > 1).sum()) < 3:
        return (
            f"At least three independent columns or blocks are needed, but there are {usable}, so "
            "the shares are not identified. Two will do in k or more samples whose shares differ, "
            "and one if every class has labelled rows or a prior. Either needs as many values in "
            "a column as there are populations."
        )
    cause = f"these columns and bins have only {free_cells(layout)} free cells"
    if layout.n_parameters(k) <= free_cells(layout):
        cause = "with so few levels in these columns, different values of them fit equally well"
    return (
        f"The shares are not identified: k={k} populations need {layout.n_parameters(k)} "
        f"parameters, but {cause}. Use more columns, more bins or a smaller k."
    )
