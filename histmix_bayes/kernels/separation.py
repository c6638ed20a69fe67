"""How well the populations can be told apart."""

import numpy as np
from scipy.special import entr, rel_entr

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats, Layout
from histmix_bayes.kernels.responsibilities import responsibilities


def separation(cells: Cells, state: Floats) -> Floats:
    """(k,): the part of each label's variance that the columns explain, from 0 to 1.

    It is Var(rⱼ) / (θⱼ (1 − θⱼ)), where rⱼ is a row's responsibility and θⱼ is its mean.
    """
    cells = cells.thinned(20_000, np.random.default_rng(0))
    return explained_variance(responsibilities(cells, state)[0], cells.counts)


def explained_variance(probabilities: Floats, counts: Floats) -> Floats:
    """(k,): the `separation` of any (rows, k) probabilities of the labels, with these counts."""
    weights = counts / max(counts.sum(), 1)
    share = weights @ probabilities
    return weights @ (probabilities - share) ** 2 / np.maximum(share * (1 - share), 1e-12)


def column_information(layout: Layout, state: Floats) -> Floats:
    """Each column's mutual information with the population, at a state of one sample."""
    by_row = rel_entr(state, (state @ state[0])[:, None]) @ state[0]
    return np.add.reduceat(by_row, layout.first_rows)[list(layout.histogram_of)]


def mean_ranks(layout: Layout, state: Floats) -> Floats:
    """(histograms, k): each population's mean rank in the populations' equal mixture, less ½."""
    parts = [(bins, bins.mean(axis=1)) for bins in np.split(state, layout.first_rows)[1:]]
    return np.array([(every.cumsum() - every / 2 - 0.5) @ bins for bins, every in parts])


def entropy(probabilities: Floats, counts: Floats) -> float:
    """The relative entropy of latent class papers, from (cells, k) responsibilities r.

    It is 1 + Σ r log r / (n log k): 1 if every row's population is sure, and 0 if none is.
    """
    return float(
        1 - counts @ entr(probabilities).sum(axis=1) / counts.sum() / np.log(probabilities.shape[1])
    )
