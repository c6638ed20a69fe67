"""The Gibbs sweep: label counts for each occupied cell, then the conjugate Dirichlet draws."""

from typing import Any

import numpy as np

from histmix_bayes.kernels.binomial import binomial
from histmix_bayes.kernels.compiler import (
    add,
    differences,
    exceeds,
    fill,
    load,
    plus,
    running_sums,
    store,
    subkernel,
)
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.likelihood import (
    Workspace,
    collect_patterns,
    multiply_cell,
    multiply_patterns,
    normalise,
)

_FEW = 8  # individuals for each population: up to this, single draws are quicker than binomials


@subkernel
def sweep(
    work: Workspace, prior: Floats, state: Floats, scratch: Floats, rng: np.random.Generator
) -> None:
    """Replaces the flattened `state` by the next draw. `scratch` is as long as `state`."""
    count_labels(work, prior, state, scratch, rng)
    for p in range(len(state)):
        scratch[p] = rng.standard_gamma(scratch[p])
    normalise(work.simplex, work.sums, scratch, state)


@subkernel
def count_labels(
    work: Workspace, fixed: Floats, state: Floats, out: Floats, rng: np.random.Generator
) -> None:
    """Sets `out` to `fixed` plus the counts of labels drawn at `state`."""
    lanes, shares, later, rows = work.lanes, work.shares, work.later, work.rows
    multiply_patterns(work, state)  # after which `rows` is free, until the counts are collected
    k = len(state) // len(rows)
    for run in range(len(work.runs) - 1):
        first, in_run = load(work.products, run, lanes), fill(0.0, lanes)
        for cell in range(work.runs[run], work.runs[run + 1]):
            joint = multiply_cell(work.products, later, cell, first, lanes)[0]
            drawn = multinomial(work.counts[cell], joint, k, lanes, rows, rng)
            in_run = plus(in_run, drawn)
            for g in range(later.shape[1]):
                add(shares, later[cell, g], drawn)
        store(shares, run, in_run)
    collect_patterns(work, fixed, out)


@subkernel
def multinomial(
    n: float, odds: Any, k: int, lanes: Any, scratch: Floats, rng: np.random.Generator
) -> Any:
    """The counts of n labels with these odds, a lane for each. It uses two rows of `scratch`."""
    cumulative, total = running_sums(odds)
    if n <= _FEW * k:
        drawn = fill(0.0, lanes)
        for _ in range(int(n)):
            drawn = plus(drawn, exceeds(cumulative, fill(rng.random() * total, lanes)))
        return differences(drawn)
    store(scratch, 0, odds)
    store(scratch, 1, cumulative)
    for j in range(k - 1, 0, -1):
        scratch[0, j] = binomial(n, scratch[0, j] / (scratch[1, j] + 1e-300), rng)
        n -= scratch[0, j]
    scratch[0, 0] = n
    return load(scratch, 0, lanes)
