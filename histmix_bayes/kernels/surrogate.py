"""Exact draws from a large table at one evaluation of its likelihood each.

With many rows the log-likelihood ℓ is close to its expansion ℓ̃ about the mode, which costs the same
however many rows there are. A Hamiltonian move on the posterior under ℓ̃ proposes x′ from x. That
move is reversible, so accepting x′ with probability

    min(1, exp((ℓ − ℓ̃)(x′) − (ℓ − ℓ̃)(x)))

keeps the exact posterior, however poor ℓ̃ is. This is delayed acceptance (Christen and Fox 2005).

Let u be each probability's relative change from the mode, and rᵢ the responsibilities of a bin's
rows. Along one bin ℓ is Σᵢ log(1 + rᵢ u), which is far from quadratic if the bin is nearly empty,
and two bins interact in row i through u / (1 + rᵢ u). So, with sums over the bins,

    ℓ̃(u) = Σ g u + Σ a log(1 + ρu) + ½ v′Qv,    v = u / (1 + τu),

    ρ = Σr³ / Σr²,    a = Σr² / ρ²,    τ = min(½, Σr²(1 − r) / Σr(1 − r)).

Q gives ℓ̃ the Hessian of ℓ at the mode, where it also has ℓ's third derivative along each bin. g
gives it ℓ's mean gradient over the Laplace approximation, which takes up most of the skewness.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.compiler import kernel
from histmix_bayes.kernels.elementary import log
from histmix_bayes.kernels.hamiltonian import (
    N_VECTORS,
    SWEEP_EVERY,
    TRIAL_LENGTH,
    Memory,
    Metric,
    add_product,
    hamiltonian_move,
    new_memory,
    path_cost,
)
from histmix_bayes.kernels.layout import TINY, Floats, Ints
from histmix_bayes.kernels.likelihood import expects

_PAIRS_OF_POINTS = 16  # over which the gradient is averaged
_PATH_LENGTH = 1.9  # near a quarter orbit: with more rejections, longer ones mix the tails slowly
_CALLS_COST = 40_000  # nanoseconds that Python spends on one transition


class Surrogate(NamedTuple):
    """ℓ̃, and the scratch arrays of one thread. Parameters past the state are unconstrained."""

    simplex: Ints
    sums: Floats
    mode: Floats  # flattened
    scales: Floats  # u = (x − mode) · scales
    linear: Floats  # g
    quadratic: NDArray[np.float32]  # Q, in single precision, so that it stays in the cache
    counts: Floats  # a
    rates: Floats  # ρ
    cross_rates: Floats  # τ
    changes: Floats  # v


def expand(
    cells: Cells,
    mode: Floats,
    hessian: Floats,
    powers: list[Floats],
    metric: Metric,
    gradient: Callable[[Floats], Floats],
) -> Surrogate:
    """ℓ̃ about the (rows, k) parameters `mode`, where ℓ has this flattened `hessian` in u.

    `powers` are each cell's (cells, k) sums of r, r² and r³ over its individuals. `gradient` gives
    ℓ's (rows, k) gradient for the logarithms of the state, and for any further parameters.
    """
    layout, k = cells.layout, mode.shape[1]
    simplex, sums = layout.simplexes(k).ravel(), np.zeros((3, *mode.shape))
    bins = slice(layout.n_samples, layout.n_rows)  # the other parameters are simply quadratic
    sums[:, bins] = [(cells.indicators.T @ power)[bins] for power in powers]
    labels, squares, cubes = sums.reshape(3, -1)
    rates = np.clip(cubes / (squares + TINY), 1e-6, 1 - 1e-6)  # a and the logarithm stay finite
    surrogate = Surrogate(
        simplex,
        np.zeros(simplex.max() + 1),
        mode.flatten(),
        np.append(1 / mode[: layout.n_rows], np.ones_like(mode[layout.n_rows :])),
        gradient(mode).ravel() - squares / rates,
        (hessian + np.diag(squares)).astype(np.float32),
        squares / rates**2,
        rates,
        np.clip((squares - cubes) / (labels - squares + TINY), 0, 0.5),
        np.zeros(mode.size),
    )

    # The points are antithetic, and the same for every seed.
    normals = np.random.default_rng(0).standard_normal((_PAIRS_OF_POINTS, mode.size))
    steps = (normals @ metric.root.T @ metric.inverse).reshape(-1, *mode.shape)
    errors, masses, found = np.zeros(mode.size), np.zeros(mode.size), np.empty(mode.size)
    for step in (*steps, *-steps):
        point, rows = mode + step, slice(layout.n_rows)
        point[rows] = layout.normalise((np.sqrt(mode[rows]) + step[rows]) ** 2)
        _expect(surrogate, point.ravel(), np.zeros(len(simplex)), found, True)
        errors += gradient(point).ravel() - found
        masses += np.append(point[rows] / mode[rows], np.ones_like(mode[layout.n_rows :]))
    return surrogate._replace(linear=surrogate.linear + errors / masses)


def surrogate_cost(size: int, pass_cost: float) -> float:
    """Rough nanoseconds for a transition of `size` parameters, given those for a pass over rows."""
    return path_cost(new_memory(size), size, size**2 / 10) + pass_cost + _CALLS_COST


@dataclass(eq=False)
class DelayedAcceptance:
    """Transitions of a chain, whose `prior`, `state` and `memory` they share.

    Gibbs sweeps come between them, which help bins that are near 0. In the first half of a trial,
    tuning aims at the lower of ℓ and ℓ̃, since a far start where ℓ is higher would hold the chain.
    If the second half moves it less than a third of the time, it should do without ℓ̃.
    """

    surrogate: Surrogate
    metric: Metric
    prior: Floats
    state: Floats
    memory: Memory
    log_likelihood: Callable[[Floats], float]  # ℓ, of flattened parameters
    sweep: Callable[[], None]
    sweep_every: int
    rng: np.random.Generator

    def __post_init__(self) -> None:
        scratch = {name: getattr(self.surrogate, name).copy() for name in ("sums", "changes")}
        self.surrogate = self.surrogate._replace(**scratch)
        self._vectors = np.empty((N_VECTORS, len(self.state)))
        self.memory["path_length"] = _PATH_LENGTH
        self._moved: list[bool] = []  # in each transition of the trial
        self._at_mode = self.log_likelihood(self.surrogate.mode)  # where ℓ̃ is 0
        self._log_likelihood = math.nan  # of `state`, if it is known

    @property
    def failed(self) -> bool:
        """Whether the trial is over, and has shown that ℓ̃ is poor."""
        judged = self._moved[TRIAL_LENGTH // 2 :]
        return len(self._moved) == TRIAL_LENGTH and 3 * sum(judged) < len(judged)

    def fill(self, draws: Floats, thin: int, tune: bool) -> None:
        """Fills the (m, parameters) array with the next draws, `thin` transitions apart."""
        for draw in draws:
            for _ in range(thin):
                made = len(self._moved)
                every = SWEEP_EVERY if made < TRIAL_LENGTH else max(self.sweep_every, SWEEP_EVERY)
                if self.memory["n_trajectories"] % every == 0:
                    self.sweep()
                    self._log_likelihood = math.nan
                moved = self._transition(
                    tune, 0.0 if tune and made < TRIAL_LENGTH // 2 else math.inf
                )
                if made < TRIAL_LENGTH:
                    self._moved.append(moved)
            draw[:] = self.state

    def _transition(self, tune: bool, most: float) -> bool:
        """Whether it moved the state. ℓ − ℓ̃ counts up to `most`."""
        proposal = self.state.copy()
        before, after = _propose(
            self.surrogate,
            self.prior,
            self.metric,
            self.memory,
            proposal,
            self._vectors,
            tune,
            self.rng,
        )
        if proposal[0] == self.state[0]:
            return False
        if math.isnan(self._log_likelihood):
            self._log_likelihood = self.log_likelihood(self.state)
        proposed = self.log_likelihood(proposal)
        log_ratio = min(proposed - self._at_mode - after, most)
        log_ratio -= min(self._log_likelihood - self._at_mode - before, most)
        if not log_ratio > -self.rng.standard_exponential():
            return False
        self.state[:], self._log_likelihood = proposal, proposed
        return True


@kernel
def _propose(
    surrogate: Surrogate,
    prior: Floats,
    metric: Metric,
    memory: Memory,
    state: Floats,
    vectors: Floats,
    tune: bool,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Moves `state` in place on the posterior under ℓ̃. Returns ℓ̃ before and after."""
    memory.log_likelihood = before = _expect(surrogate, state, prior, vectors[0], np.bool_(True))
    hamiltonian_move(surrogate, prior, metric, memory, state, vectors, tune, rng)
    after = memory.log_likelihood
    memory.log_likelihood = math.nan  # the chain's other moves would take it for ℓ
    return before, after


@expects(Surrogate)
@kernel
def _expect(surrogate: Surrogate, state: Floats, fixed: Floats, out: Floats, score: bool) -> float:
    """ℓ̃. In place of label counts, `out` gets its gradient for the logarithms of the state."""
    v, counts, rates = surrogate.changes, surrogate.counts, surrogate.rates
    for p in range(len(v)):
        u = (state[p] - surrogate.mode[p]) * surrogate.scales[p]
        v[p], out[p] = u / (1.0 + surrogate.cross_rates[p] * u), 0.0
    add_product(out, surrogate.quadratic, v)
    value = 0.0
    for p in range(len(v)):
        u = (state[p] - surrogate.mode[p]) * surrogate.scales[p]
        shrinkage, height = 1.0 - surrogate.cross_rates[p] * v[p], 1.0 + rates[p] * u
        value += surrogate.linear[p] * u + counts[p] * log(height) + 0.5 * v[p] * out[p]
        out[p] = (
            surrogate.linear[p] + counts[p] * rates[p] / height + out[p] * shrinkage * shrinkage
        )
    for p in range(len(fixed)):
        out[p] = fixed[p] + out[p] * state[p] * surrogate.scales[p]
    return value
