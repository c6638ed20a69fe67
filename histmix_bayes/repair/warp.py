"""A monotone change of each column's scale that takes the skew out of the populations."""

from dataclasses import dataclass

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
        least, lower, upper, most = np.nanquantile(values, [0, 0.005, 0.995, 1], axis=0)
        margin = np.where(upper > lower, (upper - lower) / 4, np.inf)
        low, high = np.maximum(least, lower - margin), np.minimum(most, upper + margin)
        ones = np.ones(len(low))
        bent = cls(low, high, bend * ones, 0 * ones, ones).apply(values)
        return cls(low, high, bend * ones, np.nanmean(bent, axis=0), np.nanstd(bent, axis=0))

    def apply(self, values: Floats) -> Floats:
        return (np.log1p(self._stretch(values)) / self.bend - self.centre) / self.scale

    def log_slopes(self, values: Floats) -> Floats:
        """Each column's mean log-derivative over the rows, up to a constant."""
        return -np.nansum(np.log1p(self._stretch(values)) + np.log(self.scale), 0) / len(values)

    def _stretch(self, values: Floats) -> Floats:
        position = (np.clip(values, self.low, self.high) - self.low) / (self.high - self.low)
        return self.bend * (position - (self.bend < 0))


class Warps:
    """Every bend of some (rows, columns) values, ready to choose from."""

    def __init__(self, values: Floats) -> None:
        self._all = [Warp.of(values, bend) for bend in BENDS]
        self._bent = np.nan_to_num([warp.apply(values) for warp in self._all])
        self._slopes = np.array([warp.log_slopes(values) for warp in self._all])
        self._seen = ~np.isnan(values)
        self.straight = self._all[0]
        # The variance that rounding adds to each standardised column: no population has less.
        steps = [
            np.median(np.diff(np.unique(x[~np.isnan(x)]))) for x in self.straight.apply(values).T
        ]
        self.rounding = np.clip(steps, 0.01, 1) ** 2 / 12

    def best(self, memberships: Floats) -> Warp:
        """Gives each column the bend under which normal populations fit it best."""
        sizes = memberships.T @ self._seen + 1e-9
        means = memberships.T @ self._bent / sizes
        variances = memberships.T @ self._bent**2 / sizes - means**2 + self.rounding + 0.01
        spread = (sizes * np.log(variances)).sum(axis=1) / (2 * len(memberships))
        best = (self._slopes - spread).argmax(axis=0)
        moments = np.array([(warp.centre, warp.scale) for warp in self._all])
        centre, scale = moments[best, :, np.arange(len(best))].T
        return Warp(self.straight.low, self.straight.high, BENDS[best], centre, scale)
