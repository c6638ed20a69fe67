"""The one-step correction of posterior draws (Yiu, Fong, Holmes and Rousseau, arXiv 2306.06059).

The prior's mass in every bin biases the weights. Adding to a draw the Bayesian-bootstrap mean of
the efficient influence function, computed at that draw, removes the bias to first order.
"""

from collections.abc import Callable

import numpy as np

from histmix_bayes.efficiency.fisher import Influence, influence
from histmix_bayes.efficiency.shrinkage import is_wide, shrunken_states
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import climb
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.separation import separation

_REPEATS = 100  # corrected draws from each base state
_MOST_BOOTSTRAP_CELLS = 2000  # above this the bootstrap mean is Gaussian
_MOST_ENTRIES = 800
# In rows. Between well-separated populations it keeps a nearly empty bin from swinging the step.
_DAMPING = 0.015
# On wide tables with uncertain labels, errors in simulations were this much beyond the spread.
_WIDE_ALLOWANCE = 0.35


def corrected_draws(
    cells: Cells,
    states: Floats,
    rng: np.random.Generator,
    advance: Callable[[float], object] = lambda fraction: None,
    n_bases: int = 40,
) -> Floats:
    """Corrected weights (draws, samples, k), in random order, from relabelled (m, rows, k) states.

    `advance` is told each fraction of the work as it is done.
    """
    n_samples, k = cells.layout.n_samples, states.shape[2]
    size = int(np.clip(2 * cells.n, 4096, max(4096, 20 * min(states[0].size, _MOST_ENTRIES))))
    if wide := is_wide(cells):
        states = shrunken_states(cells, states.mean(axis=0), n_bases, rng)
    apart = separation(cells, states.mean(axis=0))
    damping = _DAMPING * float(np.clip((apart.min() - 0.5) / 0.1, 0, 1))
    steps = []
    for state in states[np.linspace(0, len(states) - 1, n_bases).astype(int)]:
        psi = influence(cells, state, rng, size, _MOST_ENTRIES, damping)
        steps.append(state[:n_samples].ravel() + _random_steps(cells, psi, rng))
        advance(1 / n_bases)
    draws = project_to_simplex(rng.permutation(np.vstack(steps)).reshape(-1, n_samples, k))
    if wide:
        stretch = 1 + _WIDE_ALLOWANCE * np.clip((1 - apart.min()) / 0.03, 0, 1)
        draws = draws.mean(axis=0) + stretch * (draws - draws.mean(axis=0))
        draws = project_to_simplex(draws)
    return _widen(draws, apart, cells.layout.n_parameters(1))


def project_to_simplex(points: Floats) -> Floats:
    """The nearest probability vectors, along the last axis."""
    points = points - points.max(axis=-1, keepdims=True)
    excess = np.sort(points)[..., ::-1].cumsum(axis=-1) - 1
    shift = (excess / np.arange(1, points.shape[-1] + 1)).max(axis=-1, keepdims=True)
    return np.maximum(points - shift, 0)


def _widen(draws: Floats, apart: Floats, n_nuisance: int) -> Floats:
    """Allows for the bias that one step leaves where a population overlaps the others heavily.

    That bias is of the order of the weight's variance times its histograms' parameters. Its size
    is added as spread, so the widening vanishes as n grows.
    """
    overlap = np.clip((0.55 - apart) / 0.4, 0, 1)
    means = draws.mean(axis=0)
    deviations = draws - means
    # Measured on the arcsine scale, where a weight near 0 is not taken for a well-known one.
    sds = draws.std(axis=0) / (2 * np.sqrt(means * (1 - means)) + 1e-12)
    for g in range(draws.shape[1]):
        bias_in_sds = overlap * n_nuisance * sds[g]
        rest = deviations[:, g].copy()
        for j in np.argsort(-bias_in_sds)[:-1]:  # the other weights follow as they do in the draws
            part = np.outer(rest[:, j], rest[:, j] @ rest / (rest[:, j] @ rest[:, j] + 1e-300))
            deviations[:, g] += (np.hypot(1, bias_in_sds[j]) - 1) * part
            rest -= part
    return project_to_simplex(means + deviations)


def _random_steps(cells: Cells, psi: Influence, rng: np.random.Generator) -> Floats:
    if len(cells.counts) > _MOST_BOOTSTRAP_CELLS:
        return _gaussian(psi.step(climb(cells, psi.state, max_cycles=0).counts), psi.cov, rng)

    single = cells.counts == 1
    weights = rng.standard_exponential((len(single), _REPEATS))
    weights[~single] = rng.standard_gamma(cells.counts[~single, None], weights[~single].shape)
    in_sample = (cells.samples == np.arange(cells.layout.n_samples)[:, None]).astype(float)
    weights *= ((in_sample @ cells.counts)[:, None] / (in_sample @ weights))[cells.samples]
    steps = weights.T @ psi.of(cells)
    if cells.known is None:
        return steps
    known = cells.known_counts(psi.state.shape[1])
    cov = (psi.coefficients.T * known.ravel()) @ psi.coefficients
    return steps + _gaussian(psi.step(known), cov, rng)


def _gaussian(mean: Floats, cov: Floats, rng: np.random.Generator) -> Floats:
    return rng.multivariate_normal(mean, cov, _REPEATS, check_valid="ignore", method="eigh")
