"""A monotone change of each column's scale that takes the skew out of the populations.

A value is clipped to its column's range, and put at u in [0, 1]. With the bend b it becomes
log(1 + b u) / b, or log(1 + b (u − 1)) / b if b is negative, and is then standardised.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.sensitivity.constants import BENDS


@dataclass(frozen=True, eq=False)
class Warp:
    """The transformation of d columns. Each field has shape (d,)."""

    low: Floats
    high: Floats
    bend: Floats
    centre: Floats
    scale: Floats

    @classmethod
    def linear(cls, values: Floats) -> "Warp":
        """The warp that only standardises (rows, d) values, once far outliers are clipped."""
        return _bent(values, *_range(values), np.full(values.shape[1], BENDS[0]))[0]

    def apply(self, values: Floats) -> Floats:
        """The warped (rows, d) values. Missing ones stay NaN."""
        return self.standardised(_logs(values, self.low, self.high, self.bend))

    def standardised(self, logs: Floats) -> Floats:
        """The warped values, from their (rows, d) logarithms log(1 + b u)."""
        return (logs / self.bend - self.centre) / self.scale


class Warps:
    """Every bend of some (rows, columns) values, ready to choose from."""

    def __init__(self, values: Floats) -> None:
        self.values, self._range = values, _range(values)
        self.linear, logs = _bent(values, *self._range, np.full(values.shape[1], BENDS[0]))
        # The variance that rounding adds to each standardised column: no population has less.
        columns = self.linear.standardised(logs).T
        steps = [np.median(np.diff(np.unique(x[~np.isnan(x)]))) for x in columns]
        self.rounding = np.clip(steps, 0.01, 1) ** 2 / 12

    def applied(self, warp: Warp) -> tuple[Floats, float]:
        """The warped values, and the mean logarithm of a row's Jacobian."""
        logs = _logs(self.values, warp.low, warp.high, warp.bend)
        return warp.standardised(logs), _log_slopes(warp, logs).sum()

    def best(self, responsibilities: Floats) -> Warp:
        """The warp under which normal populations fit best, given (rows, k) responsibilities."""
        moments, slopes, powers = self._every_bend
        sums = (powers @ responsibilities).reshape(
            -1, len(self.rounding), responsibilities.shape[1]
        )
        sizes = sums[0] + 1e-9
        means, squares = np.split(sums[1:] / sizes, 2)
        variances = squares - means**2 + self.rounding[:, None] + 0.01
        spread = (sizes * np.log(variances)).sum(axis=2) / (2 * len(responsibilities))
        best = (slopes - spread).argmax(axis=0)
        return Warp(*self._range, BENDS[best], *moments[best, :, np.arange(len(best))].T)

    @cached_property
    def _every_bend(self) -> tuple[Floats, Floats, Floats]:
        """Centres and scales; log-slopes; and rows of which values are seen, bent and squared."""
        n, d = self.values.shape
        powers, moments, slopes = np.empty((1 + 2 * len(BENDS), d, n)), [], []
        powers[0] = ~np.isnan(self.values.T)
        for b, bend in enumerate(BENDS, 1):
            warp, logs = _bent(self.values, *self._range, np.full(d, bend))
            powers[b] = np.where(powers[0], warp.standardised(logs).T, 0)
            powers[b + len(BENDS)] = powers[b] ** 2
            moments.append((warp.centre, warp.scale))
            slopes.append(_log_slopes(warp, logs))
        return np.array(moments), np.array(slopes), powers.reshape(-1, n)


def clip_infinities(values: Floats) -> Floats:
    """The (rows, ...) values, with each infinity at its column's finite extreme."""
    finite = np.where(np.isfinite(values), values, np.nan)
    return np.clip(values, np.fmin.reduce(finite), np.fmax.reduce(finite))


def _range(values: Floats) -> tuple[Floats, Floats]:
    """Each column's extremes, but no further than a quarter of its central 99% beyond that."""
    least, lower, upper, most = np.nanquantile(values, [0, 0.005, 0.995, 1], axis=0)
    margin = np.where(upper > lower, (upper - lower) / 4, np.inf)
    return np.maximum(least, lower - margin), np.minimum(most, upper + margin)


def _logs(values: Floats, low: Floats, high: Floats, bend: Floats) -> Floats:
    position = (np.clip(values, low, high) - low) / (high - low)
    return np.log1p(bend * (position - (bend < 0)))


def _bent(values: Floats, low: Floats, high: Floats, bend: Floats) -> tuple[Warp, Floats]:
    logs = _logs(values, low, high, bend)
    centre, scale = np.nanmean(logs, axis=0) / bend, np.nanstd(logs, axis=0) / np.abs(bend)
    return Warp(low, high, bend, centre, scale), logs


def _log_slopes(warp: Warp, logs: Floats) -> Floats:
    """Each column's mean log-derivative over the rows, up to a constant."""
    return -np.nansum(logs + np.log(warp.scale), 0) / len(logs)
