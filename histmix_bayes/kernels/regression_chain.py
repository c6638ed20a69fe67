"""The Markov chain of the model with covariates: Hamiltonian moves, and Gibbs sweeps."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from histmix_bayes.kernels.chain import MOST_HAMILTONIAN_ENTRIES, Moves, pass_cost
from histmix_bayes.kernels.compiled_chain import CompiledChain
from histmix_bayes.kernels.compiler import kernel, lanes_for
from histmix_bayes.kernels.constants import SLOPE_SD
from histmix_bayes.kernels.hamiltonian import (
    SWEEP_EVERY,
    Memory,
    Metric,
    hamiltonian_move,
    metric_of,
    new_memory,
    path_cost,
)
from histmix_bayes.kernels.layout import Floats, Layout
from histmix_bayes.kernels.regression import (
    RegressionWork,
    Subcells,
    evaluate,
    regression_work,
    sweep_histograms,
)
from histmix_bayes.kernels.smooth import NUDGE, Smooth, information_of
from histmix_bayes.kernels.surrogate import DelayedAcceptance, Surrogate, expand, surrogate_cost

# A bin of smaller concentration has a spike at 0, which Hamiltonian moves leave slowly. Since that
# move is the only one of the slopes, it must then leave the histograms to the Gibbs sweeps.
_LEAST_CONCENTRATION = 0.2


def regression_function(work: RegressionWork) -> Smooth:
    """The log-likelihood plus the slopes' log prior, as a function of the state and the slopes."""

    def function(state: Floats, slopes: Floats) -> tuple[float, Floats, Floats]:
        out = np.empty(state.size + slopes.size)
        value = evaluate(work, np.append(state, slopes), np.zeros(len(work.state)), out)
        return value, out[: state.size].reshape(state.shape), out[state.size :]

    return function


def regression_cost(subcells: Subcells, k: int) -> float:
    """Rough nanoseconds for one Hamiltonian move on the exact likelihood."""
    layout, n_terms = subcells.cells.layout, subcells.covariates.shape[1]
    size = (layout.n_rows + n_terms) * k
    if size > MOST_HAMILTONIAN_ENTRIES:
        size = (layout.n_samples + n_terms) * k
    return path_cost(new_memory(size), size, _pass_cost(subcells, k))


def _pass_cost(subcells: Subcells, k: int) -> float:
    rows = len(subcells.counts) + len(subcells.samples) + subcells.covariates.size / 3
    return pass_cost(subcells.cells, k) + rows * len(lanes_for(k))


def regression_chains(
    subcells: Subcells,
    prior: Floats,
    mode: Floats,
    starts: Sequence[Floats],
    rngs: Sequence[np.random.Generator],
    moves: Moves,
) -> list["RegressionChain"]:
    """A chain from each of the (rows, k) `starts`. `prior` includes the labelled rows' counts.

    Their metric is the curvature at the parameters `mode`. If those are too many or have spikes,
    it is that of the weights and slopes given the histograms.
    """
    layout, k, (state, slopes) = subcells.cells.layout, mode.shape[1], np.split(mode, [len(prior)])
    has_spikes = bool(prior[layout.n_samples :].min() < _LEAST_CONCENTRATION)
    weights_only = has_spikes or mode.size > MOST_HAMILTONIAN_ENTRIES
    work = regression_work(subcells, k, weights_only)
    if weights_only:
        work.state[:] = state.ravel()
        layout, state = Layout((), (), layout.n_samples), state[: layout.n_samples]
    function = regression_function(work)
    information = information_of(function, layout, state, slopes)
    totals, prior_totals = (
        layout.totals(function(state, slopes)[1]),
        layout.totals(prior[: len(state)]),
    )
    metric = metric_of(layout, state, information, totals, prior_totals, SLOPE_SD)

    surrogate, cost = None, surrogate_cost(mode.size, _pass_cost(subcells, k))
    if moves == "auto" and not weights_only and 2 * cost < regression_cost(subcells, k):
        surrogate = _expand(subcells, work, mode, metric)
    return [
        RegressionChain(subcells, prior, metric, surrogate, start, rng)
        for start, rng in zip(starts, rngs, strict=True)
    ]


def _expand(subcells: Subcells, work: RegressionWork, mode: Floats, metric: Metric) -> Surrogate:
    """The surrogate at `mode`. Its Hessian comes from forward differences of the gradient."""
    cells, (state, slopes) = subcells.cells, np.split(mode, [subcells.cells.layout.n_rows])
    function = regression_function(work)

    def gradient(parameters: Floats) -> Floats:
        _, counts, for_slopes = function(parameters[: len(state)], parameters[len(state) :])
        return np.append(counts, for_slopes).reshape(mode.shape)

    units = np.vstack([state, np.ones_like(slopes)])  # the change of each parameter for u = 1
    nudges = NUDGE * np.eye(mode.size).reshape(-1, *mode.shape) * units
    at_mode = gradient(mode)
    hessian = np.array([gradient(mode + nudge) - at_mode for nudge in nudges]).reshape(
        mode.size, -1
    )
    hessian = (hessian + hessian.T) / (2 * NUDGE) - np.diag(
        np.append(at_mode[: len(state)], 0 * slopes)
    )
    logs = cells.sums(np.log(state)).repeat(np.diff(subcells.bounds), axis=0)
    responsibilities = softmax(logs + (subcells.covariates @ slopes)[subcells.groups], axis=1)
    powers = [
        np.add.reduceat(subcells.counts[:, None] * responsibilities**power, subcells.bounds[:-1])
        for power in (1, 2, 3)
    ]
    return expand(cells, mode, hessian, powers, metric, gradient)


class RegressionChain(CompiledChain):
    """Draws states with their slopes below, by delayed acceptance if there is a good surrogate."""

    def __init__(
        self,
        subcells: Subcells,
        prior: Floats,
        metric: Metric,
        surrogate: Surrogate | None,
        start: Floats,
        rng: np.random.Generator,
    ) -> None:
        layout, k = subcells.cells.layout, start.shape[1]
        self._metric = metric
        self._work = regression_work(subcells, k, len(metric.root) < start.size)
        self._work.state[:] = layout.normalise(start[: len(prior)]).ravel()
        self._moving = np.append(self._work.state[: len(self._work.simplex)], start[len(prior) :])
        known, cost = np.zeros((layout.n_samples, k)), regression_cost(subcells, k)
        np.add.at(known, subcells.samples, subcells.known)
        super().__init__(start.shape, prior, known, len(self._moving), cost, rng)
        if surrogate is not None:
            self._delayed = DelayedAcceptance(
                surrogate,
                metric,
                self._prior,
                self._moving,
                self._memory,
                lambda parameters: evaluate(self._work, parameters, self._prior, self._vectors[0]),
                lambda: self._advance(np.empty((1, start.size)), 1, False, only_sweeps=True),
                2 * SWEEP_EVERY,
                rng,
            )

    def _fill(self, draws: Floats, thin: int, tune: bool) -> None:
        self._advance(draws, thin, tune, only_sweeps=False)

    def _advance(self, draws: Floats, thin: int, tune: bool, only_sweeps: bool) -> None:
        _advance(
            self._work,
            self._prior,
            self._metric,
            self._moving,
            self._memory,
            self._vectors,
            draws,
            self._known_weights.size,
            thin,
            tune,
            only_sweeps,
            self._rng,
        )


@kernel
def _advance(
    work: RegressionWork,
    prior: Floats,
    metric: Metric,
    moving: Floats,
    memory: Memory,
    vectors: Floats,
    draws: Floats,
    n_weights: int,
    thin: int,
    tune: bool,
    only_sweeps: bool,
    rng: np.random.Generator,
) -> None:
    n, state = len(work.simplex), work.state
    for draw in range(len(draws)):
        for _ in range(thin):
            if only_sweeps or n < len(state) or memory.n_trajectories % SWEEP_EVERY == 0:
                for p in range(n):
                    state[p] = moving[p]
                sweep_histograms(work, prior, moving[n:], n_weights, rng)
                for p in range(n):
                    moving[p] = state[p]
                memory.log_likelihood = math.nan
            if not only_sweeps:
                hamiltonian_move(work, prior, metric, memory, moving, vectors, tune, rng)
        for p in range(len(state)):
            draws[draw, p] = moving[p] if p < n else state[p]
        for p in range(len(moving) - n):
            draws[draw, len(state) + p] = moving[n + p]
