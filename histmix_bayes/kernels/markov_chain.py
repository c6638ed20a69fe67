"""The sampler of a hidden Markov model: Gibbs sweeps over whole paths, and Hamiltonian moves."""

import math
from collections.abc import Sequence

import numpy as np

from histmix_bayes.kernels.chain import MOST_HAMILTONIAN_ENTRIES, NO_METRIC, Moves
from histmix_bayes.kernels.compiled_chain import CompiledChain
from histmix_bayes.kernels.compiler import kernel
from histmix_bayes.kernels.forward import MarkovWork, sample_counts
from histmix_bayes.kernels.hamiltonian import (
    MOST_STEPS,
    SWEEP_EVERY,
    Memory,
    Metric,
    hamiltonian_move,
    metric_of,
)
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.likelihood import normalise
from histmix_bayes.kernels.markov import MarkovLikelihood


def markov_chains(
    likelihood: MarkovLikelihood,
    prior: Floats,
    mode: Floats,
    starts: Floats,
    order: Ints,
    rngs: Sequence[np.random.Generator],
    moves: Moves,
) -> list["MarkovChain"]:
    """A chain from each of the (chains, rows, k) `starts`; its draws have their rows in `order`."""
    metric, n_sweeps = _planned_moves(likelihood, prior, mode, moves)
    fixed = prior + likelihood.known
    return [
        MarkovChain(likelihood.on(likelihood.tree), fixed, metric, n_sweeps, start, order, rng)
        for start, rng in zip(starts, rngs, strict=True)
    ]


def transition_cost(likelihood: MarkovLikelihood, prior: Floats, mode: Floats) -> float:
    """Rough nanoseconds for one transition of a chain that is slow to converge.

    Such a posterior is far from the Gaussian at its mode, so Hamiltonian paths take the most steps.
    """
    metric, n_sweeps = _planned_moves(likelihood, prior, mode, "auto")
    return (2 * n_sweeps if metric is NO_METRIC else MOST_STEPS) * likelihood.cost


def _planned_moves(
    likelihood: MarkovLikelihood, prior: Floats, mode: Floats, moves: Moves
) -> tuple[Metric, int]:
    """The metric of the Hamiltonian moves, if any are made, and the sweeps that are made together.

    With "auto", the curvature at the `mode` gives the autocorrelation time of Gibbs sweeps, as in
    `Curvature`. A Hamiltonian move costs about as much as `SWEEP_EVERY` sweeps, and is made where
    that time is longer.
    """
    if moves == "gibbs" or mode.size > MOST_HAMILTONIAN_ENTRIES:
        return NO_METRIC, 1
    layout = likelihood.layout
    totals, prior_totals = layout.totals(likelihood.expect(mode)[1]), layout.totals(prior)
    metric = metric_of(layout, mode, likelihood.information(mode), totals, prior_totals)
    inverse = metric.inverse[:, : layout.n_samples * likelihood.k]
    slowness = (8 * ((totals + prior_totals).ravel() @ inverse**2) / inverse.diagonal()).max() - 1
    if moves == "auto" and slowness < SWEEP_EVERY:
        return NO_METRIC, max(math.ceil(slowness / 2), 1)
    return metric, 1


class MarkovChain(CompiledChain):
    """A transition is some Gibbs sweeps; or with a `metric`, a Hamiltonian move and seldom a sweep.

    A sweep draws the paths by forward filtering and backward sampling, and then every Dirichlet
    vector given their counts. No path is kept.
    """

    def __init__(
        self,
        likelihood: MarkovLikelihood,
        prior: Floats,
        metric: Metric,
        n_sweeps: int,
        start: Floats,
        order: Ints,
        rng: np.random.Generator,
    ) -> None:
        cost = SWEEP_EVERY * likelihood.cost
        super().__init__(start.shape, prior, np.zeros_like(prior[:1]), start.size, cost, rng)
        self._work, self._metric, self._n_sweeps = likelihood.work, metric, n_sweeps
        self._state = likelihood.layout.normalise(start).ravel()
        self._places = np.arange(start.size).reshape(start.shape)[order].ravel()

    @property
    def hamiltonian(self) -> bool:
        """Whether it makes Hamiltonian moves."""
        return self._metric is not NO_METRIC

    def _fill(self, draws: Floats, thin: int, tune: bool) -> None:
        _advance(
            self._work,
            self._prior,
            self._metric,
            self._memory,
            self._state,
            self._vectors,
            draws,
            self._n_sweeps,
            thin,
            tune,
            self._rng,
        )
        draws[:] = draws[:, self._places]


@kernel
def _advance(
    work: MarkovWork,
    prior: Floats,
    metric: Metric,
    memory: Memory,
    state: Floats,
    vectors: Floats,
    draws: Floats,
    n_sweeps: int,
    thin: int,
    tune: bool,
    rng: np.random.Generator,
) -> None:
    counts = vectors[0]
    for draw in range(len(draws)):
        for _ in range(thin):
            for _ in range(0 if memory.n_trajectories % SWEEP_EVERY else n_sweeps):
                sample_counts(work, state, prior, counts, rng)
                for p in range(len(state)):
                    counts[p] = rng.standard_gamma(counts[p])
                normalise(work.simplex, work.sums, counts, state)
                memory.log_likelihood = math.nan
            if len(metric.sizes):
                hamiltonian_move(work, prior, metric, memory, state, vectors, tune, rng)
        for p in range(len(state)):
            draws[draw, p] = state[p]
