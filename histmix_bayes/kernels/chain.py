"""One Markov chain on the exact posterior: Gibbs sweeps, with Hamiltonian moves where they pay."""

import math
from typing import Literal

import numpy as np

from .cells import Cells
from .em import climb
from .gibbs import sweep
from .hamiltonian import PATH_LENGTH, Metric, curvature, trajectory
from .lanes import kernel, lanes_for
from .layout import Floats
from .likelihood import Workspace, workspace

type Moves = Literal["auto", "gibbs", "hamiltonian"]

MOST_HAMILTONIAN_ENTRIES = 1200  # the metric is a dense matrix
_SWEEP_EVERY = 5
_TARGET_ACCEPTANCE = 0.82
_HANDOVER_COST = 12_000  # nanoseconds that PyMC spends on a draw
_MOST_REPEATED_COST = 100_000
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
        self._metric, self._repeats = _plan(cells, prior, start, moves)
        self._vectors = np.empty((8, prior.size))
        # The log step size, transitions made, and the log-likelihood if it is known.
        self._memory = np.array([math.log(_first_step_size(prior)), 0.0, math.nan])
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
            int(thin) * self._repeats,
            bool(tune),
            self._rng,
        )
        return states.reshape(n, -1, self._k)


def sweep_cost(cells: Cells, k: int) -> float:
    """Rough nanoseconds for one Gibbs sweep. Work is planned from this, so that seeds repeat."""
    labels = np.minimum(5 * cells.counts, 60 * (k - 1)).sum()
    return _pass_cost(cells, k) * 2 + float(labels) + 15 * cells.layout.n_rows * k


def _pass_cost(cells: Cells, k: int) -> float:
    return (cells.patterns.index.size + len(cells.patterns.members)) * len(lanes_for(k)) / 3


def _first_step_size(prior: Floats) -> float:
    return 0.9 * prior.size**-0.25


def _plan(cells: Cells, prior: Floats, start: Floats, moves: Moves) -> tuple[Metric, int]:
    """The metric, if Hamiltonian moves are to be made, and the transitions for each draw."""
    if moves == "gibbs" or prior.size > MOST_HAMILTONIAN_ENTRIES:
        return _NO_METRIC, 1
    metric, slowness = curvature(cells, climb(cells, start, prior, 1e-3, 200))
    k, n_steps = prior.shape[1], PATH_LENGTH / _first_step_size(prior)
    sweep = sweep_cost(cells, k)
    path = n_steps * (_pass_cost(cells, k) + prior.size**2 / 10 + 20 * prior.size)
    # A path gives about twice the effective draws that the curvature promises for Gibbs.
    pays = slowness > 1.25 and 2 * slowness * (sweep + _HANDOVER_COST) > path + _HANDOVER_COST
    if pays or moves == "hamiltonian":
        return metric, 1
    return _NO_METRIC, max(1, round(min(slowness, _MOST_REPEATED_COST / sweep)))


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
