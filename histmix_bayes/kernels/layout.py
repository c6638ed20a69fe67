"""Where each weight and bin probability sits in the one array that all kernels share.

A *state* has shape (rows, k), one column a population. Its first rows are the weights of each
sample, and sum to one across. The rest are the bins of each histogram, and sum to one down. Priors
and label counts have the same shape, so every conjugate update is one addition.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.integer[Any]]

# Stands in for a probability of zero. Its square is still a normal float.
TINY = 1e-100


@dataclass(frozen=True)
class Layout:
    """The bins of each histogram, the histogram of each column, and the number of samples."""

    levels: tuple[int, ...]
    histogram_of: tuple[int, ...]  # tied columns share one
    n_samples: int = 1

    @classmethod
    def untied(cls, levels: Any) -> "Layout":
        """One sample, in which column c has a separate histogram of `levels[c]` bins."""
        return cls(tuple(int(n) for n in levels), tuple(range(len(levels))))

    @cached_property
    def n_rows(self) -> int:
        """The rows of a state: one for each sample, and one for each bin."""
        return self.n_samples + sum(self.levels)

    @cached_property
    def first_rows(self) -> Ints:
        """The row of each histogram's first bin."""
        return self.n_samples + np.cumsum((0, *self.levels))[:-1]

    @cached_property
    def row_bounds(self) -> Ints:
        """Each histogram's first row, and then the number of rows."""
        return np.append(self.first_rows, self.n_rows)

    @cached_property
    def column_rows(self) -> Ints:
        """The row of each column's first bin."""
        return self.first_rows[list(self.histogram_of)]

    @cached_property
    def column_levels(self) -> Ints:
        """(columns,): the number of bins of each column."""
        return np.array(self.levels)[list(self.histogram_of)]

    @cached_property
    def is_bin(self) -> NDArray[np.bool_]:
        """(columns, most bins): which entries of padded histograms are not padding."""
        return np.arange(max(self.levels)) < self.column_levels[:, None]

    @cached_property
    def bin_rows(self) -> Ints:
        """(columns, most bins): the state row of each bin, and 0 for padding."""
        return (self.column_rows[:, None] + np.arange(max(self.levels))) * self.is_bin

    def n_parameters(self, k: int) -> int:
        """The dimension of a state: k − 1 for each sample, and k (L − 1) for L bins."""
        return self.n_samples * (k - 1) + k * (sum(self.levels) - len(self.levels))

    @cached_property
    def _histogram_of_bin(self) -> Ints:
        return np.repeat(np.arange(len(self.levels)), self.levels)

    def simplexes(self, k: int) -> Ints:
        """Numbers the Dirichlet vectors, and gives the one that each entry of a state is in."""
        numbers, n = np.empty((self.n_rows, k), np.uint32), self.n_samples
        numbers[:n] = np.arange(n)[:, None]
        numbers[n:] = n + k * self._histogram_of_bin[:, None] + np.arange(k)
        return numbers

    def totals(self, values: Floats) -> Floats:
        """Replaces each entry of a (rows, k, ...) array by the sum over its Dirichlet vector."""
        totals = np.empty_like(values)
        totals[: self.n_samples] = values[: self.n_samples].sum(axis=1, keepdims=True)
        by_histogram = np.add.reduceat(values, self.first_rows)
        totals[self.n_samples :] = by_histogram.take(self._histogram_of_bin, axis=0)
        return totals

    def normalise(self, values: Floats) -> Floats:
        """The state proportional to these non-negative values."""
        values = np.maximum(values, TINY)
        return np.maximum(values / self.totals(values), TINY)

    def omega(self, states: Floats) -> Floats:
        """The histograms of (..., rows, k) states as (..., k, columns, bins), padded with zeros."""
        omega = np.take(np.swapaxes(states, -1, -2), self.bin_rows, axis=-1)
        omega *= self.is_bin
        return omega

    def join(self, theta: Floats, omega: Floats) -> Floats:
        """The state of weights (k,) or (samples, k) and padded histograms. Ties are averaged."""
        state = np.zeros((self.n_rows, len(omega)))
        state[: self.n_samples] = theta
        np.add.at(state, self.bin_rows[self.is_bin], omega[:, self.is_bin].T)
        return self.normalise(state)
