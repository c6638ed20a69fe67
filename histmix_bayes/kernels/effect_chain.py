"""The mode and the Markov chain of the model with a random effect within populations.

An effect is held by one or more populations. It has a correlation ρ and a *scope*, which gives each
histogram a sign or 0. A loading is that sign times √ρ. The chain alternates Hamiltonian moves of
the state with jumps of ρ and the scope. The data often fix only a ridge, so a jump takes the state
along it.
"""

import math
from typing import NamedTuple

import numpy as np

from histmix_bayes.kernels.compiled_chain import CompiledChain
from histmix_bayes.kernels.compiler import kernel, subkernel
from histmix_bayes.kernels.constants import MOST_CORRELATION
from histmix_bayes.kernels.effect import EffectWork, evaluate, log_likelihood
from histmix_bayes.kernels.hamiltonian import (
    TRIAL_LENGTH,
    Memory,
    Metric,
    hamiltonian_move,
    metric_of,
    new_memory,
)
from histmix_bayes.kernels.layout import Floats, Ints, Layout
from histmix_bayes.kernels.smooth import Smooth, information_of, maximise, scores_of

_JUMPS = 6  # for each Hamiltonian move
_NUDGE = 0.01  # of ρ, for a finite difference


class Scopes(NamedTuple):
    """The spike-and-slab prior of each effect. It is absent with the chance that no scope has."""

    holders: Floats  # (effects, k): 1 where a population has that effect
    signs: Floats  # (scopes, histograms)
    chances: Floats  # (scopes,)
    decays: Floats  # ρ / MOST_CORRELATION is Beta(1, decay)


def effect_function(work: EffectWork, signs: Floats, ties: Ints) -> Smooth:
    """The log-likelihood as a function of the state and of some sizes of loadings.

    The (histograms, k) loadings are `signs * sizes[ties]`.
    """

    def function(state: Floats, sizes: Floats) -> tuple[float, Floats, Floats]:
        work.loadings[:], counts = signs * sizes[ties], np.empty(state.shape)
        value = evaluate(work, state.ravel(), np.zeros(state.size), counts.ravel())
        return value, counts, np.bincount(ties.ravel(), (work.slopes * signs).ravel(), len(sizes))

    return function


def effect_mode(
    function: Smooth, layout: Layout, start: Floats, sizes: Floats, prior: Floats, tolerance: float
) -> tuple[Floats, Floats]:
    """The state and the sizes of the loadings at the nearest mode."""
    return maximise(function, layout, start, sizes, prior, tolerance, MOST_CORRELATION**0.5)[:2]


def effect_cost(work: EffectWork) -> float:
    """Rough nanoseconds for one transition."""
    return 12 * (0.4 * len(work.factors) + 25 * len(work.table)) * len(work.joint)


class EffectChain(CompiledChain):
    """Draws (rows + 1, k) states, whose last row is ρ. Effects start in the first scope."""

    def __init__(
        self,
        work: EffectWork,
        layout: Layout,
        prior: Floats,
        scopes: Scopes,
        start: Floats,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(start.shape, prior, work.known_weights, prior.size, effect_cost(work), rng)
        self._work, self._layout, self._scopes = work, layout, scopes
        self._state = layout.normalise(start[:-1]).ravel()
        self._rho = start[-1, scopes.holders.argmax(axis=1)]
        self.scope = np.zeros(len(self._rho), np.int64)
        self._tuned = 0
        self._refocus()

    def _refocus(self) -> None:
        """Moves to the mode for the present effects, and suits the moves to it. This is tuning."""
        work, layout, prior = self._work, self._layout, self._prior.reshape(-1, self._shape[1])
        holders, signs = self._scopes.holders, self._scopes.signs
        loadings = signs[self.scope].T * np.sqrt(self._rho) @ holders
        one, start = np.ones(1), self._state.reshape(prior.shape)

        def given(loadings: Floats) -> Smooth:
            function = effect_function(work, loadings, np.zeros(loadings.shape, int))
            return lambda state, _: (*function(state, one)[:2], one[:0])

        state = maximise(given(loadings), layout, start, one[:0], prior)[0]
        information = information_of(given(loadings), layout, state, one[:0])
        totals = layout.totals(given(loadings)(state, one)[1])
        self._metric = metric_of(layout, state, information, totals, layout.totals(prior))
        self._state, root = state.ravel(), np.sqrt(state.ravel())
        self._memory = new_memory(prior.size)

        # How the mode follows each effect's ρ in each scope.
        self._shears = np.empty((len(signs), len(self._rho), prior.size))
        for scope, j in np.ndindex(self._shears.shape[:2]):
            ends, rho = [], self._rho[j] * (scope == self.scope[j])
            for nudge in (0, _NUDGE):
                other = loadings.copy()
                other[:, holders[j] > 0] = signs[scope, :, None] * math.sqrt(rho + nudge)
                ends.append(scores_of(given(other), layout, state, one[:0]))
            pull = 2 * (ends[1] - ends[0]) / _NUDGE / root
            shear = (2 * root * (self._metric.inverse @ pull)).reshape(prior.shape)
            self._shears[scope, j] = (shear - state * layout.totals(shear)).ravel()

    def draw(self, n: int, thin: int = 1, tune: bool = False) -> Floats:
        """As in `CompiledChain`. Once in tuning, the moves are fitted afresh to the effects."""
        if tune and self._tuned <= TRIAL_LENGTH < self._tuned + n and self._tuned:
            self._refocus()
        self._tuned += n * tune
        return super().draw(n, thin, tune)

    def _fill(self, draws: Floats, thin: int, tune: bool) -> None:
        _advance(
            self._work,
            self._prior,
            self._scopes,
            self._metric,
            self._shears,
            self._memory,
            self._state,
            self._rho,
            self.scope,
            self._vectors,
            draws,
            thin,
            tune,
            self._rng,
        )


@kernel
def _advance(
    work: EffectWork,
    prior: Floats,
    scopes: Scopes,
    metric: Metric,
    shears: Floats,
    memory: Memory,
    state: Floats,
    rho: Floats,
    scope: Ints,
    vectors: Floats,
    states: Floats,
    thin: int,
    tune: bool,
    rng: np.random.Generator,
) -> None:
    for j in range(len(rho)):
        _load(work, scopes, j, scope[j], rho[j])
    for draw in range(len(states)):
        for _ in range(thin):
            hamiltonian_move(work, prior, metric, memory, state, vectors, tune, rng)
            loglik = memory.log_likelihood
            for _ in range(_JUMPS):
                loglik = _jump(
                    work, prior, scopes, shears, state, rho, scope, loglik, vectors[0], rng
                )
            memory.log_likelihood = loglik
        for p in range(len(state)):
            states[draw, p] = state[p]
        for effect in range(len(rho)):
            for j in range(scopes.holders.shape[1]):
                if scopes.holders[effect, j]:
                    states[draw, len(state) + j] = rho[effect]


@subkernel
def _jump(
    work: EffectWork,
    prior: Floats,
    scopes: Scopes,
    shears: Floats,
    state: Floats,
    rho: Floats,
    scope: Ints,
    loglik: float,
    proposal: Floats,
    rng: np.random.Generator,
) -> float:
    """A Metropolis move of one effect. A shear keeps volumes, so has no Jacobian."""
    j = int(rng.random() * len(rho))
    present = 0.0
    for chance in scopes.chances:
        present += chance
    new_scope, new_rho, log_ratio = scope[j], 0.0, 0.0
    if rho[j] > 0.0 and rng.random() < 0.5:
        new_rho = abs(rho[j] + 0.3 * math.exp(-3.0 * rng.random()) * rng.standard_normal())
    elif rho[j] == 0.0 or present > 1.0 - 1e-9 or rng.random() < 0.5:
        new_scope, left = 0, present * rng.random() - scopes.chances[0]
        while left > 0.0 and new_scope < len(scopes.chances) - 1:
            new_scope += 1
            left -= scopes.chances[new_scope]
        new_rho = MOST_CORRELATION * (1.0 - rng.random()) ** 2  # small ones are oftener taken
        log_ratio = 0.5 * math.log(new_rho / rho[j] if rho[j] > 0.0 else new_rho)
    else:
        log_ratio = -0.5 * math.log(rho[j])
    if new_rho >= MOST_CORRELATION:
        return loglik
    if (new_rho > 0.0) != (rho[j] > 0.0):  # a birth is always proposed, a death one time in four
        birth = math.log(present / (1.0 - present) * 0.25 * 2.0 * math.sqrt(MOST_CORRELATION))
        log_ratio += birth if new_rho > 0.0 else -birth
    log_ratio += _log_slab(scopes, new_scope, new_rho) - _log_slab(scopes, scope[j], rho[j])

    for p in range(len(state)):
        proposal[p] = state[p] + shears[new_scope, j, p] * new_rho - shears[scope[j], j, p] * rho[j]
        if proposal[p] <= 0.0:
            return loglik
        log_ratio += (prior[p] - 1.0) * math.log(proposal[p] / state[p])
    _load(work, scopes, j, new_scope, new_rho)
    new_loglik = log_likelihood(work, proposal)
    if not math.log(rng.random()) < log_ratio + new_loglik - loglik:
        _load(work, scopes, j, scope[j], rho[j])
        return loglik
    scope[j], rho[j] = new_scope, new_rho
    for p in range(len(state)):
        state[p] = proposal[p]
    return new_loglik


@subkernel
def _log_slab(scopes: Scopes, scope: int, rho: float) -> float:
    if rho == 0.0:
        return 0.0
    decay = scopes.decays[scope]
    return math.log(decay / MOST_CORRELATION) + (decay - 1.0) * math.log1p(-rho / MOST_CORRELATION)


@subkernel
def _load(work: EffectWork, scopes: Scopes, effect: int, scope: int, rho: float) -> None:
    for h in range(len(work.loadings)):
        for j in range(work.loadings.shape[1]):
            if scopes.holders[effect, j]:
                work.loadings[h, j] = scopes.signs[scope, h] * math.sqrt(rho)
