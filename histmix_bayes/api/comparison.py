"""`Comparison`: the result of `compare`."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.api.result import Fit
from histmix_bayes.binning.partition import Partition
from histmix_bayes.results.draws import Kind, with_student_tails
from histmix_bayes.tables.estimates import summarise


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
        setup, own, kind = self.setup, self.of_kind(kind), self._computed(kind)
        pair = setup.position(sample), setup.position(baseline)
        parts = setup.with_overall(np.eye(len(self.samples)))
        contrast = parts[pair[0]] - parts[pair[1]]
        draws = contrast @ own.shares
        if own.normal is not None and own.freedom is not None and max(pair) < len(self.samples):
            # A difference has more degrees of freedom than either sample.
            normal = (contrast @ own.normal)[:, None]
            draws = with_student_tails(normal, own.freedom[pair][None])[:, 0].clip(-1, 1)
        return summarise(contrast @ own.estimate, draws, prob, kind, setup.population_index)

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
        title = f"{100 * prob:g}% {self._computed(kind)} intervals"
        values = table[["mean", "lower", "upper"]].to_numpy().reshape(len(names), -1, 3)
        return plot_samples(names, self.populations, values, label, title, ax)

    def _tables(self, prob: float) -> dict[str, pd.DataFrame]:
        tables, (before, after, *others) = super()._tables(prob), self.samples
        if not others:
            tables[f"{after} less {before}:"] = self.difference(after, before, prob)
        return tables
