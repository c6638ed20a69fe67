"""Samples whose histograms may not be the others': a little shifted, or wholly their own."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import softmax

from histmix_bayes.fisher.correction import project_to_simplex
from histmix_bayes.fisher.identification import fixes_shares
from histmix_bayes.fisher.quick import quick_draws
from histmix_bayes.goodness_of_fit.chance import SMOOTHING
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats, Layout
from histmix_bayes.kernels.moments import to_scores
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.responsibilities import responsibilities
from histmix_bayes.kernels.separation import mean_ranks
from histmix_bayes.sensitivity.ranges import Alternative, Departure

# The prior of a sample's shift: its typical size, in a population's standard deviations.
_SIZES, _CHANCES = np.array([0, 0.05, 0.1, 0.2, 0.4]), np.array([0.6, 0.1, 0.1, 0.1, 0.1])
_LIKELY = 0.45, 0.9  # probabilities of a shift, a little above the prior's
_MATTERS = 0.3, 0.6  # its effect on a share, in standard errors
_MOST_NUISANCE, _MOST_CELLS, _MOST_COLUMNS = 300, 4000, 32


def small_shifts(
    cells: Cells, state: Floats, own: Floats, reference: bool, rng: np.random.Generator
) -> tuple[Alternative, Floats]:
    """The draws `own`, moved by shifts that the rows leave open; and where they may be too large.

    The log-likelihood is taken as quadratic about the mode, so that a shift's posterior is a
    mixture of normals. Shifts are relative, so in each draw one sample stays where it is, unless
    labelled rows do.

    The second result has a weight for each sample. It rises from 0 to 1 as a shift becomes likely
    and moves a share, so that the approximation matters.
    """
    layout, n_samples = cells.layout, cells.layout.n_samples
    cells = cells.informed  # the default prior is left out: a shift could undo its smoothing
    state = run_em(cells, state, SMOOTHING, 1e-3, 100).state
    shifts = _directions(layout, state)
    basis, shifts = (
        (np.eye(len(shifts)), shifts)
        if len(shifts) <= _MOST_NUISANCE
        else (shifts, np.eye(shifts.shape[1]))
    )
    given = (SMOOTHING + cells.known_counts(state.shape[1]))[n_samples:].ravel()
    shared, parts = (basis.T * given) @ basis + 1e-6 * np.eye(basis.shape[1]), []
    for s in range(n_samples):
        part = _Quadratic.of(
            cells.with_counts(cells.counts * (cells.samples == s)), state, basis, rng
        )
        shared += part.information
        parts.append(part._replace(information=part.information @ shifts))

    inverse, follows = np.linalg.inv(shared), np.array([part.follows for part in parts])
    anchors = rng.choice(n_samples, len(own), p=cells.sizes / cells.n)
    moves, absorbed, chances = np.zeros(own.shape), np.zeros((len(own), len(shared))), []
    for s, (score, information, _) in enumerate(parts):
        taken = inverse @ information  # by the shared histograms
        drawn, chance = _posterior(score @ shifts, (shifts - taken).T @ information, len(own), rng)
        drawn[(anchors == s) & (not reference)] = 0
        moves[:, s] = drawn @ (follows[s] @ shifts).T
        absorbed += drawn @ taken.T
        chances.append(chance)
    moves -= np.tensordot(absorbed, follows, (1, 2))
    shifted = moves.any(axis=(1, 2))
    shares = project_to_simplex(own + moves)[shifted] if shifted.any() else own
    sizes = (np.sqrt((moves**2).mean(axis=0)) / (own.std(axis=0) + 1e-12)).max(axis=1)
    too_large = np.interp(chances, _LIKELY, (0, 1)) * np.interp(sizes, _MATTERS, (0, 1))
    return Alternative(Departure.SMALL_SHIFTS, shifted.mean(), shares), too_large


class _Quadratic(NamedTuple):
    """What one sample says of a change in the histograms, when its shares are free."""

    score: Floats
    information: Floats
    follows: Floats  # (k, directions): how its shares then move

    @classmethod
    def of(
        cls, cells: Cells, state: Floats, basis: Floats, rng: np.random.Generator
    ) -> "_Quadratic":
        layout, k, theta = cells.layout, state.shape[1], state[cells.samples[0]]
        whole = np.vstack([np.zeros((layout.n_samples * k, basis.shape[1])), basis])
        whole = whole.reshape(*state.shape, -1)
        whole -= layout.totals(state[..., None] * whole)
        few = cells.thinned(_MOST_CELLS, rng)
        members, weights = responsibilities(few, state)[0], few.counts[:, None] * cells.n / few.n
        bins = sum(members[:, [j]] * (few.indicators @ whole[:, j]) for j in range(k))
        shares = members - theta
        spread = np.diag(theta) - np.outer(theta, theta)
        both = (shares * weights).T @ bins
        taken = np.linalg.pinv((shares * weights).T @ shares + k * spread, hermitian=True) @ both
        counts = run_em(replace(cells, known=None), state, max_cycles=0).counts
        score = to_scores(layout, state, counts)[layout.n_samples * k :, 0] @ basis
        return cls(score, (bins * weights).T @ bins - both.T @ taken, -spread @ taken)


def shift_slopes(bins: Floats) -> Floats:
    """The derivative in δ of (bins, ...) probabilities, as their sums F go to Φ(Φ⁻¹(F) − δ)."""
    heights = stats.norm.pdf(stats.norm.ppf(bins.cumsum(axis=0)[:-1].clip(0, 1)))
    return -np.diff(heights, axis=0, prepend=0, append=0)


def _directions(layout: Layout, state: Floats) -> Floats:
    """(bins · k, directions): how log-probabilities change as normal scores are shifted.

    The directions are all columns at once, each population, and each column that tells most.
    """
    slopes = [shift_slopes(bins) / bins for bins in np.split(state, layout.first_rows)[1:]]
    means = mean_ranks(layout, state)
    axis, k = np.linalg.svd(means, full_matrices=False)[0][:, 0], state.shape[1]
    oriented = np.vstack(slopes) * np.repeat(np.sign(axis), layout.levels)[:, None]
    histogram = np.repeat(np.arange(len(axis)), layout.levels)[:, None, None]
    each = histogram == np.argsort(-np.abs(axis), kind="stable")[:_MOST_COLUMNS]
    parts = [np.ones((1, 1, 1)), 0.5 * np.eye(k)[None], 0.5 * each]
    return np.dstack([oriented[..., None] * part for part in parts]).reshape(oriented.size, -1)


def _posterior(
    score: Floats, information: Floats, m: int, rng: np.random.Generator
) -> tuple[Floats, float]:
    """(m, directions) draws of a shift, and the probability that it is not 0."""
    values, axes = np.linalg.eigh((information + information.T) / 2)
    values, score = np.maximum(values, 0), score @ axes
    variances = _SIZES[:, None] ** 2 / (1 + _SIZES[:, None] ** 2 * values)
    evidence = (score**2 * variances - np.log1p(_SIZES[:, None] ** 2 * values)).sum(axis=1) / 2
    chances = softmax(evidence + np.log(_CHANCES))
    drawn = variances[rng.choice(len(_SIZES), m, p=chances)]
    shifts = (drawn * score + np.sqrt(drawn) * rng.standard_normal(drawn.shape)) @ axes.T
    return shifts, 1 - chances[0]


def samples_alone(
    cells: Cells,
    state: Floats,
    draws: Floats,
    chances: Floats,
    prior: Prior,
    rng: np.random.Generator,
    advance: Callable[[float], object],
) -> Alternative:
    """The (m, samples, k) `draws`, with each sample fitted alone by its chance, where it can be."""
    layout, draws, k = replace(cells.layout, n_samples=1), draws.copy(), state.shape[1]
    for s in np.flatnonzero(chances):
        rows = cells.samples == s
        own = Cells.count(layout, cells.codes[rows], cells.counts[rows])
        if cells.user_prior is not None:
            own = replace(
                own,
                user_prior=np.vstack(
                    [cells.user_prior[s], cells.user_prior[cells.layout.n_samples :]]
                ),
            )
        if fixes_shares(own, k):
            shared = np.vstack([state[s], state[cells.layout.n_samples :]])
            alone = quick_draws(own, prior.concentrations(own, k), shared, rng)
            replaced = rng.random(len(draws)) < chances[s] / chances.max()
            draws[replaced, s] = rng.choice(alone[:, 0], replaced.sum())
        advance(1 / np.count_nonzero(chances))
    return Alternative(Departure.LARGE_SHIFTS, chances.max(), draws)
