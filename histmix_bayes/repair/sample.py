"""A bounded sample of individuals, which is all that the repair looks at."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from histmix_bayes.binning.partition import Partition
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.reading.table import Table
from histmix_bayes.repair.warp import Warp, Warps


def individuals(table: Table, size: int, rng: np.random.Generator, labels_in_shares: bool) -> Table:
    """At most `size` random individuals, and as many of those that were picked for a label."""
    if table.labels is None or labels_in_shares:
        return table.individuals(size, rng)
    rest, picked = (table.take(rows) for rows in (table.labels < 0, table.labels >= 0))
    rest, picked = rest.individuals(size, rng), picked.individuals(size, rng)
    columns = tuple(
        replace(a, values=np.append(a.values, b.values))
        for a, b in zip(rest.columns, picked.columns, strict=True)
    )
    labels = np.append(np.full(rest.n_rows, -1), np.asarray(picked.labels))
    samples = None if rest.samples is None else np.append(rest.samples, np.asarray(picked.samples))
    return replace(rest, columns=columns, labels=labels, samples=samples)


@dataclass(frozen=True, eq=False)
class Sample:
    """Individuals, with their `continuous` columns as numbers and the `discrete` ones binned."""

    table: Table
    continuous: tuple[Hashable, ...]
    discrete: Partition
    labels_in_shares: bool

    @cached_property
    def values(self) -> Floats:
        """(rows, continuous columns), NaN where missing. Infinities become the extremes."""
        values = np.column_stack([self.table[name].values for name in self.continuous])
        finite = np.where(np.isfinite(values), values, np.nan)
        return np.clip(values, np.nanmin(finite, axis=0), np.nanmax(finite, axis=0))

    @cached_property
    def known(self) -> Ints:
        """Each row's population, or -1."""
        return np.full(self.table.n_rows, -1) if self.table.labels is None else self.table.labels

    @cached_property
    def unlabelled(self) -> "Sample":
        """The same rows with their labels hidden."""
        return replace(self, table=replace(self.table, labels=None, label_names=()))

    @cached_property
    def warps(self) -> Warps:
        return Warps(self.values)

    @cached_property
    def rounding(self) -> Floats:
        """The variance that rounding adds to each standardised column: no population has less."""
        points = Warp.of(self.values, 1e-6).apply(self.values)
        steps = [np.median(np.diff(np.unique(x[~np.isnan(x)]))) for x in points.T]
        return np.clip(steps, 0.01, 1) ** 2 / 12

    def warp(self, memberships: Floats) -> Warp:
        return self.warps.best(memberships, self.rounding)

    def shares(self, memberships: Floats) -> Floats:
        return memberships[(self.known < 0) | self.labels_in_shares].mean(axis=0)

    def agreeing(self, memberships: Floats) -> Floats:
        """The memberships, renumbered to suit the known labels, and with those put right."""
        if self.table.labels is None:
            return memberships
        known = self.known[:, None] == np.arange(memberships.shape[1])
        order = linear_sum_assignment(known.T @ memberships, maximize=True)[1]
        return np.where(self.known[:, None] < 0, memberships[:, order], known)

    def posterior(self, joint: Floats) -> tuple[Floats, Floats]:
        """Memberships and log-likelihoods from (rows, k) joint log-densities. Known labels hold."""
        if self.table.labels is not None:
            known = self.known[:, None]
            joint = np.where((known < 0) | (known == np.arange(joint.shape[1])), joint, -np.inf)
        by_population = np.ascontiguousarray(joint.T)
        peak = by_population.max(axis=0)
        odds = np.exp(by_population - peak)
        totals = odds.sum(axis=0)
        return (odds / totals).T, peak + np.log(totals)

    def discrete_densities(self, memberships: Floats) -> Floats | float:
        """(rows, k) log-probabilities of the discrete columns, from these members' histograms."""
        if not self.discrete.coordinates:
            return 0.0
        state = self.discrete.layout.normalise(self._indicators.T @ memberships + 0.5)
        state[0] = 1
        return self._indicators @ np.log(state)

    def rows(self, partition: Partition) -> Cells:
        """A cell for each row, in order."""
        n = self.table.n_rows
        return Cells(partition.layout, partition.encode(self.table), np.ones(n), np.zeros(n, int))

    @cached_property
    def _indicators(self) -> sparse.csr_array:
        return self.rows(self.discrete).indicators
