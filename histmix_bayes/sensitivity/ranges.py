"""The rule that makes a sensitivity range: model averaging, extended to the fit's interval.

A draw of any quantity comes from alternative model m with probability wₘ / max(1, Σw), and
otherwise from the fitted model. wₘ is that model's posterior probability against the fitted one.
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
from histmix_bayes.sensitivity.constants import ENCLOSED_TAIL


class Departure(StrEnum):
    """The ways in which an alternative model is larger than the fitted one.

    Each value completes the sentence "The range allows for ...".
    """

    RANDOM_EFFECT = "dependence through a random effect"
    DEPENDENT_PAIR = "dependence of the closest pair"
    INFORMATIVE_MISSINGNESS = "informative missing values"
    SMALL_SHIFTS = "shifted samples"
    LARGE_SHIFTS = "samples with histograms of their own"
    MOVED_CLASSES = "moved classes"
    SWAPPED_NAMES = "swapped names"
    DIRECT_EFFECTS = "a fit without the columns that covariates move"


class Alternative(NamedTuple):
    """A larger model: its posterior probability against the fitted one, and its draws."""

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


def averaged(fitted: Floats, weights: Sequence[float], draws: Sequence[Floats | None]) -> Floats:
    """The mixture of the fitted model's (m, ...) draws with those of the larger models.

    Draw i goes to the model in whose part of (0, 1) the point i √2 mod 1 falls. So it is the
    same model for every quantity, and any run of draws has the right proportions. Where a model's
    `draws` are None, the fitted ones stand in.
    """
    ends = np.cumsum(weights) / max(1.0, sum(weights))
    model, mixed = (
        np.searchsorted(ends, np.arange(len(fitted)) * 2**0.5 % 1, side="right"),
        fitted.copy(),
    )
    for number, theirs in enumerate(draws):
        if theirs is not None:
            places = np.flatnonzero(model == number)
            mixed[places] = theirs[places % len(theirs)]
    return mixed


def enclosing(draws: Floats, fitted: Floats) -> Floats:
    """The (m, ...) draws, with each entry's tails moved out to `fitted`'s where they fall short.

    Only the tails move. To move all ranks would weaken the correlation between samples, and so
    widen their differences.
    """
    entries, theirs = (np.reshape(each, (len(each), -1)).T.copy() for each in (draws, fitted))
    theirs.sort()
    order, entry = entries.argsort(), np.arange(len(entries))[:, None]
    tail = ENCLOSED_TAIL * len(draws)
    low, high = slice(math.ceil(tail)), slice(math.ceil(len(draws) - tail), len(draws))
    for ranks, outer in ((low, np.minimum), (high, np.maximum)):
        places = entry, order[:, ranks]
        entries[places] = outer(entries[places], theirs[:, ranks])
    return entries.T.reshape(draws.shape)


def enclosing_shares(draws: Floats, fitted: Floats) -> Floats:
    """`enclosing` for (m, samples, k) shares. Those near their medians restore each draw's sum."""
    if draws.shape[1] > 1:  # all samples move together first, which keeps their differences
        mean, other = (each.mean(axis=1, keepdims=True) for each in (draws, fitted))
        draws = project_to_simplex(draws + enclosing_shares(mean, other) - mean)
    moved = enclosing(draws, fitted)
    owed = 1 - moved.sum(axis=2, keepdims=True)
    low, middle, high = np.quantile(draws, [ENCLOSED_TAIL, 0.5, 1 - ENCLOSED_TAIL], axis=0)
    stays_out = np.where(owed > 0, draws > low, draws < high)
    spread = draws.var(axis=0) + 1e-24
    room = stays_out * spread / (1 + (draws - middle) ** 2 / spread) + 1e-300
    return project_to_simplex(moved + owed * room / room.sum(axis=2, keepdims=True))
