"""A survey's design: each row's weight, cluster and stratum, and the variance that they imply."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.reading.constants import MOST_LEVERAGE


@dataclass(frozen=True, eq=False)
class Survey:
    """Units are drawn with replacement within strata. A unit is a cluster, or else a row."""

    weights: Floats  # (rows,): each row's weight, times its count
    units: Ints  # (rows,): each row's unit
    strata: Ints  # (units,): each unit's stratum
    multiplicities: Floats  # (units,): the independent units it stands for: a row's count, or 1

    @classmethod
    def simple(cls, counts: Floats) -> "Survey":
        """The simple random sample of individuals with these (rows,) counts."""
        return cls(counts, np.arange(len(counts)), np.zeros(len(counts), np.int8), counts)

    @property
    def degrees_of_freedom(self) -> float:
        """The design's degrees of freedom: its units less its strata."""
        return float(
            self.multiplicities.sum() - len(np.unique(self.strata[self.multiplicities > 0]))
        )

    def covariance(self, values: Floats, leverages: Floats | None = None) -> Floats:
        """The linearised covariance of the column sums of (rows, functions) values.

        It is Σ (t − t̄)(t − t̄)′ n / (n − 1) over the units' totals t, where t̄ and n are their
        stratum's mean and size. A stratum's lone unit is set against the mean of all units, and
        counted once, as by `survey.lonely.psu = "adjust"` in R. With the rows' `leverages` h,
        1 / (1 − h) takes the place of n / (n − 1).
        """
        by_strata = self._stratum_leverages()
        if leverages is not None:
            values = values * np.sqrt((1 - by_strata[self.units]) / (1 - leverages))[:, None]
        totals, multiplicities = (
            _sums(self.units, values, len(self.multiplicities)),
            self.multiplicities[:, None],
        )
        sizes = np.bincount(self.strata, self.multiplicities)[:, None]
        means = np.where(
            sizes > 1, _sums(self.strata, totals) / sizes.clip(1), totals.sum(0) / sizes.sum()
        )
        residuals = (totals - multiplicities * means[self.strata]) / np.sqrt(multiplicities.clip(1))
        return residuals.T @ (residuals / (1 - by_strata[:, None]))

    def leverages(self, terms: Floats) -> Floats:
        """(rows,): how much of a shift of a row's whole unit is absorbed by estimated means.

        Those are the strata's means and a weighted regression on the (rows, p) `terms`, such as
        the samples' indicators. A sample of n equal clusters has 1 / n, whatever the other samples
        have. This is the adjustment of Bell and McCaffrey (2002), for units that shift as a whole.
        """
        weighted = terms * self.weights[:, None]
        totals = _sums(self.units, weighted, len(self.multiplicities))
        means = (
            _sums(self.strata, totals)
            / np.bincount(self.strata, self.multiplicities).clip(1)[:, None]
        )
        beyond_strata = totals / self.multiplicities.clip(1)[:, None] - means[self.strata]
        slopes = beyond_strata @ np.linalg.pinv(terms.T @ weighted, hermitian=True)
        leverages = self._stratum_leverages()[self.units] + (terms * slopes[self.units]).sum(axis=1)
        return leverages.clip(0, MOST_LEVERAGE)

    def satterthwaite(self, squares: Floats, leverages: Floats) -> Floats:
        """Satterthwaite's degrees of freedom for each function, and for each difference of two.

        `squares` (rows, functions) are the squared terms of each function's sum. With a their
        total in each unit and h̄ the mean leverage, weighted by them, ν = (1 − h̄) (Σ a)² / Σ a².
        So a sample of n equal clusters has n − 1, and the difference of two such has 2n − 2. The
        result is (functions, functions), with each function's on the diagonal.
        """
        squares = squares / self.multiplicities.clip(1)[self.units, None] + 1e-100
        totals = _sums(self.units, squares, len(self.multiplicities))
        products = totals.T @ (totals / self.multiplicities.clip(1)[:, None])
        total, unabsorbed, sum_of_squares = (
            np.add.outer(each, each)
            for each in (totals.sum(axis=0), (1 - leverages) @ squares, np.diag(products))
        )
        return np.maximum(unabsorbed * total / (sum_of_squares + 2 * products), 1)

    def _stratum_leverages(self) -> Floats:
        """(units,): 1 / n in a stratum of n units, or 0 for a lone one."""
        sizes = np.bincount(self.strata, self.multiplicities)[self.strata]
        return (sizes > 1) / sizes.clip(1)


def _sums(groups: Ints, values: Floats, size: int = 0) -> Floats:
    """(groups, columns): the sums of (rows, columns) values in each of at least `size` groups."""
    shape = max(size, groups.max() + 1), len(groups)
    return (
        sparse.csc_array((np.ones(len(groups)), groups, np.arange(len(groups) + 1)), shape) @ values
    )
