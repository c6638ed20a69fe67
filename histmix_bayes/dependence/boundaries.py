"""Few, wide bins that end where populations meet. Dependence inside a bin does no harm."""

import numpy as np
from scipy import special

from ..data.partition import Intervals, Partition
from ..kernels.layout import Floats
from .sample import Sample

_PLACES = 64  # quantiles at which a cut may fall


def at_boundaries(sample: Sample, memberships: Floats, description: str) -> Partition:
    """Cuts each continuous column where these memberships change."""
    columns = zip(sample.continuous, sample.values.T, strict=True)
    cuts = [Intervals(name, boundary_edges(values, memberships)) for name, values in columns]
    return Partition.untied([*cuts, *sample.discrete.coordinates], description)


def boundary_edges(values: Floats, memberships: Floats) -> Floats:
    """The edges of up to k + 1 bins, each cut the one that tells most about the memberships."""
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
