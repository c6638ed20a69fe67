"""Sums over the pairs of columns that each row has, so that missing values cost nothing."""

import numpy as np

from histmix_bayes.kernels.compiler import (
    QUAD,
    add,
    fill,
    kernel,
    lane_sum,
    load,
    plus,
    store,
    subkernel,
    times,
)
from histmix_bayes.kernels.layout import Floats, Ints


def trend_sums(bins: Ints, scores: Floats, counts: Floats, responsibilities: Floats) -> Floats:
    """(2, d, d), above the diagonal: Σ count · r · sₐ s_b, and Σ count · (r · sₐ s_b)².

    The sums are over the cells, whose `responsibilities` r are those of one population. sₐ is the
    score of a cell's bin in column a: `bins` (cells, d) index `scores`, or are -1 where missing.
    """
    n, d = bins.shape
    sums, values = np.zeros((2, d, d), np.float32), np.empty((n, d), np.float32)
    # Subnormal floats are slow.
    responsibilities = np.where(responsibilities > 1e-6, responsibilities, 0).astype(np.float32)
    _add_trends(
        bins, np.append(scores, 0).astype(np.float32), counts, responsibilities, values, sums
    )
    return sums  # type: ignore[return-value]


def pearson_sums(
    groups: Ints, firsts: Ints, weights: Floats, chances: Floats, floor: float
) -> Floats:
    """(2, d, d), above the diagonal: each pair's Pearson statistic, and its cells that count.

    `groups` (cells, d) index the (groups, k) `chances`, or are -1. Column a has those from
    `firsts[a]` to `firsts[a + 1]`. `weights` are each cell's individuals in each population.
    """
    (n, d), k, seen = groups.shape, weights.shape[1], groups >= 0
    width, most = k + -k % len(QUAD), int(np.diff(firsts).max())
    padded = np.zeros((n + len(chances), width))
    padded[:n, :k], padded[n:, :k] = np.where(weights > 1e-9, weights, 0), chances
    bounds, sums = np.append(0, seen.sum(axis=1).cumsum()), np.zeros((2, d, d))
    scratch = np.zeros((most, len(chances), width)), np.empty((2 * most + 1, width))
    rows = groups[seen].astype(np.uint32), bounds[:-1].copy(), bounds[1:]
    _add_pearson(*rows, firsts, padded[:n], padded[n:], float(floor), *scratch, sums)
    return sums


@kernel
def _add_trends(
    bins: Ints,
    scores: Floats,
    counts: Floats,
    responsibilities: Floats,
    values: Floats,
    sums: Floats,
) -> None:
    n, d = bins.shape
    for cell in range(n):
        for a in range(d):
            values[cell, a] = scores[bins[cell, a]]
    for a in range(d - 1):
        products, squares = sums[0, a, a + 1 :], sums[1, a, a + 1 :]
        for cell in range(n):
            first = values[cell, a] * responsibilities[cell]
            if first != 0:
                once = np.float32(counts[cell]) * first
                twice = once * first
                others = values[cell, a + 1 :]
                for b in range(len(others)):
                    products[b] += once * others[b]
                    squares[b] += twice * others[b] * others[b]


@kernel
def _add_pearson(
    groups: Ints,
    cursors: Ints,
    ends: Ints,
    firsts: Ints,
    weights: Floats,
    chances: Floats,
    floor: float,
    tables: Floats,
    margins: Floats,
    sums: Floats,
) -> None:
    """One column at a time, whose `tables` with all later ones then stay in the cache."""
    n_quads, size = weights.shape[1] // 4, len(chances)
    for a in range(len(firsts) - 2):
        for cell in range(len(ends)):
            at = cursors[cell]
            if at < ends[cell] and groups[at] < firsts[a + 1]:
                cursors[cell] += 1
                row = (groups[at] - firsts[a]) * size
                for quad in range(n_quads):
                    weight = load(weights, cell * n_quads + quad, QUAD)
                    for m in range(np.uint64(at + 1), np.uint64(ends[cell])):
                        add(tables, (row + groups[m]) * n_quads + quad, weight)
        for b in range(a + 1, len(firsts) - 1):
            first, second = (firsts[a], firsts[a + 1]), (firsts[b], firsts[b + 1])
            sums[0, a, b], sums[1, a, b] = _pearson(tables, first, second, chances, floor, margins)


@subkernel
def _pearson(
    tables: Floats,
    first: tuple[int, int],
    second: tuple[int, int],
    chances: Floats,
    floor: float,
    margins: Floats,
) -> tuple[float, float]:
    """Of one pair's table in each population, which it clears. Rows deviate from `chances`."""
    n_quads, size, zero = chances.shape[1] // 4, len(chances), fill(0.0, QUAD)
    height, width = first[1] - first[0], second[1] - second[0]
    overall, anyone = (height + width) * n_quads, zero
    for place in range(overall + n_quads):
        store(margins, place, zero)
    for x in range(height):
        for quad in range(n_quads):
            across = zero
            for y in range(width):
                weight = load(tables, (x * size + second[0] + y) * n_quads + quad, QUAD)
                add(margins, (height + y) * n_quads + quad, weight)
                across = plus(across, weight)
            store(margins, x * n_quads + quad, across)
            add(margins, overall + quad, across)
            anyone = plus(anyone, across)

    pearson = counted = 0.0
    for x in range(height if lane_sum(anyone) > 0.0 else 0):
        for y in range(width):
            seen, implied, expected = zero, zero, zero
            for quad in range(n_quads):
                p = load(chances, (first[0] + x) * n_quads + quad, QUAD)
                q = load(chances, (second[0] + y) * n_quads + quad, QUAD)
                place = (x * size + second[0] + y) * n_quads + quad
                seen = plus(seen, load(tables, place, QUAD))
                store(tables, place, zero)
                implied = plus(implied, times(load(margins, x * n_quads + quad, QUAD), q))
                down = load(margins, (height + y) * n_quads + quad, QUAD)
                implied = plus(implied, times(down, p))
                expected = plus(expected, times(load(margins, overall + quad, QUAD), times(p, q)))
            residual = lane_sum(plus(plus(seen, expected), times(implied, fill(-1.0, QUAD))))
            mean = lane_sum(expected)
            weight_of_cell = 1.0 / (mean + floor)
            pearson += residual * residual * weight_of_cell
            counted += mean * weight_of_cell
    return pearson, counted
