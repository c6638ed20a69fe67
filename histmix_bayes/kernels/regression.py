"""Weights that follow a multinomial logit: a row's are its sample's, times exp(w′β), normalised.

The slopes β are further rows below a state, one for each covariate, with a normal prior. Rows with
the same sample and covariates w are a *group*. A *subcell* is the rows of one group in one cell. A
group's *tilt* is its weights over its sample's.
"""

from typing import NamedTuple

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.compiler import (
    add,
    fill,
    kernel,
    lane_sum,
    large_subkernel,
    load,
    plus,
    store,
    subkernel,
    times,
)
from histmix_bayes.kernels.constants import SLOPE_SD
from histmix_bayes.kernels.elementary import exp, log
from histmix_bayes.kernels.gibbs import multinomial
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.likelihood import (
    LEAST_DENSITY,
    LOG_RESCALE,
    Workspace,
    aligned_zeros,
    collect_patterns,
    expects,
    multiply_cell,
    multiply_patterns,
    normalise,
    workspace,
)


class Subcells(NamedTuple):
    """The rows that count in the shares, merged by cell and group."""

    cells: Cells
    bounds: Ints  # where each cell's subcells start
    groups: Ints  # each subcell's
    counts: Floats  # each subcell's unlabelled individuals
    samples: Ints  # each group's
    covariates: Floats  # (groups, terms)
    known: Floats  # (groups, k): labelled individuals

    @property
    def sizes(self) -> Floats:
        """(groups,): all individuals, labelled or not."""
        return np.bincount(self.groups, self.counts, len(self.samples)) + self.known.sum(axis=1)


class RegressionWork(NamedTuple):
    """The subcells, and the scratch arrays of one thread. Widths are padded to the lanes."""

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
    sizes: Floats
    labelled: Ints  # the groups that have labelled individuals
    known: Floats  # (labelled, width)
    densities: Floats  # each subcell's probability
    slopes: Floats  # (terms, width): less the first population's; and then their gradient
    tilts: Floats  # (groups · width,)
    surplus: Floats  # (groups, width): label counts, less those that the weights imply


def regression_work(subcells: Subcells, k: int, weights_only: bool = False) -> RegressionWork:
    """New scratch arrays. With `weights_only`, Hamiltonian moves leave the histograms alone."""
    base = workspace(subcells.cells, k)
    simplex = base.simplex[: subcells.cells.layout.n_samples * k] if weights_only else base.simplex
    (n_groups, n_terms), width = subcells.covariates.shape, len(base.lanes)
    labelled = np.flatnonzero(subcells.known.any(axis=1))
    return RegressionWork(
        simplex,
        np.zeros(simplex.max() + 1),
        base,
        np.zeros(len(base.simplex)),
        np.zeros(len(base.simplex)),
        subcells.bounds.astype(np.uint32),
        subcells.groups.astype(np.uint32),
        subcells.counts,
        subcells.samples.astype(np.uint32),
        np.ascontiguousarray(subcells.covariates),
        subcells.sizes,
        labelled.astype(np.uint32),
        np.pad(subcells.known[labelled], ((0, 0), (0, width - k))),
        np.zeros(len(subcells.counts)),
        aligned_zeros(n_terms, width),
        aligned_zeros(n_groups, width).ravel(),
        aligned_zeros(n_groups, width),
    )


@kernel
def evaluate(work: RegressionWork, state: Floats, fixed: Floats, out: Floats) -> float:
    """The log-likelihood and the slopes' log prior. `out` gets counts, and then their gradient."""
    return _expect(work, state, fixed, out, np.bool_(True))


@kernel
def average_shares(work: RegressionWork, draws: Floats, shares: Floats) -> None:
    """Sets (m, samples, k) `shares` to Σ size · weights over the groups, at flattened `draws`."""
    lanes, totals = work.base.lanes, work.base.rows
    for draw in range(len(draws)):
        parameters = draws[draw]
        _tilt(work, parameters[: len(work.state)], parameters[len(work.state) :])
        for s in range(shares.shape[1]):
            store(totals, s, fill(0.0, lanes))
        for g in range(len(work.sizes)):
            add(
                totals,
                work.samples[g],
                times(load(work.tilts, g, lanes), fill(work.sizes[g], lanes)),
            )
        for s in range(shares.shape[1]):
            for j in range(shares.shape[2]):
                shares[draw, s, j] = totals[s, j] * parameters[s * shares.shape[2] + j]


@expects(RegressionWork)
@subkernel
def _expect(work: RegressionWork, moving: Floats, fixed: Floats, out: Floats, score: bool) -> float:
    """The E-step. A weight's count is what has the same total and gives the same gradient."""
    base, n = work.base, len(work.simplex)
    lanes, later, surplus = base.lanes, base.later, work.surplus
    for p in range(n):
        work.state[p] = moving[p]
    slopes, gradient, k = moving[n:], out[n:], len(work.state) // len(base.rows)
    _tilt(work, work.state, slopes)
    multiply_patterns(base, work.state)
    for g in range(len(work.sizes)):
        weights = times(load(work.tilts, g, lanes), load(base.rows, work.samples[g], lanes))
        store(surplus, g, times(weights, fill(-work.sizes[g], lanes)))

    lifted = 0.0
    for run in range(len(base.runs) - 1):
        first, in_run = load(base.products, run, lanes), fill(0.0, lanes)
        for cell in range(base.runs[run], base.runs[run + 1]):
            joint, lifts = multiply_cell(base.products, later, cell, first, lanes)
            lifted += lifts * base.counts[cell]
            in_cell = fill(0.0, lanes)
            for subcell in range(work.bounds[cell], work.bounds[cell + 1]):
                tilted = times(joint, load(work.tilts, work.groups[subcell], lanes))
                work.densities[subcell] = density = lane_sum(tilted) + LEAST_DENSITY
                share = times(tilted, fill(work.counts[subcell] / density, lanes))
                add(surplus, work.groups[subcell], share)
                in_cell = plus(in_cell, share)
            in_run = plus(in_run, in_cell)
            for g in range(later.shape[1]):
                add(base.shares, later[cell, g], in_cell)
        store(base.shares, run, in_run)
    collect_patterns(base, fixed, work.label_counts)
    for p in range(n):
        out[p] = work.label_counts[p]

    # The logit's normaliser: each group's size, by its sample's weights less by the group's.
    start, correction = 0, base.rows
    while start < len(work.sizes):
        s, size, total = work.samples[start], 0.0, fill(0.0, lanes)
        while start < len(work.sizes) and work.samples[start] == s:
            size += work.sizes[start]
            total = plus(
                total, times(load(work.tilts, start, lanes), fill(work.sizes[start], lanes))
            )
            start += 1
        store(correction, 0, total)
        for j in range(k):
            out[s * k + j] += work.state[s * k + j] * (size - correction[0, j])

    value = -lifted * LOG_RESCALE
    for i in range(len(work.labelled)):
        add(surplus, work.labelled[i], load(work.known, i, lanes))
        for j in range(k if score else 0):
            value += work.known[i, j] * log(work.tilts[work.labelled[i] * len(lanes) + j])
    for e in range(len(work.slopes)):
        total = fill(0.0, lanes)
        for g in range(len(work.sizes)):
            total = plus(total, times(load(surplus, g, lanes), fill(work.covariates[g, e], lanes)))
        store(work.slopes, e, total)
        for j in range(k):
            gradient[e * k + j] = work.slopes[e, j] - slopes[e * k + j] / SLOPE_SD**2
            value -= 0.5 * slopes[e * k + j] * slopes[e * k + j] / SLOPE_SD**2
    for subcell in range(len(work.counts) if score else 0):
        value += work.counts[subcell] * log(work.densities[subcell])
    return value


@subkernel
def sweep_histograms(
    work: RegressionWork, prior: Floats, slopes: Floats, n_weights: int, rng: np.random.Generator
) -> None:
    """Draws the labels, and then the histograms in `work.state`."""
    base, state, counts = work.base, work.state, work.label_counts
    lanes, later, k = base.lanes, base.later, len(state) // len(base.rows)
    _tilt(work, state, slopes)
    multiply_patterns(base, state)
    for run in range(len(base.runs) - 1):
        first = load(base.products, run, lanes)
        for cell in range(base.runs[run], base.runs[run + 1]):
            joint = multiply_cell(base.products, later, cell, first, lanes)[0]
            in_cell = fill(0.0, lanes)
            for subcell in range(work.bounds[cell], work.bounds[cell + 1]):
                tilted = times(joint, load(work.tilts, work.groups[subcell], lanes))
                drawn = multinomial(work.counts[subcell], tilted, k, lanes, base.rows, rng)
                in_cell = plus(in_cell, drawn)
            add(base.shares, run, in_cell)
            for g in range(later.shape[1]):
                add(base.shares, later[cell, g], in_cell)
    collect_patterns(base, prior, counts)
    for p in range(len(state)):
        counts[p] = state[p] if p < n_weights else rng.standard_gamma(counts[p])
    normalise(base.simplex, base.sums, counts, state)


@large_subkernel
def _tilt(work: RegressionWork, state: Floats, slopes: Floats) -> None:
    """Fills `work.tilts` with exp(w′βⱼ) / Σₗ θₗ exp(w′βₗ), where θ are the sample's weights."""
    lanes, tilts, weights = work.base.lanes, work.tilts, work.base.rows
    k = len(state) // len(weights)
    for e in range(len(work.slopes)):
        for j in range(k):
            work.slopes[e, j] = slopes[e * k + j] - slopes[e * k]
    for s in range(work.samples[-1] + 1):
        store(weights, s, fill(0.0, lanes))
        for j in range(k):
            weights[s, j] = state[s * k + j]
    for g in range(len(work.sizes)):
        logits = fill(0.0, lanes)
        for e in range(len(work.slopes)):
            logits = plus(
                logits, times(load(work.slopes, e, lanes), fill(work.covariates[g, e], lanes))
            )
        store(tilts, g, logits)
    for p in range(len(tilts)):
        tilts[p] = exp(100.0 if tilts[p] > 100.0 else -100.0 if tilts[p] < -100.0 else tilts[p])
    for g in range(len(work.sizes)):
        odds = load(tilts, g, lanes)
        total = lane_sum(times(odds, load(weights, work.samples[g], lanes)))
        store(tilts, g, times(odds, fill(1.0 / total, lanes)))
