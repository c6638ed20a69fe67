"""The one-step correction of posterior draws (Yiu, Fong, Holmes and Rousseau, arXiv 2306.06059).

The prior's mass in every bin biases any functional g. A posterior draw of the parameters becomes

    g̃ = g + Σᵢ wᵢ ψ(xᵢ),

with g and its influence function ψ computed at that draw, which removes the bias to first order.
The random weights w stand for how the rows were sampled, and so a `Design` draws the sum.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.constants import golden
from scipy.linalg.lapack import dpstrf

from histmix_bayes.fisher.constants import (
    BATCH,
    CORRECTED_DRAWS,
    DAMPING,
    DRAWS_PER_EXPANSION,
    EXPECTED_ROWS_FOR_BINS,
    MONTE_CARLO_ERROR,
    MOST_BIN_PROBABILITIES,
    WELL_SEPARATED,
)
from histmix_bayes.fisher.functionals import Expansion
from histmix_bayes.fisher.influence import Influence, influence
from histmix_bayes.fisher.information import fisher_information
from histmix_bayes.fisher.rows import Rows
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.moments import to_scores
from histmix_bayes.kernels.separation import separation
from histmix_bayes.threads import in_threads


class Step(NamedTuple):
    """The law of Σ wᵢ ψ(xᵢ), for f functions."""

    mean: Floats  # (f,)
    sd: Floats  # (f,)
    errors: Floats  # (m, f): draws, less the mean
    independent: Floats  # (m, f): the same, had the individuals been sampled independently


@dataclass(frozen=True, eq=False)
class Design(ABC):
    """Some rows, and how they were sampled."""

    cells: Cells  # the unlabelled cells, with all that the correction is to take as known counts

    @property
    @abstractmethod
    def rows(self) -> Rows:
        """The rows that the sum is over."""

    @property
    @abstractmethod
    def most_expansions(self) -> int:
        """At how many posterior draws the sum is affordable."""

    @abstractmethod
    def step(self, psi: Influence, m: int, rng: np.random.Generator) -> Step:
        """The mean of Σ wᵢ ψ(xᵢ) and m draws of its error."""


def one_step_draws(
    design: Design,
    expansion: Expansion,
    rng: np.random.Generator,
    advance: Callable[[float], object] = lambda fraction: None,
    n_draws: int = CORRECTED_DRAWS,
) -> tuple[Floats, Floats]:
    """(draws, groups, e) values of g̃ in random order; and the same for independent individuals.

    ψ is computed at more posterior draws until they agree. Shares are not yet on the simplex.
    `advance` is told each fraction of the work as it is done.
    """
    most = min(design.most_expansions, n_draws // DRAWS_PER_EXPANSION)
    at, rngs = influence_along(design, expansion), rng.spawn(most)

    def expand(i: int) -> tuple[Floats, Floats]:
        """g̃'s mean and sd, and enough draws of it should this batch be the last."""
        draw = int(i * golden % 1 * len(expansion.parameters))  # the first few are spread out
        psi = at(slice(draw, draw + 1), rngs[i])
        step = design.step(psi, math.ceil(n_draws / min(i - i % BATCH + BATCH, most)), rngs[i])
        shape, mean = psi.tangent.value.shape, psi.tangent.value.ravel() + step.mean
        draws = mean + np.stack([step.errors, step.independent], axis=1)
        return np.reshape([mean, step.sd], (2, *shape)), draws.reshape(-1, 2, *shape)

    moments, draws = [], []
    for mean_and_sd, drawn in in_threads(expand, range(most)):
        moments.append(mean_and_sd)
        draws.append(drawn)
        advance(1 / most)
        if len(draws) % BATCH == 0 and _agree(np.array(moments)):
            break
    pooled = np.vstack([drawn[: math.ceil(n_draws / len(draws))] for drawn in draws])
    order = rng.permutation(len(pooled))[:n_draws]
    return pooled[order, 0], pooled[order, 1]


def influence_along(
    design: Design, expansion: Expansion
) -> Callable[[slice, np.random.Generator], Influence]:
    """The function that gives ψ at the mean of a slice of the posterior draws."""
    cells, parameters, rows = design.cells, expansion.parameters, design.rows
    state = parameters[:, : cells.layout.n_rows].mean(axis=0)
    weights = parameters[:, : cells.layout.n_samples]
    pseudo_counts = np.broadcast_to(expansion.pseudo_counts, weights.shape)
    # Twice the table's rows, but 20 for each parameter are enough.
    enough = min(2 * cells.n, 20 * min(state.size, MOST_BIN_PROBABILITIES))
    n_expected = int(max(enough, expansion.n_expected))
    # The damping comes in over a width of 0.1, so that no result jumps.
    damping = DAMPING * np.clip((separation(cells, state).min() - WELL_SEPARATED) / 0.1 + 0.5, 0, 1)

    def at(draws: slice, rng: np.random.Generator) -> Influence:
        return influence(
            cells,
            parameters[draws].mean(axis=0),
            rng,
            n_expected,
            MOST_BIN_PROBABILITIES,
            damping,
            functional=expansion.functional,
            rows=rows,
            pseudo_counts=pseudo_counts[draws].mean(axis=0),
        )

    return at


def unbiased_state(
    cells: Cells, states: Floats, pseudo_counts: Floats | float, rng: np.random.Generator
) -> Floats | None:
    """The mean of the same correction for every entry of (m, rows, k) states, if they are small.

    It is a step of Fisher scoring from the mean of each half of the draws. The step is linear, so
    entries may be negative.
    """
    layout = cells.layout
    if states[0].size > MOST_BIN_PROBABILITIES:
        return None
    weights, added = states[:, : layout.n_samples], np.zeros(states[0].shape)
    added[: layout.n_samples] = np.broadcast_to(pseudo_counts, weights.shape).mean(axis=0)
    known, stepped = cells.known_counts(states.shape[2]) + added, []
    for half in np.array_split(states, 2):
        state = half.mean(axis=0)
        information = fisher_information(
            cells, state, rng, EXPECTED_ROWS_FOR_BINS, MOST_BIN_PROBABILITIES, DAMPING, known=known
        )
        score = to_scores(layout, state, run_em(cells, state, added, max_cycles=0).counts)
        step = state.reshape(-1, 1) * information.solved(information.whitened(score))
        stepped.append(state + to_scores(layout, state, step).reshape(state.shape))
    return np.mean(stepped, axis=0)


def project_to_simplex(points: Floats) -> Floats:
    """The probability vectors nearest to `points` in Euclidean distance, along the last axis."""
    ones = np.ones(points.shape[-1])
    nearest = points - ((points @ ones - 1) / len(ones))[..., None]
    outside = (nearest <= 0) @ ones > 0
    rest = points[outside] - points[outside].max(axis=-1, keepdims=True)
    excess = np.sort(rest)[:, ::-1].cumsum(axis=1) - 1
    nearest[outside] = np.maximum(rest - (excess / ones.cumsum()).max(axis=1, keepdims=True), 0)
    return nearest


def normal_draws(root: Floats, m: int, rng: np.random.Generator) -> Floats:
    """(m, f) draws from N(0, Z′Z) for an (any, f) `root` Z. The covariance may be singular."""
    if root.shape[1] > m:  # which is then cheaper than forming the covariance
        return rng.standard_normal((m, len(root))) @ root
    cov = root.T @ root
    sds = np.sqrt(np.diag(cov)) + 1e-150
    scaled = cov / np.outer(sds, sds)
    np.fill_diagonal(scaled, 1 + np.linspace(1e-10, 0, len(cov)))  # so rounding picks no pivot
    factor, order, rank, _ = dpstrf(scaled, tol=1e-8)
    return rng.standard_normal((m, rank)) @ np.triu(factor[:rank])[:, order.argsort()] * sds


def _agree(moments: Floats) -> bool:
    """Whether (expansions, 2, groups, e) means and sds have a small enough Monte Carlo error."""
    variances = moments.var(axis=0).sum(axis=0) / (len(moments) - 1)
    errors = variances / (moments[:, 1].mean(axis=0) ** 2 + 1e-200)
    return bool(errors.mean(axis=0).max() <= MONTE_CARLO_ERROR**2)
