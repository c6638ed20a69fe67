"""The rows on which models are compared after a failed check."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from histmix_bayes.binning.partition import Coordinate, Partition
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.reading.table import Column, Table
from histmix_bayes.sensitivity.constants import FEWEST_CONTINUOUS_VALUES, MOST_MIXTURE_COLUMNS
from histmix_bayes.sensitivity.mixture import MixtureRows
from histmix_bayes.sensitivity.warp import Warps, clip_infinities

_MOST_WORK = 1e8  # products in a step of EM
_ROWS = 5000, 50_000  # the limits of the subsample that this allows


@dataclass(frozen=True, eq=False)
class RepairRows:
    """A subsample of individuals from all samples together, and how each column is modelled.

    Labelled rows inform the populations, but do not count towards a model's shares.
    """

    table: Table  # with the columns in the order of `initial_bins`
    initial_bins: Partition  # those of the fit whose check failed
    continuous: tuple[Hashable, ...]  # the columns that a t mixture takes as numbers
    discrete: tuple[Coordinate, ...]  # those that it takes as independent histograms
    names: tuple[Hashable, ...] = ()  # of all columns, in the user's order

    @classmethod
    def draw(
        cls, table: Table, bins: Partition, state: Floats, rng: np.random.Generator
    ) -> "RepairRows":
        """Subsamples the table, whose pooled fit on these `bins` is at `state`."""
        names, d, k = tuple(table.names), len(table.columns), state.shape[1]
        table = replace(table.without_design(), columns=tuple(table[name] for name in bins.names))
        size = np.clip(_MOST_WORK / (k * d * min(d, MOST_MIXTURE_COLUMNS)), *_ROWS)
        rows = table.subsample(int(size), rng, table.groups)
        numeric = np.array([_is_continuous(rows[name]) for name in bins.names])
        # Of very many columns, keep those whose histograms differ most between the populations.
        by_bin = np.sqrt(state * (state @ state[0])[:, None]) @ state[0]
        overlaps = np.add.reduceat(by_bin, bins.layout.first_rows)[list(bins.histogram_of)]
        ranked = np.flatnonzero(numeric)[np.argsort(overlaps[numeric], kind="stable")]
        kept = np.sort(ranked[:MOST_MIXTURE_COLUMNS])
        continuous = tuple(bins.coordinates[c].name for c in kept) if len(kept) > 1 else ()
        discrete = tuple(bins.coordinates[c] for c in np.flatnonzero(~numeric))
        return cls(replace(rows, samples=None, sample_names=()), bins, continuous, discrete, names)

    @property
    def labels(self) -> Ints:
        """(rows,): each row's population, or -1 where that is unknown."""
        return np.full(self.table.n_rows, -1) if self.table.labels is None else self.table.labels

    @cached_property
    def for_mixture(self) -> MixtureRows:
        """The same rows as a t mixture takes them."""
        values = np.array([self.table[name].values for name in self.continuous]).T
        discrete = self.cells(self.partition(self.discrete)) if self.discrete else None
        return MixtureRows(Warps(clip_infinities(values)), self.labels, discrete)

    def partition(self, coordinates: Iterable[Coordinate], description: str = "") -> Partition:
        """A partition of these coordinates, in which those of `initial_bins` keep their ties."""
        bins = self.initial_bins
        tie_of = dict(zip(bins.coordinates, bins.histogram_of, strict=True))
        groups = {c: tie_of.get(c, c) for c in coordinates}
        number = {group: h for h, group in enumerate(dict.fromkeys(groups.values()))}
        return Partition(tuple(groups), tuple(number[g] for g in groups.values()), description)

    def cells(self, partition: Partition) -> Cells:
        """The rows on these bins, with a cell for each row, in order."""
        n = self.table.n_rows
        return Cells(partition.layout, partition.encode(self.table), np.ones(n), np.zeros(n, int))


def _is_continuous(column: Column) -> bool:
    seen = column.values[~np.isnan(column.values)]
    return column.categories is None and len(np.unique(seen)) >= FEWEST_CONTINUOUS_VALUES
