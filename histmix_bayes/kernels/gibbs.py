"""The Gibbs sweep: label counts for each occupied cell, then the conjugate Dirichlet draws."""

import numpy as np

from histmix_bayes.kernels.binomial import binomial
from histmix_bayes.kernels.lanes import load, store, subkernel
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.likelihood import (
    Workspace,
    collect_patterns,
    multiply_cell,
    multiply_patterns,
    normalise,
)

_FEW = 4  # up to this many individuals, single draws are quicker than binomial ones


@subkernel
def sweep(
    work: Workspace, prior: Floats, state: Floats, scratch: Floats, rng: np.random.Generator
) -> None:
    """Replaces the flattened `state` by the next draw. `scratch` is as long as `state`."""
    lanes, shares, later = work.lanes, work.shares, work.later
    multiply_patterns(work, state)
    k = len(state) // len(work.rows)
    joint, cumulative, drawn = work.rows[0], work.rows[1], work.rows[2]  # free until collected
    for run in range(len(work.runs) - 1):
        first = load(work.products, run, lanes)
        for cell in range(work.runs[run], work.runs[run + 1]):
            store(work.rows, 0, multiply_cell(work.products, later, cell, first, lanes)[0])
            total = 0.0
            for j in range(k):
                total += joint[j]
                cumulative[j] = total
            left = work.counts[cell]
            if left <= _FEW:
                for _ in range(int(left)):
                    u, label = rng.random() * total, np.uint64(0)
                    for j in range(k - 1):
                        label += np.uint64(u >= cumulative[j])
                    shares[run, label] += 1.0
                    for g in range(later.shape[1]):
                        shares[later[cell, g], label] += 1.0
                continue
            for j in range(k - 1, 0, -1):
                drawn[j] = binomial(left, joint[j] / (cumulative[j] + 1e-300), rng)
                left -= drawn[j]
            drawn[0] = left
            for j in range(k):
                shares[run, j] += drawn[j]
                for g in range(later.shape[1]):
                    shares[later[cell, g], j] += drawn[j]
    collect_patterns(work, prior, scratch)
    for p in range(len(state)):
        scratch[p] = rng.standard_gamma(scratch[p])
    normalise(work.simplex, work.sums, scratch, state)
