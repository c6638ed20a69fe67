"""Coordinates that are linear combinations of the columns, uncorrelated within the populations."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, linalg, special

from histmix_bayes.binning.partition import Codes, Intervals, Partition
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.student import filled
from histmix_bayes.reading.table import Column, Table
from histmix_bayes.sensitivity.mixture import Mixture
from histmix_bayes.sensitivity.rows import RepairRows
from histmix_bayes.sensitivity.warp import Warp

_CHUNK = 2**14
_TURNS = 50  # steps towards an even rotation
_PLACES = 64  # quantiles at which a cut may fall


@dataclass(frozen=True, eq=False)
class Projection:
    """A weighted sum of warped columns, cut into intervals.

    A missing value in a row is filled by linear regression on the rest of that row.
    """

    intervals: Intervals
    columns: tuple[Hashable, ...]
    warp: Warp
    loadings: Floats
    precision: Floats  # of the warped columns, over all populations

    @property
    def name(self) -> Hashable:
        """Such as "direction 1"."""
        return self.intervals.name

    @property
    def n_bins(self) -> int:
        """The number of intervals."""
        return self.intervals.n_bins

    def values(self, table: Table) -> Floats:
        """(rows,): the weighted sum of each row; NaN if all of its columns are missing."""
        columns = [table[name].values for name in self.columns]
        positions = np.empty(table.n_rows)
        for start in range(0, table.n_rows, _CHUNK):
            part = slice(start, start + _CHUNK)
            warped = self.warp.apply(np.array([column[part] for column in columns]).T)
            empty = np.isnan(warped).all(axis=1)
            positions[part] = np.where(
                empty, np.nan, filled(warped, self.precision) @ self.loadings
            )
        return positions

    def encode(self, table: Table) -> Codes:
        """(rows,): the interval that each row's sum falls in, or -1."""
        return self.intervals.encode(Table((Column(self.name, self.values(table)),)))

    def bin_labels(self) -> list[str]:
        """The intervals as text."""
        return self.intervals.bin_labels()


def decorrelated(rows: RepairRows, mixture: Mixture, description: str) -> Partition:
    """Bins on up to k + 2 linear combinations that are uncorrelated within the populations.

    Once the columns are whitened by the mean scatter, the populations' means differ in only k − 1
    directions. But the model is identified only if they differ in three coordinates. So three more
    directions are added, and all are rotated until the means differ along each. The added ones mix
    all columns, because the narrowest principal axes would be the differences of near copies.
    """
    shares, (k, d) = mixture.responsibilities.mean(axis=0), mixture.means.shape
    within = np.tensordot(shares, mixture.scatters, 1)
    offsets = mixture.means - shares @ mixture.means
    between = (offsets.T * shares) @ offsets
    offsets = offsets[np.argsort(-shares)]  # however the mixture numbers its populations
    variances, axes = np.linalg.eigh(within)
    whitening = axes / np.sqrt(variances) @ axes.T
    spanned = np.hstack([whitening @ offsets[:-1].T, _cosines(d)[::-1].T])[:, : k + 2]
    directions = whitening @ np.linalg.qr(spanned)[0]
    directions = directions @ _even_rotation(offsets @ directions)

    precision, coordinates = np.linalg.inv(within + between), []
    for number, loadings in enumerate(directions.T, 1):
        uncut = Intervals(f"direction {number}", np.zeros(2))
        projection = Projection(uncut, rows.continuous, mixture.warp, loadings.copy(), precision)
        edges = _boundary_edges(projection.values(rows.table), mixture.responsibilities)
        coordinates.append(replace(projection, intervals=Intervals(uncut.name, edges)))
    return rows.partition([*coordinates, *rows.discrete], description)


def _even_rotation(means: Floats) -> Floats:
    """A rotation that spreads the difference of each two (k, d) means evenly over the coordinates.

    The start does so for the first coordinate. Each step then raises the sum of the absolute
    coordinates of the differences, which are scaled to length 1.
    """
    first, second = np.triu_indices(len(means), 1)
    differences = means[first] - means[second]
    differences /= np.linalg.norm(differences, axis=1, keepdims=True) + 1e-9
    rotation = _cosines(means.shape[1])
    for _ in range(_TURNS):
        # Adding the rotation itself decides the directions in which no means differ.
        rotation = linalg.polar(rotation + differences.T @ np.sign(differences @ rotation))[0]
    return rotation


def _cosines(size: int) -> Floats:
    """Orthonormal rows that each mix all coordinates. The first is constant."""
    return fft.dct(np.eye(size), norm="ortho", axis=0)


def _boundary_edges(values: Floats, responsibilities: Floats) -> Floats:
    """The edges of up to k + 1 bins. Each cut in turn most lowers the labels' entropy in a bin.

    Few, wide bins that end where populations meet hide most of the dependence that is left.
    """
    seen = ~np.isnan(values)
    values, responsibilities = values[seen], responsibilities[seen]
    places = np.unique(np.quantile(values, np.arange(_PLACES) / _PLACES, method="lower"))
    places = np.union1d(places, np.unique(values)[:2])  # one cut, even if most values are equal
    bins = np.searchsorted(places, values, side="right")
    below = np.stack([np.bincount(bins, r, len(places) + 1) for r in responsibilities.T], 1).cumsum(
        0
    )

    def entropy(counts: Floats) -> Floats:
        counts = np.maximum(counts, 0)
        return special.entr(counts).sum(axis=-1) - special.entr(counts.sum(axis=-1))

    ends = np.array([0, len(places)])
    for _ in range(min(responsibilities.shape[1], len(places) - 1)):
        free = np.setdiff1d(np.arange(len(places)), ends)
        after = np.searchsorted(ends, free)
        left, right = below[free] - below[ends[after - 1]], below[ends[after]] - below[free]
        gains = entropy(left + right) - entropy(left) - entropy(right)
        ends = np.union1d(ends, free[gains.argmax()])
    return np.append(places[ends[:-1]], values.max())
