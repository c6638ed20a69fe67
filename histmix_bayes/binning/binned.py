"""The user's rows as bin numbers, and the check that they can identify k populations."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from histmix_bayes.binning.partition import Codes, Levels, Partition
from histmix_bayes.efficiency.identification import free_cells, is_identified
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Ints, Layout
from histmix_bayes.limits import MAX_POPULATIONS
from histmix_bayes.reading.table import Table

_NONE = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Binned:
    """A table cut by a partition, for k populations. Rows are in the input's order."""

    partition: Partition
    codes: Codes
    populations: tuple[Hashable, ...]  # their names: labels, or else numbers
    counts: Ints | None = None
    labels: Ints | None = None  # each row's population, -1 where unknown
    labels_in_shares: bool = False  # whether labelled rows are a random part of the sample
    categories: Mapping[Hashable, tuple[Any, ...] | None] = field(default_factory=dict)
    dropped: Mapping[Hashable, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls, table: Table, partition: Partition, k: int, labels_in_shares: bool = False
    ) -> "Binned":
        """Cuts the table, or raises a ValueError if that cannot identify k populations."""
        require_identified(partition.layout, k)
        names = table.label_names
        if len(names) > k:
            raise ValueError(f"labels has {len(names)} populations {names}, but k is {k}.")
        if table.labels is not None:
            unlabelled = table.labels < 0
            if not (unlabelled if table.counts is None else table.counts[unlabelled]).any():
                raise ValueError(
                    "Every row has a label, so there is nothing to estimate. Leave `labels` "
                    "missing where the population is not known."
                )
        others = [f"other {j + 1}" for j in range(k - len(names))] if names else range(k)
        categories = {column.name: column.categories for column in table.columns}
        categories |= {c.name: c.categories for c in partition.coordinates if isinstance(c, Levels)}
        return cls(
            partition,
            partition.encode(table),
            (*names, *others),
            table.counts,
            table.labels if names else None,
            labels_in_shares,
            categories,
            table.dropped,
        )

    @property
    def k(self) -> int:
        return len(self.populations)

    @property
    def labelled(self) -> Ints:
        """The populations that have rows of known label. These cannot trade places."""
        return np.unique(self.labels[self.labels >= 0]) if self.labels is not None else _NONE

    @cached_property
    def cells(self) -> Cells:
        layout = self.partition.layout
        if self.labels is None:
            return Cells.count(layout, self.codes, self.counts)
        counts = np.ones(len(self.codes)) if self.counts is None else self.counts
        known = np.zeros((layout.n_rows, self.k))
        for j in self.labelled:
            own = Cells.count(layout, self.codes[self.labels == j], counts[self.labels == j])
            known[:, j] = own.indicators.T @ own.counts
        known[0] *= self.labels_in_shares
        return Cells.count(layout, self.codes, counts * (self.labels < 0), known=known)

    def reordered(self, order: Ints) -> "Binned":
        """With its populations in this order. Numbers are given afresh; names follow."""
        if self.labels is None:
            return self
        return replace(
            self,
            populations=tuple(self.populations[j] for j in order),
            labels=np.append(np.argsort(order), -1)[self.labels],
        )


def require_k(k: Any, least: int = 2) -> None:
    if not isinstance(k, Integral) or not least <= int(k) <= MAX_POPULATIONS:
        raise ValueError(
            f"k, the number of populations, must be a whole number of at least {least} "
            f"(the limit is {MAX_POPULATIONS}), not {k!r}."
        )


def require_identified(layout: Layout, k: int) -> None:
    require_k(k)
    if (usable := (layout.column_levels > 1).sum()) < 3:
        raise ValueError(
            f"At least three independent columns or blocks are needed, but there are {usable}. "
            "With fewer, different shares fit the data equally well."
        )
    if is_identified(layout, k):
        return
    cause = f"these columns and bins have only {free_cells(layout)} free cells"
    if layout.n_parameters(k) <= free_cells(layout):
        cause = "with so few levels in these columns, different values of them fit equally well"
    raise ValueError(
        f"The shares are not identified: k={k} populations need {layout.n_parameters(k)} "
        f"parameters, but {cause}. Use more columns, more bins or a smaller k."
    )
