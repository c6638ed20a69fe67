"""`bin_data`: what a model of the user's own needs, to use `HistogramMixture`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from histmix_bayes.api.build import build_model
from histmix_bayes.binning.partition import Codes, Partition
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.histogram_model import add_histograms


@dataclass(frozen=True, eq=False, repr=False)
class BinnedData:
    """A table's bin numbers, and the populations that fit it best with one set of weights.

    Populations are in order of falling weight.

    Attributes
    ----------
    codes : ndarray, shape (rows, columns)
        Each input row's bin numbers, -1 where missing.
    counts : ndarray, shape (rows,)
        How many individuals each row stands for.
    partition : Partition
        The bins, with their `edges` and the columns' `names`.
    """

    codes: Codes
    counts: Floats
    partition: Partition
    _start: Floats
    _concentrations: Floats

    @property
    def theta(self) -> Floats:
        """The weights (k,) at the mode."""
        return self._start[0].copy()

    @property
    def omega(self) -> Floats:
        """The histograms (k, columns, bins) at the mode, padded with zeros."""
        return self.partition.layout.omega(self._start)

    def add_histograms(self) -> Any:
        """Adds `omega` to the PyMC model in context, and returns it.

        It has the prior of `fit` and the dimensions population, column and bin. Every chain
        starts near the mode, so that all chains number the populations alike.
        """
        coords: Any = {"population": range(len(self.theta)), "column": self.partition.names}
        layout = self.partition.layout
        return add_histograms(layout, self._concentrations, self._start, coords, "nuts")

    def __repr__(self) -> str:
        return (
            f"BinnedData({len(self.codes):,} rows of {self.partition.names}, "
            f"{self.partition.description}, theta={self.theta.round(3).tolist()})"
        )


def bin_data(
    data: Any,
    k: int,
    bins: Any = "auto",
    *,
    columns: Any = None,
    counts: Any = None,
    missing: Any = None,
    tied: Any = None,
    blocks: Any = None,
    bin_prior: float | None = None,
    random_seed: Any = 0,
) -> BinnedData:
    """Cut a table into bins, and find a start for a model of your own.

    Parameters
    ----------
    data, k, bins, columns, counts, missing, tied, blocks, bin_prior
        As in `fit`. Leave covariates and groups out of `columns`.
    random_seed : int or numpy.random.Generator, optional
        For the choice of bins and the search for the mode.

    Returns
    -------
    BinnedData
    """
    reading = {"columns": columns, "counts": counts, "tied": tied, "blocks": blocks}
    model = build_model(
        data, k, bins, bin_prior=bin_prior, missing=missing, random_seed=random_seed, **reading
    )
    binned = model.binned
    row_counts = np.ones(len(binned.codes)) if binned.counts is None else binned.counts
    return BinnedData(
        binned.codes, row_counts.astype(float), binned.partition, model.start, model.concentrations
    )
