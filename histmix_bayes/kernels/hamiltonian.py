"""An exact Hamiltonian move on the label-free posterior, for where Gibbs sweeps mix slowly.

Each Dirichlet vector is written s² / Σs² with s > 0, and Σs² gets an independent Gamma(a, a)
law, where a is the vector's expected count. In these coordinates a posterior with known labels is
nearly spherical, even beside an empty bin. The metric is the curvature at the nearest mode, and
paths bounce off s = 0.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from histmix_bayes.kernels.compiler import large_subkernel, subkernel
from histmix_bayes.kernels.elementary import log
from histmix_bayes.kernels.layout import TINY, Floats, Layout
from histmix_bayes.kernels.likelihood import expect, normalise

type Memory = Any  # a NumPy record from `new_memory`

N_VECTORS = 8  # the scratch vectors of a move
TARGET_ACCEPTANCE = 0.82
PATH_LENGTH = 2.3  # in posterior standard deviations: about a third of an orbit
MOST_STEPS = 24
SWEEP_EVERY = 5  # Hamiltonian moves for each Gibbs sweep
TRIAL_LENGTH = 70  # transitions after which a chain can judge its moves
LEAST_CURVATURE = 8.0  # s lies in about [0, 1], however little the data say


def new_memory(n_moving: int) -> Memory:
    """What a chain keeps between its moves of this many parameters. Kernels change it in place.

    `log_likelihood` is that of the present state, or NaN if it is not known. The squared jumps of
    the weights are summed while tuning, by a chain that chooses between sweeps and trajectories.
    """
    fields = {
        "log_step_size": math.log(0.9 * n_moving**-0.25),
        "path_length": PATH_LENGTH,
        "n_trajectories": 0,
        "log_likelihood": math.nan,
        "sweep_jumps": 0.0,
        "trajectory_jumps": 0.0,
    }
    return np.array([tuple(fields.values())], [(name, type(v)) for name, v in fields.items()])[0]


def path_cost(memory: Memory, size: int, pass_cost: float) -> float:
    """Rough nanoseconds for a move of `size` parameters, given those for one gradient."""
    n_steps = min(memory["path_length"] / math.exp(memory["log_step_size"]), MOST_STEPS)
    return n_steps * (pass_cost + size**2 / 10 + 20 * size)


class Metric(NamedTuple):
    """The mass matrix of the Hamiltonian move, in the coordinates s."""

    sizes: Floats  # a, for each Dirichlet vector
    root: Floats  # times its transpose, the curvature
    inverse: Floats  # the inverse of the curvature


def metric_of(
    layout: Layout,
    state: Floats,
    information: Floats,
    totals: Floats,
    prior_totals: Floats,
    free_sd: float = 1.0,
) -> Metric:
    """The metric of any likelihood with this information about the logarithms of `state`.

    `totals` and `prior_totals` are the label counts and concentrations of each entry's Dirichlet
    vector. Any further parameters are unconstrained, with the prior standard deviation `free_sd`.
    """
    root, simplex, n = np.sqrt(state.ravel()), layout.simplexes(state.shape[1]).ravel(), state.size
    units = np.append(np.ones(n), np.full(len(information) - n, free_sd * LEAST_CURVATURE**0.5))
    scales = units * np.append(2 / root, np.ones(len(units) - n))
    hessian = information * np.outer(scales, scales)
    radial = (simplex[:, None] == simplex) * np.outer(root, root) * totals.ravel()
    hessian[:n, :n] += 4 * (radial + np.diag(prior_totals.ravel()))
    sizes, roots, inverse = metric_from_hessian(layout, (totals + prior_totals).ravel(), hessian)
    return Metric(sizes, roots / units[:, None], inverse * np.outer(units, units))


def metric_from_hessian(layout: Layout, sizes: Floats, hessian: Floats) -> Metric:
    """The negative `hessian` in s, with its small eigenvalues raised. `sizes` is a, by entry."""
    values, vectors = np.linalg.eigh(hessian)
    values = np.maximum(values, LEAST_CURVATURE)
    firsts = np.unique(layout.simplexes(len(sizes) // layout.n_rows), return_index=True)[1]
    root, inverse = ((vectors * values**power) @ vectors.T for power in (0.5, -1))
    return Metric(sizes[firsts], root, inverse)


@subkernel
def hamiltonian_move(
    work: Any,
    prior: Floats,
    metric: Metric,
    memory: Memory,
    state: Floats,
    vectors: Floats,
    tune: bool,
    rng: np.random.Generator,
) -> None:
    """Moves the flattened `state` in place. If `tune` is set, it then adapts the step size.

    The adaptation is Robbins and Monro's, towards `TARGET_ACCEPTANCE`. Entries of `state` past
    those of `work.simplex` are unconstrained, and `expect` gives their log prior and gradient.
    """
    step_size = math.exp(memory.log_step_size) * (0.85 + 0.3 * rng.random())
    n_steps = int(memory.path_length / step_size + rng.random())
    n_steps = 1 if n_steps < 1 else MOST_STEPS if n_steps > MOST_STEPS else n_steps
    acceptance, memory.log_likelihood = _trajectory(
        work, prior, metric, step_size, n_steps, state, memory.log_likelihood, vectors, rng
    )
    if tune:
        memory.log_step_size += 3 * (acceptance - TARGET_ACCEPTANCE) / (memory.n_trajectories + 10)
    memory.n_trajectories += 1


@subkernel
def _trajectory(
    work: Any,
    prior: Floats,
    metric: Metric,
    step_size: float,
    n_steps: int,
    state: Floats,
    loglik: float,
    vectors: Floats,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Leapfrog steps and the Metropolis test. Returns the acceptance rate and the new `loglik`."""
    s, momentum, velocity, force = vectors[0], vectors[1], vectors[2], vectors[3]
    proposal, counts, pull, softening = vectors[4], vectors[5], vectors[6], vectors[7]
    simplex, radii, sizes, n = work.simplex, work.sums, metric.sizes, len(work.simplex)
    for g in range(len(sizes)):
        radii[g] = rng.standard_gamma(sizes[g]) / sizes[g]
    for p in range(len(s)):
        s[p] = state[p]
        force[p] = rng.standard_normal()
        momentum[p] = velocity[p] = 0.0
    for p in range(n):
        s[p] = math.sqrt(state[p] * radii[simplex[p]])
        # The force of the prior's log(s) is smoothed near zero, as far as the step size needs.
        softening[p] = 0.6 * step_size * step_size * metric.inverse[p, p]
    add_product(momentum, metric.root, force)
    add_product(velocity, metric.inverse, momentum)

    log_ratio, new_loglik, unseen = 0.0, 0.0, 0.0
    for step in range(n_steps + 1):
        first, last = step == 0, step == n_steps
        for p in range(len(s)):
            force[p], proposal[p] = s[p] * s[p], s[p]
        normalise(simplex, radii, force[:n], proposal)
        score = last or (first and loglik != loglik)
        new_loglik = expect(work, proposal, prior, counts, score)
        if first:
            loglik = new_loglik if score else loglik
            log_ratio -= loglik + _log_density(work, prior, sizes, s, momentum, velocity)

        for g in range(len(sizes)):
            pull[g] = -sizes[g]
        for p in range(n):
            pull[simplex[p]] += counts[p]
        for g in range(len(sizes)):
            pull[g] = pull[g] / radii[g] + sizes[g]
        for p in range(n):
            force[p] = pull[simplex[p]]
        kick = step_size if first or last else 2.0 * step_size  # the gradient is twice the bracket
        for p in range(n, len(s)):
            force[p] = 0.5 * kick * counts[p]
        for p in range(n):
            barrier = (prior[p] - 0.5) / (s[p] * s[p] + softening[p])
            force[p] = kick * ((counts[p] - prior[p]) / s[p] + s[p] * (barrier - force[p]))
        for p in range(len(s)):
            momentum[p] += force[p]
        add_product(velocity, metric.inverse, force)
        if last:
            break
        if first:
            log_slope, residual = _stretch(prior, s[:n], softening, np.bool_(False))
            log_ratio, unseen = log_ratio + log_slope, unseen - residual
        if not _drift(s, n, momentum, velocity, metric.inverse, step_size):
            return 0.0, loglik
        if step == n_steps - 1:
            log_slope, residual = _stretch(prior, s[:n], softening, np.bool_(True))
            log_ratio, unseen = log_ratio - log_slope, unseen + residual

    log_ratio += new_loglik + _log_density(work, prior, sizes, s, momentum, velocity)
    error = log_ratio - unseen  # no step size would mend what the force does not see
    acceptance = 1.0 if error >= 0.0 else math.exp(error) if error < 0.0 else 0.0
    if not -rng.standard_exponential() < log_ratio:
        return acceptance, loglik
    for p in range(len(s)):
        state[p] = proposal[p]
    return acceptance, new_loglik


@subkernel
def _log_density(
    work: Any, prior: Floats, sizes: Floats, s: Floats, momentum: Floats, velocity: Floats
) -> float:
    """All of the joint log density but the likelihood. `work.sums` must hold Σs²."""
    total, n = 0.0, len(work.simplex)
    for p in range(n):
        total += (2.0 * prior[p] - 1.0) * log(s[p]) - prior[p] * log(work.sums[work.simplex[p]])
    for p in range(len(s)):
        total -= 0.5 * momentum[p] * velocity[p]
    for g in range(len(sizes)):
        total += sizes[g] * (log(work.sums[g]) - work.sums[g] + 1.0)
    return total


@large_subkernel
def _stretch(prior: Floats, s: Floats, softening: Floats, back: bool) -> tuple[float, float]:
    """Flattens the spikes s^(2α − 1) at 0, where a concentration α is below ½; or undoes that.

    A path could not leave a spike. So it runs in t = c (s / c)^(2α) where s is below a small c,
    and in t = s elsewhere. This changes `s` in place. It returns Σ log dt/ds, and the part of t's
    log density that the smoothed force leaves out.
    """
    log_slope, residual = 0.0, 0.0
    for p in range(len(s)):
        if prior[p] < 0.5:
            power, c = 2.0 * prior[p], 2.5 * math.sqrt(softening[p])
            plain = stretched = s[p]
            if s[p] < c:
                if back:
                    plain = c * (stretched / c) ** (1.0 / power) + math.sqrt(TINY)
                stretched = c * (plain / c) ** power
                s[p] = plain if back else stretched
                log_slope += math.log(power * stretched / plain)
            residual += (prior[p] - 0.5) * math.log(
                plain * plain / (stretched * stretched + softening[p])
            )
    return log_slope, residual - log_slope


@subkernel
def add_product(out: Floats, matrix: Floats, vector: Floats) -> None:
    """Adds `matrix @ vector` to `out`."""
    for p in range(len(out)):
        total = 0.0
        for q in range(len(out)):
            total += matrix[p, q] * vector[q]
        out[p] += total


@subkernel
def _drift(
    s: Floats, n: int, momentum: Floats, velocity: Floats, inverse: Floats, time: float
) -> bool:
    """Moves in straight lines, the first n reflected at 0. False if it bounces without end."""
    for _ in range(2 * len(s)):
        crossings = 0  # counted first, because this loop is vectorised and the search is not
        for p in range(n):
            crossings += s[p] + time * velocity[p] < 0.0
        wall, span = -1, time
        for p in range(n if crossings else 0):
            if s[p] + span * velocity[p] < 0.0 and velocity[p] < 0.0:
                wall, span = p, -s[p] / velocity[p]
        for p in range(len(s)):
            s[p] += span * velocity[p]
        if wall < 0:
            return True
        time -= span
        impulse = -2.0 * velocity[wall] / inverse[wall, wall]
        momentum[wall] += impulse
        for p in range(len(s)):
            velocity[p] += impulse * inverse[wall, p]
    return False
