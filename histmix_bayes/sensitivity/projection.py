"""Coordinates cut along combinations of the columns, chosen to be uncorrelated in a population."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, linalg, special

from histmix_bayes.binning.partition import Codes, Intervals, Partition
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.student import filled
from histmix_bayes.reading.table import Column, Table
from histmix_bayes.sensitivity.mixture import Mixture
from histmix_bayes.sensitivity.sample import Sample
from histmix_bayes.sensitivity.warp import Warp

_CHUNK = 2**14
_TURNS = 50  # steps towards an even rotation
_PLACES = 64  # quantiles at which a cut may fall


@dataclass(frozen=True, eq=False)
class Projection:
    """A weighted sum of warped columns, cut into intervals.

    A gap in a row is filled by linear regression on the rest of that row.
    """

    intervals: Intervals
    columns: tuple[Hashable, ...]
    warp: Warp
    loadings: Floats
    precision: Floats  # of the warped columns, over all populations

    @property
    def name(self) -> Hashable:
        return self.intervals.name

    @property
    def n_bins(self) -> int:
        return self.intervals.n_bins

    def values(self, table: Table) -> Floats:
        """Each row's position along this direction; NaN if all of its columns are missing."""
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
        return self.intervals.encode(Table((Column(self.name, self.values(table)),)))

    def bin_labels(self) -> list[str]:
        return self.intervals.bin_labels()


def decorrelated(sample: Sample, mixture: Mixture, description: str) -> Partition:
    """Cuts along directions that the mixture finds uncorrelated within its populations.

    Whitening alone would leave the populations' differences in k - 1 directions, and the model
    needs three that each tell the populations apart. So those are rotated together with three
    more, which mix all columns: the narrowest axes would be the differences of near copies.
    """
    shares, (k, d) = mixture.memberships.mean(axis=0), mixture.means.shape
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
        projection = Projection(uncut, sample.continuous, mixture.warp, loadings.copy(), precision)
        edges = _boundary_edges(projection.values(sample.table), mixture.memberships)
        coordinates.append(replace(projection, intervals=Intervals(uncut.name, edges)))
    return sample.partition([*coordinates, *sample.discrete], description)


def _even_rotation(means: Floats) -> Floats:
    """Spreads the gap between each two means over all directions, as evenly as it can.

    The start does so for the first direction. Each turn then raises the sum of the unit
    gaps' absolute coordinates.
    """
    first, second = np.triu_indices(len(means), 1)
    gaps = means[first] - means[second]
    gaps /= np.linalg.norm(gaps, axis=1, keepdims=True) + 1e-9
    rotation = _cosines(means.shape[1])
    for _ in range(_TURNS):
        # The rotation's own term decides the directions in which no means differ.
        rotation = linalg.polar(rotation + gaps.T @ np.sign(gaps @ rotation))[0]
    return rotation


def _cosines(size: int) -> Floats:
    """Orthonormal rows that each mix all coordinates. The first is constant."""
    return fft.dct(np.eye(size), norm="ortho", axis=0)


def _boundary_edges(values: Floats, memberships: Floats) -> Floats:
    """The edges of up to k + 1 bins, each cut the one that tells most about the memberships.

    Few, wide bins that end where populations meet hide most of the dependence that is left.
    """
    seen = ~np.isnan(values)
    values, memberships = values[seen], memberships[seen]
    places = np.unique(np.quantile(values, np.arange(_PLACES) / _PLACES, method="lower"))
    places = np.union1d(places, np.unique(values)[:2])  # one cut, even if most values are equal
    bins = np.searchsorted(places, values, side="right")
    below = np.stack([np.bincount(bins, r, len(places) + 1) for r in memberships.T], 1).cumsum(0)

    def entropy(counts: Floats) -> Floats:
        counts = np.maximum(counts, 0)
        return special.entr(counts).sum(axis=-1) - special.entr(counts.sum(axis=-1))

    ends = np.array([0, len(places)])
    for _ in range(min(memberships.shape[1], len(places) - 1)):
        free = np.setdiff1d(np.arange(len(places)), ends)
        after = np.searchsorted(ends, free)
        left, right = below[free] - below[ends[after - 1]], below[ends[after]] - below[free]
        gains = entropy(left + right) - entropy(left) - entropy(right)
        ends = np.union1d(ends, free[gains.argmax()])
    return np.append(places[ends[:-1]], values.max())
