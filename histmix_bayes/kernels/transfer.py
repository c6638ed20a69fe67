"""A Metropolis move that hands rows from one population to another, in every bin at once.

Where a population is small and much like another, as a spare one is, its weight can change only if
the other's histograms make up for it. This move keeps the pair's pooled histograms, and multiplies
the odds between the two by one factor in all bins of a column.
"""

import math

import numpy as np

from histmix_bayes.kernels.compiler import subkernel
from histmix_bayes.kernels.elementary import log
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.likelihood import Workspace, log_likelihood

_STEP = 0.8  # in the log odds of the two weights
_NEWTON_STEPS = 50


@subkernel
def transfer(
    work: Workspace,
    prior: Floats,
    firsts: Ints,
    state: Floats,
    loglik: float,
    vectors: Floats,
    rng: np.random.Generator,
) -> float:
    """Moves the flattened `state` of one sample in place, and returns its log-likelihood.

    `loglik` is that before the move, and `firsts` is `Layout.row_bounds`. One of the pair is picked
    in inverse proportion to its weight, since a spare population is mostly small.
    """
    proposal, k = vectors[0], len(state) // firsts[-1]
    total = _sum_of_inverses(state[:k])
    a, left = 0, total * rng.random() - 1.0 / state[0]
    while left > 0.0 and a < k - 1:
        a += 1
        left -= 1.0 / state[a]
    b = (a + 1 + int(rng.random() * (k - 1))) % k
    both, factor = state[a] + state[b], math.exp(_STEP * rng.standard_normal())
    for p in range(len(state)):
        proposal[p] = state[p]
    proposal[a] = both * state[a] / (state[a] + factor * state[b])
    proposal[b] = proposal[a] * factor * state[b] / state[a]

    stretch = math.log(proposal[a] * proposal[b] / (state[a] * state[b]))
    log_ratio = stretch + math.log(state[a] * total / proposal[a] / _sum_of_inverses(proposal[:k]))
    for h in range(len(firsts) - 1):
        start, end = firsts[h] * k, firsts[h + 1] * k
        volume = _tilt(state, proposal, a, b, start, end, k, factor)
        log_ratio += volume - (firsts[h + 1] - firsts[h] - 1) * stretch
    for p in range(len(state)):
        log_ratio += (prior[p] - 1.0) * log(proposal[p] / state[p])
    proposed = log_likelihood(work, proposal)
    if not -rng.standard_exponential() < log_ratio + proposed - loglik:
        return loglik
    for p in range(len(state)):
        state[p] = proposal[p]
    return proposed


@subkernel
def _sum_of_inverses(weights: Floats) -> float:
    total = 0.0
    for j in range(len(weights)):
        total += 1.0 / weights[j]
    return total


@subkernel
def _tilt(
    state: Floats, proposal: Floats, a: int, b: int, start: int, end: int, k: int, factor: float
) -> float:
    """Fills in one column, whose factor must give b its new weight. Returns its log Jacobian."""
    for _ in range(_NEWTON_STEPS):
        mass_a = mass_b = slope = 0.0
        for p in range(start, end, k):
            x, y = state[a] * state[p + a], state[b] * state[p + b]
            scale = (x + y) / (x + factor * y)
            proposal[p + a], proposal[p + b] = x * scale, factor * y * scale
            mass_a, mass_b = mass_a + proposal[p + a], mass_b + proposal[p + b]
            slope += proposal[p + a] * proposal[p + b] / (x + y)
        error = math.log(proposal[b] * mass_a / (proposal[a] * mass_b))
        if abs(error) < 1e-10:
            break
        step = error * mass_a * mass_b / ((mass_a + mass_b) * slope)
        factor *= math.exp(step / (1.0 + abs(step)))
    else:
        return -math.inf

    volume, slope_before = -math.log(slope), 0.0
    for p in range(start, end, k):
        x, y = state[a] * state[p + a], state[b] * state[p + b]
        volume += log(proposal[p + a] / x * proposal[p + b] / y)
        slope_before += x * y / (x + y)
        proposal[p + a], proposal[p + b] = proposal[p + a] / mass_a, proposal[p + b] / mass_b
    return volume + math.log(slope_before)
