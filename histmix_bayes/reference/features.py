"""Columns of any kind as one matrix of numbers."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading.table import Table
from histmix_bayes.sensitivity.warp import clip_infinities


@dataclass(frozen=True, eq=False)
class Features:
    """A numeric column is one feature. A categorical column has an indicator for each category."""

    columns: tuple[Hashable, ...]  # each feature's
    categories: tuple[Any, ...]  # each indicator's; None for a number

    @classmethod
    def of(cls, rows: Table) -> "Features":
        """The `shared` features of these rows, which must have some."""
        if not (pairs := cls.shared(rows)):
            raise ValueError(
                f"None of the columns {rows.names} has values in both the labelled rows and the "
                "others, so the labels say nothing about those."
            )
        return cls(*zip(*pairs, strict=True))

    @staticmethod
    def shared(rows: Table) -> list[tuple[Hashable, Any]]:
        """The column and category of each that varies, and is seen with and without labels."""
        assert rows.labels is not None
        pairs: list[tuple[Hashable, Any]] = []
        for column in rows.columns:
            seen = ~np.isnan(column.values)
            levels = np.unique(clip_infinities(column.values[seen])) if seen.any() else np.zeros(0)
            if len(levels) < 2 or len(np.unique(rows.labels[seen] < 0)) < 2:
                continue
            if column.categories is None:
                pairs.append((column.name, None))
            else:  # two categories need only one indicator
                shown = levels[int(len(levels) == 2) :]
                pairs += [(column.name, column.categories[int(m)]) for m in shown]
        return pairs

    def values(self, table: Table) -> Floats:
        """(rows, features), NaN where missing."""
        values = np.empty((table.n_rows, len(self.columns)))
        for f, (name, category) in enumerate(zip(self.columns, self.categories, strict=True)):
            values[:, f] = column = table[name].values
            if category is not None:
                chosen = column == (table[name].categories or ()).index(category)
                values[:, f] = np.where(np.isnan(column), np.nan, chosen)
        return values
