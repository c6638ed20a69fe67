"""The MLE of the paper's own model (k = 2, three tied columns) on many blocks in one call.

Table 2 takes millions of fits to a dozen rows each, where the general estimator would spend
nearly all its time in Python. A test holds this one to the general estimator's answers.
"""

import numpy as np
from numba import njit

TOLERANCE = 1e-7  # on the largest change of a membership probability
MAX_STEPS = 3000
TINY = 1e-60  # keeps products clear of zero and of slow subnormal numbers


@njit(cache=True)
def smaller_weights(values, blocks, n_bins, n_starts, rng):
    """The smaller weight of the MLE on each block, with `n_bins` regular bins on [0, 1].

    `values` is (n, 3), and `blocks` is (blocks, n), nonzero for a block's members.
    """
    weights = np.empty(len(blocks))
    for b in range(len(blocks)):
        cells, counts, n_used = _occupied_cells(values[np.flatnonzero(blocks[b])], n_bins)
        best = -np.inf
        for _ in range(n_starts):
            share, loglik = _squarem(cells, counts, n_used, rng)
            if loglik > best:
                best, weights[b] = loglik, min(share, 1 - share)
    return weights


@njit(cache=True)
def _occupied_cells(values, n_bins):
    """Distinct unordered triples of bins with their counts. Empty bins get no number."""
    keys = np.empty(len(values), np.int64)
    for i in range(len(values)):
        a, b, c = values[i, 0], values[i, 1], values[i, 2]
        keys[i] = 0
        for x in (min(a, b, c), max(min(a, b), min(max(a, b), c)), max(a, b, c)):
            keys[i] = keys[i] * n_bins + min(int(x * n_bins), n_bins - 1)
    keys.sort()
    cells, counts = np.empty((len(keys), 3), np.uint32), np.zeros(len(keys))
    numbers = np.full(n_bins, -1)
    n_cells = n_used = 0
    for i, key in enumerate(keys):
        if i == 0 or key != keys[i - 1]:
            for c, m in enumerate((key // n_bins**2, key // n_bins % n_bins, key % n_bins)):
                if numbers[m] < 0:
                    numbers[m] = n_used
                    n_used += 1
                cells[n_cells, c] = numbers[m]
            n_cells += 1
        counts[n_cells - 1] += 1
    return cells[:n_cells], counts[:n_cells], n_used


@njit(cache=True, fastmath=True, error_model="numpy")
def _squarem(cells, counts, n_used, rng):
    """EM from equal weights and uniformly random histograms: a weight and the log-likelihood."""
    omega, totals = rng.standard_exponential((n_used, 2)), np.empty((n_used, 2))
    first_scale, second_scale = 0.5 / omega[:, 0].sum() ** 3, 0.5 / omega[:, 1].sum() ** 3
    members, densities, n = np.zeros(len(counts)), np.empty(len(counts)), counts.sum()
    for _ in range(MAX_STEPS):
        totals[:] = TINY
        first_size = second_size = change = TINY
        for i in range(len(counts)):
            a, b, c = cells[i, 0], cells[i, 1], cells[i, 2]
            first = first_scale * omega[a, 0] * omega[b, 0] * omega[c, 0]
            second = second_scale * omega[a, 1] * omega[b, 1] * omega[c, 1]
            densities[i] = first + second
            member = first / densities[i]
            change, members[i] = max(change, abs(member - members[i])), member
            first, second = counts[i] * member, counts[i] * (1 - member)
            first_size, second_size = first_size + first, second_size + second
            for m in (a, b, c):
                totals[m, 0] += first
                totals[m, 1] += second
        if change < TOLERANCE:
            break
        # The histograms stay as counts; their divisors go in with the weights.
        omega, totals = totals, omega
        first_scale, second_scale = 1 / (27 * n * first_size**2), 1 / (27 * n * second_size**2)
    return first_size / n, (counts * np.log(densities)).sum()
