"""`Comparison`: the result of `compare`."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.api.result import Fit
from histmix_bayes.binning.partition import Partition
from histmix_bayes.results.draws import Kind
from histmix_bayes.results.summary import summarise


class Comparison(Fit):
    """The `Fit` of several samples, which share their populations and differ in their shares.

    ArviZ reserves the word "sample", so in `idata` the samples are the dimension `group`.
    """

    @property
    def samples(self) -> tuple[Hashable, ...]:
        """The samples' names."""
        return self.setup.samples

    @property
    def partition(self) -> Partition:
        """The bins of `model`, which all samples share."""
        return self.setup.partition

    def difference(
        self, sample: Hashable, baseline: Hashable, prob: float = 0.95, kind: Kind | None = None
    ) -> pd.DataFrame:
        """The shares in `sample` less those in `baseline`.

        Parameters
        ----------
        sample, baseline
            Two samples' names.
        prob, kind
            As in `summary`.

        Returns
        -------
        pandas.DataFrame
            Indexed by population: `mean`, `sd`, `lower`, `upper`.
        """
        setup, own = self.setup, self.of_kind(kind)
        parts = setup.with_overall(np.eye(len(self.samples)))
        contrast = parts[setup.position(sample)] - parts[setup.position(baseline)]
        estimate, draws = contrast @ own.estimate, contrast @ own.shares
        return summarise(estimate, draws, prob, kind or self.kind, setup.population_index)

    def plot(
        self,
        baseline: Hashable = None,
        prob: float = 0.95,
        kind: Kind | None = None,
        ax: Any = None,
    ) -> Any:
        """Draws each sample's shares, or their differences from `baseline`; returns the axes."""
        from histmix_bayes.plots.comparison import plot_samples

        if baseline is None:
            names, table, label = list(self.samples), self.summary(prob, kind), "share"
        else:
            names = [name for name in self.samples if name != baseline]
            table = pd.concat([self.difference(name, baseline, prob, kind) for name in names])
            label = f"share, less that in {baseline}"
        title = f"{100 * prob:g}% {kind or self.kind} intervals"
        values = table[["mean", "lower", "upper"]].to_numpy().reshape(len(names), -1, 3)
        return plot_samples(names, self.populations, values, label, title, ax)

    def _tables(self, prob: float) -> dict[str, pd.DataFrame]:
        tables, (before, after, *others) = super()._tables(prob), self.samples
        if not others:
            tables[f"{after} less {before}:"] = self.difference(after, before, prob)
        return tables
