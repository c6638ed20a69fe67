"""Undoes label switching: all matching of one set of populations with another is done here.

An *order* is a (k,) permutation that puts the old population `order[j]` in place j.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from histmix_bayes.kernels.layout import Floats, Ints, Layout

_CHUNK_ENTRIES = 2**16


def best_order(affinity: Floats, fixed: Ints | tuple[()] = ()) -> Ints:
    """The (..., k) orders that maximise Σⱼ affinity[j, order[j]], for (..., k, k) affinities.

    The `fixed` populations stay in their places.
    """
    k = affinity.shape[-1]
    matrices, free = affinity.reshape(-1, k, k), np.setdiff1d(np.arange(k), fixed)
    orders = np.tile(np.arange(k), (len(matrices), 1))
    if len(free) > 1:
        matrices = matrices[:, free[:, None], free]
        # Where each place prefers another population, that already solves the assignment problem.
        best = matrices.argmax(axis=2)
        for i in np.flatnonzero((np.sort(best) != np.arange(len(free))).any(axis=1)):
            best[i] = linear_sum_assignment(matrices[i], maximize=True)[1]
        orders[:, free] = free[best]
    return orders.reshape(affinity.shape[:-1])


def match(layout: Layout, states: Floats, pivot: Floats, fixed: Ints | tuple[()] = ()) -> Ints:
    """(m, k): the order that brings each of (m, rows, k) states closest to the state `pivot`.

    It maximises the Bhattacharyya coefficient Σ √(θω · θ′ω′) over all populations and bins. So
    populations are told apart by their histograms, even where their shares are equal.
    """
    m, bins = len(states), slice(layout.n_samples, layout.n_rows)
    theta = states[:, : layout.n_samples].mean(axis=1)
    target = np.sqrt(pivot[: layout.n_samples].mean(axis=0) * pivot[bins]).T
    chunks = np.array_split(states[:, bins], min(m, 1 + states.size // _CHUNK_ENTRIES))
    affinity = np.concatenate([target @ np.sqrt(chunk) for chunk in chunks])
    return best_order(affinity * np.sqrt(theta)[:, None], fixed)


def relabel(layout: Layout, states: Floats, pivot: Floats, fixed: Ints | tuple[()] = ()) -> Ints:
    """Reorders (m, rows, k) states in place, and returns the (m, k) orders that it applied.

    They are matched with `pivot`, and then once more with their own mean.
    """
    m, _, k = states.shape
    applied = np.tile(np.arange(k), (m, 1))
    if k - len(fixed) < 2:
        return applied
    for _ in range(2):
        orders = match(layout, states, pivot, fixed)
        for i in np.flatnonzero((orders != np.arange(k)).any(axis=1)):
            states[i], applied[i] = states[i][:, orders[i]], applied[i, orders[i]]
        pivot = states.mean(axis=0)
    return applied
