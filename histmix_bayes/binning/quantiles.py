"""Where to cut a numeric column. Only ranks are used, so a change of scale moves no row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from histmix_bayes.binning.constants import ROWS_PER_LEVEL
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.reading.constants import FEW_RESULTS, FEW_VALUES


@dataclass(frozen=True)
class Quantiles:
    """M bins of equal probability, or narrower ones in the tails, where rare populations are."""

    n_bins: int
    fine_tails: bool = False

    def __str__(self) -> str:
        return f"{self.n_bins} quantile bins" + ", finer in the tails" * self.fine_tails

    @property
    def levels(self) -> Floats:
        """(M − 1,): the probability below each cut.

        That is u = m / M, or with fine tails 0.3 u + 0.7 sin²(πu / 2). The first term keeps 0.3 / M
        of the rows in an outer bin.
        """
        even = np.arange(1, self.n_bins) / self.n_bins
        return 0.3 * even + 0.7 * np.sin(np.pi * even / 2) ** 2 if self.fine_tails else even


def bins_by_size(n: int) -> int:
    """A number of bins for n rows, where there is no one mixture to cross-validate."""
    return 4 if n < 100 else 6 if n < 500 else 8 if n < 5000 else 12


class Ranks:
    """The sorted values of a column, or of tied columns together."""

    def __init__(self, columns: Sequence[Floats], counts: Ints | None) -> None:
        values = np.concatenate(columns)
        self._below = None  # individuals before each position, where rows have counts
        if counts is None:
            values.sort()
        else:
            order = np.argsort(values)
            values = values[order]
            self._below = np.concatenate([[0], np.tile(counts, len(columns))[order].cumsum()])
        self._values = values[: np.searchsorted(values, np.nan)]
        repeats = np.flatnonzero(self._values[1:] == self._values[:-1])
        self.distinct = np.delete(self._values, repeats) if len(repeats) else self._values
        self.n = len(self._values) if self._below is None else self._below[len(self._values)]

    def count_below(self, cuts: Floats) -> Ints:
        """How many individuals have a value below each cut."""
        positions = np.searchsorted(self._values, cuts)
        return positions if self._below is None else self._below[positions]

    def edges(self, bins: Quantiles) -> tuple[Floats, bool]:
        """Edges with both ends, and whether each distinct value has a bin to itself."""
        values, n = self._values, self.n
        most_levels = np.clip(n // ROWS_PER_LEVEL, FEW_RESULTS, FEW_VALUES)
        if len(self.distinct) <= max(bins.n_bins, most_levels):
            return np.append(self.distinct, values[-1]), True
        # Halfway cases go towards the middle, so that reversing the scale changes nothing.
        targets = n * (bins.levels + 1e-12 * np.sign(0.5 + 1e-9 - bins.levels))
        inside = targets if self._below is None else np.searchsorted(self._below, targets) - 1
        # Equal values stay together: each cut moves to the nearer end of its run.
        at = values[inside.astype(int)]
        low, high = np.searchsorted(values, at, "left"), np.searchsorted(values, at, "right")
        ends = low + high if self._below is None else self._below[low] + self._below[high]
        cuts = np.where((low > 0) & ((targets < ends / 2) | (high == len(values))), low, high)
        return np.concatenate([values[:1], values[np.unique(cuts)], values[-1:]]), False
