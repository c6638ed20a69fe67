"""Small clusters of rows far from the rest, which a quantile bin would merge with other rows.

A *spacing* is the distance between two successive distinct values of a column. An isolated cluster
lies between wide spacings. Heavy tails leave wide spacings too, but beyond them lie different rows
in each column. So a cluster gets bins to itself only if another column isolates the same rows.
"""

from collections.abc import Hashable, Iterator, Mapping
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from histmix_bayes.binning.constants import (
    LARGEST_CLUSTER_SHARE,
    LEAST_CLUSTER_AGREEMENT,
    MOST_WIDE_SPACINGS,
    NEIGHBOURING_SPACINGS,
    SMALLEST_CLUSTER,
)
from histmix_bayes.binning.quantiles import Ranks
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.reading.table import Table

_CHUNK = 2**14  # values, which then stay in the processor's cache


class Spacing(NamedTuple):
    """A wide spacing, in which a bin may end."""

    middle: float
    end: float  # the first value above it


class IsolatedCluster(NamedTuple):
    """The values between two wide spacings. An end of the scale is a spacing at infinity."""

    low: Spacing
    high: Spacing


def find_clusters(ranks: Ranks) -> list[IsolatedCluster]:
    """The isolated clusters of one column, those between the widest spacings first."""
    distinct = ranks.distinct
    finite = distinct[
        np.searchsorted(distinct, -np.inf, "right") : np.searchsorted(distinct, np.inf)
    ]
    steps = min(NEIGHBOURING_SPACINGS, len(finite) // 2)
    if steps < 2:
        return []
    found = [_wide_spacings(finite, steps, start) for start in range(0, len(finite), _CHUNK)]
    wide, ratios = map(np.concatenate, zip(*found, strict=True))
    widest = np.sort(np.argsort(-ratios, kind="stable")[:MOST_WIDE_SPACINGS])
    ends = finite[wide[widest] + 1]
    cuts = finite[wide[widest]] / 2 + ends / 2
    below = [0, *ranks.count_below(cuts), ranks.n]
    edges = [Spacing(-np.inf, -np.inf), *map(Spacing, cuts, ends), Spacing(np.inf, np.inf)]
    widths = [np.inf, *ratios[widest], np.inf]
    pairs = sorted(combinations(range(len(edges)), 2), key=lambda p: -min(widths[i] for i in p))
    return [
        IsolatedCluster(edges[i], edges[j])
        for i, j in pairs
        if SMALLEST_CLUSTER <= below[j] - below[i] <= LARGEST_CLUSTER_SHARE * ranks.n
    ]


def _wide_spacings(values: Floats, steps: int, start: int) -> tuple[Ints, Floats]:
    """The wide spacings in one chunk of sorted values: their positions, and their relative widths.

    A width is relative to the span of the `steps` neighbouring spacings on the denser side. So a
    tight cluster next to 0 is found, as it would be on a log scale.
    """
    first = max(start - steps, 0)
    part = values[first : start + _CHUNK + steps + 1] / 2  # so that no difference overflows
    # Near an end of the scale there are fewer steps, and their span is scaled up to as many.
    fewer = np.arange(SMALLEST_CLUSTER - 1, steps)
    none = np.full(SMALLEST_CLUSTER - 1, np.inf)
    with np.errstate(over="ignore"):
        low, high = (np.abs(end[fewer] - end[0]) * (steps / fewer) for end in (part, part[::-1]))
    spans = np.concatenate([none, low, part[steps:] - part[:-steps], high[::-1], none])
    spacings, neighbouring = np.diff(part), np.minimum(spans[: -steps - 1], spans[steps + 1 :])
    wide = np.flatnonzero(spacings > neighbouring / 2)
    wide = wide[(wide + first) // _CHUNK == start // _CHUNK]
    return first + wide, spacings[wide] / neighbouring[wide]


def shared_clusters(
    table: Table, clusters: Mapping[Hashable, list[IsolatedCluster]]
) -> dict[Hashable, list[IsolatedCluster]]:
    """Each column's clusters whose rows are also a cluster of another column. None overlap."""
    found = [(name, cluster) for name in clusters for cluster in clusters[name]]
    if len({name for name, _ in found}) < 2:
        return {}
    agreement = _agreement(table, found)
    shared: dict[Hashable, list[IsolatedCluster]] = {}
    for i in np.argsort(-agreement, kind="stable")[
        : np.count_nonzero(agreement >= LEAST_CLUSTER_AGREEMENT)
    ]:
        name, cluster = found[i]
        kept = shared.setdefault(name, [])
        if all(cluster.high <= other.low or other.high <= cluster.low for other in kept):
            kept.append(cluster)
    return shared


def with_cluster_edges(edges: Floats, clusters: list[IsolatedCluster]) -> Floats:
    """The edges, with one more at each side of a cluster. That replaces any in its spacing."""
    spacings = [
        spacing for cluster in clusters for spacing in cluster if np.isfinite(spacing.middle)
    ]
    inner = np.setdiff1d(edges[1:-1], [spacing.end for spacing in spacings])
    inner = np.union1d(inner, [spacing.middle for spacing in spacings])
    return np.concatenate([edges[:1], inner, edges[-1:]])


def _agreement(table: Table, found: list[tuple[Hashable, IsolatedCluster]]) -> Floats:
    """(clusters,): each one's highest Jaccard index |A ∩ B| / |A ∪ B| with another column's.

    Only the rows in which both columns are observed count.
    """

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
    # Among thousands of columns, a few rows coincide by chance. The surprise is about −log of that
    # chance, and must pass Bonferroni's bound for all pairs at the level e⁻⁵.
    surprise = both * np.log(table.n_individuals / either)
    column = np.array([table.names.index(name) for name, _ in found])
    counted = (column[:, None] != column) & (surprise > 2 * np.log(len(found)) + 5)
    return np.where(counted & (both >= SMALLEST_CLUSTER), both / either, 0).max(axis=1)
