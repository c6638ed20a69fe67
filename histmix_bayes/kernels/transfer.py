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
from histmix_bayes.kernels.likelihood import Workspace, expect_labels

_STEP = 0.5  # in the log odds of the two weights
_NEWTON_STEPS = 50


@subkernel
def transfer(
    work: Workspace,
    prior: Floats,
    firsts: Ints,
    state: Floats,
    vectors: Floats,
    rng: np.random.Generator,
) -> None:
    """Moves the flattened `state` of one sample in place. `firsts` is `Layout.row_bounds`."""
    proposal, scratch, k, yes = vectors[0], vectors[1], len(state) // firsts[-1], np.bool_(True)
    a = int(rng.random() * k)
    b = (a + 1 + int(rng.random() * (k - 1))) % k
    both, factor = state[a] + state[b], math.exp(_STEP * rng.standard_normal())
    for p in range(len(state)):
        proposal[p] = state[p]
    proposal[a] = both * state[a] / (state[a] + factor * state[b])
    proposal[b] = proposal[a] * factor * state[b] / state[a]

    stretch = math.log(proposal[a] * proposal[b] / (state[a] * state[b]))
    log_ratio = stretch
    for h in range(len(firsts) - 1):
        start, end = firsts[h] * k, firsts[h + 1] * k
        volume = _tilt(state, proposal, a, b, start, end, k, factor)
        log_ratio += volume - (firsts[h + 1] - firsts[h] - 1) * stretch
    for p in range(len(state)):
        log_ratio += (prior[p] - 1.0) * log(proposal[p] / state[p])
    log_ratio += expect_labels(work, proposal, prior, scratch, yes)
    log_ratio -= expect_labels(work, state, prior, scratch, yes)
    if -rng.standard_exponential() < log_ratio:
        for p in range(len(state)):
            state[p] = proposal[p]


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
