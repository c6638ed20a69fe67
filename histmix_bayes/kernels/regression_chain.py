"""The Markov chain of the model with covariates: Gibbs sweeps, and Hamiltonian moves."""

import numpy as np

from histmix_bayes.kernels.chain import MOST_HAMILTONIAN_ENTRIES, SWEEP_EVERY, sweep_cost
from histmix_bayes.kernels.compiled_chain import CompiledChain
from histmix_bayes.kernels.compiler import kernel
from histmix_bayes.kernels.constants import SLOPE_SD
from histmix_bayes.kernels.hamiltonian import Memory, Metric, hamiltonian_move, metric_of
from histmix_bayes.kernels.layout import Floats, Layout
from histmix_bayes.kernels.regression import (
    Lots,
    RegressionWork,
    evaluate,
    regression_work,
    sweep_histograms,
)
from histmix_bayes.kernels.smooth import Smooth, information_of

# A bin of smaller concentration has a spike at 0, which no Hamiltonian move leaves. Since that move
# is the slopes' only one, it must then leave the histograms to the Gibbs sweeps.
_LEAST_CONCENTRATION = 0.2


def regression_function(work: RegressionWork) -> Smooth:
    """The log-likelihood plus the slopes' log prior, as a function of the state and the slopes."""

    def function(state: Floats, slopes: Floats) -> tuple[float, Floats, Floats]:
        out = np.empty(state.size + slopes.size)
        value = evaluate(work, np.append(state, slopes), np.zeros(len(work.state)), out)
        return value, out[: state.size].reshape(state.shape), out[state.size :]

    return function


def regression_cost(lots: Lots, k: int) -> float:
    """Rough nanoseconds for one transition."""
    return 3 * sweep_cost(lots.cells, k) + 5 * k * (lots.covariates.size + 10 * len(lots.samples))


def regression_metric(lots: Lots, prior: Floats, mode: Floats) -> Metric:
    """The metric at the parameters `mode`; if they are too many or have spikes, given the bins."""
    layout, (state, slopes) = lots.cells.layout, np.split(mode, [len(prior)])
    has_spikes = bool(prior[layout.n_samples :].min() < _LEAST_CONCENTRATION)
    work = regression_work(lots, mode.shape[1], has_spikes or mode.size > MOST_HAMILTONIAN_ENTRIES)
    if len(work.simplex) < state.size:
        work.state[:], layout = state.ravel(), Layout((), (), layout.n_samples)
        state, prior = state[: layout.n_samples], prior[: layout.n_samples]
    function = regression_function(work)
    information, counts = (
        information_of(function, layout, state, slopes),
        function(state, slopes)[1],
    )
    return metric_of(
        layout, state, information, layout.totals(counts), layout.totals(prior), SLOPE_SD
    )


class RegressionChain(CompiledChain):
    """Draws states with their slopes below. `prior` includes the labelled rows' counts."""

    def __init__(
        self, lots: Lots, prior: Floats, metric: Metric, start: Floats, rng: np.random.Generator
    ) -> None:
        layout, k = lots.cells.layout, start.shape[1]
        self._metric, self._work = metric, regression_work(lots, k, len(metric.root) < start.size)
        self._work.state[:] = layout.normalise(start[: len(prior)]).ravel()
        self._moving = np.append(self._work.state[: len(self._work.simplex)], start[len(prior) :])
        known, cost = np.zeros((layout.n_samples, k)), regression_cost(lots, k)
        np.add.at(known, lots.samples, lots.known)
        super().__init__(start.shape, prior, known, len(self._moving), cost, rng)

    def _fill(self, draws: Floats, thin: int, tune: bool) -> None:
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
    states: Floats,
    n_weights: int,
    thin: int,
    tune: bool,
    rng: np.random.Generator,
) -> None:
    n, state = len(work.simplex), work.state
    for draw in range(len(states)):
        for _ in range(thin):
            if n < len(state) or memory.n_trajectories % SWEEP_EVERY == 0:
                for p in range(n):
                    state[p] = moving[p]
                sweep_histograms(work, prior, moving[n:], n_weights, rng)
                for p in range(n):
                    moving[p] = state[p]
                memory.log_likelihood = np.nan
            hamiltonian_move(work, prior, metric, memory, moving, vectors, tune, rng)
        for p in range(len(state)):
            states[draw, p] = moving[p] if p < n else state[p]
        for p in range(len(moving) - n):
            states[draw, len(state) + p] = moving[n + p]
