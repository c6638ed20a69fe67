"""The shares among the rows of sequences, from some rows that were labelled at random."""

from dataclasses import replace

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.markov import MarkovLikelihood
from histmix_bayes.sensitivity.sequences import finer_states


def labelled_at_random(binned: Binned) -> bool:
    """Whether every population has labelled rows, and those are scattered as random ones would be.

    If a fraction f of n rows is labelled at random, they form about n f (1 − f) runs. Labelled
    stretches, or whole labelled sequences, form far fewer.
    """
    if binned.labels is None or len(binned.labelled) < binned.k:
        return False
    order = np.argsort(binned.unmerged_tree.node_of)
    counts = binned.tree.row_counts[order]
    known, counts = (binned.labels[order] >= 0)[counts > 0], counts[counts > 0]
    fraction = np.average(known, weights=counts)
    n_runs = counts @ (known & ~np.append(False, known[:-1]))
    return bool(n_runs > 2 / 3 * counts.sum() * fraction * (1 - fraction))


def poststratified_shares(binned: Binned, m: int, rng: np.random.Generator) -> Floats:
    """(m, k) draws of the shares among these very rows, which hold even if the model is wrong.

    A row's stratum is its likeliest state in a larger model, fitted without the labels. In each
    stratum the populations' probabilities have a Dirichlet posterior from its labelled rows, with
    a prior of one row that has the overall frequencies. The other rows are drawn from those.
    """
    assert binned.labels is not None
    unlabelled, counts = replace(binned, labels=None), binned.tree.row_counts
    state = finer_states(unlabelled).state
    strata = MarkovLikelihood(unlabelled.unmerged_tree, state.shape[1]).smoothed(state).argmax(1)
    table = np.zeros((state.shape[1], binned.k + 1))
    np.add.at(table, (strata, binned.labels), counts)  # the last column has the unlabelled rows
    known, unknown = table[:, :-1], table[:, -1].astype(np.int64)
    prior = (known.sum(axis=0) + 1) / (known.sum() + binned.k)
    chances = rng.standard_gamma(known + prior, (m, *known.shape)) + 1e-300
    drawn = rng.multinomial(unknown, chances / chances.sum(axis=2, keepdims=True))
    return np.asarray((known + drawn).sum(axis=1) / table.sum())
