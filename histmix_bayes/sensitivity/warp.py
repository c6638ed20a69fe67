"""A monotone change of each column's scale that takes the skew out of the populations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from histmix_bayes.kernels.layout import Floats

# From no change to nearly a logarithm; negative bends shorten the left tail.
BENDS = np.array([1e-6, 1, -1, 3, -3, 10, -10, 30, -30])


@dataclass(frozen=True, eq=False)
class Warp:
    """Clips each column to a range, bends it like a logarithm, and standardises it."""

    low: Floats
    high: Floats
    bend: Floats
    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, values: Floats, bend: Floats | float) -> "Warp":
        """The warp with these bends. Far outliers are clipped, so they cannot set the scale."""
        low, high = _range(values)
        return _bent(values, low, high, np.full(len(low), bend))[0]

    def apply(self, values: Floats) -> Floats:
        return self.standardised(_logs(values, self.low, self.high, self.bend))

    def standardised(self, logs: Floats) -> Floats:
        return (logs / self.bend - self.centre) / self.scale


class Warps:
    """Every bend of some (rows, columns) values, ready to choose from."""

    def __init__(self, values: Floats) -> None:
        self._values, self._range = values, _range(values)
        self.straight, logs = _bent(values, *self._range, np.full(values.shape[1], BENDS[0]))
        # The variance that rounding adds to each standardised column: no population has less.
        columns = self.straight.standardised(logs).T
        steps = [np.median(np.diff(np.unique(x[~np.isnan(x)]))) for x in columns]
        self.rounding = np.clip(steps, 0.01, 1) ** 2 / 12

    def applied(self, warp: Warp) -> tuple[Floats, float]:
        """The warped values, and the mean log-derivative of a row."""
        logs = _logs(self._values, warp.low, warp.high, warp.bend)
        return warp.standardised(logs), _log_slopes(warp, logs).sum()

    def best(self, memberships: Floats) -> Warp:
        """Gives each column the bend under which normal populations fit it best."""
        moments, slopes, powers = self._every_bend
        sums = (powers @ memberships).reshape(-1, len(self.rounding), memberships.shape[1])
        sizes = sums[0] + 1e-9
        means, squares = np.split(sums[1:] / sizes, 2)
        variances = squares - means**2 + self.rounding[:, None] + 0.01
        spread = (sizes * np.log(variances)).sum(axis=2) / (2 * len(memberships))
        best = (slopes - spread).argmax(axis=0)
        return Warp(*self._range, BENDS[best], *moments[best, :, np.arange(len(best))].T)

    @cached_property
    def _every_bend(self) -> tuple[Floats, Floats, Floats]:
        """Centres and scales; log-slopes; and rows of which values are seen, bent and squared."""
        n, d = self._values.shape
        powers, moments, slopes = np.empty((1 + 2 * len(BENDS), d, n)), [], []
        powers[0] = ~np.isnan(self._values.T)
        for b, bend in enumerate(BENDS, 1):
            warp, logs = _bent(self._values, *self._range, np.full(d, bend))
            powers[b] = np.where(powers[0], warp.standardised(logs).T, 0)
            powers[b + len(BENDS)] = powers[b] ** 2
            moments.append((warp.centre, warp.scale))
            slopes.append(_log_slopes(warp, logs))
        return np.array(moments), np.array(slopes), powers.reshape(-1, n)


def _range(values: Floats) -> tuple[Floats, Floats]:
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
