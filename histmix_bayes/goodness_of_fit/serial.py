"""Score tests of a hidden Markov model's assumptions, on paths drawn from its posterior.

If the model is true, a posterior draw of the parameters and the paths is a draw from the model, so
a test for known states keeps its level (Johnson 2007). Each statistic is Σ x / √Σ x², for terms x
whose expectation is 0 given the past, and so is about standard normal. It is averaged over some
draws, which only lowers its variance.
"""

from typing import NamedTuple

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.markov import MarkovLikelihood


class SerialDeviates(NamedTuple):
    """The statistics of d coordinates and k states."""

    levels: Floats  # (d,): the correlation of a rank within its state with the one before it
    spreads: Floats  # (d,): the same for the rank's square, as where volatility clusters
    pairs: Floats  # (d, d): the correlation of two coordinates' ranks within states
    stays: Floats  # (k,): the slope of leaving the state on the logarithm of the time spent in it
    trends: Floats  # (k,): its slope on the time


def serial_deviates(
    binned: Binned, likelihood: MarkovLikelihood, states: Floats, rng: np.random.Generator
) -> SerialDeviates:
    """The mean statistics over (m, rows, k) Markov states. Each row must be one individual's.

    `likelihood` is that of the rows, and is not merged.
    """
    assert binned.sequences is not None
    assert binned.steps is not None
    order = np.lexsort([binned.steps, binned.sequences])
    steps, codes, k = binned.steps[order], binned.codes[order], binned.k
    follows = (np.diff(binned.sequences[order]) == 0) & (np.diff(steps) == 1)  # each later row
    bins = np.where(codes < 0, 0, codes + likelihood.layout.column_rows)
    matrices = np.minimum(steps[:-1], likelihood.n_matrices - 1)
    found = []
    for state in states:
        labels = likelihood.draw_labels(state, rng)[likelihood.tree.node_of[order]].argmax(axis=1)
        ranks, squares = (table[bins, labels[:, None]] for table in _scores(likelihood, state))
        pairs = ranks.T @ ranks / np.sqrt((ranks**2).T @ ranks**2 + 1e-3)
        np.fill_diagonal(pairs, 0)
        before, moved = labels[:-1], np.diff(labels) != 0
        stay = likelihood.transitions(state)[matrices, before, before]
        places = np.arange(len(labels))
        ages = 1 + places - np.maximum.accumulate(places * np.append(True, moved | ~follows))
        leaving = before[follows], moved[follows], stay[follows], k
        found.append(
            (
                *(_deviate((s[:-1] * s[1:])[follows]) for s in (ranks, squares)),
                pairs,
                _slopes(np.log(ages[:-1])[follows], *leaving),
                _slopes(steps[:-1][follows], *leaving) * (likelihood.n_matrices == 1),
            )
        )
    return SerialDeviates(*(np.mean(values, axis=0) for values in zip(*found, strict=True)))


def _scores(likelihood: MarkovLikelihood, state: Floats) -> tuple[Floats, Floats]:
    """(rows, k): each bin's midrank in its histogram, and that squared, both with a mean of 0.

    The rows of weights are 0, and so serve for missing values.
    """
    layout, ranks = likelihood.layout, np.zeros(state.shape)
    for first, end in zip(layout.row_bounds, layout.row_bounds[1:], strict=False):
        ranks[first:end] = state[first:end].cumsum(axis=0) - state[first:end] / 2 - 0.5
    return ranks, ranks**2 - layout.totals(state * ranks**2)


def _deviate(terms: Floats) -> Floats:
    return np.asarray(terms.sum(axis=0) / np.sqrt((terms**2).sum(axis=0) + 1e-6))


def _slopes(covariate: Floats, labels: Ints, left: np.ndarray, stay: Floats, k: int) -> Floats:
    """(k,): the score test of a covariate in a logistic regression of leaving each state."""
    variances = stay * (1 - stay)

    def by_state(terms: Floats) -> Floats:
        return np.bincount(labels, terms, k)

    centred = covariate - (by_state(variances * covariate) / (by_state(variances) + 1e-12))[labels]
    terms = centred * (left - (1 - stay))
    # With few exits the model's variance is too small for a late one, so the larger one is used.
    variance = np.maximum(by_state(variances * centred**2), by_state(terms**2))
    return by_state(terms) / np.sqrt(variance + 1e-6)
