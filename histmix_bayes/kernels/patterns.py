"""Groups neighbouring columns, so that cells that agree on a group share one partial product."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from histmix_bayes.kernels.compiler import kernel
from histmix_bayes.kernels.layout import Ints, Layout

_MOST_PATTERNS = 1024  # in one group: its products then stay in the processor's cache
_MOST_FACTORS = 50  # in one pattern, whose product must not underflow
_FEW_COLUMNS = 4
_CELLS_PER_PATTERN = 6  # with fewer, forming the products costs more than sharing them saves


class Patterns(NamedTuple):
    """A pattern is one combination of bins in one group. Numbers are unsigned for Numba's sake."""

    factors: Ints  # the state rows of all patterns, end to end
    bounds: Ints  # where each pattern starts in `factors`
    runs: Ints  # where the cells with each pattern of the first group start
    later: Ints  # (cells, later groups): each cell's other patterns


def rank_rows(columns: Sequence[Ints], sizes: Sequence[Any]) -> tuple[Ints, Ints]:
    """Each row's rank among the distinct rows, and one row of each rank. Values start at -1."""
    n = len(columns[0])
    key, span = np.zeros(n, np.int64), 1
    for column, size in zip(columns, sizes, strict=True):
        if span * (int(size) + 1) > 2**62:
            key, span = _rank(key, span)
            if span == n:
                break
        key *= int(size) + 1
        key += column
        key += 1
        span *= int(size) + 1
    key, span = _rank(key, span)
    example = np.empty(span, np.intp)
    example[key] = np.arange(n, dtype=np.int32)
    return key, example


def _rank(key: Ints, span: int) -> tuple[Any, int]:
    if span > 8 * len(key):
        distinct, rank = np.unique(key, return_inverse=True)
        return rank, len(distinct)
    occupied = np.bincount(key, minlength=span) > 0
    return (np.cumsum(occupied) - 1)[key], int(occupied.sum())


def find_patterns(layout: Layout, samples: Ints, codes: Ints) -> Patterns:
    """Groups the columns of (cells, columns) `codes`, in the way that makes a pass quickest.

    A cell's probability under a population is then the product of one pattern from each group.
    """
    n, seen = len(codes), codes >= 0
    has_missing = np.zeros(codes.shape[1], bool) if seen.all() else ~seen.all(axis=0)
    sizes = np.append(layout.n_samples, layout.column_levels + has_missing)
    starts = _group(sizes.tolist(), min(_MOST_PATTERNS, n // _CELLS_PER_PATTERN))
    n_seen = seen.sum(axis=1) if has_missing.any() and len(starts) > 3 else np.array([np.inf])
    if n_seen.mean() < len(starts) - 2 and n_seen.max() <= _MOST_FACTORS:
        return _by_cell(layout, samples, codes, seen)
    if len(starts) - 1 > max(0.75 * len(sizes), _FEW_COLUMNS):
        return _by_column(layout, samples, codes)

    columns = np.empty((len(sizes), n), np.int32)
    columns[0], columns[1:] = samples, codes.T
    spans = np.multiply.reduceat(sizes, starts[:-1])
    most = np.append(n, np.minimum(spans[1:], n))  # patterns in each group
    found = Patterns(
        np.empty(most @ np.diff(starts), np.uint32),
        np.zeros(most.sum() + 1, np.uint32),
        np.empty(n + 1, np.uint32),
        np.empty((n, len(spans) - 1), np.uint32),
    )
    firsts, scratch = np.append(0, layout.column_rows), np.empty(n + spans.max(), np.int32)
    n_runs, end = _find(columns, sizes, firsts, np.array(starts), spans, scratch, found)
    factors, bounds, runs, later = found
    return Patterns(factors[: bounds[end]], bounds[: end + 1], runs[: n_runs + 1], later)


@kernel
def _find(
    columns: Ints,
    sizes: Ints,
    firsts: Ints,
    starts: Ints,
    spans: Ints,
    scratch: Ints,
    out: Patterns,
) -> tuple[int, int]:
    """Fills `out` in order of appearance. Returns the numbers of runs, and of all patterns."""
    n, n_runs, n_patterns, end = columns.shape[1], 0, 0, 0
    keys, pattern_of = scratch[:n], scratch[n:]
    for g in range(len(spans)):
        for cell in range(n):
            keys[cell] = 0
        for c in range(starts[g], starts[g + 1]):
            for cell in range(n):
                code = columns[c, cell]
                keys[cell] = keys[cell] * sizes[c] + (code if code >= 0 else sizes[c] - 1)
        for key in range(spans[g]):
            pattern_of[key] = -1
        for cell in range(n):
            key = keys[cell]
            if pattern_of[key] < 0 or (g == 0 and key != keys[cell - 1]):
                for c in range(starts[g], starts[g + 1]):
                    if columns[c, cell] >= 0:
                        out.factors[end] = firsts[c] + columns[c, cell]
                        end += 1
                if g == 0:
                    out.runs[n_runs] = cell
                    n_runs += 1
                pattern_of[key] = n_patterns
                n_patterns += 1
                out.bounds[n_patterns] = end
            if g:
                out.later[cell, g - 1] = pattern_of[key]
    out.runs[n_runs] = n
    return n_runs, n_patterns


def _by_cell(layout: Layout, samples: Ints, codes: Ints, seen: np.ndarray) -> Patterns:
    """A cell's few values are one pattern, which no other cell shares."""
    runs = np.flatnonzero(np.diff(samples, prepend=-1, append=-1))
    cell, column = np.nonzero(seen)
    factors = np.append(samples[runs[:-1]], codes[seen] + layout.column_rows[column])
    lengths = np.append(np.ones(len(runs) - 1, int), np.bincount(cell, minlength=len(codes)))
    later = len(runs) - 1 + np.arange(len(codes))[:, None]
    return _unsigned(factors, np.append(0, lengths.cumsum()), runs, later)


def _by_column(layout: Layout, samples: Ints, codes: Ints) -> Patterns:
    """Each state row is a pattern, and one more, with no row, stands for a missing value."""
    runs = np.flatnonzero(np.diff(samples, prepend=-1, append=-1))
    factors = np.append(samples[runs[:-1]], np.arange(layout.n_rows))
    later = np.where(codes < 0, layout.n_rows, codes + layout.column_rows) + len(runs) - 1
    return _unsigned(factors, np.append(np.arange(len(factors) + 1), len(factors)), runs, later)


def _unsigned(*parts: Ints) -> Patterns:
    return Patterns(*(np.ascontiguousarray(part, np.uint32) for part in parts))


def _group(sizes: list[int], most: int) -> list[int]:
    """The bounds of two or more groups, filled from the right so that the first has long runs."""
    starts, span = [len(sizes)], sizes[-1]
    for c in range(len(sizes) - 2, -1, -1):
        span *= sizes[c]
        if (span > most and sizes[c] > 1) or (c == 0 and len(starts) == 1):
            starts.append(c + 1)
            span = sizes[c]
    return [0, *reversed(starts)]
