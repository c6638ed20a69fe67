"""`build_model`: the PyMC model, for people who sample it themselves."""

from typing import Any

import numpy as np

from histmix_bayes.api.exact import best_starts
from histmix_bayes.api.partitions import resolve_bins
from histmix_bayes.binning.binned import Binned, require_k
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.model.histogram_model import HistogramModel, Sampler, model_of
from histmix_bayes.reading.frames import read_table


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
    weight_prior: float = 1.0,
    bin_prior: float | None = None,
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
    sampler : {"gibbs", "nuts"}
        With "gibbs", `pm.sample()` uses `LabelGibbs`. With "nuts" the Dirichlet variables get
        their simplex transform, so that gradient samplers work and the model can be extended.
    random_seed : int or numpy.random.Generator, optional
        For the search for the mode.

    Returns
    -------
    pm.Model
        With the weights `theta` (population), the histograms `omega` (population, column, bin),
        padded with zeros, and the observed `bins`.
    """
    require_k(k)
    prior, rng = Prior(weight_prior, bin_prior), np.random.default_rng(random_seed)
    table = read_table(data, columns=columns, counts=counts, labels=labels, missing=missing)
    partition, _ = resolve_bins(table, k, bins, prior, rng, tied=tied, blocks=blocks)
    binned = Binned.of(table, partition, k, labels_in_shares)
    start = best_starts(binned, prior, rng)[0]
    order = np.argsort(-start[0], kind="stable")
    return model_of(binned.reordered(order), prior, start[:, order], sampler)
