"""One Markov chain on the exact posterior: Gibbs sweeps, with Hamiltonian moves where they pay."""

import math
from typing import Literal

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.compiler import kernel, lanes_for, subkernel
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.gibbs import sweep
from histmix_bayes.kernels.hamiltonian import MOST_STEPS, PATH_LENGTH, Curvature, Metric, trajectory
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.likelihood import Workspace, workspace
from histmix_bayes.kernels.transfer import transfer

type Moves = Literal["auto", "gibbs", "hamiltonian"]

MOST_HAMILTONIAN_ENTRIES = 1200  # the metric is a dense matrix
TRIAL_LENGTH = 70  # transitions after which "auto" can judge its Hamiltonian moves
SWEEP_EVERY = 5
TARGET_ACCEPTANCE = 0.82
LIGHT_THINNING = 4
_SAME_MODE = 0.5  # between the roots of label counts, where it is one standard deviation
_HANDOVER_COST = 5000  # nanoseconds that PyMC spends on a draw
_MOST_REPEATED_COST = 80_000  # a draw may take several sweeps, if they cost no more than this
_BATCH_NANOSECONDS = 2e7
_LARGEST_BATCH = 2000
_NO_METRIC = Metric(np.empty(0), np.empty((0, 0)), np.empty((0, 0)))

# What a chain remembers between calls. The jumps are the weights' squared moves while tuning.
_LOG_STEP, _MADE, _LOGLIK, _SWEEP_JUMPS, _PATH_JUMPS = range(5)


class Curvatures:
    """Those found so far for one posterior, which its chains share."""

    def __init__(self) -> None:
        self._found: list[tuple[Floats, Curvature]] = []

    def near(self, cells: Cells, prior: Floats, start: Floats) -> Curvature:
        """At the mode that `start` leads to."""
        mode = run_em(cells, start, prior, 1e-3, 200)
        for counts, known in self._found:
            if np.abs(np.sqrt(counts) - np.sqrt(mode.counts)).max() < _SAME_MODE:
                return known
        self._found.append((mode.counts, Curvature(cells, mode)))
        return self._found[-1][1]


class GibbsChain:
    """Draws states from the posterior under a (rows, k) Dirichlet `prior`.

    With `moves="auto"` Hamiltonian moves are tried where the curvature says that Gibbs is slow,
    and kept if tuning bears that out. Heavy thinning shows that neither move suits the posterior,
    so most of it is then spent on sweeps with transfers.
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
        self._cells, self._k, self._rng, layout = cells, prior.shape[1], rng, cells.layout
        self._work, self._sweep_cost = workspace(cells, self._k), sweep_cost(cells, self._k)
        self._prior = (prior + cells.known_counts(self._k)).ravel()
        self._state = layout.normalise(start).ravel()
        self._vectors = np.empty((8, prior.size))
        self._memory = np.array([math.log(0.9 * prior.size**-0.25), 0, math.nan, 0, 0])
        self._metric, self._repeats, self._on_trial = _NO_METRIC, 1, False
        self._transfers = moves == "auto" and layout.n_samples == 1 and self._k > 1
        if moves == "gibbs" or prior.size > MOST_HAMILTONIAN_ENTRIES:
            return
        curvature = (curvatures or Curvatures()).near(cells, prior, start)
        if moves == "hamiltonian":
            self._metric = curvature.metric
            return
        sweep_time, slowness = self._sweep_cost, curvature.slowness
        self._repeats = max(1, round(min(1.5 * slowness - 0.5, _MOST_REPEATED_COST / sweep_time)))
        # A path gives about twice the effective draws that the curvature promises for a sweep.
        gain = 2 * slowness * (sweep_time + _HANDOVER_COST) / (self._path_cost() + _HANDOVER_COST)
        if slowness > 1.25 and gain > 1:
            self._metric, self._on_trial = curvature.metric, True

    @property
    def hamiltonian(self) -> bool:
        return self._metric is not _NO_METRIC

    def draw(self, n: int, thin: int = 1, tune: bool = False) -> Floats:
        """The next n states, (n, rows, k), thinned by `thin`. Tuning draws are not exact."""
        if self._on_trial and (not tune or self._memory[_MADE] >= TRIAL_LENGTH):
            self._end_trial()
        states = np.empty((n, self._state.size))
        batch = batch_size(self._sweep_cost, thin)
        for first in range(0, n, batch):
            _advance(
                self._work,
                self._prior,
                self._metric,
                self._cells.layout.row_bounds,
                self._state,
                self._memory,
                self._vectors,
                states[first : first + batch],
                (int(thin), LIGHT_THINNING if self._transfers and not tune else int(thin)),
                (SWEEP_EVERY if tune else self._paths_for_a_sweep(), self._repeats),
                self._cells.layout.n_samples * self._k if tune else 0,
                self._rng,
            )
        return states.reshape(n, -1, self._k)

    def _path_cost(self) -> float:
        size = self._state.size
        n_steps = min(PATH_LENGTH / math.exp(self._memory[_LOG_STEP]), MOST_STEPS)
        return n_steps * (_pass_cost(self._cells, self._k) + size**2 / 10 + 20 * size)

    def _paths_for_a_sweep(self) -> int:
        """Sweeps free the bins that are stuck near 0, and get about a tenth of the time."""
        return int(np.clip(10 * self._sweep_cost / self._path_cost(), SWEEP_EVERY, 4 * SWEEP_EVERY))

    def _end_trial(self) -> None:
        """Sweeps must move much further for their cost: they retrace their steps more."""
        by_sweeps = SWEEP_EVERY * self._memory[_SWEEP_JUMPS] / self._sweep_cost
        if by_sweeps > 4 * self._memory[_PATH_JUMPS] / self._path_cost():
            self._metric = _NO_METRIC
        self._on_trial = False


def sweep_cost(cells: Cells, k: int) -> float:
    """Rough nanoseconds for one Gibbs sweep. Work is planned from this, so that seeds repeat."""
    labels = np.minimum(3 * cells.counts, 50 * (k - 1)).sum()
    return _pass_cost(cells, k) * 2 + float(labels) + 15 * cells.layout.n_rows * k


def batch_size(sweep_time: float, thin: int) -> int:
    """Draws for one call of the kernel: few enough for progress to show, and Ctrl-C to be seen."""
    return max(1, min(int(_BATCH_NANOSECONDS / (thin * sweep_time)), _LARGEST_BATCH))


def _pass_cost(cells: Cells, k: int) -> float:
    return (cells.patterns.later.size + len(cells.patterns.members)) * len(lanes_for(k)) / 3


@kernel
def _advance(
    work: Workspace,
    prior: Floats,
    metric: Metric,
    firsts: Ints,
    state: Floats,
    memory: Floats,
    vectors: Floats,
    states: Floats,
    thinning: tuple[int, int],
    sweeps: tuple[int, int],
    n_watched: int,
    rng: np.random.Generator,
) -> None:
    """Tunes if `n_watched`, the number of weights whose jumps are measured, is not zero.

    `thinning` is the transitions for each draw, and how many of them come before any transfer.
    `sweeps` is the paths for each sweep, and the sweeps in a transition that has no path.
    """
    for draw in range(len(states)):
        latest = states[draw]
        _follow(latest, state, 0 * n_watched)  # not a literal, which would compile it twice
        for t in range(thinning[0]):
            usual = t < thinning[1] or t % 8 == 0
            path = usual and len(metric.sizes) > 0
            for _ in range(int(int(memory[_MADE]) % sweeps[0] == 0) if path else sweeps[1]):
                sweep(work, prior, state, vectors[0], rng)
                if not usual:
                    transfer(work, prior, firsts, state, vectors, rng)
                memory[_LOGLIK] = math.nan
                memory[_SWEEP_JUMPS] += _follow(latest, state, n_watched)
            if path:
                step_size = math.exp(memory[_LOG_STEP])
                acceptance, memory[_LOGLIK] = trajectory(
                    work, prior, metric, step_size, state, memory[_LOGLIK], vectors, rng
                )
                memory[_PATH_JUMPS] += _follow(latest, state, n_watched)
                if n_watched:
                    memory[_LOG_STEP] += 3 * (acceptance - TARGET_ACCEPTANCE) / (memory[_MADE] + 10)
            memory[_MADE] += 1


@subkernel
def _follow(latest: Floats, state: Floats, n_watched: int) -> float:
    """Copies `state` to `latest`, and returns how far its first entries had moved, squared."""
    jump = 0.0
    for p in range(n_watched):
        jump += (state[p] - latest[p]) * (state[p] - latest[p])
    for p in range(len(state)):
        latest[p] = state[p]
    return jump
