"""Sums over the pairs of columns that each row has, so that gaps cost nothing."""

import numpy as np

from histmix_bayes.kernels.lanes import kernel
from histmix_bayes.kernels.layout import Floats, Ints


def trend_sums(bins: Ints, scores: Floats, counts: Floats, members: Floats) -> Floats:
    """(2, d, d), above the diagonal: Σ count · member · product, and the same of its square.

    `bins` (cells, d) index `scores`, or are -1.
    """
    n, d = bins.shape
    sums, values = np.zeros((2, d, d), np.float32), np.empty((n, d), np.float32)
    # Subnormal floats are slow.
    members = np.where(members > 1e-6, members, 0).astype(np.float32)
    _add_trends(bins, np.append(scores, 0).astype(np.float32), counts, members, values, sums)
    return sums  # type: ignore[return-value]


def pair_tables(groups: Ints, weights: Floats, size: int) -> Floats:
    """(k, size, size), above the diagonal: the weight in each pair of rising groups; -1 is none."""
    tables = np.zeros((weights.shape[1], size, size))
    _add_tables(groups, weights, np.empty(groups.shape[1], np.uint32), tables.ravel(), size)
    return tables


@kernel
def _add_trends(
    bins: Ints, scores: Floats, counts: Floats, members: Floats, values: Floats, sums: Floats
) -> None:
    n, d = bins.shape
    for cell in range(n):
        for a in range(d):
            values[cell, a] = scores[bins[cell, a]]
    for a in range(d - 1):
        products, squares = sums[0, a, a + 1 :], sums[1, a, a + 1 :]
        for cell in range(n):
            first = values[cell, a] * members[cell]
            if first != 0:
                once = np.float32(counts[cell]) * first
                twice = once * first
                others = values[cell, a + 1 :]
                for b in range(len(others)):
                    products[b] += once * others[b]
                    squares[b] += twice * others[b] * others[b]


@kernel
def _add_tables(groups: Ints, weights: Floats, seen: Ints, tables: Floats, size: int) -> None:
    k = weights.shape[1]
    for cell in range(len(groups)):
        n_seen = 0
        for group in groups[cell]:
            seen[n_seen] = group
            n_seen += group >= 0
        for j in range(k):
            weight = weights[cell, j]
            if weight > 1e-9:
                for a in range(n_seen - 1):
                    row = (j * size + seen[a]) * size
                    for b in range(a + 1, n_seen):
                        tables[np.uint64(row + seen[b])] += weight
