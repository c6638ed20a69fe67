"""The Markov chain of the model with covariates: Gibbs sweeps, and Hamiltonian moves."""

import math

import numpy as np

from histmix_bayes.kernels.chain import (
    MOST_HAMILTONIAN_ENTRIES,
    SWEEP_EVERY,
    TARGET_ACCEPTANCE,
    batch_size,
    sweep_cost,
)
from histmix_bayes.kernels.compiler import kernel
from histmix_bayes.kernels.hamiltonian import Metric, metric_of, trajectory
from histmix_bayes.kernels.layout import Floats, Layout
from histmix_bayes.kernels.regression import (
    SLOPE_SD,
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
    def function(state: Floats, slopes: Floats) -> tuple[float, Floats, Floats]:
        out = np.empty(state.size + slopes.size)
        value = evaluate(work, np.append(state, slopes), np.zeros(len(work.state)), out)
        return value, out[: state.size].reshape(state.shape), out[state.size :]

    return function


def regression_cost(lots: Lots, k: int) -> float:
    """Rough nanoseconds for one transition."""
    return 3 * sweep_cost(lots.cells, k) + 5 * k * (lots.covariates.size + 10 * len(lots.samples))


def regression_metric(lots: Lots, prior: Floats, mode: Floats) -> Metric:
    """At a whole state. Where that is too large or has spikes, given its histograms."""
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


class RegressionChain:
    """Draws states with their slopes below. `prior` includes the labelled rows' counts."""

    hamiltonian = True

    def __init__(
        self, lots: Lots, prior: Floats, metric: Metric, start: Floats, rng: np.random.Generator
    ) -> None:
        self._k, self._metric, self._rng, self._prior = start.shape[1], metric, rng, prior.ravel()
        self._work = regression_work(lots, self._k, len(metric.root) < start.size)
        self._cost, layout = regression_cost(lots, self._k), lots.cells.layout
        self._work.state[:] = layout.normalise(start[: len(prior)]).ravel()
        self._moving = np.append(self._work.state[: len(self._work.simplex)], start[len(prior) :])
        self._vectors, self._n_weights = (
            np.empty((8, len(self._moving))),
            layout.n_samples * self._k,
        )
        self._memory = np.array([math.log(0.9 * len(self._moving) ** -0.25), 0.0])

    def draw(self, n: int, thin: int = 1, tune: bool = False) -> Floats:
        """The next n states, thinned by `thin`. Tuning draws are not exact."""
        states = np.empty((n, len(self._prior) + len(self._moving) - len(self._work.simplex)))
        batch = batch_size(self._cost, thin)
        for first in range(0, n, batch):
            _advance(
                self._work,
                self._prior,
                self._metric,
                self._moving,
                self._memory,
                self._vectors,
                states[first : first + batch],
                self._n_weights,
                int(thin),
                bool(tune),
                self._rng,
            )
        return states.reshape(n, -1, self._k)


@kernel
def _advance(
    work: RegressionWork,
    prior: Floats,
    metric: Metric,
    moving: Floats,
    memory: Floats,
    vectors: Floats,
    states: Floats,
    n_weights: int,
    thin: int,
    tune: bool,
    rng: np.random.Generator,
) -> None:
    n, state, loglik = len(work.simplex), work.state, math.nan
    for draw in range(len(states)):
        for _ in range(thin):
            if n < len(state) or int(memory[1]) % SWEEP_EVERY == 0:
                for p in range(n):
                    state[p] = moving[p]
                sweep_histograms(work, prior, moving[n:], n_weights, rng)
                for p in range(n):
                    moving[p] = state[p]
                loglik = math.nan
            acceptance, loglik = trajectory(
                work, prior, metric, math.exp(memory[0]), moving, loglik, vectors, rng
            )
            if tune:
                memory[0] += 3 * (acceptance - TARGET_ACCEPTANCE) / (memory[1] + 10)
            memory[1] += 1
        for p in range(len(state)):
            states[draw, p] = moving[p] if p < n else state[p]
        for p in range(len(moving) - n):
            states[draw, len(state) + p] = moving[n + p]
