"""Draws of the whole state, of each kind. Every table of a fit is a function of these."""

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.constants import golden
from scipy.special import chdtri

from histmix_bayes.binning.binned import distinct_cells
from histmix_bayes.binning.partition import Partition
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.likelihood import normalise_each
from histmix_bayes.kernels.simulate import draw_labels
from histmix_bayes.permutation import ByPopulation
from histmix_bayes.reading.table import Table
from histmix_bayes.reference.rows import balanced_draw
from histmix_bayes.reference.score import score_of
from histmix_bayes.reference.verification import verification_weights
from histmix_bayes.results.setup import Setup

type Kind = Literal["posterior", "corrected", "sensitivity"]

N_STATES = 1000  # whole states kept of each kind, beside the exact ones
_MOST_INDIVIDUALS = 20_000
LABEL_DRAWS = 100
_AS_NORMAL = 1e4  # degrees of freedom, beyond which the quantiles only take longer
_CHUNK = 50  # states, so that a wide table's are not copied whole


@dataclass(frozen=True, eq=False)
class Draws:
    """One kind's draws. Where they are None, the exact posterior's states stand in."""

    estimate: ByPopulation  # (samples, k)
    shares: ByPopulation  # (m, samples, k)
    states: ByPopulation | None = None  # (fewer, rows, k), on the model's bins
    margins: ByPopulation | None = (
        None  # the same on the user's own bins, if a repair replaced those
    )
    coefficients: ByPopulation | None = None  # (m, samples and terms, k): log weights, then slopes
    # Where a design has several samples, their differences are made from these two.
    normal: ByPopulation | None = None  # `shares` before their errors were given Student's tails
    freedom: Floats | None = None  # (samples, samples): the degrees of freedom of each difference


def computed_kind(kind: Kind | None, computed: Container[Kind]) -> Kind:
    """The kind asked for; by default the range, and "corrected" where there is no range."""
    if kind not in (None, "posterior", "corrected", "sensitivity"):
        raise ValueError(f"kind must be 'posterior', 'corrected' or 'sensitivity', not {kind!r}.")
    kind = kind or "sensitivity"
    return kind if kind in computed else "corrected"


def spaced[T: np.ndarray](states: T, most: int) -> T:
    if len(states) > most and len(states) % most == 0:  # with no copy
        return states[:: len(states) // most]  # type: ignore[return-value]
    return states[np.linspace(0, len(states) - 1, min(most, len(states))).astype(int)]


def with_student_tails(normal: Floats, freedom: Floats) -> Floats:
    """Normal (m, groups, e) draws as Student's t, with each group's degrees of freedom ν.

    Deviations from the mean are multiplied by √(ν / χ²). The m draws take the χ² distribution's
    quantiles in an evenly spread order, the same in all groups, so a draw stays coherent.
    """
    levels = (np.arange(1, len(normal) + 1) * golden % 1)[:, None]
    freedom, centre = np.minimum(freedom, _AS_NORMAL), normal.mean(axis=0)
    return centre + (normal - centre) * np.sqrt(freedom / chdtri(freedom, levels))[..., None]


def following(setup: Setup, states: Floats, shares: Floats, inflation: float = 1.0) -> Floats:
    """Exact `states`, moved to other draws of the shares along the posterior's own regression.

    The histograms are regressed as square roots, which keeps them positive. Their variance is
    first multiplied by `inflation`.
    """
    n_samples, shares, states = len(setup.sizes), shares[: len(states)], states[: len(shares)]
    before, after = (setup.overall(a)[:, :-1] for a in (states[:, :n_samples], shares))
    roots = np.sqrt(states).reshape(len(states), -1)
    before, moves = before - before.mean(axis=0), after - before
    slopes, stretch = np.linalg.pinv(before) @ roots, np.sqrt(inflation) - 1
    offset = stretch * roots.mean(axis=0)
    for start in range(0, len(roots), _CHUNK):
        part = slice(start, start + _CHUNK)
        roots[part] += stretch * roots[part] - offset + (moves - stretch * before)[part] @ slopes
    moved = np.square(roots, out=roots).reshape(states.shape)
    moved[:, :n_samples] = shares
    return moved


def with_jeffreys_prior(
    states: Floats, cells: Cells, prior: Floats, rng: np.random.Generator
) -> Floats:
    """(m, rows, k) states, drawn as if each bin's `prior` concentration a were at least ½.

    The default prior gives a rare bin far less, and so is sure that a population which has no row
    in it never will. Given the labels a histogram is Dirichlet with some total N, so multiplying
    it by a Gamma(N) variable and adding Gamma(½ − a) to each bin gives Jeffreys's posterior.
    """
    layout, lacking = cells.layout, np.maximum(0.5 - prior, 0)
    lacking[: layout.n_samples] = 0
    if cells.user_prior is not None:
        lacking[cells.user_prior > 0] = 0
    simplexes, short = layout.simplexes(prior.shape[1]), lacking > 0
    counts = run_em(cells, states.mean(axis=0), prior, max_cycles=0).counts
    totals = np.bincount(simplexes.ravel(), counts.ravel())
    scales = rng.standard_gamma(totals, (len(states), len(totals)))[:, simplexes[short]]
    states[:, short] += rng.standard_gamma(lacking[short], scales.shape) / (scales + 1e-100)
    return normalise_each(layout, states)


def normalised(partition: Partition, states: Floats) -> Floats:
    """(m, rows, k) states whose histograms are made probabilities again, in place."""
    layout = replace(partition.layout, n_samples=states.shape[1] - sum(partition.layout.levels))
    return normalise_each(layout, states)


def draw_margins(
    table: Table,
    setup: Setup,
    states: Floats,
    margins: Partition,
    prior: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """States on the bins `margins`, given labels drawn from whole `states`; and the labels' own.

    A score says too little of a column for such labels to add anything to the known ones, so beside
    a score they only stand in for a class that has none.
    """
    partition, k, score = setup.partition, states.shape[2], score_of(setup.partition)
    if score and not score.strata:
        rows = table.take(balanced_draw(table, _MOST_INDIVIDUALS, _MOST_INDIVIDUALS // 4, rng))
    else:
        rows = table.without_design().subsample(_MOST_INDIVIDUALS, rng)
    known = np.full(rows.n_rows, -1) if rows.labels is None else rows.labels
    (cells, cell_of), (own, own_of) = distinct_cells(partition, rows), distinct_cells(margins, rows)
    free, labelled = np.flatnonzero(known < 0), np.flatnonzero(known >= 0)
    taught = np.zeros((len(own.counts), k))
    if score:
        np.add.at(
            taught, (own_of[labelled], known[labelled]), verification_weights(rows, score.strata)
        )
    is_taught, labels, each = taught.any(axis=0), known.copy(), N_STATES // LABEL_DRAWS
    drawn, total, cell_of = np.empty((len(states), each, *prior.shape)), prior, cell_of[free]
    for state, own_draws in zip(states, drawn, strict=True):
        labels[free] = draw_labels(
            setup.emission_model.responsibilities(cells, state).take(cell_of, axis=0), rng
        )
        by_cell = np.bincount(own_of * k + labels, minlength=taught.size).reshape(-1, k)
        counts = own.indicators.T @ np.where(is_taught, taught, by_cell)
        rng.standard_gamma(prior + counts, out=own_draws)
        own_draws[:, : own.layout.n_samples], total = state[: own.layout.n_samples], total + counts
    return normalised(margins, drawn.reshape(-1, *prior.shape)), own.layout.normalise(total)
