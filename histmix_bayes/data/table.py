"""The user's data as plain arrays: what every layer below the public functions sees."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Column:
    """One column. `values` is NaN where missing; a categorical's values index `categories`."""

    name: Hashable
    values: NDArray[np.float64]
    categories: tuple[Any, ...] | None = None


@dataclass(frozen=True, eq=False)
class Table:
    """Usable columns, with how many individuals each row stands for and any known labels."""

    columns: tuple[Column, ...]
    counts: NDArray[np.int64] | None = None  # None: one individual a row
    labels: NDArray[np.int64] | None = None  # index into label_names, -1 where unknown
    label_names: tuple[Any, ...] = ()
    dropped: Mapping[Hashable, str] = field(default_factory=dict)  # column -> why

    @property
    def names(self) -> list[Hashable]:
        return [column.name for column in self.columns]

    @property
    def n_rows(self) -> int:
        return len(self.columns[0].values)

    @property
    def n_individuals(self) -> int:
        return self.n_rows if self.counts is None else int(self.counts.sum())

    def __getitem__(self, name: Hashable) -> Column:
        return self.columns[self.names.index(name)]

    def take(self, rows: NDArray[Any]) -> "Table":
        """The rows at these positions, or under this mask."""
        return replace(
            self,
            columns=tuple(replace(c, values=c.values[rows]) for c in self.columns),
            counts=None if self.counts is None else self.counts[rows],
            labels=None if self.labels is None else self.labels[rows],
        )
