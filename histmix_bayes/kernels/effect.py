"""A normal random effect within populations (Qu, Tan and Kutner 1996), on a grid of nodes.

Given a row's effect u, a column with loading λ lies in bin m or below with probability
Φ((Φ⁻¹(F) − λu) / √(1 − λ²)), where F is the sum of the histogram up to m. So the histograms keep
their meaning as the margins, and two columns have the latent correlation λλ′.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.compiler import kernel, large_subkernel, subkernel
from histmix_bayes.kernels.constants import NODES
from histmix_bayes.kernels.layout import Floats, Ints, Layout
from histmix_bayes.kernels.likelihood import expects
from histmix_bayes.kernels.responsibilities import responsibilities

NODE_WEIGHTS = np.exp(-(NODES**2) / 2) / np.exp(-(NODES**2) / 2).sum()
EDGE = 1e-15  # keeps sums of bins off 0 and 1, and is the least probability of a bin

_N = len(NODES)


class EffectWork(NamedTuple):
    """The rows, and the scratch arrays of one thread. A class is one node of one population."""

    simplex: Ints
    sums: Floats
    factors: Ints  # the rows of `table` that each cell multiplies, end to end
    bounds: Ints
    counts: Floats
    firsts: Ints  # each histogram's first row, and then the number of rows
    loadings: Floats  # (histograms, k)
    slopes: Floats  # the log-likelihood's, for each loading
    table: Floats  # (state rows, then k rows of weights for labelled cells; classes)
    tallies: Floats  # label counts, shaped like `table`
    heights: Floats  # (state rows, classes): the normal density at each bin's upper end
    cuts: Floats  # (state rows, k): Φ⁻¹(F)
    joint: Floats  # (classes,)
    known_weights: Floats  # (samples, k): the known labels that count in the shares


def effect_work(cells: Cells, labelled: Cells | None, k: int) -> EffectWork:
    """New scratch arrays, with all loadings at 0.

    `labelled` has the rows of known population, with that population in place of their sample.
    """
    layout, counts, uses = cells.layout, cells.counts, cells.indicators
    factors, bounds = uses.indices, uses.indptr
    if labelled is not None:
        bins = np.where(labelled.codes < 0, -1, labelled.codes + layout.column_rows)
        rows = np.column_stack([labelled.samples + layout.n_rows, bins])
        factors = np.append(factors, rows[rows >= 0])
        bounds = np.append(bounds, bounds[-1] + (rows >= 0).sum(axis=1).cumsum())
        counts = np.concatenate([counts, labelled.counts])
    simplex, shape = layout.simplexes(k).ravel(), (layout.n_rows + k, k * _N)
    table = np.zeros(shape)
    table[layout.n_rows :] = np.kron(np.eye(k), NODE_WEIGHTS)
    return EffectWork(
        simplex,
        np.zeros(simplex.max() + 1),
        factors.astype(np.uint32),
        bounds.astype(np.uint32),
        counts,
        layout.row_bounds,
        np.zeros((len(layout.levels), k)),
        np.zeros((len(layout.levels), k)),
        table,
        np.zeros(shape),
        np.zeros(shape),
        np.zeros((layout.n_rows, k)),
        np.zeros(k * _N),
        cells.known_counts(k)[: layout.n_samples],
    )


def as_classes(layout: Layout, state: Floats, loadings: Floats) -> Floats:
    """The state of the same model as a plain one, with a population for each class."""
    parts = [np.kron(state[: layout.n_samples], NODE_WEIGHTS)]
    histograms = np.split(state, layout.first_rows)[1:]
    for bins, loading in zip(histograms, loadings[..., None], strict=True):
        cuts = ndtri(bins.cumsum(axis=0)[:-1, :, None].clip(EDGE, 1 - EDGE))
        below = ndtr((cuts - loading * NODES) / np.sqrt(1 - loading**2))
        parts.append(np.diff(below, axis=0, prepend=0, append=1).reshape(len(bins), -1) + EDGE)
    return np.vstack(parts)


def effect_responsibilities(cells: Cells, state: Floats, loadings: Floats) -> Floats:
    """(cells, k) responsibilities at these (histograms, k) loadings, summed over the nodes."""
    by_class = responsibilities(cells, as_classes(cells.layout, state, loadings))[0]
    return by_class.reshape(len(by_class), -1, _N).sum(axis=2)


@kernel
def evaluate(work: EffectWork, state: Floats, fixed: Floats, out: Floats) -> float:
    """The log-likelihood of a flattened state. It also sets `out` and `work.slopes`."""
    return _expect(work, state, fixed, out, np.bool_(True))


@subkernel
def log_likelihood(work: EffectWork, state: Floats) -> float:
    """The log-likelihood of a flattened state at `work.loadings`, without its gradient."""
    _fill_table(work, state)
    return _pass(work, np.bool_(False), np.bool_(True))


@expects(EffectWork)
@subkernel
def _expect(work: EffectWork, state: Floats, fixed: Floats, out: Floats, score: bool) -> float:
    """In place of label counts, `out` gets what has their totals and gives their gradient."""
    _fill_table(work, state)
    loglik = _pass(work, np.bool_(True), score)
    table, tallies, firsts, k = work.table, work.tallies, work.firsts, work.cuts.shape[1]
    for j in range(k):
        for s in range(firsts[0]):
            out[s * k + j] = fixed[s * k + j] + _total(tallies, s, j)
        for h in range(len(firsts) - 1):
            last, loading = firsts[h + 1] - 1, work.loadings[h, j]
            scale = 1.0 / math.sqrt(1.0 - loading * loading)
            size, pull, mean_pull, slope = _total(tallies, last, j), 0.0, 0.0, 0.0
            out[last * k + j] = 0.0
            for row in range(last - 1, firsts[h] - 1, -1):
                cut, moved, tilted = work.cuts[row, j], 0.0, 0.0
                for q in range(_N):
                    c = j * _N + q
                    gain = tallies[row, c] / table[row, c] - tallies[row + 1, c] / table[row + 1, c]
                    moved += gain * work.heights[row, c]
                    tilted += gain * work.heights[row, c] * NODES[q]
                pull += moved * scale / _density(cut)
                slope += (loading * cut * moved - tilted) * scale**3
                out[row * k + j] = pull
                mean_pull += pull * state[row * k + j]
                size += _total(tallies, row, j)
            work.slopes[h, j] = slope
            for p in range(firsts[h] * k + j, (last + 1) * k, k):
                out[p] = fixed[p] + state[p] * (size + out[p] - mean_pull)
    return loglik


@large_subkernel
def _fill_table(work: EffectWork, state: Floats) -> None:
    table, firsts, below, k = work.table, work.firsts, work.joint, work.cuts.shape[1]
    for j in range(k):
        for s in range(firsts[0]):
            for q in range(_N):
                table[s, j * _N + q] = state[s * k + j] * NODE_WEIGHTS[q]
        for h in range(len(firsts) - 1):
            last, loading, total = firsts[h + 1] - 1, work.loadings[h, j], 0.0
            scale = 1.0 / math.sqrt(1.0 - loading * loading)
            for q in range(_N):
                below[q] = 0.0
            for row in range(firsts[h], last):
                total += state[row * k + j]
                work.cuts[row, j] = cut = _quantile(total) if loading else 0.0
                up_to, height = total, _density(0.0)  # with no loading, any cut cancels
                for q in range(_N):
                    if loading:
                        z = (cut - loading * NODES[q]) * scale
                        up_to, height = _normal(z), _density(z)
                    table[row, j * _N + q] = abs(up_to - below[q]) + EDGE
                    work.heights[row, j * _N + q], below[q] = height, up_to
            for q in range(_N):
                table[last, j * _N + q] = abs(1.0 - below[q]) + EDGE


@large_subkernel
def _pass(work: EffectWork, tally: bool, score: bool) -> float:
    table, tallies, joint, factors = work.table, work.tallies, work.joint, work.factors
    for row in range(len(tallies) if tally else 0):
        for c in range(len(joint)):
            tallies[row, c] = 0.0
    loglik = 0.0
    for cell in range(len(work.counts)):
        first, end = work.bounds[cell], work.bounds[cell + 1]
        for c in range(len(joint)):
            joint[c] = 1.0
        for m in range(first, end):
            row = factors[m]
            for c in range(len(joint)):
                joint[c] *= table[row, c]
        density = 1e-300
        for c in range(len(joint)):
            density += joint[c]
        if score:
            loglik += work.counts[cell] * math.log(density)
        if tally:
            part = work.counts[cell] / density
            for m in range(first, end):
                row = factors[m]
                for c in range(len(joint)):
                    tallies[row, c] += part * joint[c]
    return loglik


@subkernel
def _total(tallies: Floats, row: int, j: int) -> float:
    total = 0.0
    for q in range(_N):
        total += tallies[row, j * _N + q]
    return total


@subkernel
def _normal(z: float) -> float:
    return 0.5 * math.erfc(-z * math.sqrt(0.5))


@subkernel
def _density(z: float) -> float:
    return math.exp(-0.5 * z * z) / math.sqrt(2.0 * math.pi)


@subkernel
def _quantile(p: float) -> float:
    """Φ⁻¹, which a cached kernel cannot take from SciPy: Hastings's formula and Halley's steps."""
    tail = p if p < 0.5 else 1.0 - p
    tail = tail if tail > EDGE else EDGE
    t = math.sqrt(-2.0 * math.log(tail))
    z = (2.30753 + 0.27061 * t) / (1.0 + t * (0.99229 + 0.04481 * t)) - t
    for _ in range(2):
        step = (_normal(z) - tail) / _density(z)
        z -= step / (1.0 + 0.5 * z * step)
    return z if p < 0.5 else -z
