"""The chain of a mixture in which some histograms are the 2 × 2 tables of two dependent tests.

Within a population the tests have the rates r₁ and r₂, and the covariance c. The table's cells, in
the order 00, 01, 10, 11, are those of independent tests plus (c, −c, −c, c). They are positive if

    −min(r₁ r₂, (1 − r₁)(1 − r₂)) < c < min(r₁ (1 − r₂), (1 − r₁) r₂),

and c lies a fraction u of the way between those bounds. The rates have Beta priors, and u a uniform
one. That is not conjugate, so given the labels their logits are drawn by slice sampling.
"""

import math
from typing import NamedTuple

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.chain import MOST_REPEATED_COST, sweep_cost
from histmix_bayes.kernels.compiled_chain import CompiledChain
from histmix_bayes.kernels.compiler import kernel, large_subkernel, subkernel
from histmix_bayes.kernels.gibbs import sweep
from histmix_bayes.kernels.layout import TINY, Floats, Ints
from histmix_bayes.kernels.likelihood import Workspace, workspace

PAIR_COST = 5000  # rough nanoseconds for the slice updates of one pair

type Triple = tuple[float, float, float]


class PairWork(NamedTuple):
    """The priors and the present tables of one chain's pairs."""

    firsts: Ints  # (pairs,): the place of each table's first cell among the bins of all histograms
    priors: Floats  # (pairs, k, test, result): the Beta parameters
    known: Floats  # (pairs, k, 4): the counts of labelled rows
    logits: Floats  # (pairs, k, 3): of r₁, r₂ and u
    counts: Floats  # (4,): scratch


def pair_work(cells: Cells, histograms: Ints, priors: Floats, start: Floats) -> PairWork:
    """For these histograms, with (pairs, test, result, k) priors, at the parameters `start`."""
    layout, k = cells.layout, start.shape[1]
    rows = layout.first_rows[histograms, None] + np.arange(4)
    p00, p01, p10, p11 = np.maximum(start[rows], TINY).swapaxes(0, 1)
    odds = [
        (p10 + p11) / (p00 + p01),
        (p01 + p11) / (p00 + p10),
        np.minimum(p00, p11) / np.minimum(p01, p10),
    ]
    return PairWork(
        rows[:, 0] - layout.n_samples,
        np.moveaxis(priors, -1, 1).copy(),
        cells.known_counts(k)[rows].swapaxes(1, 2).copy(),
        np.log(np.stack(odds, axis=2)),
        np.empty(4),
    )


def pair_schedule(cells: Cells, k: int, n_pairs: int) -> tuple[int, float]:
    """The sweeps in one transition, and its rough nanoseconds. Cheap sweeps are repeated."""
    cost = sweep_cost(cells, k) + PAIR_COST * n_pairs
    repeats = max(1, round(MOST_REPEATED_COST / cost))
    return repeats, repeats * cost


class PairChain(CompiledChain):
    """Gibbs sweeps under the (rows, k) Dirichlet `prior`, which the pairs' tables ignore."""

    hamiltonian = False

    def __init__(
        self, cells: Cells, prior: Floats, pairs: PairWork, start: Floats, rng: np.random.Generator
    ) -> None:
        layout, k = cells.layout, prior.shape[1]
        known = cells.known_counts(k)
        self._repeats, cost = pair_schedule(cells, k, len(pairs.firsts))
        super().__init__(
            prior.shape, prior + known, known[: layout.n_samples], prior.size, cost, rng
        )
        self._work, self._pairs = workspace(cells, k), pairs
        self._state = layout.normalise(start).ravel()

    def _fill(self, draws: Floats, thin: int, tune: bool) -> None:
        bins = self._state.reshape(self._shape)[len(self._known_weights) :]
        _advance(
            self._work,
            self._prior,
            self._pairs,
            self._state,
            bins,
            self._vectors[0],
            draws,
            thin * self._repeats,
            self._rng,
        )


@kernel
def _advance(
    work: Workspace,
    prior: Floats,
    pairs: PairWork,
    state: Floats,
    bins: Floats,
    scratch: Floats,
    draws: Floats,
    n_sweeps: int,
    rng: np.random.Generator,
) -> None:
    """Fills `draws`. `bins` is a (bins, k) view of the flattened `state`."""
    for draw in range(len(draws)):
        for _ in range(n_sweeps):
            sweep(work, prior, state, scratch, rng)
            redraw_pairs(work, pairs, bins, rng)
        for p in range(len(state)):
            draws[draw, p] = state[p]


@large_subkernel
def redraw_pairs(work: Workspace, pairs: PairWork, bins: Floats, rng: np.random.Generator) -> None:
    """Replaces the pairs' tables in the (bins, k) histograms, given the labels drawn last.

    `count_labels` has left those labels' counts in `work.rows`.
    """
    n, label_counts = pairs.counts, work.rows[len(work.rows) - len(bins) :]
    for pair in range(len(pairs.firsts)):
        for j in range(bins.shape[1]):
            first, prior, logits = pairs.firsts[pair], pairs.priors[pair, j], pairs.logits[pair, j]
            for cell in range(4):
                n[cell] = pairs.known[pair, j, cell] + label_counts[first + cell, j]
            one = _width(prior[0, 0] + n[0] + n[1], prior[0, 1] + n[2] + n[3])
            other = _width(prior[1, 0] + n[0] + n[2], prior[1, 1] + n[1] + n[3])
            # Where the tests nearly always agree, neither rate can move far without the other.
            both, sign = min(one, other), 1.0 if n[0] * n[3] >= n[1] * n[2] else -1.0
            fraction = _width(1 + min(n[0], n[3]), 1 + min(n[1], n[2]))
            _slice(logits, (one, 0.0, 0.0), prior, n, rng)
            _slice(logits, (0.0, other, 0.0), prior, n, rng)
            _slice(logits, (both, sign * both, 0.0), prior, n, rng)
            _slice(logits, (0.0, 0.0, fraction), prior, n, rng)
            table = _table(_split(logits[0]), _split(logits[1]), _split(logits[2]))
            for cell in range(4):
                bins[first + cell, j] = table[cell]


@subkernel
def _width(a: float, b: float) -> float:
    """About three standard deviations of the logit of a Beta(a, b) variable."""
    return 3 * math.sqrt(1 / a + 1 / b)


@large_subkernel
def _slice(
    logits: Floats, step: Triple, prior: Floats, counts: Floats, rng: np.random.Generator
) -> None:
    """Moves `logits` along `step`, by stepping out and shrinking (Neal 2003)."""
    level = _log_density(logits, step, 0.0, prior, counts) - rng.standard_exponential()
    left = -rng.random()
    right = left + 1
    while _log_density(logits, step, left, prior, counts) > level:
        left -= 1
    while _log_density(logits, step, right, prior, counts) > level:
        right += 1
    distance = left + (right - left) * rng.random()
    while _log_density(logits, step, distance, prior, counts) < level:
        left, right = (distance, right) if distance < 0 else (left, distance)
        distance = left + (right - left) * rng.random()
    for axis in range(3):
        logits[axis] += distance * step[axis]


@large_subkernel
def _log_density(
    logits: Floats, step: Triple, distance: float, prior: Floats, counts: Floats
) -> float:
    """The log posterior of the logits at `logits` + `distance` · `step`, less a constant."""
    one = _split(logits[0] + distance * step[0])
    other = _split(logits[1] + distance * step[1])
    fraction = _split(logits[2] + distance * step[2])
    total, table = math.log(fraction[0] * fraction[1]), _table(one, other, fraction)
    for result in range(2):
        total += prior[0, result] * math.log(one[result])
        total += prior[1, result] * math.log(other[result])
    for cell in range(4):
        total += counts[cell] * math.log(table[cell])
    return total


@subkernel
def _split(logit: float) -> tuple[float, float]:
    """1 − p and p. Each keeps its precision near 0."""
    odds = math.exp(-abs(logit))
    larger = 1 / (1 + odds)
    return (odds * larger, larger) if logit > 0 else (larger, odds * larger)


@subkernel
def _table(
    one: tuple[float, float], other: tuple[float, float], fraction: tuple[float, float]
) -> tuple[float, float, float, float]:
    """The four cells: those at the two bounds of the covariance, mixed in these fractions."""
    q00, q01, q10, q11 = one[0] * other[0], one[0] * other[1], one[1] * other[0], one[1] * other[1]
    span = min(q00, q11) + min(q01, q10)
    disagreeing, agreeing = fraction[0] * span + TINY, fraction[1] * span + TINY
    return (
        max(q00 - q11, 0.0) + agreeing,
        max(q01 - q10, 0.0) + disagreeing,
        max(q10 - q01, 0.0) + disagreeing,
        max(q11 - q00, 0.0) + agreeing,
    )
