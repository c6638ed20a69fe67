"""Turns the `bins`, `tied` and `blocks` arguments into partitions."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from histmix_bayes.binning.isolated_clusters import (
    Island,
    find_islands,
    shared_islands,
    with_islands,
)
from histmix_bayes.binning.partition import Block, Coordinate, Intervals, Levels, Partition
from histmix_bayes.binning.quantiles import Quantiles, Ranks
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.limits import MAX_BINS
from histmix_bayes.reading.table import Table

type Group = tuple[Hashable, ...]
type Rule = Quantiles | Floats

_UNNAMED = Quantiles(8)  # for the columns that a mapping leaves out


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
    islands: dict[Hashable, list[Island]] = {}
    for group in dict.fromkeys(tie_of.get(name, (name,)) for name in table.names):
        options, found = _cut_group(table, group, [_shared_rule(own, group) for own in rules])
        islands |= dict.fromkeys(group, found)
        for own, coordinates in zip(singles, options, strict=True):
            own.update(zip(group, coordinates, strict=True))
    for name, found in shared_islands(table, islands).items():
        for own, rule in zip(singles, rules, strict=True):
            for tied_name in tie_of.get(name, (name,)) if _is_default(rule.get(name)) else ():
                own[tied_name] = _around_islands(own[tied_name], found)

    made = (
        _assemble(table, own, tie_of, block_of, bins)
        for own, bins in zip(singles, wanted, strict=True)
    )
    return [
        _adopt(table, bins, tied or blocks) if isinstance(bins, Partition) else next(made)
        for bins in all_bins
    ]


def _groups(table: Table, groups: Any, argument: str) -> list[Group]:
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
    if not isinstance(bins, Mapping):
        rule = _rule(bins, "bins")
        rules = dict.fromkeys(table.names, rule)
        if isinstance(rule, Quantiles) and _is_default(rule):
            for name, group in block_of.items():
                rules[name] = Quantiles(max(2, round((3 * rule.n_bins) ** (1 / len(group)))))
        return rules
    names, rules = set(table.names), {}
    for name, own in bins.items():
        _require(table, names, name, "bins")
        rules[name] = _rule(own, f"The bins of column {name!r}")
        if name in names and table[name].categories and not isinstance(rules[name], Quantiles):
            raise ValueError(f"Column {name!r} is categorical, so it cannot be cut at edges.")
    return rules


def _rule(bins: Any, subject: str) -> Rule:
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
    given = [rules[name] for name in group if name in rules] or [_UNNAMED]
    if not all(np.array_equal(np.asarray(rule), np.asarray(given[0])) for rule in given[1:]):
        raise ValueError(f"Columns {list(group)} are tied, so they need the same bins.")
    return given[0]


def _is_default(rule: Rule | None) -> bool:
    """Whether the rule is our own choice, not the user's."""
    return isinstance(rule, Quantiles) and rule.fine_tails


def _cut_group(
    table: Table, group: Group, rules: list[Rule]
) -> tuple[list[list[Coordinate]], list[Island]]:
    """For each rule, the coordinates of columns that share their bins; and their islands."""
    columns = [table[name] for name in group]
    if any(column.categories for column in columns):
        if not all(column.categories for column in columns):
            raise ValueError(f"Tied columns {list(group)} mix numbers and categories.")
        categories = tuple(dict.fromkeys(c for column in columns for c in column.categories or ()))
        return [[Levels(name, categories) for name in group]] * len(rules), []
    if any(isinstance(rule, Quantiles) for rule in rules):
        ranks = Ranks([column.values for column in columns], table.counts)
    cuts = [ranks.edges(rule) if isinstance(rule, Quantiles) else (rule, False) for rule in rules]
    islands = find_islands(ranks) if any(map(_is_default, rules)) else []
    return [[Intervals(name, *edges) for name in group] for edges in cuts], islands


def _around_islands(column: Coordinate, islands: list[Island]) -> Coordinate:
    if not isinstance(column, Intervals) or column.discrete:
        return column
    return Intervals(column.name, with_islands(column.edges, islands))


def _assemble(
    table: Table,
    singles: Mapping[Hashable, Coordinate],
    tie_of: Mapping[Hashable, Group],
    block_of: Mapping[Hashable, Group],
    bins: Any,
) -> Partition:
    coordinates: list[Coordinate] = []
    histograms: dict[Group, int] = {}
    histogram_of = []
    for group in dict.fromkeys(block_of.get(name, (name,)) for name in table.names):
        members = tuple(singles[name] for name in group)
        coordinates.append(members[0] if len(group) == 1 else Block.seen_in(table, members))
        if not 1 <= coordinates[-1].n_bins <= MAX_BINS:
            raise ValueError(
                f"The block {list(group)} has {coordinates[-1].n_bins:,} combinations of bins in "
                f"its complete rows, and must have 1 to {MAX_BINS:,}. Use fewer bins or columns."
            )
        histogram_of.append(histograms.setdefault(tie_of.get(group[0], group), len(histograms)))
    rules = [_rule(own, "bins") for own in (bins.values() if isinstance(bins, Mapping) else [bins])]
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
    for member in partition.members:
        found = table[member.columns[0]].categories
        if isinstance(member, Levels) != bool(found):
            raise ValueError(f"Column {member.name!r} is not of the kind that these bins are for.")
        if isinstance(member, Levels) and (new := set(found or ()) - set(member.categories)):
            raise ValueError(f"These bins lack the category {new.pop()!r} of {member.name!r}.")
    plain = len(set(partition.histogram_of)) == len(needed)
    if regrouped and plain:
        raise ValueError("These bins were chosen without `tied` or `blocks`: select them again.")
    return partition
