"""Whether a few labels can tell which population has which name."""

from itertools import combinations

import numpy as np
from scipy.special import logsumexp

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import TINY, Floats, Ints
from histmix_bayes.reference.constants import LEAST_ODDS


def namings(cells: Cells, states: Floats) -> tuple[Ints, Floats]:
    """Orders of the populations that the labelled rows leave open, and the chance of each.

    The first is that of the (m, rows, k) `states`, and each other one swaps a pair. Unlabelled
    rows and the prior are blind to a swap, so its posterior odds are the mean of the labelled
    rows' likelihood ratio over the draws. A chain seldom makes such a jump by itself. The odds'
    square root is used, because draws that have learned from those rows understate that mean.
    """
    k = states.shape[2]
    known, logs = cells.informed.known_counts(k), np.log(np.maximum(states, TINY))
    fits = known.T @ logs
    orders, odds = [np.arange(k)], [1.0]
    for a, b in combinations(range(k), 2):
        ratios = fits[:, a, b] + fits[:, b, a] - fits[:, a, a] - fits[:, b, b]
        chance = np.exp(min(logsumexp(ratios) - np.log(len(states)), 0) / 2)
        if np.ptp(known[:, [a, b]], axis=1).any() and chance > LEAST_ODDS:
            orders.append(np.arange(k))
            orders[-1][[a, b]] = b, a
            odds.append(chance)
    return np.array(orders), np.array(odds) / sum(odds)
