"""One Markov chain on the exact posterior: Gibbs sweeps, with Hamiltonian moves where they pay."""

import math
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.compiled_chain import LIGHT_THINNING, CompiledChain
from histmix_bayes.kernels.compiler import kernel, lanes_for, subkernel
from histmix_bayes.kernels.curvature import Curvatures
from histmix_bayes.kernels.gibbs import sweep
from histmix_bayes.kernels.hamiltonian import (
    SWEEP_EVERY,
    TRIAL_LENGTH,
    Memory,
    Metric,
    hamiltonian_move,
    path_cost,
)
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.likelihood import Workspace, log_likelihood, workspace
from histmix_bayes.kernels.surrogate import DelayedAcceptance, surrogate_cost
from histmix_bayes.kernels.transfer import transfer

type Moves = Literal["auto", "gibbs", "hamiltonian"]

MOST_HAMILTONIAN_ENTRIES = 1200  # the metric is a dense matrix
_HANDOVER_COST = 5000  # nanoseconds that PyMC spends on a draw
MOST_REPEATED_COST = 80_000  # a transition may be several sweeps, if they cost no more than this
NO_METRIC = Metric(np.empty(0), np.empty((0, 0)), np.empty((0, 0)))


class _Schedule(NamedTuple):
    """Which moves make up one draw."""

    transitions: int
    paths_for_a_sweep: int  # where a transition is a Hamiltonian move
    sweeps: int  # in a transition that is not


class GibbsChain(CompiledChain):
    """Draws states from the posterior under a (rows, k) Dirichlet `prior`.

    With `moves="auto"` Hamiltonian moves are tried where the curvature says that Gibbs is slow,
    and kept if tuning bears that out. Heavy thinning shows that neither move suits the posterior,
    so most of it is then spent on sweeps with transfers. Where passes over the cells take most of
    the time, delayed acceptance is tried before all of these.
    """

    def __init__(
        self,
        cells: Cells,
        prior: Floats,
        start: Floats,
        rng: np.random.Generator,
        moves: Moves = "auto",
        curvatures: Curvatures | None = None,
    ) -> None:
        layout, k = cells.layout, prior.shape[1]
        known, cost = cells.known_counts(k), sweep_cost(cells, k)
        super().__init__(
            prior.shape, prior + known, known[: layout.n_samples], prior.size, cost, rng
        )
        self._layout, self._work = layout, workspace(cells, k)
        self._pass_cost = pass_cost(cells, k)
        self._state = layout.normalise(start).ravel()
        self._metric, self._repeats, self._on_trial = NO_METRIC, 1, False
        self._transfers = moves == "auto" and layout.n_samples == 1 and k > 1
        if moves == "gibbs" or prior.size > MOST_HAMILTONIAN_ENTRIES:
            return
        curvature = (curvatures or Curvatures()).near(cells, prior, start)
        if moves == "hamiltonian":
            self._metric = curvature.metric
            return
        sweep_time, slowness = self._cost, curvature.slowness
        self._repeats = max(1, round(min(1.5 * slowness - 0.5, MOST_REPEATED_COST / sweep_time)))
        # A path gives about twice the effective draws that the curvature promises for a sweep.
        gain = 2 * slowness * (sweep_time + _HANDOVER_COST) / (self._path_cost() + _HANDOVER_COST)
        if slowness > 1.25 and gain > 1:
            self._metric, self._on_trial = curvature.metric, True
        usual_time = self._path_cost() if self._on_trial else max(slowness, 1) * sweep_time
        delayed_time = surrogate_cost(prior.size, self._pass_cost / 2)
        if 2 * delayed_time < usual_time:
            self._delayed = DelayedAcceptance(
                curvature.surrogate,
                curvature.metric,
                self._prior,
                self._state,
                self._memory,
                partial(log_likelihood, self._work),
                self._sweep,
                int(10 * sweep_time / delayed_time),  # so sweeps get a tenth of the time
                rng,
            )

    @property
    def hamiltonian(self) -> bool:
        """Whether it makes Hamiltonian moves."""
        return self._delayed is not None or self._metric is not NO_METRIC

    def _fill(self, draws: Floats, thin: int, tune: bool) -> None:
        if self._on_trial and (not tune or self._memory["n_trajectories"] >= TRIAL_LENGTH):
            self._end_trial()
        if tune or not self._transfers or thin <= LIGHT_THINNING:
            self._usual_moves(draws, thin, tune)
            return
        usual = LIGHT_THINNING + (thin - 1) // 8
        n_sweeps, bounds = (thin - usual) * self._repeats, self._layout.row_bounds
        # Transfers get about as much time as sweeps.
        each = math.ceil(self._cost / (self._pass_cost + 40 * len(self._state)))
        for draw in draws:
            _sweep_and_transfer(
                self._work,
                self._prior,
                bounds,
                self._state,
                self._vectors,
                n_sweeps,
                each,
                self._rng,
            )
            self._memory["log_likelihood"] = math.nan
            self._usual_moves(draw[None], usual, tune)

    def _usual_moves(self, draws: Floats, thin: int, tune: bool) -> None:
        _advance(
            self._work,
            self._prior,
            self._metric,
            self._memory,
            self._state,
            self._vectors,
            draws,
            _Schedule(thin, SWEEP_EVERY if tune else self._paths_for_a_sweep(), self._repeats),
            self._known_weights.size if tune else 0,
            self._rng,
        )

    def _sweep(self) -> None:
        _advance(
            self._work,
            self._prior,
            NO_METRIC,
            self._memory,
            self._state,
            self._vectors,
            self._vectors[-1:],
            _Schedule(1, 1, 1),
            0,
            self._rng,
        )

    def _path_cost(self) -> float:
        return path_cost(self._memory, len(self._state), self._pass_cost)

    def _paths_for_a_sweep(self) -> int:
        """Sweeps free the bins that are stuck near 0, and get about a tenth of the time."""
        return min(max(int(10 * self._cost / self._path_cost()), SWEEP_EVERY), 4 * SWEEP_EVERY)

    def _end_trial(self) -> None:
        """Sweeps must move much further for their cost: they retrace their steps more."""
        by_sweeps = SWEEP_EVERY * self._memory["sweep_jumps"] / self._cost
        if by_sweeps > 4 * self._memory["trajectory_jumps"] / self._path_cost():
            self._metric = NO_METRIC
        self._on_trial = False


def sweep_cost(cells: Cells, k: int) -> float:
    """Rough nanoseconds for one Gibbs sweep. Work is planned from this, so that seeds repeat."""
    labels = np.minimum(3 * cells.counts, 50 * (k - 1)).sum()
    return pass_cost(cells, k) * 2 + float(labels) + 15 * cells.layout.n_rows * k


def pass_cost(cells: Cells, k: int) -> float:
    """Rough nanoseconds for one E-step."""
    return (cells.patterns.later.size + len(cells.patterns.factors)) * len(lanes_for(k)) / 3


@kernel
def _advance(
    work: Workspace,
    prior: Floats,
    metric: Metric,
    memory: Memory,
    state: Floats,
    vectors: Floats,
    draws: Floats,
    schedule: _Schedule,
    n_watched: int,
    rng: np.random.Generator,
) -> None:
    """Fills `draws`. It tunes if `n_watched`, the weights whose jumps are summed, is not zero."""
    hamiltonian = len(metric.sizes) > 0
    for draw in range(len(draws)):
        latest = draws[draw]
        _follow(latest, state, 0 * n_watched)  # not a literal, which would compile it twice
        for _ in range(schedule.transitions):
            n_sweeps = schedule.sweeps
            if hamiltonian:
                n_sweeps = 1 if memory.n_trajectories % schedule.paths_for_a_sweep == 0 else 0
            for _ in range(n_sweeps):
                sweep(work, prior, state, vectors[0], rng)
                memory.log_likelihood = math.nan
                memory.sweep_jumps += _follow(latest, state, n_watched)
            if hamiltonian:
                hamiltonian_move(work, prior, metric, memory, state, vectors, n_watched > 0, rng)
                memory.trajectory_jumps += _follow(latest, state, n_watched)


@kernel
def _sweep_and_transfer(
    work: Workspace,
    prior: Floats,
    row_bounds: Ints,
    state: Floats,
    vectors: Floats,
    n_sweeps: int,
    transfers_each: int,
    rng: np.random.Generator,
) -> None:
    """A separate kernel, since few fits need it compiled."""
    for _ in range(n_sweeps):
        sweep(work, prior, state, vectors[0], rng)
        loglik = log_likelihood(work, state)
        for _ in range(transfers_each):
            loglik = transfer(work, prior, row_bounds, state, loglik, vectors, rng)


@subkernel
def _follow(latest: Floats, state: Floats, n_watched: int) -> float:
    """Copies `state` to `latest`, and returns how far its first entries had moved, squared."""
    jump = 0.0
    for p in range(n_watched):
        jump += (state[p] - latest[p]) * (state[p] - latest[p])
    for p in range(len(state)):
        latest[p] = state[p]
    return jump
