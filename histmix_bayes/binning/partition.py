"""A partition: how each coordinate of the model gets its bin from the user's columns."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from histmix_bayes.binning.constants import MOST_COARSE_ENTRIES
from histmix_bayes.binning.missing_values import gaps_follow_members
from histmix_bayes.kernels.layout import Floats, Ints, Layout
from histmix_bayes.kernels.patterns import rank_rows
from histmix_bayes.reading.table import Table

type Codes = NDArray[np.int16]

_CHUNK = 2**16
_FEW_CUTS = 32


class Coordinate(Protocol):
    """One or more columns, binned. Coordinates are independent within a population."""

    @property
    def columns(self) -> tuple[Hashable, ...]: ...

    @property
    def name(self) -> Hashable: ...

    @property
    def n_bins(self) -> int: ...

    def encode(self, table: Table) -> Codes:
        """Each row's bin, or -1 where it is missing."""

    def bin_labels(self) -> list[str]: ...


@dataclass(frozen=True, eq=False)
class Intervals:
    """A numeric column. Bins hold their left edge, and the outer ones hold all values beyond."""

    name: Hashable
    edges: Floats  # with both ends; the last bin has no width if it is a single value
    discrete: bool = False  # each bin held one value: its left edge

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return (self.name,)

    @property
    def n_bins(self) -> int:
        return len(self.edges) - 1

    @property
    def levels(self) -> tuple[Any, ...]:
        """Each bin's least value."""
        return tuple(self.edges[:-1].tolist())

    def encode(self, table: Table) -> Codes:
        values, cuts = table[self.name].values, self.edges[1:-1]
        codes = np.empty(len(values), np.int16)
        for start in range(0, len(values), _CHUNK):
            chunk = np.ascontiguousarray(values[start : start + _CHUNK])
            bins: Ints
            if len(cuts) <= _FEW_CUTS:  # comparing with all is quicker than bisecting
                bins = (chunk >= cuts[:, None]).sum(axis=0, dtype=np.int8)
            else:
                bins = np.searchsorted(cuts, chunk, side="right")
            bins[np.isnan(chunk)] = -1
            codes[start : start + _CHUNK] = bins
        return codes

    def bin_labels(self) -> list[str]:
        if self.discrete:
            return [f"{value:g}" for value in self.edges[:-1]]
        ends = [")"] * (self.n_bins - 1) + ["]"]
        return [f"[{self.edges[m]:g}, {self.edges[m + 1]:g}{end}" for m, end in enumerate(ends)]


@dataclass(frozen=True, eq=False)
class Levels:
    """A categorical column, with a bin for each category."""

    name: Hashable
    categories: tuple[Any, ...]

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return (self.name,)

    @property
    def n_bins(self) -> int:
        return len(self.categories)

    @property
    def levels(self) -> tuple[Any, ...]:
        return self.categories

    def encode(self, table: Table) -> Codes:
        column = table[self.name]
        bin_of = {category: m for m, category in enumerate(self.categories)}
        bins = np.array([*(bin_of[c] for c in column.categories or ()), -1], np.int16)
        return bins[np.nan_to_num(column.values, nan=-1).astype(np.intp)]

    def bin_labels(self) -> list[str]:
        return [str(category) for category in self.categories]


@dataclass(frozen=True, eq=False)
class Block:
    """Dependent columns as one coordinate, with a bin for each combination that was seen.

    A combination without a bin is missing in the whole block. Those with a gap (-1) have bins if
    the gaps follow the block's own columns, as when one test is run only after another: to drop
    them would bias the fit. If the gaps follow another column, it is keeping them that would.
    """

    parts: tuple[Coordinate, ...]
    combinations: Ints  # (bins, parts)

    @classmethod
    def seen_in(cls, table: Table, parts: tuple[Coordinate, ...]) -> "Block":
        codes = np.column_stack([member.encode(table) for member in parts])
        seen = codes[rank_rows(list(codes.T), [member.n_bins for member in parts])[1]]
        complete, some = (seen >= 0).all(axis=1), (seen >= 0).any(axis=1)
        names = [name for member in parts for name in member.columns]
        keep_gaps = complete.any() and (some > complete).any() and gaps_follow_members(table, names)
        return cls(parts, seen[some if keep_gaps else complete])

    def margins(self, draws: Floats) -> list[Floats]:
        """Each member's (draws, its bins, k) probabilities, from the block's (draws, bins, k).

        A combination with a gap is shared among the complete ones that agree with it.
        """
        whole = (self.combinations >= 0).all(axis=1)
        partial, complete = self.combinations[~whole, None], self.combinations[whole]
        agree = ((partial == complete) | (partial < 0)).all(axis=2)
        agree[~agree.any(axis=1)] = True
        own = draws[:, whole]
        filled = own * (1 + agree.T @ (draws[:, ~whole] / (agree @ own)))
        return [
            (np.arange(member.n_bins)[:, None] == bins) @ filled
            for member, bins in zip(self.parts, complete.T, strict=True)
        ]

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return tuple(column for member in self.parts for column in member.columns)

    @property
    def name(self) -> Hashable:
        return " & ".join(str(column) for column in self.columns)

    @property
    def n_bins(self) -> int:
        return len(self.combinations)

    def encode(self, table: Table) -> Codes:
        codes = np.column_stack([member.encode(table) for member in self.parts])
        rows = np.vstack([self.combinations, codes])
        rank, example = rank_rows(list(rows.T), [member.n_bins for member in self.parts])
        bins = np.full(len(example), -1, np.int16)
        bins[rank[: self.n_bins]] = np.arange(self.n_bins)
        return bins[rank[self.n_bins :]]

    def bin_labels(self) -> list[str]:
        labels = [[*member.bin_labels(), "missing"] for member in self.parts]
        return [
            " & ".join(own[m] for own, m in zip(labels, combination, strict=True))
            for combination in self.combinations
        ]


@dataclass(frozen=True, eq=False, repr=False)
class Partition:
    """The bins of every coordinate. It can be passed as `bins`."""

    coordinates: tuple[Coordinate, ...]
    histogram_of: tuple[int, ...]  # from 0, in order of first use; tied coordinates share one
    description: str
    nominal_bins: int = 0  # the most that were asked for in any one column, where it is known
    chosen: bool = False  # by `select_bins` or `select_k`, so that a repair may replace it

    @classmethod
    def untied(cls, coordinates: Any, description: str) -> "Partition":
        return cls(tuple(coordinates), tuple(range(len(coordinates))), description)

    def __repr__(self) -> str:
        return f"Partition({self.description})"

    @cached_property
    def layout(self) -> Layout:
        levels = dict(zip(self.histogram_of, (c.n_bins for c in self.coordinates), strict=True))
        return Layout(tuple(levels.values()), self.histogram_of)

    @property
    def is_cut(self) -> bool:
        """Whether some column's bins are not simply its own levels."""
        return any(isinstance(c, Intervals) and not c.discrete for c in self.members)

    @property
    def size(self) -> int:
        """How fine the partition is. Categories and blocks, which have their own bins, aside."""
        return self.nominal_bins if self.is_cut and self.nominal_bins else max(self.layout.levels)

    @property
    def members(self) -> list[Coordinate]:
        """The coordinates, with each block replaced by its members."""
        return [m for c in self.coordinates for m in (c.parts if isinstance(c, Block) else [c])]

    @property
    def names(self) -> list[Hashable]:
        return [coordinate.name for coordinate in self.coordinates]

    @property
    def n_bins(self) -> dict[Hashable, int]:
        """The number of bins that each coordinate really has."""
        return {coordinate.name: coordinate.n_bins for coordinate in self.coordinates}

    @property
    def edges(self) -> dict[Hashable, Floats]:
        """The edges of each numeric column that is a coordinate of its own."""
        return {c.name: c.edges for c in self.coordinates if isinstance(c, Intervals)}

    def encode(self, table: Table) -> Codes:
        """(rows, coordinates) bin numbers, -1 where missing."""
        codes = np.empty((table.n_rows, len(self.coordinates)), np.int16, order="F")
        for c, coordinate in enumerate(self.coordinates):
            codes[:, c] = coordinate.encode(table)
        return codes


def is_coarse(partition: Partition, k: int) -> bool:
    """Whether two or more columns keep their own levels, in a model small enough to sample."""
    levels = [isinstance(c, Levels) or getattr(c, "discrete", False) for c in partition.coordinates]
    return sum(levels) >= 2 and partition.layout.n_rows * k <= MOST_COARSE_ENTRIES
