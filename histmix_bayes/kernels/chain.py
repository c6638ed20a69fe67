"""One Markov chain on the exact posterior: Gibbs sweeps, with Hamiltonian moves where they pay."""

import math
from typing import Literal

import numpy as np

from .cells import Cells
from .em import climb
from .gibbs import sweep
from .hamiltonian import Metric, curvature, trajectory
from .lanes import kernel, lanes_for
from .layout import Floats
from .likelihood import Workspace, workspace

type Moves = Literal["auto", "gibbs", "hamiltonian"]

MOST_HAMILTONIAN_ENTRIES = 1200  # the metric is a dense matrix
_SWEEP_EVERY = 4
_TARGET_ACCEPTANCE = 0.75
_NO_METRIC = Metric(np.empty(0), np.empty((0, 0)), np.empty((0, 0)))


class Chain:
    """Draws states from the posterior under a (rows, k) Dirichlet `prior`."""

    def __init__(
        self,
        cells: Cells,
        prior: Floats,
        start: Floats,
        rng: np.random.Generator,
        moves: Moves = "auto",
    ) -> None:
        k = prior.shape[1]
        self._work = workspace(cells, k)
        self._prior = (prior + cells.known_counts(k)).ravel()
        self._state = cells.layout.normalise(start).ravel()
        self._rng = rng
        self._metric = _choose_metric(cells, prior, start, moves)
        self._vectors = np.empty((7, prior.size))
        # The log step size, transitions made, and the log-likelihood if it is known.
        self._memory = np.array([math.log(0.9 * prior.size**-0.25), 0.0, math.nan])
        self._k = k

    @property
    def hamiltonian(self) -> bool:
        return self._metric is not _NO_METRIC

    def draw(self, n: int, thin: int = 1, tune: bool = False) -> Floats:
        """The next n states, (n, rows, k), `thin` transitions apart. Tuning draws are not exact."""
        states = np.empty((n, self._state.size))
        _advance(
            self._work,
            self._prior,
            self._metric,
            self._state,
            self._memory,
            self._vectors,
            states,
            int(thin),
            bool(tune),
            self._rng,
        )
        return states.reshape(n, -1, self._k)


def sweep_cost(cells: Cells, k: int) -> float:
    """Rough nanoseconds for one Gibbs sweep. Work is planned from this, so that seeds repeat."""
    labels = np.minimum(5 * cells.counts, 50 * (k - 1)).sum()
    return _pass_cost(cells, k) * 2 + float(labels) + 15 * cells.layout.n_rows * k


def _pass_cost(cells: Cells, k: int) -> float:
    return (cells.patterns.index.size + len(cells.patterns.members)) * len(lanes_for(k)) / 3


def _choose_metric(cells: Cells, prior: Floats, start: Floats, moves: Moves) -> Metric:
    if moves == "gibbs" or prior.size > MOST_HAMILTONIAN_ENTRIES:
        return _NO_METRIC
    metric, slowness = curvature(cells, climb(cells, start, prior, 1e-3, 200))
    k, handover = prior.shape[1], 10_000  # what PyMC spends on a draw
    path_cost = 3 * prior.size**0.25 * (_pass_cost(cells, k) + prior.size**2 / 8)
    pays = slowness * (sweep_cost(cells, k) + handover) > 0.7 * (path_cost + handover)
    return metric if pays or moves == "hamiltonian" else _NO_METRIC


@kernel
def _advance(
    work: Workspace,
    prior: Floats,
    metric: Metric,
    state: Floats,
    memory: Floats,
    vectors: Floats,
    states: Floats,
    thin: int,
    tune: bool,
    rng: np.random.Generator,
) -> None:
    log_step, made, loglik = memory[0], int(memory[1]), memory[2]
    hamiltonian = len(metric.sizes) > 0
    for draw in range(len(states)):
        for _ in range(thin):
            if not hamiltonian or made % _SWEEP_EVERY == 0:
                sweep(work, prior, state, vectors[0], rng)
                loglik = math.nan
            if hamiltonian:
                acceptance, loglik = trajectory(
                    work, prior, metric, math.exp(log_step), state, loglik, vectors, rng
                )
                if tune:
                    log_step += 3.0 * (acceptance - _TARGET_ACCEPTANCE) / (made + 10.0)
            made += 1
        for p in range(len(state)):
            states[draw, p] = state[p]
    memory[0], memory[1], memory[2] = log_step, made, loglik
