"""One pass over the cells, with the labels summed out: the inner loop of EM and of gradients."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.compiler import (
    add,
    fill,
    kernel,
    lane_sum,
    lanes_for,
    large_subkernel,
    load,
    overloading,
    plus,
    store,
    subkernel,
    times,
)
from histmix_bayes.kernels.elementary import log
from histmix_bayes.kernels.layout import TINY, Floats, Ints, Layout

_RESCALE = 1e150  # lifts the product over a very wide row before it can underflow
LOG_RESCALE = math.log(_RESCALE)
LEAST_DENSITY = 1e-280  # added to a cell's probability, which is a divisor


class Workspace(NamedTuple):
    """The patterns of a table and the scratch arrays of one thread. Compiled code sees this."""

    lanes: tuple[int, ...]
    factors: Ints  # this field and the next three are those of `Patterns`
    bounds: Ints
    runs: Ints
    later: Ints
    counts: Floats
    simplex: Ints  # the Dirichlet vector of each entry of a flattened state
    sums: Floats  # one for each Dirichlet vector
    rows: Floats  # (state rows, width)
    products: Floats  # (patterns, width)
    shares: Floats  # (patterns, width): label counts
    densities: Floats  # each cell's probability, as of the last pass


def workspace(cells: Cells, k: int) -> Workspace:
    """New scratch arrays for passes over these cells with k populations."""
    lanes = lanes_for(k)
    simplex = cells.layout.simplexes(k).ravel()
    n_patterns = len(cells.patterns.bounds) - 1
    return Workspace(
        lanes,
        *cells.patterns,
        cells.counts,
        simplex,
        np.zeros(simplex.max() + 1),
        aligned_zeros(cells.layout.n_rows, len(lanes)),
        aligned_zeros(n_patterns, len(lanes)),
        aligned_zeros(n_patterns, len(lanes)),
        np.zeros(len(cells.counts)),
    )


def aligned_zeros(rows: int, width: int) -> Floats:
    """A (rows, width) array of zeros, in which no row straddles a cache line."""
    buffer = np.zeros(rows * width + 8)
    start = -buffer.ctypes.data % 64 // 8
    return buffer[start : start + rows * width].reshape(rows, width)


@large_subkernel
def normalise(simplex: Ints, sums: Floats, values: Floats, state: Floats) -> None:
    """Scales each Dirichlet vector of `values` into `state`, and leaves the divisors in `sums`."""
    for g in range(len(sums)):
        sums[g] = 0.0
    for p in range(len(values)):
        sums[simplex[p]] += values[p] + TINY
    for p in range(len(values)):
        state[p] = values[p] / sums[simplex[p]] + TINY


def normalise_each(layout: Layout, values: Floats) -> Floats:
    """`Layout.normalise` for (m, rows, k) values, which it may overwrite."""
    simplex, flat = layout.simplexes(values.shape[2]).ravel(), values.reshape(len(values), -1)
    _normalise_each(simplex, np.empty(simplex.max() + 1), flat := np.ascontiguousarray(flat))
    return flat.reshape(values.shape)


@kernel
def _normalise_each(simplex: Ints, sums: Floats, states: Floats) -> None:
    for state in states:
        for p in range(len(state)):
            state[p] = 0.0 if state[p] < 0.0 else state[p]
        normalise(simplex, sums, state, state)


@subkernel
def multiply_patterns(work: Workspace, state: Floats) -> None:
    """Fills `work.products` from a flattened state, and clears `work.shares`."""
    lanes, rows, factors, bounds = work.lanes, work.rows, work.factors, work.bounds
    k = len(state) // len(rows)
    for row in range(len(rows)):
        for j in range(k):
            rows[row, j] = state[np.uint64(row * k + j)]
    for pattern in range(len(bounds) - 1):
        product = fill(1.0, lanes)
        for m in range(bounds[pattern], bounds[pattern + 1]):
            product = times(product, load(rows, factors[m], lanes))
        store(work.products, pattern, product)
        store(work.shares, pattern, fill(0.0, lanes))


@subkernel
def multiply_cell(products: Floats, later: Ints, cell: int, joint: Any, lanes: Any) -> Any:
    """`joint` times the cell's later patterns, and how often it was lifted by `_RESCALE`."""
    lifts = 0
    for g in range(later.shape[1]):
        joint = times(joint, load(products, later[cell, g], lanes))
        if g & 7 == 7 and lane_sum(joint) * _RESCALE < 1.0:
            joint = times(joint, fill(_RESCALE, lanes))
            lifts += 1
    return joint, lifts


@subkernel
def collect_patterns(work: Workspace, fixed: Floats, out: Floats) -> None:
    """Sets `out` to `fixed` plus the label counts in `work.shares`, by state entry."""
    lanes, rows, factors, bounds = work.lanes, work.rows, work.factors, work.bounds
    for row in range(len(rows)):
        store(rows, row, fill(0.0, lanes))
    for pattern in range(len(bounds) - 1):
        share = load(work.shares, pattern, lanes)
        for m in range(bounds[pattern], bounds[pattern + 1]):
            add(rows, factors[m], share)
    k = len(out) // len(rows)
    for row in range(len(rows)):
        for j in range(k):
            p = np.uint64(row * k + j)
            out[p] = fixed[p] + rows[row, j]


def expect(work: Any, state: Floats, fixed: Floats, out: Floats, score: Any) -> float:
    """In a kernel, the E-step of the model that `work` is of, as in `expect_labels`."""
    raise TypeError("Only compiled code can call this.")


def expects(kind: type) -> Callable[[Any], Any]:
    """Makes a subkernel the `expect` of this kind of workspace."""

    def register(function: Any) -> Any:
        @overloading(expect)
        def choose(work: Any, state: Any, fixed: Any, out: Any, score: Any) -> Any:
            def call(work: Any, state: Any, fixed: Any, out: Any, score: Any) -> Any:
                return function(work, state, fixed, out, score)

            return call if work.instance_class is kind else None

        return function

    return register


@expects(Workspace)
@large_subkernel
def expect_labels(work: Workspace, state: Floats, fixed: Floats, out: Floats, score: bool) -> float:
    """The E-step: sets `out` to `fixed` plus the expected label counts at the flattened `state`.

    If `score` is set it returns the log-likelihood, Σ count · log Σⱼ θⱼ Π_c ω[j, c, x_c]. Those
    logarithms cost more than the rest of the pass.
    """
    lanes, products, shares, later = work.lanes, work.products, work.shares, work.later
    counts, densities = work.counts, work.densities
    multiply_patterns(work, state)
    lifted = 0.0
    for run in range(len(work.runs) - 1):
        first, total = load(products, run, lanes), fill(0.0, lanes)
        if later.shape[1] == 1:  # most tables: without the loops over groups it is twice as fast
            for cell in range(work.runs[run], work.runs[run + 1]):
                other = later[cell, 0]
                joint = times(first, load(products, other, lanes))
                densities[cell] = density = lane_sum(joint) + LEAST_DENSITY
                share = times(joint, fill(counts[cell] / density, lanes))
                add(shares, other, share)
                total = plus(total, share)
        else:
            for cell in range(work.runs[run], work.runs[run + 1]):
                joint, lifts = multiply_cell(products, later, cell, first, lanes)
                lifted += lifts * counts[cell]
                densities[cell] = density = lane_sum(joint) + LEAST_DENSITY
                share = times(joint, fill(counts[cell] / density, lanes))
                for g in range(later.shape[1]):
                    add(shares, later[cell, g], share)
                total = plus(total, share)
        store(shares, run, total)
    collect_patterns(work, fixed, out)

    loglik = -lifted * LOG_RESCALE
    if score:
        for cell in range(len(counts)):
            loglik += counts[cell] * log(densities[cell])
    return loglik


@kernel
def log_likelihood(work: Workspace, state: Floats) -> float:
    """That of the unlabelled individuals at a flattened state, in less time than an E-step."""
    lanes, products, densities = work.lanes, work.products, work.densities
    multiply_patterns(work, state)
    total = 0.0
    for run in range(len(work.runs) - 1):
        first, start = load(products, run, lanes), work.runs[run]
        counts = work.counts[start : work.runs[run + 1]]
        for i in range(len(counts)):  # each run reuses the first densities, which stay in the cache
            joint, lifts = multiply_cell(products, work.later, np.uint64(start + i), first, lanes)
            densities[i] = lane_sum(joint) + LEAST_DENSITY
            if lifts:
                total -= lifts * counts[i] * LOG_RESCALE
        for i in range(len(counts)):
            total += counts[i] * log(densities[i])
    return total
