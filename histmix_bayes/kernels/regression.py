"""Weights that follow a multinomial logit: a row's are its sample's, times exp(z′β), normalised.

The slopes β are further rows below a state, one for each covariate, with a normal prior. Rows with
the same sample and covariates are a *group*, and those of a group in one cell are a *lot*.
"""

import math
from typing import NamedTuple

import numpy as np

from histmix_bayes.kernels.binomial import binomial
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.compiler import (
    fill,
    kernel,
    lane_sum,
    load,
    plus,
    store,
    subkernel,
    times,
)
from histmix_bayes.kernels.constants import SLOPE_SD
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.likelihood import (
    LEAST_DENSITY,
    LOG_RESCALE,
    Workspace,
    collect_patterns,
    expects,
    multiply_cell,
    multiply_patterns,
    normalise,
    workspace,
)


class Lots(NamedTuple):
    """The rows that count in the shares."""

    cells: Cells
    bounds: Ints  # where each cell's lots start
    groups: Ints  # each lot's
    counts: Floats
    samples: Ints  # each group's
    covariates: Floats  # (groups, terms)
    known: Floats  # (groups, k): labelled individuals


class RegressionWork(NamedTuple):
    """The lots, and the scratch arrays of one thread."""

    simplex: Ints  # of the entries that a Hamiltonian move changes: all, or the weights alone
    sums: Floats
    base: Workspace
    state: Floats  # all entries, flattened
    label_counts: Floats
    bounds: Ints
    groups: Ints
    counts: Floats
    samples: Ints
    covariates: Floats
    known: Floats
    sizes: Floats  # of the groups
    tilts: Floats  # (groups, width): each group's weights over its sample's
    tallies: Floats  # the same shape: label counts


def regression_work(lots: Lots, k: int, weights_only: bool = False) -> RegressionWork:
    """New scratch arrays. With `weights_only`, Hamiltonian moves leave the histograms alone."""
    base = workspace(lots.cells, k)
    simplex = base.simplex[: lots.cells.layout.n_samples * k] if weights_only else base.simplex
    shape = len(lots.samples), len(base.lanes)
    return RegressionWork(
        simplex,
        np.zeros(simplex.max() + 1),
        base,
        np.zeros(len(base.simplex)),
        np.zeros(len(base.simplex)),
        lots.bounds.astype(np.uint32),
        lots.groups.astype(np.uint32),
        lots.counts,
        lots.samples.astype(np.int64),
        np.ascontiguousarray(lots.covariates),
        lots.known,
        np.bincount(lots.groups, lots.counts, len(lots.samples)) + lots.known.sum(axis=1),
        np.zeros(shape),
        np.zeros(shape),
    )


@kernel
def evaluate(work: RegressionWork, state: Floats, fixed: Floats, out: Floats) -> float:
    """The log-likelihood and the slopes' log prior. `out` gets counts, and then their gradient."""
    return _expect(work, state, fixed, out, np.bool_(True))


@kernel
def average_shares(work: RegressionWork, states: Floats, shares: Floats) -> None:
    """Adds to (draws, samples, k) `shares` each group's weights times its size."""
    for draw in range(len(states)):
        state = states[draw]
        _tilt(work, state, state[len(work.state) :])
        k = shares.shape[2]
        for g in range(len(work.sizes)):
            s = work.samples[g]
            for j in range(k):
                shares[draw, s, j] += work.sizes[g] * state[s * k + j] * work.tilts[g, j]


@expects(RegressionWork)
@subkernel
def _expect(work: RegressionWork, moving: Floats, fixed: Floats, out: Floats, score: bool) -> float:
    base, state, counts, n = work.base, work.state, work.label_counts, len(work.simplex)
    lanes, shares, later, tilts, tallies = (
        base.lanes,
        base.shares,
        base.later,
        work.tilts,
        work.tallies,
    )
    for p in range(n):
        state[p] = moving[p]
    slopes, gradient, k = moving[n:], out[n:], work.known.shape[1]
    _tilt(work, state, slopes)
    multiply_patterns(base, state)
    loglik = 0.0
    for run in range(len(base.runs) - 1):
        first = load(base.products, run, lanes)
        for cell in range(base.runs[run], base.runs[run + 1]):
            joint, lifts = multiply_cell(base.products, later, cell, first, lanes)
            total = fill(0.0, lanes)
            for lot in range(work.bounds[cell], work.bounds[cell + 1]):
                g = work.groups[lot]
                tilted = times(joint, load(tilts, g, lanes))
                density = lane_sum(tilted) + LEAST_DENSITY
                share = times(tilted, fill(work.counts[lot] / density, lanes))
                store(tallies, g, plus(load(tallies, g, lanes), share))
                total = plus(total, share)
                if score:
                    loglik += work.counts[lot] * (math.log(density) - lifts * LOG_RESCALE)
            store(shares, run, plus(load(shares, run, lanes), total))
            for g in range(later.shape[1]):
                store(shares, later[cell, g], plus(load(shares, later[cell, g], lanes), total))
    collect_patterns(base, fixed, counts)

    for p in range(len(slopes)):
        gradient[p] = -slopes[p] / SLOPE_SD**2
        loglik += 0.5 * slopes[p] * gradient[p]
    for g in range(len(work.sizes)):
        s = work.samples[g]
        for j in range(k):
            expected = work.sizes[g] * state[s * k + j]
            counts[s * k + j] += expected * (1.0 - tilts[g, j])
            surplus = tallies[g, j] + work.known[g, j] - expected * tilts[g, j]
            for e in range(work.covariates.shape[1]):
                gradient[e * k + j] += surplus * work.covariates[g, e]
            if score and work.known[g, j] > 0.0:
                loglik += work.known[g, j] * math.log(tilts[g, j])
    for p in range(n):
        out[p] = counts[p]
    return loglik


@subkernel
def sweep_histograms(
    work: RegressionWork, prior: Floats, slopes: Floats, n_weights: int, rng: np.random.Generator
) -> None:
    """Draws the labels, and then the histograms in `work.state`."""
    base, state, counts = work.base, work.state, work.label_counts
    lanes, shares, later, k = base.lanes, base.shares, base.later, work.known.shape[1]
    _tilt(work, state, slopes)
    multiply_patterns(base, state)
    joint = base.rows[0]  # free until collected
    for run in range(len(base.runs) - 1):
        first = load(base.products, run, lanes)
        for cell in range(base.runs[run], base.runs[run + 1]):
            product = multiply_cell(base.products, later, cell, first, lanes)[0]
            for lot in range(work.bounds[cell], work.bounds[cell + 1]):
                tilted = times(product, load(work.tilts, work.groups[lot], lanes))
                store(base.rows, 0, tilted)
                left, rest = work.counts[lot], lane_sum(tilted)
                for j in range(k):
                    drawn = left
                    if j < k - 1 and left > 0.0 and joint[j] < rest:
                        drawn = binomial(left, joint[j] / rest, rng)
                    left, rest = left - drawn, rest - joint[j]
                    shares[run, j] += drawn
                    for g in range(later.shape[1]):
                        shares[later[cell, g], j] += drawn
    collect_patterns(base, prior, counts)
    for p in range(len(state)):
        counts[p] = state[p] if p < n_weights else rng.standard_gamma(counts[p])
    normalise(base.simplex, base.sums, counts, state)


@subkernel
def _tilt(work: RegressionWork, state: Floats, slopes: Floats) -> None:
    """Fills `work.tilts`, and clears `work.tallies`."""
    k, tilts, covariates = work.known.shape[1], work.tilts, work.covariates
    for g in range(len(tilts)):
        first = work.samples[g] * k
        tilts[g, 0], total = 1.0, state[first]
        for j in range(1, k):
            logit = 0.0
            for e in range(covariates.shape[1]):
                logit += covariates[g, e] * (slopes[e * k + j] - slopes[e * k])
            tilts[g, j] = math.exp(100.0 if logit > 100.0 else -100.0 if logit < -100.0 else logit)
            total += state[first + j] * tilts[g, j]
        store(tilts, g, times(load(tilts, g, work.base.lanes), fill(1.0 / total, work.base.lanes)))
        store(work.tallies, g, fill(0.0, work.base.lanes))
