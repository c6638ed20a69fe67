"""Whether the cell probabilities of k populations in general position fix their parameters."""

import math
from collections import Counter
from functools import lru_cache

import numpy as np

from histmix_bayes.efficiency.fisher import scores
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Layout

_LARGEST_JACOBIAN = 2_000_000  # entries; larger tables have far more cells than parameters


def free_cells(layout: Layout) -> int:
    """The possible cells, less one. Cells that tied columns make equally likely count once."""
    sizes = Counter(layout.histogram_of)
    return math.prod(math.comb(layout.levels[h] + n - 1, n) for h, n in sizes.items()) - 1


@lru_cache(maxsize=64)
def is_identified(layout: Layout, k: int) -> bool:
    """Counts parameters and cells, and then finds the Jacobian's rank.

    Counting is not enough: four yes-or-no columns have 15 free cells, yet do not identify the 14
    parameters of three populations.
    """
    if k == 1:
        return True
    # k histograms span at most k dimensions, so further bins change nothing.
    small = Layout(tuple(min(n, k) for n in layout.levels), layout.histogram_of)
    levels = small.column_levels.tolist()
    if sum(n > 1 for n in levels) < 3 or small.n_parameters(k) > free_cells(small):
        return False
    if math.prod(levels) * small.n_rows * k > _LARGEST_JACOBIAN:
        return True
    every = np.indices(levels, np.int16).reshape(len(levels), -1).T
    state = small.normalise(0.05 + np.random.default_rng(0).exponential(size=(small.n_rows, k)))
    jacobian = scores(Cells.count(small, every), state).reshape(len(every), -1)
    return bool(np.linalg.matrix_rank(jacobian, rtol=1e-11) == small.n_parameters(k))


def require_identified(layout: Layout, k: int) -> None:
    if (usable := (layout.column_levels > 1).sum()) < 3:
        raise ValueError(
            f"At least three independent columns or blocks are needed, but there are {usable}. "
            "With fewer, different shares fit the data equally well, unless every class has "
            "labelled rows, and the columns have at least as many values as there are classes."
        )
    if is_identified(layout, k):
        return
    cause = f"these columns and bins have only {free_cells(layout)} free cells"
    if layout.n_parameters(k) <= free_cells(layout):
        cause = "with so few levels in these columns, different values of them fit equally well"
    raise ValueError(
        f"The shares are not identified: k={k} populations need {layout.n_parameters(k)} "
        f"parameters, but {cause}. Use more columns, more bins or a smaller k."
    )
