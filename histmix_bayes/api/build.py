"""`build_model` and `bin_data`: for people who sample the PyMC model, or write another."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from histmix_bayes.binning.partition import Codes, Partition
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.limits import read_k
from histmix_bayes.model.base import Model, Sampler
from histmix_bayes.model.graph import HistogramModel, graph_of
from histmix_bayes.model.variables import add_histograms
from histmix_bayes.permutation import permute
from histmix_bayes.pipeline.mode import search
from histmix_bayes.pipeline.plan import Plan
from histmix_bayes.pipeline.posterior import setup_of
from histmix_bayes.pipeline.run import order_of
from histmix_bayes.reading.frames import Roles, read_source
from histmix_bayes.reading.sequences import read_sequences
from histmix_bayes.reading.sources import Source
from histmix_bayes.seeds import stream
from histmix_bayes.tables.estimates import figures


def build_model(
    data: Any,
    k: int,
    bins: Any = 8,
    *,
    columns: Any = None,
    counts: Any = None,
    missing: Any = None,
    labels: Any = None,
    labels_in_shares: bool = False,
    tied: Any = None,
    blocks: Any = None,
    weight_prior: Any = 1.0,
    bin_prior: Any = None,
    sequence: Any = None,
    time: Any = None,
    homogeneous: bool = True,
    sampler: Sampler = "gibbs",
    random_seed: Any = 0,
) -> HistogramModel:
    """Build the histogram mixture as a PyMC model, started near its highest mode.

    Parameters
    ----------
    data, k, bins, columns, counts, missing, labels, labels_in_shares, tied, blocks
        As in `fit`.
    weight_prior, bin_prior
        As in `fit`.
    sequence, time, homogeneous : optional
        As in `select_k`. With `sequence` or `time` it is a hidden Markov model, which has
        `initial` and `transition` in place of `theta`, and the forward likelihood.
    sampler : {"gibbs", "nuts"}
        With "gibbs", `pm.sample()` uses `LabelGibbs`. With "nuts" the Dirichlet variables get
        their simplex transform, so that gradient samplers work and the model can be extended.
    random_seed : int or numpy.random.Generator, optional
        For the search for the mode.

    Returns
    -------
    pm.Model
        With the shares `theta` (population), the histograms `omega` (population, column, bin),
        padded with zeros, and the observed `bins`.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> sorted(variable.name for variable in hb.build_model(data, k=2).free_RVs)
    ['omega', 'theta']
    """
    k, prior, rng = read_k(k), Prior.given(weight_prior, bin_prior), stream(random_seed)
    roles = Roles(columns, counts, labels, missing, informed=prior.columns)
    if sequence is None and time is None:
        table = read_source(Source(data), roles)
    else:
        table = read_sequences(data, roles, sequence, time, homogeneous)
    plan = Plan(k, bins, prior, tied, blocks, None, labels_in_shares).with_clock(table.clock)
    binned, _ = plan.cut(table, rng)
    found, starts = search(binned, prior, rng)
    if plan.label_model is not None:
        found = plan.label_model.attached(found, starts, prior, rng)[0]
    numbers = binned.populations if binned.labels is None else None  # which are given afresh
    found = permute(found, order_of(found.start[0], binned.user_prior), numbers)
    setup = setup_of(table, found.binned, found)
    return graph_of(replace(found, sampler=sampler), setup)


@dataclass(frozen=True, eq=False, repr=False)
class BinnedData:
    """A table's bin numbers, and the populations that fit it best with one set of shares.

    Populations are in order of falling share.

    Attributes
    ----------
    codes : ndarray, shape (rows, columns)
        Each input row's bin numbers, -1 where missing.
    counts : ndarray, shape (rows,)
        How many individuals each row stands for.
    partition : Partition
        The bins, with their `edges` and the columns' `names`.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> hb.bin_data(data, k=2, bins=4).omega.shape
    (2, 3, 4)
    """

    codes: Codes
    counts: Floats
    partition: Partition
    _mode: Model

    @property
    def theta(self) -> Floats:
        """The shares (k,) at the mode."""
        return self._mode.start[0].copy()

    @property
    def omega(self) -> Floats:
        """The histograms (k, columns, bins) at the mode, padded with zeros."""
        return self.partition.layout.omega(self._mode.start)

    def add_histograms(self) -> Any:
        """Add the histograms `omega` to the PyMC model in context.

        It has the prior of `fit` and the dimensions population, column and bin. Every chain
        starts near the mode, so that all chains number the populations alike.

        Returns
        -------
        pytensor.tensor.TensorVariable
        """
        return add_histograms(
            self._mode.binned, self._mode.concentrations, self._mode.start, "nuts"
        )

    def __repr__(self) -> str:
        return (
            f"BinnedData({len(self.codes):,} rows of {self.partition.names}, "
            f"{self.partition.description}, theta={figures(self.theta)})"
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
    bin_prior: Any = None,
    random_seed: Any = 0,
) -> BinnedData:
    """Cut a table into bins, and find a start for a PyMC model that you write.

    Parameters
    ----------
    data, k, bins, columns, counts, missing, tied, blocks, bin_prior
        As in `fit`. Leave covariates and groups out of `columns`.
    random_seed : int or numpy.random.Generator, optional
        For the choice of bins and the search for the mode.

    Returns
    -------
    BinnedData

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> hb.bin_data(data, k=2, bins=4).codes.shape
    (500, 3)
    """
    reading = {"columns": columns, "counts": counts, "tied": tied, "blocks": blocks}
    model = build_model(
        data, k, bins, bin_prior=bin_prior, missing=missing, random_seed=random_seed, **reading
    )
    binned = model.definition.binned
    row_counts = np.ones(len(binned.codes)) if binned.counts is None else binned.counts
    return BinnedData(binned.codes, row_counts.astype(float), binned.partition, model.definition)
