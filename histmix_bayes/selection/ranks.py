"""The fewest populations that the ranks of the pairwise tables allow."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.special import chdtrc

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.selection.constants import LEAST_EXPECTED

_MOST_COLUMNS = 40  # of a wider table, evenly spaced ones are paired
_MOST_GROUPS = 32


def rank_p_values(cells: Cells, most: int) -> Floats:
    """For k = 1 to `most`, the p-value of "every pair of columns has a table of rank at most k".

    A mixture of k populations has such tables. The smallest p-value is multiplied by the number
    of pairs.
    """
    d = cells.codes.shape[1]
    used = cells.codes[:, np.linspace(0, d - 1, min(d, _MOST_COLUMNS)).round().astype(int)]
    smallest, n_tests = np.ones(most), np.zeros(most)
    for first, second in combinations(np.ascontiguousarray(used.T), 2):
        both = (first >= 0) & (second >= 0)
        if not both.any():
            continue
        counts = cells.counts[both]
        rows, columns = _grouped(first[both], counts), _grouped(second[both], counts)
        a, b = rows.max() + 1, columns.max() + 1
        table = np.bincount(rows * b + columns, counts, a * b).reshape(a, b)
        for k, p_value in enumerate(_p_values(table, most)):
            smallest[k], n_tests[k] = min(smallest[k], p_value), n_tests[k] + 1
    return np.maximum.accumulate(np.minimum(smallest * np.maximum(n_tests, 1), 1))


def _p_values(table: Floats, most: int) -> Iterator[float]:
    """For each rank from 1, the chance of so much beyond that many singular values.

    That remainder of the standardised table is a weighted sum of χ² variables (Robin and Smith's
    test), matched here by its mean and variance. For rank 1 it is Pearson's test.
    """
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    scale = np.sqrt(np.outer(rows, columns))
    left, values, right = np.linalg.svd(table / scale)
    for k in range(1, min(*table.shape, most + 1)):
        variances = np.maximum((left[:, :k] * values[:k]) @ right[:k], 0) * table.sum() / scale
        down, across = left[:, k:] @ left[:, k:].T, right[k:].T @ right[k:]
        mean = float(np.diag(down) @ variances @ np.diag(across))
        half_variance = float((variances * (down**2 @ variances @ across**2)).sum())
        unit = max(half_variance / max(mean, 1e-12), 1.0)  # below 1, sparse cells are to blame
        yield float(chdtrc(max(mean / unit, 1.0), table.sum() * (values[k:] ** 2).sum() / unit))


def _grouped(codes: Ints, counts: Floats) -> Ints:
    """Merges thin bins with their neighbours, which cannot raise a table's rank."""
    sizes = np.bincount(codes, counts)
    least = max(math.sqrt(LEAST_EXPECTED * sizes.sum()), sizes.sum() / _MOST_GROUPS)
    groups, group, held = np.empty(len(sizes), np.intp), 0, 0.0
    for m, size in enumerate(sizes):
        groups[m], held = group, held + size
        if held >= least:
            group, held = group + 1, 0.0
    return np.minimum(groups, max(group - 1, 0))[codes]
