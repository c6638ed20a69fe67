"""Groups neighbouring columns, so that cells that agree on a group share one partial product."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from histmix_bayes.kernels.layout import Ints, Layout

_MOST_PATTERNS = 1024  # in one group: its products then stay in the processor's cache
_MOST_FACTORS = 50  # in one pattern, whose product must not underflow
_FEW_COLUMNS = 4
_CELLS_PER_PATTERN = 6  # with fewer, forming the products costs more than sharing them saves


class Patterns(NamedTuple):
    """A pattern is one combination of bins in one group. Numbers are unsigned for Numba's sake."""

    members: Ints  # the state rows of all patterns, end to end
    bounds: Ints  # where each pattern starts in `members`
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
    columns = [samples, *np.ascontiguousarray(codes.T)]
    sizes = [layout.n_samples, *layout.column_levels.tolist()]
    first_rows = np.concatenate([[0], layout.column_rows])
    groups = _group(sizes, min(_MOST_PATTERNS, len(codes) // _CELLS_PER_PATTERN))
    n_seen = np.count_nonzero(codes >= 0, axis=1) if len(groups) > 2 else np.array([np.inf])
    if sparse := n_seen.mean() < len(groups) - 1 and n_seen.max() <= _MOST_FACTORS:
        groups = [slice(0, 1), slice(1, None)]  # a cell's few values are a pattern of its own

    if not sparse and len(groups) > max(0.75 * len(columns), _FEW_COLUMNS):
        return _by_column(layout, samples, codes)

    later = np.empty((len(codes), len(groups) - 1), np.uint32)
    members, lengths, n_patterns = [], [], 0
    for g, group in enumerate(groups):
        if sparse and g:
            later[:, 0], seen = n_patterns + np.arange(len(codes)), codes >= 0
            members.append(codes[seen] + layout.column_rows[np.nonzero(seen)[1]])
            lengths.append(seen.sum(axis=1))
            break
        rank, example = rank_rows(columns[group], sizes[group])
        if g == 0:
            runs = np.flatnonzero(np.diff(rank, prepend=-1, append=-1))
            example = runs[:-1]
        else:
            later[:, g - 1] = n_patterns + rank
        bins = np.column_stack([column[example] for column in columns[group]])
        members.append((bins + first_rows[group])[bins >= 0])
        lengths.append((bins >= 0).sum(axis=1))
        n_patterns += len(example)
    return Patterns(
        np.concatenate(members).astype(np.uint32),
        np.cumsum(np.concatenate([[0], *lengths])).astype(np.uint32),
        runs.astype(np.uint32),
        later,
    )


def _by_column(layout: Layout, samples: Ints, codes: Ints) -> Patterns:
    """Each state row is a pattern, and one more, with no row, stands for a gap."""
    runs = np.flatnonzero(np.diff(samples, prepend=-1, append=-1))
    members = np.append(samples[runs[:-1]], np.arange(layout.n_rows))
    later = np.where(codes < 0, layout.n_rows, codes + layout.column_rows) + len(runs) - 1
    parts = members, np.append(np.arange(len(members) + 1), len(members)), runs, later
    return Patterns(*(np.ascontiguousarray(part, np.uint32) for part in parts))


def _group(sizes: list[int], most: int) -> list[slice]:
    """At least two groups, filled from the right so that the first has long runs."""
    starts, span = [len(sizes)], sizes[-1]
    for c in range(len(sizes) - 2, -1, -1):
        span *= sizes[c]
        if (span > most and sizes[c] > 1) or (c == 0 and len(starts) == 1):
            starts.append(c + 1)
            span = sizes[c]
    return [slice(a, b) for a, b in pairwise([0, *reversed(starts)])]
