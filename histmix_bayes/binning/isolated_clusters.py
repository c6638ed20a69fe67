"""Small groups of rows that lie beyond a wide gap. A quantile bin would drown them in other rows.

Heavy tails leave wide gaps too, but behind different rows in each column. So a gap becomes an edge
only if another column sets the same rows apart.
"""

from collections.abc import Hashable, Iterator, Mapping
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from histmix_bayes.binning.quantiles import Ranks
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.reading.table import Table

_NEIGHBOURS = 24  # a gap is wide if it is half the span of this many steps beside it
_MOST_GAPS = 6
_CHUNK = 2**14  # values, which then stay in the processor's cache
_FEWEST_INDIVIDUALS = 3
_LARGEST_SHARE = 0.05  # quantile bins see a larger group
_AGREEMENT = 0.75  # of the rows on either of two islands, the share that is on both


class Gap(NamedTuple):
    middle: float
    end: float  # the first value above it


class Island(NamedTuple):
    """The values between two wide gaps. An end of the scale is a gap at infinity."""

    low: Gap
    high: Gap


def find_islands(ranks: Ranks) -> list[Island]:
    """The small groups of one column, those between the widest gaps first."""
    distinct = ranks.distinct
    finite = distinct[
        np.searchsorted(distinct, -np.inf, "right") : np.searchsorted(distinct, np.inf)
    ]
    steps = min(_NEIGHBOURS, len(finite) // 2)
    if steps < 2:
        return []
    found = [_wide_gaps(finite, steps, start) for start in range(0, len(finite), _CHUNK)]
    wide, ratios = map(np.concatenate, zip(*found, strict=True))
    widest = np.sort(np.argsort(-ratios, kind="stable")[:_MOST_GAPS])
    ends = finite[wide[widest] + 1]
    cuts = finite[wide[widest]] / 2 + ends / 2
    below = [0, *ranks.count_below(cuts), ranks.n]
    edges = [Gap(-np.inf, -np.inf), *map(Gap, cuts, ends), Gap(np.inf, np.inf)]
    widths = [np.inf, *ratios[widest], np.inf]
    pairs = sorted(combinations(range(len(edges)), 2), key=lambda p: -min(widths[i] for i in p))
    return [
        Island(edges[i], edges[j])
        for i, j in pairs
        if _FEWEST_INDIVIDUALS <= below[j] - below[i] <= _LARGEST_SHARE * ranks.n
    ]


def _wide_gaps(values: Floats, steps: int, start: int) -> tuple[Ints, Floats]:
    """In one chunk of sorted values: where wide gaps start, and their ratio to the span beside.

    That is the span on the denser side, so a tight group next to 0 is found, as on a log scale.
    """
    first = max(start - steps, 0)
    part = values[first : start + _CHUNK + steps + 1] / 2  # so that no difference overflows
    # Near an end of the scale there are fewer steps, and their span is scaled up to as many.
    fewer = np.arange(_FEWEST_INDIVIDUALS - 1, steps)
    none = np.full(_FEWEST_INDIVIDUALS - 1, np.inf)
    with np.errstate(over="ignore"):
        low, high = (np.abs(end[fewer] - end[0]) * (steps / fewer) for end in (part, part[::-1]))
    spans = np.concatenate([none, low, part[steps:] - part[:-steps], high[::-1], none])
    gaps, beside = np.diff(part), np.minimum(spans[: -steps - 1], spans[steps + 1 :])
    wide = np.flatnonzero(gaps > beside / 2)
    wide = wide[(wide + first) // _CHUNK == start // _CHUNK]
    return first + wide, gaps[wide] / beside[wide]


def shared_islands(
    table: Table, islands: Mapping[Hashable, list[Island]]
) -> dict[Hashable, list[Island]]:
    """Each column's islands whose rows are also an island of another column. None overlap."""
    found = [(name, island) for name, own in islands.items() for island in own]
    if len({name for name, _ in found}) < 2:
        return {}
    agreement = _agreement(table, found)
    shared: dict[Hashable, list[Island]] = {}
    for i in np.argsort(-agreement, kind="stable")[: np.count_nonzero(agreement >= _AGREEMENT)]:
        name, island = found[i]
        kept = shared.setdefault(name, [])
        if all(island.high <= other.low or other.high <= island.low for other in kept):
            kept.append(island)
    return shared


def with_islands(edges: Floats, islands: list[Island]) -> Floats:
    """The edges and the islands' own. An edge that was in the same gap gives way."""
    gaps = [gap for island in islands for gap in island if np.isfinite(gap.middle)]
    inner = np.setdiff1d(edges[1:-1], [gap.end for gap in gaps])
    inner = np.union1d(inner, [gap.middle for gap in gaps])
    return np.concatenate([edges[:1], inner, edges[-1:]])


def _agreement(table: Table, found: list[tuple[Hashable, Island]]) -> Floats:
    """Each island's best agreement with one of another column, where both columns are observed."""

    def among(rows: Any) -> Iterator[Any]:
        for name, (low, high) in found:
            values = table[name].values[rows]
            yield (values >= low.middle) & (values <= high.middle)

    rows = np.flatnonzero(reduce(np.logical_or, among(slice(None))))
    inside = np.array([*among(rows)], dtype=float)
    observed = np.array([~np.isnan(table[name].values[rows]) for name, _ in found])
    individuals = inside if table.counts is None else inside * table.counts[rows]
    both, visible = individuals @ inside.T, individuals @ observed.T
    either = np.maximum(visible + visible.T - both, 1)
    # Among thousands of columns, a few rows coincide by chance.
    surprise = both * np.log(table.n_individuals / either)
    column = np.array([table.names.index(name) for name, _ in found])
    counted = (column[:, None] != column) & (surprise > 2 * np.log(len(found)) + 5)
    return np.where(counted & (both >= _FEWEST_INDIVIDUALS), both / either, 0).max(axis=1)
