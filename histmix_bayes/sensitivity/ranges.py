"""The rule that makes a sensitivity range: model averaging, extended to the model's own interval.

A draw of any quantity comes from larger model m with probability wₘ / max(1, Σw), where wₘ is that
model's posterior probability against the fitted one, and otherwise from the fitted model.
"""

import math
from collections.abc import Mapping, Sequence
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from histmix_bayes.binning.partition import Coordinate
from histmix_bayes.fisher.correction import project_to_simplex
from histmix_bayes.kernels.layout import Floats

_TAIL = 0.1  # so a range of 80% or more encloses the same interval of the fitted model


class Departure(StrEnum):
    """The ways in which an alternative model is larger than the fitted one."""

    RANDOM_EFFECT = "random effects, averaged"
    DEPENDENT_PAIR = "a block of the closest pair"
    INFORMATIVE_MISSINGNESS = "informative missing values"
    SMALL_SHIFTS = "shifted samples"
    LARGE_SHIFTS = "shifted samples, each alone"
    MOVED_CLASSES = "moved classes"
    SWAPPED_NAMES = "names swapped"
    DIRECT_EFFECTS = "a fit without the columns that covariates move"


class Alternative(NamedTuple):
    """A larger model: its posterior probability against the fitted one, and its own draws."""

    departure: Departure
    weight: float
    shares: Floats  # (draws, samples, k)
    # (draws, bins, k), by a partition's coordinates. On any other, histograms follow the shares.
    histograms: Mapping[tuple[Coordinate, ...], Floats] = MappingProxyType({})
    coefficients: Floats | None = None  # how far it moves those of the covariates
    detail: str = ""  # which of its kind it is

    @property
    def name(self) -> str:
        """Its row in `Repair.candidates`."""
        return f"{self.departure} ({self.detail})" if self.detail else str(self.departure)


def averaged(own: Floats, weights: Sequence[float], draws: Sequence[Floats | None]) -> Floats:
    """The mixture of the fitted model's (m, ...) draws with those of the larger models.

    Draw i goes to the model in whose part of (0, 1) the point i √2 mod 1 falls. So it is the
    same model for every quantity, and any run of draws has the right
    proportions. Where a model's `draws` are None, `own` stands in.
    """
    ends = np.cumsum(weights) / max(1.0, sum(weights))
    model, mixed = np.searchsorted(ends, np.arange(len(own)) * 2**0.5 % 1, side="right"), own.copy()
    for number, theirs in enumerate(draws):
        if theirs is not None:
            places = np.flatnonzero(model == number)
            mixed[places] = theirs[places % len(theirs)]
    return mixed


def enclosing(draws: Floats, own: Floats) -> Floats:
    """The (m, ...) draws, with each entry's tails moved out to `own`'s where they fall short.

    Moving the middle too would part the samples, which one model moves together.
    """
    entries, theirs = (np.reshape(each, (len(each), -1)).T.copy() for each in (draws, own))
    theirs.sort()
    order, entry = entries.argsort(), np.arange(len(entries))[:, None]
    tail = _TAIL * len(draws)
    low, high = slice(math.ceil(tail)), slice(math.ceil(len(draws) - tail), len(draws))
    for ranks, outer in ((low, np.minimum), (high, np.maximum)):
        places = entry, order[:, ranks]
        entries[places] = outer(entries[places], theirs[:, ranks])
    return entries.T.reshape(draws.shape)


def enclosing_shares(draws: Floats, own: Floats) -> Floats:
    """The same for (m, samples, k) shares. Those near their medians restore each draw's sum."""
    if draws.shape[1] > 1:  # all samples move together first, which keeps their differences
        mean, other = (each.mean(axis=1, keepdims=True) for each in (draws, own))
        draws = project_to_simplex(draws + enclosing_shares(mean, other) - mean)
    moved = enclosing(draws, own)
    owed = 1 - moved.sum(axis=2, keepdims=True)
    low, middle, high = np.quantile(draws, [_TAIL, 0.5, 1 - _TAIL], axis=0)
    stays_out = np.where(owed > 0, draws > low, draws < high)
    spread = draws.var(axis=0) + 1e-24
    room = stays_out * spread / (1 + (draws - middle) ** 2 / spread) + 1e-300
    return project_to_simplex(moved + owed * room / room.sum(axis=2, keepdims=True))
