"""How far each pair of columns is from independence within the fitted populations."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from histmix_bayes.binning.partition import Block, Partition
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.pairs import pearson_sums, trend_sums
from histmix_bayes.kernels.responsibilities import responsibilities

# Pearson's tables cost the square of their bins, so wide data has coarser ones, for some columns.
_TABLE_COLUMNS = 100
_TABLE_BINS = 400  # in all columns
_MOST_GROUPS = 16  # in one


@dataclass(frozen=True, eq=False)
class View:
    """One column as the model sees it: a coordinate, or one of the columns of a block."""

    name: Hashable
    coordinate: int
    bins: Ints  # the column's bin, for each bin of the coordinate


def views_of(partition: Partition) -> list[View]:
    """A view for each coordinate, but for a block one for each of its columns."""
    views = []
    for c, coordinate in enumerate(partition.coordinates):
        if isinstance(coordinate, Block):
            parts = zip(coordinate.parts, coordinate.combinations.T, strict=True)
            # Where the block has bins for a missing value, that is one more bin of the column.
            views += [View(part.name, c, bins - bins.min()) for part, bins in parts]
        else:
            views.append(View(coordinate.name, c, np.arange(coordinate.n_bins)))
    return views


def pair_deviates(partition: Partition, cells: Cells, state: Floats) -> Floats:
    """(2, columns, columns): the trend and the table statistic of `Residuals` at this state."""
    return Residuals(views_of(partition), cells, state).measure(cells, state)[:2]


def normal_deviate(chi_square: Floats, freedom: Floats) -> Floats:
    """Wilson and Hilferty's cube root, which makes a χ² variable nearly standard normal."""
    variance = 2 / (9 * freedom)
    return (np.cbrt(chi_square / freedom) - 1 + variance) / np.sqrt(variance)


class Residuals:
    """Two statistics for each pair of views, both on the scale of a normal deviate.

    The *trend* sums the squared rank correlations within each population. The *table* is Pearson's
    statistic on the pair's whole table, which sees any form. Both are built from each row's
    deviations from its populations' histograms, so values missing at random do not disturb them.
    """

    def __init__(self, views: Sequence[View], cells: Cells, state: Floats) -> None:
        layout, d = cells.layout, len(views)
        self.coordinates = np.array([view.coordinate for view in views])
        self.tested = np.triu(self.coordinates[:, None] != self.coordinates, 1)
        self.tabled = np.linspace(0, d - 1, min(d, _TABLE_COLUMNS)).round().astype(int)
        most_groups = min(_MOST_GROUPS, _TABLE_BINS // len(self.tabled))

        # The bins of all views, end to end: their state rows, their midranks and their groups.
        rows, ranks, groups, frequencies = [], [], [], state @ state[0]
        for view in views:
            rows.append(layout.column_rows[view.coordinate] + np.arange(len(view.bins)))
            mass = np.bincount(view.bins, frequencies[rows[-1]])
            ranks.append((mass.cumsum() - mass / 2)[view.bins])
            coarse = view.bins if len(mass) <= most_groups else ranks[-1] * most_groups // 1
            groups.append(np.unique(coarse, return_inverse=True)[1])
        self.rows, self.ranks = np.concatenate(rows), np.concatenate(ranks)
        self.starts = np.cumsum([0, *map(len, rows[:-1])])
        self.sizes = np.array([groups[v].max() + 1 for v in self.tabled])
        self.first_groups = self.sizes.cumsum() - self.sizes
        self.groups = np.full(len(self.rows), -1)
        for v, first in zip(self.tabled, self.first_groups, strict=True):
            self.groups[self.starts[v] : self.starts[v] + len(rows[v])] = first + groups[v]

    def cost(self, fill: float) -> float:
        """Rough operations for one cell and population, where this part of the values is seen."""
        d = len(self.tested)
        return 16 * (fill * len(self.tabled)) ** 2 + 2 * fill * d**2 + 40 * d

    def measure(self, cells: Cells, state: Floats, floor: float = 1.0) -> Floats:
        """(3, views, views): the trend, the table, and the trend's expected square; 0 if untested.

        `floor` is added to each variance, so that nearly empty bins cannot dominate.
        """
        codes = cells.codes.take(self.coordinates, axis=1)
        bins = np.where(codes < 0, np.int32(-1), codes + self.starts.astype(np.int32))
        omega, posterior = state[self.rows], responsibilities(cells, state)[0]
        result = np.zeros((3, *self.tested.shape))
        result[0], result[2] = self._trend(bins, cells.counts, posterior, omega, floor)
        weights = cells.counts[:, None] * posterior
        table = self._table(bins.take(self.tabled, axis=1), weights, omega, floor)
        result[1][np.ix_(self.tabled, self.tabled)] = table
        return result * self.tested

    def _trend(
        self, bins: Ints, counts: Floats, posterior: Floats, omega: Floats, floor: float
    ) -> tuple[Floats, Floats]:
        means = np.add.reduceat(self.ranks[:, None] * omega, self.starts)
        variances = np.add.reduceat(self.ranks[:, None] ** 2 * omega, self.starts) - means**2
        view = np.repeat(np.arange(len(means)), np.diff(self.starts, append=len(omega)))
        scores = (self.ranks[:, None] - means[view]) / np.sqrt(variances + 0.002)[view]
        total, usual = np.zeros((2, *self.tested.shape), np.float32)
        for score, share in zip(scores.T, posterior.T, strict=True):
            products, squares = trend_sums(bins, score, counts, share)
            total += products**2 / (squares + np.float32(floor))
            usual += squares / (squares + np.float32(floor))
        return np.sqrt(total), usual

    def _table(self, bins: Ints, weights: Floats, omega: Floats, floor: float) -> Floats:
        size, used = self.sizes.sum(), self.groups >= 0
        grouped = np.stack([np.bincount(self.groups[used], p[used], size) for p in omega.T], 1)
        groups, firsts = np.append(self.groups, -1).astype(np.int32), self.first_groups
        pearson, counted = pearson_sums(
            groups[bins], np.append(firsts, size), weights, grouped, floor
        )
        free = 1 - 1 / self.sizes
        freedom = np.maximum(counted * np.outer(free, free), 0.5)
        return normal_deviate(pearson, freedom)
