"""EM from one start, accelerated by squared extrapolation (Varadhan and Roland's SQUAREM)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.compiler import kernel
from histmix_bayes.kernels.elementary import log
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.likelihood import expect, normalise, workspace


@dataclass(frozen=True, eq=False)
class Mode:
    """Where EM stopped."""

    state: Floats
    objective: float  # the log-likelihood, plus the sum of pseudo-counts times log(state)
    counts: Floats  # expected label counts at `state`, with known and pseudo-counts


def run_em(
    cells: Cells,
    start: Floats,
    pseudo_counts: Floats | float = 0.0,
    tolerance: float = 1e-9,
    max_cycles: int = 3000,
) -> Mode:
    """Runs cycles of three EM steps until one gains less than `tolerance`.

    No pseudo-counts give the MLE. A Dirichlet prior's concentrations give the posterior mode of
    the log-probabilities, which is never on the boundary. `max_cycles=0` only evaluates `start`.
    """
    k = start.shape[1]
    fixed, start = cells.known_counts(k) + pseudo_counts, cells.layout.normalise(start)
    return accelerated_em(workspace(cells, k), start, fixed, tolerance, max_cycles)


def accelerated_em(
    work: Any, start: Floats, fixed: Floats, tolerance: float, max_cycles: int
) -> Mode:
    """The same for any model whose E-step is `expect` of `work`, with `fixed` counts added."""
    vectors = np.empty((5, *start.shape))
    vectors[0] = start
    flat = vectors.reshape(5, -1)
    objective = _squarem(work, fixed.ravel(), flat, float(tolerance), int(max_cycles))
    return Mode(vectors[0].copy(), objective, vectors[1].copy())


@kernel
def _squarem(work: Any, fixed: Floats, vectors: Floats, tolerance: float, max_cycles: int) -> float:
    state, counts, once, twice, origin = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    yes, no = np.bool_(True), np.bool_(False)  # literals would compile the pass twice
    best, longest, length, cycles = -math.inf, 4.0, 1.0, 0
    while True:
        objective = expect(work, state, fixed, counts, yes)
        for p in range(len(state)):
            objective += fixed[p] * log(state[p])
        if length > 1.0 and not objective >= best:  # overshot: fall back on plain EM
            longest, length = 1.0 + length / 4.0, 1.0
            for p in range(len(state)):
                state[p] = twice[p]
            continue
        if cycles == max_cycles or not objective - best > tolerance - 1e-15 * objective:
            return objective
        best, cycles = objective, cycles + 1

        normalise(work.simplex, work.sums, counts, once)
        expect(work, once, fixed, counts, no)
        normalise(work.simplex, work.sums, counts, twice)
        speed, bend = 0.0, 1e-300
        for p in range(len(state)):
            origin[p] = math.sqrt(state[p])
            once[p] = math.sqrt(once[p]) - origin[p]
            state[p] = math.sqrt(twice[p]) - origin[p] - 2.0 * once[p]
            speed += once[p] * once[p]
            bend += state[p] * state[p]
        length = math.sqrt(speed / bend)
        if length >= longest:
            length, longest = longest, 4.0 * longest
        elif length < 1.0:
            length = 1.0
        for p in range(len(state)):
            root = origin[p] + length * (2.0 * once[p] + length * state[p])
            # EM is slow to leave zero, so no entry may fall by much at once.
            once[p] = root * root if root > 0.1 * math.sqrt(twice[p]) else 0.01 * twice[p]
        normalise(work.simplex, work.sums, once, state)
        expect(work, state, fixed, counts, no)
        normalise(work.simplex, work.sums, counts, state)
