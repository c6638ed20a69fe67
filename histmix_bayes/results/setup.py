"""What was fitted, without the rows themselves."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Partition


@dataclass(frozen=True, eq=False)
class Setup:
    """The columns, bins and populations of a fit, and the size of its table."""

    partition: Partition
    populations: tuple[Hashable, ...]
    categories: Mapping[Hashable, tuple[Any, ...] | None]  # None for a numeric column
    dropped: Mapping[Hashable, str]
    n_individuals: int
    n_labelled: int
    n_incomplete: int  # individuals with a missing value

    @classmethod
    def of(cls, binned: Binned) -> "Setup":
        def individuals(rows: Any) -> int:
            return int(rows.sum() if binned.counts is None else binned.counts[rows].sum())

        return cls(
            binned.partition,
            binned.populations,
            binned.categories,
            binned.dropped,
            individuals(np.ones(len(binned.codes), bool)),
            0 if binned.labels is None else individuals(binned.labels >= 0),
            individuals(binned.codes.min(axis=1) < 0),
        )
