"""Turns the `bins`, `tied` and `blocks` arguments into partitions."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from histmix_bayes.binning.constants import DEFAULT_BINS
from histmix_bayes.binning.isolated_clusters import (
    IsolatedCluster,
    find_clusters,
    shared_clusters,
    with_cluster_edges,
)
from histmix_bayes.binning.partition import Block, Coordinate, Intervals, Levels, Partition
from histmix_bayes.binning.quantiles import Quantiles, Ranks
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.limits import MAX_BINS
from histmix_bayes.reading.table import Table

type Group = tuple[Hashable, ...]
type Rule = Quantiles | Floats  # how to cut a column: at quantiles, or at these edges


def cut(table: Table, bins: Any, tied: Any = None, blocks: Any = None) -> Partition:
    """The partition that `bins` describes."""
    return cut_many(table, [bins], tied, blocks)[0]


def cut_many(
    table: Table, all_bins: Sequence[Any], tied: Any = None, blocks: Any = None
) -> list[Partition]:
    """A partition for each of `all_bins`. Each column is sorted only once."""
    block_groups = _groups(table, blocks, "blocks")
    tie_groups = [tuple(table.names)] if tied is True else _groups(table, tied, "tied")
    tie_of = {name: group for group in tie_groups for name in group}
    block_of = {name: group for group in block_groups for name in group}
    for name in tie_of.keys() & block_of.keys():
        raise ValueError(f"Column {name!r} cannot be both tied and in a block.")

    wanted = [bins for bins in all_bins if not isinstance(bins, Partition)]
    rules = [_rules(table, bins, block_of) for bins in wanted]
    singles: list[dict[Hashable, Coordinate]] = [{} for _ in wanted]
    clusters: dict[Hashable, list[IsolatedCluster]] = {}
    for group in dict.fromkeys(tie_of.get(name, (name,)) for name in table.names):
        options, found = _cut_group(table, group, [_shared_rule(r, group) for r in rules])
        clusters |= dict.fromkeys(group, found)
        for by_name, coordinates in zip(singles, options, strict=True):
            by_name.update(zip(group, coordinates, strict=True))
    for name, found in shared_clusters(table, clusters).items():
        for by_name, rule in zip(singles, rules, strict=True):
            if _is_default(rule.get(name)):
                for tied_name in tie_of.get(name, (name,)):
                    by_name[tied_name] = _around_clusters(by_name[tied_name], found)

    made = (
        _assemble(table, by_name, tie_of, block_of, bins)
        for by_name, bins in zip(singles, wanted, strict=True)
    )
    return [
        _adopt(table, bins, tied or blocks) if isinstance(bins, Partition) else next(made)
        for bins in all_bins
    ]


def _groups(table: Table, groups: Any, argument: str) -> list[Group]:
    """The groups of two or more usable columns in `tied` or `blocks`. One may come unnested."""
    if groups is None or groups is False:
        return []
    if not _is_list(groups):
        raise ValueError(f"{argument} must be a list of groups of columns, not {groups!r}.")
    groups, names = list(groups), set(table.names)
    if not any(_is_list(group) and not _is_name(group, names) for group in groups):
        groups = [groups]
    seen: set[Hashable] = set()
    for group in groups:
        if not _is_list(group):
            raise ValueError(f"{argument} must be a list of groups of columns; {group!r} is none.")
        for name in group:
            _require(table, names, name, argument)
            if name in seen:
                raise ValueError(f"Column {name!r} is named twice in {argument}.")
            seen.add(name)
    kept = (tuple(name for name in group if name in names) for group in groups)
    return [group for group in kept if len(group) > 1]


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _is_name(value: Any, names: set[Hashable]) -> bool:
    return isinstance(value, Hashable) and value in names


def _require(table: Table, names: set[Hashable], name: Any, argument: str) -> None:
    if not _is_name(name, names) and not _is_name(name, set(table.dropped)):
        raise ValueError(f"{argument} names {name!r}, which is not among {table.names}.")


def _rules(table: Table, bins: Any, block_of: Mapping[Hashable, Group]) -> dict[Hashable, Rule]:
    """The rule of each column that `bins` has one for."""
    if not isinstance(bins, Mapping):
        rule = _rule(bins, "bins")
        rules = dict.fromkeys(table.names, rule)
        if isinstance(rule, Quantiles) and _is_default(rule):
            # A block gets about three times a column's bins, in all its combinations together.
            for name, group in block_of.items():
                rules[name] = Quantiles(max(2, round((3 * rule.n_bins) ** (1 / len(group)))))
        return rules
    names, rules = set(table.names), {}
    for name, given in bins.items():
        _require(table, names, name, "bins")
        rules[name] = _rule(given, f"The bins of column {name!r}")
        if name in names and table[name].categories and not isinstance(rules[name], Quantiles):
            raise ValueError(f"Column {name!r} is categorical, so it cannot be cut at edges.")
    return rules


def _rule(bins: Any, subject: str) -> Rule:
    """A number of bins or a sequence of edges, checked. `subject` is for messages."""
    rule: Rule
    if isinstance(bins, Quantiles | Integral):
        rule = bins if isinstance(bins, Quantiles) else Quantiles(int(bins))
        n_bins = rule.n_bins
    else:
        if not _is_list(bins) or np.ndim(bins) != 1 or np.asarray(bins).dtype.kind not in "iuf":
            raise ValueError(
                f"{subject} must be a whole number, a sequence of edges, or a mapping from "
                f"column to either, not {bins!r}."
            )
        rule = np.array(bins, float)
        if not (rule[1:] > rule[:-1]).all():
            raise ValueError(f"{subject}: edges must be sorted, strictly increasing; got {rule}.")
        n_bins = len(rule) - 1
    if not 2 <= n_bins <= MAX_BINS:
        raise ValueError(
            f"{subject}: {n_bins:,} bins asked for, but a column needs at least 2, and the limit "
            f"is {MAX_BINS:,}. Edges include both ends."
        )
    return rule


def _shared_rule(rules: Mapping[Hashable, Rule], group: Group) -> Rule:
    """The one rule of these tied columns."""
    given = [rules[name] for name in group if name in rules] or [Quantiles(DEFAULT_BINS)]
    if not all(np.array_equal(np.asarray(rule), np.asarray(given[0])) for rule in given[1:]):
        raise ValueError(f"Columns {list(group)} are tied, so they need the same bins.")
    return given[0]


def _is_default(rule: Rule | None) -> bool:
    """Whether the rule is the package's choice, not the user's."""
    return isinstance(rule, Quantiles) and rule.fine_tails


def _cut_group(
    table: Table, group: Group, rules: list[Rule]
) -> tuple[list[list[Coordinate]], list[IsolatedCluster]]:
    """For each rule, the coordinates of these tied columns; and their isolated clusters."""
    columns = [table[name] for name in group]
    if any(column.categories for column in columns):
        if not all(column.categories for column in columns):
            raise ValueError(f"Tied columns {list(group)} mix numbers and categories.")
        categories = tuple(dict.fromkeys(c for column in columns for c in column.categories or ()))
        return [[Levels(name, categories) for name in group]] * len(rules), []
    if any(isinstance(rule, Quantiles) for rule in rules):
        ranks = Ranks([column.values for column in columns], table.counts)
    cuts = [ranks.edges(rule) if isinstance(rule, Quantiles) else (rule, False) for rule in rules]
    clusters = find_clusters(ranks) if any(map(_is_default, rules)) else []
    return [[Intervals(name, *edges) for name in group] for edges in cuts], clusters


def _around_clusters(column: Coordinate, clusters: list[IsolatedCluster]) -> Coordinate:
    if not isinstance(column, Intervals) or column.discrete:
        return column
    return Intervals(column.name, with_cluster_edges(column.edges, clusters))


def _assemble(
    table: Table,
    singles: Mapping[Hashable, Coordinate],
    tie_of: Mapping[Hashable, Group],
    block_of: Mapping[Hashable, Group],
    bins: Any,
) -> Partition:
    """The partition of these single columns' bins, with blocks joined and ties numbered."""
    coordinates: list[Coordinate] = []
    histograms: dict[Group, int] = {}
    histogram_of = []
    for group in dict.fromkeys(block_of.get(name, (name,)) for name in table.names):
        parts = tuple(singles[name] for name in group)
        coordinates.append(parts[0] if len(group) == 1 else Block.seen_in(table, parts))
        if not 1 <= coordinates[-1].n_bins <= MAX_BINS:
            raise ValueError(
                f"The block {list(group)} has {coordinates[-1].n_bins:,} combinations of bins in "
                f"its complete rows, and must have 1 to {MAX_BINS:,}. Use fewer bins or columns."
            )
        histogram_of.append(histograms.setdefault(tie_of.get(group[0], group), len(histograms)))
    asked = bins.values() if isinstance(bins, Mapping) else [bins]
    rules = [_rule(each, "bins") for each in asked]
    sizes = [rule.n_bins if isinstance(rule, Quantiles) else len(rule) - 1 for rule in rules]
    if not any(isinstance(c, Intervals) and not c.discrete for c in singles.values()):
        description = "the columns' own levels"
    elif isinstance(bins, Mapping):
        description = "bins for each column"
    else:
        given = f"{sizes[0]} bins at given edges"
        description = str(rules[0]) if isinstance(rules[0], Quantiles) else given
    return Partition(tuple(coordinates), tuple(histogram_of), description, max(sizes, default=0))


def _adopt(table: Table, partition: Partition, regrouped: Any) -> Partition:
    """A ready partition, checked against the table that it is to cut."""
    needed = {name for coordinate in partition.coordinates for name in coordinate.columns}
    for name in needed ^ set(table.names):
        lacks = "the table" if name in needed else "the partition given as bins"
        raise ValueError(f"Column {name!r} is not in {lacks}.")
    for part in partition.members:
        found = table[part.columns[0]].categories
        if isinstance(part, Levels) != bool(found):
            raise ValueError(f"Column {part.name!r} is not of the kind that these bins are for.")
        if isinstance(part, Levels) and (new := set(found or ()) - set(part.categories)):
            raise ValueError(f"These bins lack the category {new.pop()!r} of {part.name!r}.")
    plain = len(set(partition.histogram_of)) == len(needed)
    if regrouped and plain:
        raise ValueError("These bins were chosen without `tied` or `blocks`: select them again.")
    return partition
