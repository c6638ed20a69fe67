"""A survey's design: each row's weight, cluster and stratum, and the variance that they imply."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type Floats = NDArray[np.float64]
type Ints = NDArray[np.integer[Any]]


@dataclass(frozen=True, eq=False)
class Survey:
    """Units are drawn with replacement within strata. A unit is a cluster, or else a row."""

    weights: Floats  # each row's, times its count
    units: Ints  # each row's
    strata: Ints  # each unit's
    copies: Floats  # how many independent units each stands for: a row's count, or 1

    @classmethod
    def simple(cls, counts: Floats) -> "Survey":
        """Independent individuals."""
        return cls(counts, np.arange(len(counts)), np.zeros(len(counts), np.int8), counts)

    @property
    def freedom(self) -> float:
        return float(self.copies.sum() - len(np.unique(self.strata[self.copies > 0])))

    def covariance(self, values: Floats) -> Floats:
        """Of the sum of (rows, functions) values. A stratum's lone unit is set against all."""
        totals, copies = _sums(self.units, values, len(self.copies)), self.copies[:, None]
        sizes = np.bincount(self.strata, self.copies)[:, None]
        means = np.where(
            sizes > 1, _sums(self.strata, totals) / sizes.clip(1), totals.sum(0) / sizes.sum()
        )
        gaps = (totals - copies * means[self.strata]) / np.sqrt(copies.clip(1))
        return gaps.T @ (gaps * (sizes.clip(2) / (sizes.clip(2) - 1))[self.strata])


def _sums(groups: Ints, values: Floats, size: int = 0) -> Floats:
    shape = max(size, groups.max() + 1), len(groups)
    return (
        sparse.csc_array((np.ones(len(groups)), groups, np.arange(len(groups) + 1)), shape) @ values
    )
