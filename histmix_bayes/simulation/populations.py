"""Known populations: samples from them, and the precision that a study of them can reach."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from histmix_bayes.fisher.information import efficient_information
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.limits import MAX_BINS, read_integer
from histmix_bayes.progress import progress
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
    >>> truth.sample(100, random_seed=0).shape, truth.standard_errors(3000).round(2).tolist()
    ((100, 3), [0.01, 0.01])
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
        return self._sample(n, self.weights, np.random.default_rng(random_seed))

    def _sample(
        self, n: int, shares: Floats, rng: np.random.Generator
    ) -> tuple[pd.DataFrame, NDArray[np.int64]]:
        labels = rng.choice(self.k, size=n, p=shares)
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
            raise ValueError(
                "These bins do not identify the shares: J̃ is singular. It takes three columns that "
                "tell the populations apart; or two, in samples whose shares differ; or priors."
            )
        cov = np.linalg.inv(information) / n
        return np.sqrt(np.append(np.diag(cov), cov.sum()))

    def sample_size(
        self,
        margin: float,
        bins: Bins | Literal["auto"] = "auto",
        prob: float = 0.95,
        tied: bool = False,
        *,
        samples: Mapping[Hashable, Any] | Sequence[Any] | None = None,
        accuracy: tuple[Hashable, str] | None = None,
        random_seed: Seed = 0,
        progressbar: bool = True,
        **options: Any,
    ) -> int:
        """Give the number of rows at which a typical fit reports every share to ± `margin`.

        It fits simulated studies of several sizes, which takes some seconds. Two populations are
        fitted by `prevalence` if all columns are 0 or 1, or if a test's accuracy is named.

        Parameters
        ----------
        margin : float
            Half the length of the widest interval. About half of all studies do better.
        bins, tied : optional
            As in `fit`.
        prob : float
            The intervals' level.
        samples : sequence, or mapping from name, optional
            Each sample's k shares, in place of `weights`; of two, the first will do. The samples
            are equally large. Two tests in two samples are Hui and Walter's design.
        accuracy : (column, measure), optional
            A row of `Fit.accuracy` to plan for in place of the shares, as ("elisa", "sensitivity").
        random_seed, progressbar : optional
            As in `fit`.
        **options
            Further arguments of the fit, such as `sensitivity` and `specificity`, or `repair`.

        Returns
        -------
        int
            The rows in each sample.

        Warns
        -----
        FitWarning
            If the sensitivity range is still too wide at 50,000 rows, as it often is with three
            yes/no tests. The rows that `repair=False` needs are then returned.

        Raises
        ------
        ValueError
            If the design does not identify the shares, or if the model's interval levels off above
            the margin, as when it rests on priors.

        Examples
        --------
        >>> from scipy import stats
        >>> ill, well = [stats.bernoulli(0.9)] * 2, [stats.bernoulli(0.05)] * 2
        >>> truth = hb.simulation.Populations([0.3, 0.7], [ill, well])
        >>> n = truth.sample_size(0.05, samples=[0.1, 0.5], repair=False, progressbar=False)
        >>> 100 < n < 2000
        True
        """
        from histmix_bayes.simulation.planning import Study, planned_rows  # which loads PyMC

        if not (0 < margin < 1 and 0 < prob < 1):
            raise ValueError(f"margin and prob must lie between 0 and 1, not {margin} and {prob}.")
        shares = {} if samples is None else self._shares_by_sample(samples)
        names_a_test = bool(accuracy or options.keys() & {"sensitivity", "specificity", "positive"})
        if names_a_test and self.k != 2:
            raise ValueError(f"A test's accuracy needs two populations, but there are {self.k}.")
        formula = None
        # Samples that have the same shares are one mixture, and identify no more than one does.
        if len({tuple(each) for each in shares.values()}) <= 1 and options.keys() <= {"repair"}:
            error = self.standard_errors(1, 8 if isinstance(bins, str) else bins, tied).max()
            if not (shares or accuracy):
                formula = math.ceil((ndtri((1 + prob) / 2) * error / margin) ** 2)

        def draw(n: int, rng: np.random.Generator) -> Any:
            by_sample = {name: self._sample(n, each, rng)[0] for name, each in shares.items()}
            return by_sample or self.sample(n, rng)

        are_yes_no = all(edges[1:-1].tolist() == [0.5] for edges in self.edges().values())
        has_tests = names_a_test or (self.k == 2 and are_yes_no)
        options |= {"bins": bins, "tied": tied}
        study = Study(draw, len(shares) or 1, has_tests, self.k, options, accuracy, prob, margin)
        with progress("Fitting simulated studies", progressbar) as advance:
            return planned_rows(study, formula, np.random.default_rng(random_seed), advance)

    def _shares_by_sample(self, samples: Any) -> dict[Hashable, Floats]:
        """Each sample's (k,) shares, checked."""
        is_named = isinstance(samples, Mapping)
        try:
            shares = np.array([*samples.values()] if is_named else samples, float)
        except (TypeError, ValueError):
            shares = np.empty(0)  # which is refused below
        if shares.ndim == 1 and self.k == 2:
            shares = np.column_stack([shares, 1 - shares])
        if (
            shares.shape[1:] != (self.k,)
            or len(shares) < 2
            or not (shares >= 0).all()
            or not np.allclose(shares.sum(axis=1), 1)
        ):
            raise ValueError(
                f"samples must give two or more samples {self.k} shares each, which sum to 1"
                f"{', or the first of them' * (self.k == 2)}; not {samples!r}."
            )
        names = samples if is_named else range(len(shares))
        return dict(zip(names, shares / shares.sum(axis=1, keepdims=True), strict=True))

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
