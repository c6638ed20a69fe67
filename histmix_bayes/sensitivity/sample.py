"""A bounded sample of individuals, which is all that the repair looks at."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from histmix_bayes.binning.partition import Coordinate, Partition
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.reading.table import Column, Table
from histmix_bayes.sensitivity.warp import Warps

_MOST_WORK, _ROWS = 1e8, (5000, 50_000)  # products in a step of EM; the rows, at least and at most
_MOST_CONTINUOUS = 64  # the t mixtures cost the square of their columns
_FEWEST_VALUES = 13  # a column with fewer, such as a rating scale, is a set of ordered categories


@dataclass(frozen=True, eq=False)
class Sample:
    """Pooled individuals, the first fit's bins, and which columns also count as numbers.

    Labelled rows teach the populations, but do not count towards the candidates' shares.
    """

    table: Table
    own: Partition
    continuous: tuple[Hashable, ...]
    discrete: tuple[Coordinate, ...]
    names: tuple[Hashable, ...] = ()  # in the user's order; `own` and `table` have a canonical one

    @classmethod
    def drawn(
        cls, table: Table, own: Partition, state: Floats, rng: np.random.Generator
    ) -> "Sample":
        """Some individuals of all samples together. `state` is the first fit."""
        names, d, k = tuple(table.names), len(table.columns), state.shape[1]
        table = replace(table.without_design(), columns=tuple(table[name] for name in own.names))
        size = np.clip(_MOST_WORK / (k * d * min(d, _MOST_CONTINUOUS)), *_ROWS)
        rows = table.subsample(int(size), rng, table.groups)
        numeric = np.array([_is_continuous(rows[name]) for name in own.names])
        # Of very many columns, keep those whose histograms differ most between the populations.
        overlaps = np.sqrt(state * (state @ state[0])[:, None]) @ state[0]
        alike = np.add.reduceat(overlaps, own.layout.first_rows)[list(own.histogram_of)]
        kept = np.flatnonzero(numeric)[np.argsort(alike[numeric], kind="stable")[:_MOST_CONTINUOUS]]
        continuous = tuple(own.coordinates[c].name for c in np.sort(kept) if len(kept) > 1)
        discrete = tuple(own.coordinates[c] for c in np.flatnonzero(~numeric))
        return cls(replace(rows, samples=None, sample_names=()), own, continuous, discrete, names)

    @classmethod
    def of_numbers(cls, values: Floats, kept: Ints, labels: Ints | None = None) -> "Sample":
        """The `kept` columns of (rows, columns) values, for a t mixture alone."""
        table = Table(tuple(Column(c, values[:, c]) for c in kept), labels=labels)
        return cls(table, Partition((), (), ""), (*kept,), ())

    @cached_property
    def values(self) -> Floats:
        """(rows, continuous columns), NaN where missing. Infinities become the extremes."""
        return finite(np.array([self.table[name].values for name in self.continuous]).T)

    @cached_property
    def known(self) -> Ints:
        """Each row's population, or -1."""
        return np.full(self.table.n_rows, -1) if self.table.labels is None else self.table.labels

    @cached_property
    def warps(self) -> Warps:
        return Warps(self.values)

    def with_labels(self, labels: Ints) -> "Sample":
        other = replace(self, table=replace(self.table, labels=labels))
        vars(other).update(values=self.values, warps=self.warps)  # which are slow to work out
        return other

    def partition(self, coordinates: Iterable[Coordinate], description: str) -> Partition:
        """A partition in which those coordinates that are the first fit's keep their ties."""
        tie_of = dict(zip(self.own.coordinates, self.own.histogram_of, strict=True))
        groups = {c: tie_of.get(c, c) for c in coordinates}
        number = {group: h for h, group in enumerate(dict.fromkeys(groups.values()))}
        return Partition(tuple(groups), tuple(number[g] for g in groups.values()), description)

    def agreeing(self, memberships: Floats) -> Floats:
        """The memberships, renumbered to suit the known labels, and with those put right."""
        known = self.known[:, None] == np.arange(memberships.shape[1])
        order = linear_sum_assignment(known.T @ memberships, maximize=True)[1]
        return np.where(self.known[:, None] < 0, memberships[:, order], known)

    def posterior(self, joint: Floats) -> Floats:
        """Memberships from (rows, k) joint log-densities. Known labels hold."""
        if self.table.labels is not None:
            known = self.known[:, None]
            joint = np.where((known < 0) | (known == np.arange(joint.shape[1])), joint, -np.inf)
        return softmax(np.ascontiguousarray(joint.T), axis=0).T

    def rows(self, partition: Partition) -> Cells:
        """A cell for each row, in order."""
        n = self.table.n_rows
        return Cells(partition.layout, partition.encode(self.table), np.ones(n), np.zeros(n, int))

    @cached_property
    def discrete_rows(self) -> Cells | None:
        return self.rows(self.partition(self.discrete, "")) if self.discrete else None


def finite(values: Floats) -> Floats:
    """With infinities at each column's extremes."""
    others = np.where(np.isfinite(values), values, np.nan)
    return np.clip(values, np.fmin.reduce(others), np.fmax.reduce(others))


def _is_continuous(column: Column) -> bool:
    seen = column.values[~np.isnan(column.values)]
    return column.categories is None and len(np.unique(seen)) >= _FEWEST_VALUES
