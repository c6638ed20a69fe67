"""How far each pair of columns is from independence within the fitted populations."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from histmix_bayes.binning.partition import Block, Partition
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.likelihood import responsibilities

# Whole tables cost the square of their bins, so wide data gets coarser ones, for some columns.
_TABLE_COLUMNS, _TABLE_BINS, _MOST_GROUPS = 100, 400, 16
_CHUNK = 8192


@dataclass(frozen=True, eq=False)
class View:
    """One column as the model sees it: a coordinate, or one member of a block."""

    name: Hashable
    coordinate: int
    bins: Ints  # the column's own bin, for each bin of the coordinate


def views_of(partition: Partition) -> list[View]:
    views = []
    for c, coordinate in enumerate(partition.coordinates):
        if isinstance(coordinate, Block):
            members = zip(coordinate.members, coordinate.combinations.T, strict=True)
            # A gap that has bins in the block is one more bin of the member.
            views += [View(member.name, c, bins - bins.min()) for member, bins in members]
        else:
            views.append(View(coordinate.name, c, np.arange(coordinate.n_bins)))
    return views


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

    @property
    def cost(self) -> int:
        """Multiplications for one cell and one population."""
        return int(self.sizes.sum()) ** 2 + 2 * self.tested.size

    def measure(self, cells: Cells, state: Floats, floor: float = 1.0) -> Floats:
        """(2, views, views): the trend and the table, zero outside the tested pairs.

        `floor` is added to each variance, so that nearly empty bins cannot dominate.
        """
        codes = cells.codes[:, self.coordinates]
        bins, seen = np.maximum(codes, 0) + self.starts, codes >= 0
        omega, memberships = state[self.rows], responsibilities(cells, state)[0]
        result = np.zeros((2, *self.tested.shape))
        result[0] = self._trend(bins, seen, cells.counts, memberships, omega, floor)
        weights = cells.counts[:, None] * memberships
        table = self._table(bins[:, self.tabled], seen[:, self.tabled], weights, omega, floor)
        result[1][np.ix_(self.tabled, self.tabled)] = table
        return result * self.tested

    def _trend(
        self,
        bins: Ints,
        seen: NDArray[np.bool_],
        counts: Floats,
        memberships: Floats,
        omega: Floats,
        floor: float,
    ) -> Floats:
        means = np.add.reduceat(self.ranks[:, None] * omega, self.starts)
        variances = np.add.reduceat(self.ranks[:, None] ** 2 * omega, self.starts) - means**2
        scales = (variances + 0.002) ** -0.5
        ranks = self.ranks.astype(np.float32)[bins]
        total = np.zeros(self.tested.shape, np.float32)
        for j, share in enumerate(memberships.T):
            share = np.where(share > 1e-6, share, 0)  # subnormal floats are slow
            scores = (ranks - means[:, j].astype(np.float32)) * scales[:, j].astype(np.float32)
            scores *= seen
            first = scores * np.sqrt(counts * share).astype(np.float32)[:, None]
            second = scores**2 * (np.sqrt(counts) * share).astype(np.float32)[:, None]
            total += (first.T @ first) ** 2 / (second.T @ second + np.float32(floor))
        return np.sqrt(total)

    def _table(
        self, bins: Ints, seen: NDArray[np.bool_], weights: Floats, omega: Floats, floor: float
    ) -> Floats:
        size, used = self.sizes.sum(), self.groups >= 0
        grouped = np.stack([np.bincount(self.groups[used], p[used], size) for p in omega.T])
        grouped = np.where(grouped > 1e-7, grouped, 0).astype(np.float32)
        roots = np.sqrt(np.where(weights > 1e-6, weights, 0)).astype(np.float32)
        view_of = np.repeat(np.arange(len(self.sizes)), self.sizes)

        residual, expected = np.zeros((2, size, size))
        for start in range(0, len(bins), _CHUNK):
            part = slice(start, start + _CHUNK)
            hits = np.zeros((len(bins[part]), size), np.float32)
            np.put_along_axis(hits, self.groups[bins[part]], 1, axis=1)
            present = seen[part][:, view_of]
            for histogram, root in zip(grouped, roots[part].T, strict=True):
                deviations = (hits - histogram) * (present * root[:, None])
                residual += deviations.T @ deviations
                both = seen[part] * root[:, None]
                expected += (both.T @ both)[view_of][:, view_of] * np.outer(histogram, histogram)

        def by_pair(values: Floats) -> Floats:
            return np.add.reduceat(np.add.reduceat(values, self.first_groups), self.first_groups, 1)

        pearson = by_pair(residual**2 / (expected + floor))
        free = 1 - 1 / self.sizes
        freedom = np.maximum(by_pair(expected / (expected + floor)) * np.outer(free, free), 0.5)
        # Wilson and Hilferty's cube root puts tables of all sizes on one scale.
        spread = 2 / (9 * freedom)
        return (np.cbrt(pearson / freedom) - 1 + spread) / np.sqrt(spread)
