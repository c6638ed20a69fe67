"""The recursions of a hidden Markov model over a `PrefixTree` (Rabiner 1989; Chib 1996).

With e the probabilities of a node's row under each label, and Q the matrix that leads to it,

    forward:   α = (α_parent Q) ∘ e · s
    backward:  β = (sequences that end here) / Σα + Σ_children Q (e ∘ β · s)

so that α ∘ β is the node's expected label counts. The scale s is 1, unless α would soon underflow:
to divide at every node would double the time. The root has α = (1, 0, ..., 0), and the first row
of its matrix is the initial distribution.

The parameters are a *Markov state*: a state whose rows of weights are the initial distribution
and then the rows of each transition matrix. So each is a Dirichlet vector like any other.
"""

import math
from typing import NamedTuple

import numpy as np

from histmix_bayes.kernels.compiler import (
    add,
    fill,
    kernel,
    lane_sum,
    load,
    plus,
    store,
    subkernel,
    times,
)
from histmix_bayes.kernels.gibbs import multinomial
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.likelihood import LEAST_DENSITY, expects

_SMALL = 1e-20  # a product below this is scaled up, long before it can underflow


class Trellis(NamedTuple):
    """A tree with the arrays of its recursions. Each array's last axis has a lane for a label."""

    lanes: tuple[int, ...]
    k: int
    parents: Ints  # (nodes,)
    matrix_rows: Ints  # (nodes,): where the matrix that leads to the node starts in `matrices`
    cell_of: Ints  # (nodes,)
    ends: Floats  # (nodes,): the sequences that end here
    emissions: Floats  # (cells, lanes): e, up to a factor for each cell
    tallies: Floats  # (cells, lanes): label counts
    matrices: Floats  # (matrices · k, lanes), the root's first
    transposed: Floats  # the same, with each matrix transposed
    flows: Floats  # laid out as `transposed`: transition counts, or the gradient for the matrices
    alpha: Floats  # (nodes, lanes)
    beta: Floats  # (nodes, lanes): β, or the counts of drawn labels
    scales: Floats  # (nodes,): s
    masses: Floats  # (nodes,): Σα
    totals: Floats  # (nodes,): the sum of log s from the root
    scratch: Floats  # (2, lanes)


class MarkovWork(NamedTuple):
    """All that a pass at a Markov state needs, for one thread."""

    simplex: Ints  # the Dirichlet vector of each entry of the flattened state
    sums: Floats  # one for each Dirichlet vector
    trellis: Trellis
    factors: Ints  # the rows of `rows` that each cell multiplies
    bounds: Ints  # where each cell starts in `factors`
    rows: Floats  # (state rows, lanes): the bins, below the labels that each cell's first allows
    log_scales: Floats  # (cells,): of the factors that were taken out of the emissions
    cell_counts: Floats  # (cells,)


@subkernel
def filter_forward(trellis: Trellis) -> None:
    """Fills `alpha`, `scales` and `masses`."""
    lanes, alpha, matrices = trellis.lanes, trellis.alpha, trellis.matrices
    alpha[0, 0] = 1.0
    for node in range(np.uint64(1), np.uint64(len(alpha))):
        parent, first, joint = trellis.parents[node], trellis.matrix_rows[node], fill(0.0, lanes)
        for i in range(np.uint64(trellis.k)):
            row = load(matrices, first + i, lanes)
            joint = plus(joint, times(fill(alpha[parent, i], lanes), row))
        joint = times(joint, load(trellis.emissions, trellis.cell_of[node], lanes))
        mass, scale = lane_sum(joint) + LEAST_DENSITY, 1.0
        store(alpha, node, joint)
        if mass < _SMALL:
            mass, scale = 1.0, 1.0 / mass
            store(alpha, node, times(joint, fill(scale, lanes)))
        trellis.masses[node], trellis.scales[node] = mass, scale


@subkernel
def log_likelihood(trellis: Trellis) -> float:
    """After `filter_forward`: the sum over the sequences of log (Σα / Π s) at their last node."""
    totals, result = trellis.totals, 0.0
    for node in range(1, len(totals)):
        total = totals[trellis.parents[node]]
        if trellis.scales[node] != 1.0:
            total += math.log(trellis.scales[node])
        if trellis.ends[node] != 0.0:
            result += trellis.ends[node] * (math.log(trellis.masses[node]) - total)
        totals[node] = total
    return result


@subkernel
def smooth_backward(trellis: Trellis) -> None:
    """After `filter_forward`: fills `beta`, the expected `tallies`, and the gradient in `flows`."""
    lanes, alpha, beta = trellis.lanes, trellis.alpha, trellis.beta
    _clear_counts(trellis)
    for leaf in range(len(beta)):
        store(beta, leaf, fill(trellis.ends[leaf] / trellis.masses[leaf], lanes))
    for later in range(len(beta) - 1, 0, -1):
        node = np.uint64(later)  # which spares the test for a negative index
        parent, first = trellis.parents[node], trellis.matrix_rows[node]
        cell, scale = trellis.cell_of[node], trellis.scales[node]
        add(trellis.tallies, cell, times(load(alpha, node, lanes), load(beta, node, lanes)))
        filtered, total = load(alpha, parent, lanes), load(beta, parent, lanes)
        for j in range(np.uint64(trellis.k)):
            ratio = fill(beta[node, j] * (trellis.emissions[cell, j] * scale), lanes)
            total = plus(total, times(ratio, load(trellis.transposed, first + j, lanes)))
            add(trellis.flows, first + j, times(ratio, filtered))
        store(beta, parent, total)


@subkernel
def _sample_backward(trellis: Trellis, rng: np.random.Generator) -> None:
    """After `filter_forward`: draws the labels of all sequences, and keeps only their counts.

    A last label is drawn from α, and the label before j with odds α_parent ∘ Q[:, j].
    """
    lanes, alpha, labels = trellis.lanes, trellis.alpha, trellis.beta
    k, scratch = trellis.k, trellis.scratch
    _clear_counts(trellis)
    for leaf in range(len(labels)):
        store(labels, leaf, fill(0.0, lanes))
        if trellis.ends[leaf] > 0.0:
            odds = load(alpha, leaf, lanes)
            store(labels, leaf, multinomial(trellis.ends[leaf], odds, k, lanes, scratch, rng))
    for later in range(len(labels) - 1, 0, -1):
        node = np.uint64(later)
        parent, first = trellis.parents[node], trellis.matrix_rows[node]
        add(trellis.tallies, trellis.cell_of[node], load(labels, node, lanes))
        for j in range(np.uint64(trellis.k)):
            if labels[node, j] > 0.0:
                odds = times(load(alpha, parent, lanes), load(trellis.transposed, first + j, lanes))
                drawn = multinomial(labels[node, j], odds, k, lanes, scratch, rng)
                add(labels, parent, drawn)
                add(trellis.flows, first + j, drawn)


@subkernel
def _clear_counts(trellis: Trellis) -> None:
    for counts in (trellis.tallies, trellis.flows):
        for row in range(len(counts)):
            store(counts, row, fill(0.0, trellis.lanes))


@subkernel
def _set_state(work: MarkovWork, state: Floats) -> None:
    """Fills the trellis's matrices and emissions from a flattened Markov state."""
    trellis, rows = work.trellis, work.rows
    lanes, k = trellis.lanes, trellis.k
    n_weights = len(trellis.matrices) - k + 1
    for row in range(len(rows)):
        for j in range(k):
            if row < n_weights:
                first, i = _matrix_row(row, k)
                trellis.matrices[first + i, j] = state[row * k + j]
                trellis.transposed[first + j, i] = state[row * k + j]
            else:
                rows[row, j] = state[row * k + j]
    for row in range(k + 1):  # a cell of sample 0 may have any label, and of sample j + 1 only j
        for j in range(k):
            rows[row, j] = row == 0 or row == j + 1
    for cell in range(len(work.log_scales)):
        product, log_scale = fill(1.0, lanes), 0.0
        for m in range(work.bounds[cell], work.bounds[cell + 1]):
            product = times(product, load(rows, work.factors[m], lanes))
            if m & 3 == 3 and lane_sum(product) < _SMALL:
                total = lane_sum(product) + LEAST_DENSITY
                product = times(product, fill(1.0 / total, lanes))
                log_scale += math.log(total)
        store(trellis.emissions, cell, product)
        work.log_scales[cell] = log_scale


@subkernel
def _matrix_row(row: int, k: int) -> tuple[int, int]:
    """For a row of weights: where its matrix starts in the trellis, and which row it is there."""
    return (0, 0) if row == 0 else (k + (row - 1) // k * k, (row - 1) % k)


@subkernel
def _collect(work: MarkovWork, gradient: bool, fixed: Floats, out: Floats) -> None:
    """Sets `out` to `fixed` plus the trellis's counts, laid out as a Markov state."""
    trellis, rows = work.trellis, work.rows
    lanes, k = trellis.lanes, trellis.k
    for row in range(len(rows)):
        store(rows, row, fill(0.0, lanes))
    for cell in range(len(trellis.tallies)):
        tally = load(trellis.tallies, cell, lanes)
        for m in range(work.bounds[cell], work.bounds[cell + 1]):
            add(rows, work.factors[m], tally)
    for row in range(len(trellis.matrices) - k + 1):
        first, i = _matrix_row(row, k)
        for j in range(k):
            factor = trellis.transposed[first + j, i] if gradient else 1.0
            rows[row, j] = factor * trellis.flows[first + j, i]
    for row in range(len(rows)):
        for j in range(k):
            out[row * k + j] = fixed[row * k + j] + rows[row, j]


@expects(MarkovWork)
@subkernel
def _expect(work: MarkovWork, state: Floats, fixed: Floats, out: Floats, score: bool) -> float:
    """The E-step of Baum and Welch: expected counts, and with `score` the log-likelihood."""
    _set_state(work, state)
    filter_forward(work.trellis)
    smooth_backward(work.trellis)
    _collect(work, np.bool_(True), fixed, out)
    if not score:
        return 0.0
    result = log_likelihood(work.trellis)
    for cell in range(len(work.log_scales)):
        result += work.cell_counts[cell] * work.log_scales[cell]
    return result


@kernel
def expect_counts(work: MarkovWork, state: Floats, fixed: Floats, out: Floats) -> float:
    """Sets `out` to `fixed` plus the expected counts at `state`, and gives the log-likelihood."""
    return _expect(work, state, fixed, out, np.bool_(True))


@subkernel
def sample_counts(
    work: MarkovWork, state: Floats, fixed: Floats, out: Floats, rng: np.random.Generator
) -> None:
    """Forward filtering and backward sampling: `out` is `fixed` plus a drawn path's counts."""
    _set_state(work, state)
    filter_forward(work.trellis)
    _sample_backward(work.trellis, rng)
    _collect(work, np.bool_(False), fixed, out)


@kernel
def draw_paths(work: MarkovWork, state: Floats, counts: Floats, rng: np.random.Generator) -> None:
    """Draws the paths at `state` into the trellis, and adds their counts to `counts`."""
    sample_counts(work, state, counts, counts, rng)


@kernel
def viterbi(work: MarkovWork, state: Floats, path: Ints) -> None:
    """Fills `path` with each node's label on the likeliest path, in a tree that is not merged.

    `alpha` holds the best path's probability into each label, scaled, and `beta` its last step.
    """
    trellis, k = work.trellis, work.trellis.k
    best, origins = trellis.alpha, trellis.beta
    _set_state(work, state)
    best[0, 0] = 1.0
    for node in range(1, len(path)):
        parent, first, peak = trellis.parents[node], trellis.matrix_rows[node], 0.0
        for j in range(k):
            most = -1.0
            for i in range(k):
                chance = best[parent, i] * trellis.matrices[first + i, j]
                if chance > most:
                    most, origins[node, j] = chance, i
            best[node, j] = most * trellis.emissions[trellis.cell_of[node], j]
            if best[node, j] >= peak:
                peak, path[node] = best[node, j], j
        for j in range(k):
            best[node, j] /= peak + LEAST_DENSITY
    for node in range(len(path) - 1, 0, -1):
        path[trellis.parents[node]] = int(origins[node, path[node]])
