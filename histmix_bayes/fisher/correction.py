"""The one-step correction of posterior draws (Yiu, Fong, Holmes and Rousseau, arXiv 2306.06059).

The prior's mass in every bin biases the weights. Adding to a draw the Bayesian-bootstrap mean of
the efficient influence function, computed at that draw, removes the bias to first order.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.constants import golden
from scipy.linalg.lapack import dpstrf

from histmix_bayes.fisher.information import Influence, influence, scoring_step
from histmix_bayes.gibbs.driver import short_chain
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.relabel import relabel
from histmix_bayes.kernels.separation import separation
from histmix_bayes.threads import in_threads

_DRAWS_A_BASE = 100
_BATCH = 10  # base states, after which the draws may be settled
_SETTLED = 0.03  # in standard deviations: the Monte Carlo error of 1,000 independent draws
_MOST_BOOTSTRAP_CELLS = 2000  # above this the bootstrap mean is Gaussian
_DRAWN_CELLS = 100  # the most influential get weights of their own, and the rest a Gaussian
_MOST_ENTRIES = 800
_MOST_CORRECTED = 5000  # rows in a quick fit; with more, the prior's bias is small
# In rows. Between well-separated populations it keeps a nearly empty bin from swinging the step.
_DAMPING = 0.015


def corrected_draws(
    cells: Cells, states: Floats, rng: np.random.Generator, n_bases: int = 40
) -> Floats:
    """Corrected shares (draws, samples, k) from relabelled (m, rows, k) states of a true model."""
    draws = one_step_draws(cells, states, rng, n_bases=n_bases)
    return allowing(draws, cells, states.mean(axis=0), rng)


def one_step_draws(
    cells: Cells,
    states: Floats,
    rng: np.random.Generator,
    advance: Callable[[float], object] = lambda fraction: None,
    n_bases: int = 40,
) -> Floats:
    """θ + Σ wᵢ ψ(xᵢ): (draws, samples, k) in random order, and not yet on the simplex.

    `advance` is told each fraction of the work as it is done.
    """
    n_samples, k = cells.layout.n_samples, states.shape[2]
    size = int(np.clip(2 * cells.n, 4096, max(4096, 20 * min(states[0].size, _MOST_ENTRIES))))
    apart = separation(cells, states.mean(axis=0))
    damping = _DAMPING * float(np.clip((apart.min() - 0.5) / 0.1, 0, 1))

    total, rngs = n_bases * _DRAWS_A_BASE, rng.spawn(n_bases)

    def at_base(b: int) -> tuple[Floats, Floats]:
        """The step's mean and spread, and enough draws of it should this batch be the last."""
        state = states[int(b * golden % 1 * len(states))]  # so that the first few are spread out
        psi = influence(cells, state, rngs[b], size, _MOST_ENTRIES, damping)
        mean = state[:n_samples].ravel() + psi.step(run_em(cells, state, max_cycles=0).counts)
        m = math.ceil(total / min(b - b % _BATCH + _BATCH, n_bases))
        moments = np.array([mean, np.sqrt(np.abs(np.diag(psi.cov)))]).reshape(2, n_samples, k)
        return moments, mean + _errors(cells, psi, m, rngs[b])

    bases = []
    for base in in_threads(at_base, range(n_bases)):
        bases.append(base)
        advance(1 / n_bases)
        if len(bases) % _BATCH == 0 and _settled(np.array([moments for moments, _ in bases])):
            break
    steps = np.vstack([own[: math.ceil(total / len(bases))] for _, own in bases])
    return rng.permutation(steps)[:total].reshape(-1, n_samples, k)


def _settled(moments: Floats) -> bool:
    """Whether (bases, 2, samples, k) means and spreads agree too well to need more."""
    variances = moments.var(axis=0).sum(axis=0) / (len(moments) - 1)
    errors = variances / (moments[:, 1].mean(axis=0) ** 2 + 1e-300)
    return bool(errors.mean(axis=0).max() <= _SETTLED**2)


def allowing(draws: Floats, cells: Cells, centre: Floats, rng: np.random.Generator) -> Floats:
    """Shares from (draws, samples, k) one-step draws, with two allowances for small samples.

    One is for populations that overlap at the mean state `centre`, and one for small counts.
    """
    n_samples, k = draws.shape[1:]
    apart, n_nuisance = separation(cells, centre), cells.layout.n_parameters(1)
    draws = _widen(project_to_simplex(draws), apart, n_nuisance)
    return _with_unseen(draws, cells.sizes + cells.known_counts(k)[:n_samples].sum(axis=1), rng)


def unbiased_state(cells: Cells, states: Floats, rng: np.random.Generator) -> Floats | None:
    """The mean of the same correction for every entry, where the state is small enough."""
    if states[0].size > _MOST_ENTRIES:
        return None
    bases = np.array([part.mean(axis=0) for part in np.array_split(states, 2)])
    return np.mean([scoring_step(cells, state, rng, 2**14, _DAMPING) for state in bases], axis=0)


def quick_draws(cells: Cells, prior: Floats, near: Floats, rng: np.random.Generator) -> Floats:
    """Weights (draws, samples, k) from a short chain, with the populations of the state `near`."""
    states = short_chain(cells, prior, run_em(cells, near, prior, 1e-3, 200).state, rng, 400)
    relabel(cells.layout, states, near, cells.fixed)
    if cells.n > _MOST_CORRECTED:
        return states[:, : cells.layout.n_samples]
    return corrected_draws(cells.informed, states, rng, n_bases=20)


def project_to_simplex(points: Floats) -> Floats:
    """The nearest probability vectors, along the last axis."""
    ones = np.ones(points.shape[-1])
    nearest = points - ((points @ ones - 1) / len(ones))[..., None]
    outside = (nearest <= 0) @ ones > 0
    rest = points[outside] - points[outside].max(axis=-1, keepdims=True)
    excess = np.sort(rest)[:, ::-1].cumsum(axis=1) - 1
    nearest[outside] = np.maximum(rest - (excess / ones.cumsum()).max(axis=1, keepdims=True), 0)
    return nearest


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


def _with_unseen(draws: Floats, sizes: Floats, rng: np.random.Generator) -> Floats:
    """Gives each population of each sample one more row, in half of the draws.

    The bootstrap is sure that a population with no row in a sample has no share in it.
    Where the populations are well separated, this gives the mid-p interval of a binomial share.
    """
    seen = draws * rng.standard_gamma(sizes[:, None], (*draws.shape[:2], 1))
    seen += rng.standard_exponential(draws.shape) * (rng.random(draws.shape) < 0.5)
    return seen / seen.sum(axis=2, keepdims=True)


def _errors(cells: Cells, psi: Influence, m: int, rng: np.random.Generator) -> Floats:
    """(m, weights): Bayesian-bootstrap means of the influence function, less their expectation."""
    if len(cells.counts) > _MOST_BOOTSTRAP_CELLS:
        return _gaussian(psi.cov, m, rng)

    # Each sample's least influential cells are pooled, and the spread among them is Gaussian.
    n_samples, counts, samples = cells.layout.n_samples, cells.counts, cells.samples
    in_sample, values = samples == np.arange(n_samples)[:, None], psi.of(cells)
    values -= (in_sample * counts @ values / cells.sizes[:, None])[samples]
    skew = (counts @ values**2 + 1e-100) ** -1.5 @ np.abs(values.T) ** 3 * counts
    own = np.sort(np.argsort(-skew, kind="stable")[:_DRAWN_CELLS])
    rest = in_sample * counts
    rest[:, own] = 0
    means = rest @ values / np.maximum(rest.sum(axis=1), 1e-100)[:, None]
    within = (values - means[samples]) * np.sqrt(rest.sum(axis=0))[:, None]
    known = cells.known_counts(psi.state.shape[1]).ravel()
    cov = within.T @ within + (psi.coefficients.T * known) @ psi.coefficients

    sizes, sample_of = (
        np.append(counts[own], rest.sum(axis=1)),
        np.append(samples[own], range(n_samples)),
    )
    weights = rng.standard_gamma(sizes[:, None], (len(sizes), m))
    totals = (sample_of == np.arange(n_samples)[:, None]) @ weights
    weights *= (cells.sizes[:, None] / totals)[sample_of]
    return weights.T @ np.vstack([values[own], means]) + _gaussian(cov, m, rng)


def _gaussian(cov: Floats, m: int, rng: np.random.Generator) -> Floats:
    """Centred draws. The pivoted Cholesky factor allows for a singular `cov`."""
    sds = np.sqrt(np.abs(np.diag(cov))) + 1e-150
    scaled = cov / np.outer(sds, sds)
    np.fill_diagonal(scaled, 1 + np.linspace(1e-10, 0, len(cov)))  # so rounding picks no pivot
    factor, order, rank, _ = dpstrf(scaled, tol=1e-8)
    return rng.standard_normal((m, rank)) @ np.triu(factor[:rank])[:, order.argsort()] * sds
