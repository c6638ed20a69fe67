"""Matches populations between states by their histograms, never by sorting the weights."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from histmix_bayes.kernels.layout import Floats, Ints, Layout

_CHUNK_ENTRIES = 2**16


def match(layout: Layout, states: Floats, pivot: Floats, fixed: Ints | tuple[()] = ()) -> Ints:
    """(m, k): the order of each (m, rows, k) state's populations that lies closest to `pivot`.

    It maximises Σ √(θω · θ′ω′). The `fixed` populations stay where they are.
    """
    m, _, k = states.shape
    order = np.tile(np.arange(k), (m, 1))
    free = np.setdiff1d(np.arange(k), fixed)
    if len(free) < 2:
        return order
    bins, theta = slice(layout.n_samples, layout.n_rows), states[:, : layout.n_samples].mean(axis=1)
    target = np.sqrt(pivot[: layout.n_samples].mean(axis=0) * pivot[bins])[:, free].T
    chunks = np.array_split(states[:, bins], min(m, 1 + states.size // _CHUNK_ENTRIES))
    affinity = np.concatenate([target @ np.sqrt(chunk) for chunk in chunks])
    affinity = (affinity * np.sqrt(theta)[:, None])[..., free]
    best = affinity.argmax(axis=2)
    for i in np.flatnonzero((np.sort(best) != np.arange(len(free))).any(axis=1)):
        best[i] = linear_sum_assignment(affinity[i], maximize=True)[1]
    order[:, free] = free[best]
    return order


def relabel(layout: Layout, states: Floats, pivot: Floats, fixed: Ints | tuple[()] = ()) -> None:
    """Reorders the populations of each state in place: to `pivot`, then to the aligned mean."""
    for _ in range(2):
        order = match(layout, states, pivot, fixed)
        for i in np.flatnonzero((order != np.arange(states.shape[2])).any(axis=1)):
            states[i] = states[i][:, order[i]]
        pivot = states.mean(axis=0)
