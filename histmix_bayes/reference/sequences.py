"""The shares among the rows of sequences, from some rows that were labelled at random."""

from dataclasses import replace

import numpy as np
from scipy import stats

from histmix_bayes.binning.binned import Binned
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.markov import MarkovLikelihood
from histmix_bayes.reference.constants import FALSE_ALARMS, UNEVEN_LEVEL
from histmix_bayes.sensitivity.sequences import finer_states


def shares_from_labels(binned: Binned, m: int, rng: np.random.Generator) -> Floats | None:
    """`poststratified_shares`; or None, if the labelled rows cannot be a random sample.

    Such a sample falls in the strata as the other rows do, even under a wrong model. Rows that were
    picked for their state do not, which a likelihood-ratio test shows unless they come close.
    """
    if not _are_scattered(binned):
        return None
    assert binned.labels is not None
    strata, counts = strata_of(binned), binned.tree.row_counts
    table = np.array(
        [np.bincount(strata, counts * rows) for rows in (binned.labels < 0, binned.labels >= 0)]
    )
    test = stats.chi2_contingency(table[:, table.any(axis=0)], False, "log-likelihood")
    return poststratified_shares(binned, strata, m, rng) if test.pvalue > FALSE_ALARMS else None


def _are_scattered(binned: Binned) -> bool:
    """Whether every population has labelled rows, and those are scattered as random ones would be.

    If a fraction f of n rows is labelled at random, they form about n f (1 − f) runs. Labelled
    stretches, or whole labelled sequences, form far fewer. Their times must also pass a
    Kolmogorov–Smirnov test against all rows' times, which one labelled wave does not.
    """
    if binned.labels is None or len(binned.labelled) < binned.k:
        return False
    assert binned.steps is not None
    order = np.argsort(binned.unmerged_tree.node_of)
    order = order[binned.tree.row_counts[order] > 0]
    known, counts = binned.labels[order] >= 0, binned.tree.row_counts[order]
    fraction = np.average(known, weights=counts)
    variance = counts.sum() * fraction * (1 - fraction)
    n_runs = counts @ (known & ~np.append(False, known[:-1]))
    excess = np.bincount(binned.steps[order], counts * (known - fraction)).cumsum()
    is_even = np.abs(excess).max() <= stats.kstwobign.isf(UNEVEN_LEVEL) * np.sqrt(variance)
    return bool(is_even and n_runs > 2 / 3 * variance)


def strata_of(binned: Binned) -> Ints:
    """(rows,): each one's likeliest state in a larger model, which is fitted without the labels."""
    unlabelled = replace(binned, labels=None)
    state = finer_states(unlabelled).state
    return MarkovLikelihood(unlabelled.unmerged_tree, state.shape[1]).smoothed(state).argmax(axis=1)


def poststratified_shares(binned: Binned, strata: Ints, m: int, rng: np.random.Generator) -> Floats:
    """(m, k) draws of the shares among these very rows, which hold even if the model is wrong.

    In each stratum the populations' probabilities have a Dirichlet posterior from its labelled
    rows, with a symmetric prior of less than one row: the overall frequencies would bias the small
    strata that hold a rare population. The other rows are drawn from those.
    """
    assert binned.labels is not None
    table, counts = np.zeros((strata.max() + 1, binned.k + 1)), binned.tree.row_counts
    np.add.at(table, (strata, binned.labels), counts)  # the last column has the unlabelled rows
    known, unknown = table[:, :-1], table[:, -1].astype(np.int64)
    chances = rng.standard_gamma(known + 1 / (binned.k + 1), (m, *known.shape)) + 1e-300
    drawn = rng.multinomial(unknown, chances / chances.sum(axis=2, keepdims=True))
    return np.asarray((known + drawn).sum(axis=1) / table.sum())
