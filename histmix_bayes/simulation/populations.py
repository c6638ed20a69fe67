"""Known populations: samples from them, and the precision that a study of them can reach."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from histmix_bayes.fisher.information import efficient_information
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.limits import MAX_BINS, read_integer
from histmix_bayes.simulation import margins

Seed = int | np.random.Generator | None
Bins = int | ArrayLike | Mapping[str, int | ArrayLike]


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Populations:
    """A mixture of k populations whose d columns are independent within each.

    Parameters
    ----------
    weights : (k,) array_like
        The populations' shares.
    distributions : k sequences of d SciPy distributions
        ``distributions[j][c]`` is column c of population j: continuous or discrete, such as
        ``stats.norm(1, 2)``, ``stats.bernoulli(0.8)`` or a ``stats.Mixture``.
    columns : sequence of str, optional
        The columns' names; by default ``x0``, ``x1``, ...

    Examples
    --------
    >>> from scipy import stats
    >>> truth = hb.simulation.Populations([0.3, 0.7], [[stats.norm(0)] * 3, [stats.norm(2)] * 3])
    >>> truth.sample(100, random_seed=0).shape, round(truth.sample_size(margin=0.02), -3)
    ((100, 3), 3000)
    """

    weights: Floats
    distributions: tuple[tuple[Any, ...], ...]
    columns: tuple[str, ...]

    def __init__(
        self,
        weights: ArrayLike,
        distributions: Sequence[Sequence[Any]],
        columns: Sequence[str] | None = None,
    ) -> None:
        shares = np.array(weights, dtype=float)
        if shares.ndim != 1 or not (shares > 0).all() or not np.isclose(shares.sum(), 1):
            raise ValueError(f"weights must be positive and sum to 1, not {weights!r}.")
        widths = {len(row) if isinstance(row, Sequence) else 0 for row in distributions}
        if len(distributions) != len(shares) or len(widths) != 1 or 0 in widths:
            raise ValueError(
                f"distributions must hold a list for each of the {len(shares)} weights, "
                "all with one distribution for each column."
            )
        (d,) = widths
        names = tuple(f"x{c}" for c in range(d)) if columns is None else tuple(columns)
        if len(names) != d or len(set(names)) != d:
            raise ValueError(f"columns must be {d} different names, not {names}.")
        for j, row in enumerate(distributions):
            for name, distribution in zip(names, row, strict=True):
                if not hasattr(distribution, "cdf") or np.isnan(distribution.cdf(0.0)):
                    raise ValueError(
                        f"Column {name!r} of population {j} is not a valid SciPy distribution."
                    )
        object.__setattr__(self, "weights", shares / shares.sum())
        object.__setattr__(self, "distributions", tuple(map(tuple, distributions)))
        object.__setattr__(self, "columns", names)

    def __repr__(self) -> str:
        return f"Populations(weights={self.weights.round(4).tolist()}, columns={self.columns})"

    @property
    def k(self) -> int:
        """The number of populations."""
        return len(self.weights)

    def sample(self, n: int, random_seed: Seed = None) -> pd.DataFrame:
        """Draw n rows.

        Parameters
        ----------
        n : int
        random_seed : int or numpy.random.Generator, optional

        Returns
        -------
        pandas.DataFrame, shape (n, d)
        """
        return self.sample_with_labels(n, random_seed)[0]

    def sample_with_labels(
        self, n: int, random_seed: Seed = None
    ) -> tuple[pd.DataFrame, NDArray[np.int64]]:
        """Draw the same rows as `sample`, with the population of each.

        Parameters
        ----------
        n : int
        random_seed : int or numpy.random.Generator, optional

        Returns
        -------
        data : pandas.DataFrame, shape (n, d)
        labels : ndarray, shape (n,)
        """
        rng = np.random.default_rng(random_seed)
        labels = rng.choice(self.k, size=n, p=self.weights)
        values = np.empty((n, len(self.columns)), order="F")
        for j, row in enumerate(self.distributions):
            rows = np.flatnonzero(labels == j)
            for c, distribution in enumerate(row if len(rows) else ()):
                values[rows, c] = margins.draw(distribution, len(rows), rng)
        return pd.DataFrame(values, columns=list(self.columns), copy=False), labels

    def edges(self, bins: Bins = 8) -> dict[str, Floats]:
        """Give each column's bin edges, with both ends.

        Parameters
        ----------
        bins : int, sequence of float, or mapping from column to either
            A number of equal-probability bins, or edges as in `numpy.histogram`. Given a number,
            a column with few values keeps them.

        Returns
        -------
        dict from column to ndarray
        """
        if isinstance(bins, Mapping) and set(bins) != set(self.columns):
            raise ValueError(f"bins must name the columns {self.columns}, not {tuple(bins)}.")
        return {
            name: self._column_edges(c, bins[name] if isinstance(bins, Mapping) else bins)
            for c, name in enumerate(self.columns)
        }

    def bin_probabilities(self, bins: Bins = 8) -> Floats:
        """Give the exact histograms ω.

        Parameters
        ----------
        bins : int, sequence or mapping
            As in `edges`.

        Returns
        -------
        ndarray, shape (k, d, bins)
            Padded with zeros.
        """
        edges = self.edges(bins)
        omega = np.zeros((self.k, len(edges), max(map(len, edges.values())) - 1))
        for j, row in enumerate(self.distributions):
            for c, (name, cuts) in enumerate(edges.items()):
                omega[j, c, : len(cuts) - 1] = margins.bin_probabilities(row[c], cuts)
                if (outside := 1 - omega[j, c].sum()) > margins.NEGLIGIBLE:
                    raise ValueError(
                        f"The edges of column {name!r} leave out {outside:.2g} of population {j}; "
                        "the outer ones may be infinite."
                    )
        return omega / omega.sum(axis=2, keepdims=True)

    def efficient_information(self, bins: Bins = 8, tied: bool = False) -> Floats:
        """Give J̃, the efficient information of one row about the first k − 1 shares.

        Parameters
        ----------
        bins : int, sequence or mapping
            As in `edges`.
        tied : bool
            Whether the analysis uses that all columns have one distribution in a population.

        Returns
        -------
        ndarray, shape (k − 1, k − 1)
        """
        omega = self.bin_probabilities(bins)
        if tied and not np.allclose(omega, omega[:, :1]):
            raise ValueError("tied=True needs the same distribution and bins in every column.")
        return efficient_information(self.weights, omega, tied=tied)

    def standard_errors(self, n: int, bins: Bins = 8, tied: bool = False) -> Floats:
        """Give the large-sample standard error of each share, from the covariance J̃⁻¹ / n.

        Parameters
        ----------
        n : int
            The number of rows.
        bins, tied : optional
            As in `efficient_information`.

        Returns
        -------
        ndarray, shape (k,)
        """
        information = self.efficient_information(bins, tied)
        if np.linalg.eigvalsh(information).min() < 1e-7:
            raise ValueError("These bins do not identify the shares: J̃ is singular.")
        cov = np.linalg.inv(information) / n
        return np.sqrt(np.append(np.diag(cov), cov.sum()))

    def sample_size(
        self, margin: float, bins: Bins = 8, prob: float = 0.95, tied: bool = False
    ) -> int:
        """Give the number of rows at which every share's interval is at most ± `margin`.

        Parameters
        ----------
        margin : float
        bins : int, sequence or mapping
            As in `edges`.
        prob : float
            The intervals' level.
        tied : bool
            As in `efficient_information`.

        Returns
        -------
        int

        Notes
        -----
        It is (z σ / margin)², where z is the normal quantile and σ the largest standard error from
        one row. This is the large-sample answer; below a thousand rows, check it by simulation.
        """
        if not (0 < margin < 1 and 0 < prob < 1):
            raise ValueError(f"margin and prob must lie between 0 and 1, not {margin} and {prob}.")
        spread = ndtri((1 + prob) / 2) * self.standard_errors(1, bins, tied).max()
        return math.ceil((spread / margin) ** 2)

    def _column_edges(self, c: int, bins: Any) -> Floats:
        if isinstance(bins, int | np.integer) and bins >= 2:
            column = [row[c] for row in self.distributions]
            return margins.quantile_edges(
                column, self.weights, read_integer(bins, "bins", 2, MAX_BINS)
            )
        edges = np.asarray(bins, dtype=float)
        if edges.ndim != 1 or len(edges) < 3 or not (np.diff(edges) > 0).all():
            raise ValueError(
                f"Column {self.columns[c]!r} needs at least 2 bins: a whole number of them, "
                f"or rising edges with both ends, not {bins}."
            )
        return edges
