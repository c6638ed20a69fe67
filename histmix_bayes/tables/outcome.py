"""An outcome in each population."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.gibbs.convergence import Convergence
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading.columns import abridged
from histmix_bayes.results.draws import Kind, computed_kind
from histmix_bayes.tables.estimates import captioned, kind_of_estimate, summarise


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """Each population's mean of a number, or its probabilities of a column's categories.

    Attributes
    ----------
    column : hashable
        The outcome's name.
    categories : tuple or None
        None for a number.
    notes : tuple of str
        Reasons to doubt it, in plain words.
    convergence : tuple of two arrays
        The `ess` and `r_hat` of `summary`.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> outcome = hb.fit(data, k=2, bins=4).outcome(data, np.arange(500) % 7)
    >>> outcome.summary().index.tolist()
    [0, 1]
    """

    column: Hashable
    categories: tuple[Any, ...] | None
    populations: tuple[Hashable, ...]
    kinds: Mapping[Kind, Floats]  # (m, k, categories or 1)
    notes: tuple[str, ...]
    convergence: Convergence  # the exact draws' effective size and R-hat, each (k, e)

    @property
    def kind(self) -> Kind:
        """The kind of interval by default: "sensitivity" or "corrected"."""
        return computed_kind(None, self.kinds)

    def summary(self, prob: float = 0.95, kind: Kind | None = None) -> pd.DataFrame:
        """Tabulate the outcome in each population.

        Parameters
        ----------
        prob, kind : optional
            As in `Fit.summary`.

        Returns
        -------
        pandas.DataFrame
            As from `Fit.summary`, indexed by population, or by (population, category).
        """
        index = pd.Index(self.populations, name="population", tupleize_cols=False)
        if self.categories is not None:
            index = pd.MultiIndex.from_product(
                [index, self.categories], names=["population", "category"]
            )
        table = self._table(np.eye(len(self.populations)), index, prob, kind)
        table["ess"], table["r_hat"] = (values.ravel() for values in self.convergence)
        return table

    def difference(
        self, population: Hashable, baseline: Hashable, prob: float = 0.95, kind: Kind | None = None
    ) -> pd.DataFrame:
        """Tabulate the outcome in `population` minus that in `baseline`.

        Parameters
        ----------
        population, baseline : hashable
            Two populations' names.
        prob, kind : optional
            As in `Fit.summary`.

        Returns
        -------
        pandas.DataFrame
            One row, or one for each category.
        """
        if unknown := [name for name in (population, baseline) if name not in self.populations]:
            raise ValueError(
                f"There is no population {abridged(unknown)}: they are {self.populations}."
            )
        contrast = [[(name == population) - (name == baseline) for name in self.populations]]
        index = (
            pd.Index([self.column], name="outcome")
            if self.categories is None
            else pd.Index(self.categories, name="category")
        )
        return self._table(np.array(contrast), index, prob, kind)

    def plot(self, prob: float = 0.95, kind: Kind | None = None, ax: Any = None) -> Any:
        """Draw the summary.

        Parameters
        ----------
        prob, kind : optional
            As in `Fit.summary`.
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes
        """
        from histmix_bayes.plots.covariates import plot_outcome

        return plot_outcome(self.summary(prob, kind), self.column, ax)

    def __repr__(self) -> str:
        return self.report()

    def report(self, prob: float = 0.95) -> str:
        """Give the text that `print` shows.

        Parameters
        ----------
        prob : float
            The intervals' level.

        Returns
        -------
        str
        """
        caption, estimates = captioned(self.summary(prob))
        table = estimates.to_string(float_format="{:.4g}".format)
        return "\n".join([f"{self.column} in each population", caption, table, *self.notes])

    def _table(
        self, contrasts: Floats, index: pd.Index, prob: float, kind: Kind | None
    ) -> pd.DataFrame:
        kind = computed_kind(kind, self.kinds)
        centre = self.kinds[kind_of_estimate(kind)].mean(axis=0)
        return summarise(contrasts @ centre, contrasts @ self.kinds[kind], prob, kind, index)
