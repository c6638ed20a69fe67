"""A partition: how each coordinate of the model gets its bin from the user's columns."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from histmix_bayes.binning.constants import MOST_COARSE_ENTRIES
from histmix_bayes.binning.missing_values import missingness_depends_on_block
from histmix_bayes.kernels.layout import Floats, Ints, Layout
from histmix_bayes.kernels.patterns import rank_rows
from histmix_bayes.reading.table import Table

type Codes = NDArray[np.int16]

_CHUNK = 2**16  # values, which then stay in the processor's cache
_FEW_CUTS = 32  # up to which comparing with all is quicker than bisecting


class Coordinate(Protocol):
    """One or more columns, binned. Coordinates are independent within a population."""

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The user's columns that it is computed from."""

    @property
    def name(self) -> Hashable:
        """Its name in tables and plots."""

    @property
    def n_bins(self) -> int:
        """The number of its bins."""

    def encode(self, table: Table) -> Codes:
        """Each row's bin, or -1 where it is missing."""

    def bin_labels(self) -> list[str]:
        """A text for each bin."""


@dataclass(frozen=True, eq=False)
class Intervals:
    """A numeric column. Bins hold their left edge, and the outer ones hold all values beyond."""

    name: Hashable
    edges: Floats  # with both ends; the last bin has no width if it is a single value
    discrete: bool = False  # each bin held one value: its left edge

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """Its one column."""
        return (self.name,)

    @property
    def n_bins(self) -> int:
        """One fewer than the edges."""
        return len(self.edges) - 1

    @property
    def levels(self) -> tuple[Any, ...]:
        """Each bin's least value."""
        return tuple(self.edges[:-1].tolist())

    def encode(self, table: Table) -> Codes:
        """(rows,): each row's interval, or -1 where it is missing."""
        values, cuts = table[self.name].values, self.edges[1:-1]
        codes = np.empty(len(values), np.int16)
        for start in range(0, len(values), _CHUNK):
            chunk = np.ascontiguousarray(values[start : start + _CHUNK])
            bins: Ints
            if len(cuts) <= _FEW_CUTS:
                bins = (chunk >= cuts[:, None]).sum(axis=0, dtype=np.int8)
            else:
                bins = np.searchsorted(cuts, chunk, side="right")
            bins[np.isnan(chunk)] = -1
            codes[start : start + _CHUNK] = bins
        return codes

    def bin_labels(self) -> list[str]:
        """Each bin's interval, or its one value."""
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
        """Its one column."""
        return (self.name,)

    @property
    def n_bins(self) -> int:
        """The number of categories."""
        return len(self.categories)

    @property
    def levels(self) -> tuple[Any, ...]:
        """Each bin's category."""
        return self.categories

    def encode(self, table: Table) -> Codes:
        """(rows,): each row's category, matched by value, or -1 where it is missing."""
        column = table[self.name]
        bin_of = {category: m for m, category in enumerate(self.categories)}
        bins = np.array([*(bin_of[c] for c in column.categories or ()), -1], np.int16)
        return bins[np.nan_to_num(column.values, nan=-1).astype(np.intp)]

    def bin_labels(self) -> list[str]:
        """Each category as text."""
        return [str(category) for category in self.categories]


@dataclass(frozen=True, eq=False)
class Block:
    """Dependent columns as one coordinate, with a bin for each combination that was seen.

    A combination without a bin is missing in the whole block. Incomplete combinations (with a -1)
    have bins if missingness depends on the block's columns, as when one test is run only after
    another: to drop them would bias the fit. If it depends on another column, keeping them would.
    """

    parts: tuple[Coordinate, ...]
    combinations: Ints  # (bins, parts)

    @classmethod
    def seen_in(cls, table: Table, parts: tuple[Coordinate, ...]) -> "Block":
        """The block of these coordinates, with the combinations that occur in the table."""
        codes = np.column_stack([part.encode(table) for part in parts])
        seen = codes[rank_rows(list(codes.T), [part.n_bins for part in parts])[1]]
        complete, some = (seen >= 0).all(axis=1), (seen >= 0).any(axis=1)
        names = [name for part in parts for name in part.columns]
        keep_incomplete = (
            complete.any()
            and (some > complete).any()
            and missingness_depends_on_block(table, names)
        )
        return cls(parts, seen[some if keep_incomplete else complete])

    def completed(self, draws: Floats) -> tuple[Ints, Floats]:
        """The complete combinations, and their probabilities from the block's (draws, bins, k).

        The probability of an incomplete combination is shared among the complete ones that agree
        with it, in proportion to theirs.
        """
        is_complete = (self.combinations >= 0).all(axis=1)
        partial, complete = self.combinations[~is_complete, None], self.combinations[is_complete]
        agree = ((partial == complete) | (partial < 0)).all(axis=2)
        agree[~agree.any(axis=1)] = True
        observed = draws[:, is_complete]
        return complete, observed * (1 + agree.T @ (draws[:, ~is_complete] / (agree @ observed)))

    def margins(self, draws: Floats) -> list[Floats]:
        """Each part's (draws, its bins, k) probabilities, from the block's (draws, bins, k)."""
        complete, filled = self.completed(draws)
        return [
            (np.arange(part.n_bins)[:, None] == bins) @ filled
            for part, bins in zip(self.parts, complete.T, strict=True)
        ]

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The columns of all its parts."""
        return tuple(column for part in self.parts for column in part.columns)

    @property
    def name(self) -> Hashable:
        """Its columns' names, joined by ampersands."""
        return " & ".join(str(column) for column in self.columns)

    @property
    def n_bins(self) -> int:
        """The number of combinations."""
        return len(self.combinations)

    def encode(self, table: Table) -> Codes:
        """(rows,): each row's combination, or -1 where that has no bin."""
        codes = np.column_stack([part.encode(table) for part in self.parts])
        rows = np.vstack([self.combinations, codes])
        rank, example = rank_rows(list(rows.T), [part.n_bins for part in self.parts])
        bins = np.full(len(example), -1, np.int16)
        bins[rank[: self.n_bins]] = np.arange(self.n_bins)
        return bins[rank[self.n_bins :]]

    def bin_labels(self) -> list[str]:
        """The labels of each combination's parts, joined by ampersands."""
        labels = [[*part.bin_labels(), "missing"] for part in self.parts]
        return [
            " & ".join(texts[m] for texts, m in zip(labels, combination, strict=True))
            for combination in self.combinations
        ]


@dataclass(frozen=True, eq=False, repr=False)
class Partition:
    """The bins of every coordinate. It can be passed as `bins`.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> partition = hb.bin_data(data, k=2, bins=4).partition
    >>> len(partition.edges["x0"])
    5
    """

    coordinates: tuple[Coordinate, ...]
    histogram_of: tuple[int, ...]  # from 0, in order of first use; tied coordinates share one
    description: str
    nominal_bins: int = 0  # the most that were asked for in any one column, where it is known
    chosen: bool = False  # by `select_bins` or `select_k`, so that a repair may replace it

    @classmethod
    def untied(cls, coordinates: Any, description: str) -> "Partition":
        """The partition in which no two of these coordinates share a histogram."""
        return cls(tuple(coordinates), tuple(range(len(coordinates))), description)

    def __repr__(self) -> str:
        return f"Partition({self.description})"

    @cached_property
    def layout(self) -> Layout:
        """Where each histogram's bins are in the state of one sample."""
        levels = dict(zip(self.histogram_of, (c.n_bins for c in self.coordinates), strict=True))
        return Layout(tuple(levels.values()), self.histogram_of)

    @property
    def is_cut(self) -> bool:
        """Whether some numeric column is cut into bins that hold several values."""
        return any(isinstance(c, Intervals) and not c.discrete for c in self.members)

    @property
    def size(self) -> int:
        """The bins asked for in a column that is cut; or else the most in any histogram."""
        return self.nominal_bins if self.is_cut and self.nominal_bins else max(self.layout.levels)

    @property
    def members(self) -> list[Coordinate]:
        """The coordinates, with each block replaced by its parts."""
        return [m for c in self.coordinates for m in (c.parts if isinstance(c, Block) else [c])]

    @property
    def names(self) -> list[Hashable]:
        """The coordinates' names."""
        return [coordinate.name for coordinate in self.coordinates]

    @property
    def n_bins(self) -> dict[Hashable, int]:
        """The number of bins that each coordinate really has."""
        return {coordinate.name: coordinate.n_bins for coordinate in self.coordinates}

    @property
    def edges(self) -> dict[Hashable, Floats]:
        """The edges of each numeric column that is not in a block or a linear combination."""
        return {c.name: c.edges for c in self.coordinates if isinstance(c, Intervals)}

    def encode(self, table: Table) -> Codes:
        """(rows, coordinates) bin numbers, -1 where missing."""
        codes = np.empty((table.n_rows, len(self.coordinates)), np.int16, order="F")
        for c, coordinate in enumerate(self.coordinates):
            codes[:, c] = coordinate.encode(table)
        return codes


def is_coarse(partition: Partition, k: int) -> bool:
    """Whether two or more columns have a bin for each value, in a model of few parameters."""
    levels = [isinstance(c, Levels) or getattr(c, "discrete", False) for c in partition.coordinates]
    return sum(levels) >= 2 and partition.layout.n_rows * k <= MOST_COARSE_ENTRIES
