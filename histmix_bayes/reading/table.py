"""The user's data as plain arrays: what every layer below the public functions sees."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histmix_bayes.reading.clock import Clock
from histmix_bayes.reading.dataset import Dataset

type Counts = NDArray[np.integer[Any]] | None


def probe[T: np.generic](values: NDArray[T]) -> NDArray[T]:
    """Some 2,000 evenly spaced values: enough to clear an ordinary column quickly."""
    return values[:: max(1, len(values) // 2048)]


@dataclass(frozen=True, eq=False)
class Column:
    """One column. `values` is NaN where missing; a categorical's values index `categories`."""

    name: Hashable
    values: NDArray[np.float64]
    categories: tuple[Any, ...] | None = None
    declared: bool = False  # categorical by its dtype
    ordered: bool = False  # likewise


@dataclass(frozen=True, eq=False)
class Table(Dataset):
    """A dataset whose values are the usable columns, as they were measured."""

    columns: tuple[Column, ...]
    label_names: tuple[Any, ...] = ()  # what `labels` are places in
    dropped: Mapping[Hashable, str] = field(default_factory=dict)  # column -> why
    missing: Mapping[Hashable, tuple[Any, ...]] = field(default_factory=dict)  # column -> codes
    n_appended: int = 0  # rows of `labelled`, which come last
    clock: Clock | None = None  # how the `sequences` and their `steps` were read

    @property
    def names(self) -> list[Hashable]:
        """The columns' names."""
        return [column.name for column in self.columns]

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.columns[0].values)

    @property
    def sample_sizes(self) -> NDArray[Any]:
        """How many individuals each sample has, with labelled and blank ones."""
        if self.samples is None:
            return np.array([self.n_individuals])
        return np.bincount(self.samples, self.row_counts)

    @cached_property
    def class_sizes(self) -> NDArray[np.float64]:
        """(classes,): how many individuals have each label, not counting blank rows."""
        if self.labels is None:
            return np.zeros(0)
        sizes = self.row_counts * ~self.blank
        return np.bincount(self.labels + 1, sizes, len(self.label_names) + 1)[1:]

    @cached_property
    def blank(self) -> NDArray[np.bool_]:
        """(rows,): whether all of a row's values are missing."""
        blank = np.isnan(self.columns[0].values)
        for column in self.columns[1:]:
            blank[blank] = np.isnan(column.values[blank])
        return blank

    def __getitem__(self, name: Hashable) -> Column:
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[Hashable, Column]:
        return {column.name: column for column in self.columns}

    def _value_columns(self) -> list[NDArray[Any]]:
        return [column.values for column in self.columns]

    def _values_at(self, rows: NDArray[Any]) -> dict[str, Any]:
        return {"columns": tuple(replace(c, values=c.values[rows]) for c in self.columns)}

    def without(self, reasons: Mapping[Hashable, str]) -> "Table":
        """The table without these columns, whose reasons are added to `dropped`."""
        kept = tuple(column for column in self.columns if column.name not in reasons)
        return replace(self, columns=kept, dropped={**self.dropped, **reasons})
