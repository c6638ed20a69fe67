"""The draws of each kind of interval. Every table of a fit is a function of these."""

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
from histmix_bayes.results.constants import LABEL_DRAWS, MOST_LABELLED_INDIVIDUALS, N_STATES
from histmix_bayes.results.markov import MarkovDraws
from histmix_bayes.results.setup import Setup

type Kind = Literal["posterior", "corrected", "sensitivity"]

_AS_NORMAL = 1e4  # degrees of freedom, beyond which the quantiles only take longer
_CHUNK = 50  # states, so that a wide table's are not copied all at once


@dataclass(frozen=True, eq=False)
class Draws:
    """One kind's draws. Where they are None, the exact posterior's states stand in."""

    estimate: ByPopulation  # (samples, k)
    shares: ByPopulation  # (m, samples, k)
    states: ByPopulation | None = None  # (fewer, rows, k), on the model's bins
    margins: ByPopulation | None = None  # the same on the user's bins, if a repair replaced those
    coefficients: ByPopulation | None = None  # (m, samples + terms, k): intercepts, then slopes
    # Where a design has several samples, their differences are made from these two.
    normal: ByPopulation | None = None  # `shares` before their errors were given Student's tails
    freedom: Floats | None = None  # (samples, samples): the degrees of freedom of each difference
    markov: MarkovDraws | None = None  # where rows are in sequences


def computed_kind(kind: Kind | None, computed: Container[Kind]) -> Kind:
    """The kind asked for; by default the range, and "corrected" where there is no range."""
    if kind not in (None, "posterior", "corrected", "sensitivity"):
        raise ValueError(f"kind must be 'posterior', 'corrected' or 'sensitivity', not {kind!r}.")
    kind = kind or "sensitivity"
    return kind if kind in computed else "corrected"


def spaced[T: np.ndarray](states: T, most: int) -> T:
    """At most `most` evenly spaced entries along the first axis."""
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
    """(m, rows, k) exact `states`, moved to other `shares` along their regression on the shares.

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
    layout, shortfall = cells.layout, np.maximum(0.5 - prior, 0)
    shortfall[: layout.n_samples] = 0
    if cells.user_prior is not None:
        shortfall[cells.user_prior > 0] = 0
    simplexes, short = layout.simplexes(prior.shape[1]), shortfall > 0
    counts = run_em(cells, states.mean(axis=0), prior, max_cycles=0).counts
    totals = np.bincount(simplexes.ravel(), counts.ravel())
    all_scales = rng.standard_gamma(totals, (len(states), len(totals))) + 1e-100
    for start in range(0, len(states), _CHUNK):
        scales = all_scales[(part := slice(start, start + _CHUNK)), simplexes[short]]
        states[part, short] += rng.standard_gamma(shortfall[short], scales.shape) / scales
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
    """(m, rows, k) states on the bins `margins`, and one state of the mean label counts.

    Each of `states`, which include the emission model's rows, gives a draw of the rows' labels.
    The histograms are then Dirichlet with the counts of those labels. A score says too little of a
    column for such labels to add to the known ones, so with a score they serve only a class that
    has no labelled row.
    """
    k, score, most = states.shape[2], score_of(setup.partition), MOST_LABELLED_INDIVIDUALS
    if score and not score.strata:
        rows = table.take(balanced_draw(table, most, most // 4, rng))
    else:
        rows = table.without_design().subsample(most, rng)
    cells, cell_of = distinct_cells(setup.partition, rows)
    margin_cells, margin_cell_of = distinct_cells(margins, rows)
    labels = np.full(rows.n_rows, -1) if rows.labels is None else rows.labels.copy()
    unlabelled, labelled = np.flatnonzero(labels < 0), np.flatnonzero(labels >= 0)
    known = np.zeros((len(margin_cells.counts), k))
    if score:
        places = margin_cell_of[labelled], labels[labelled]
        np.add.at(known, places, verification_weights(rows, score.strata))

    layout, is_known, cell_of = margin_cells.layout, known.any(axis=0), cell_of[unlabelled]
    drawn, total = np.empty((len(states), N_STATES // LABEL_DRAWS, *prior.shape)), prior
    for state, histograms in zip(states, drawn, strict=True):
        chances = setup.emission_model.responsibilities(cells, state)
        labels[unlabelled] = draw_labels(chances.take(cell_of, axis=0), rng)
        by_cell = np.bincount(margin_cell_of * k + labels, minlength=known.size).reshape(-1, k)
        counts = margin_cells.indicators.T @ np.where(is_known, known, by_cell)
        rng.standard_gamma(prior + counts, out=histograms)
        histograms[:, : layout.n_samples] = state[: layout.n_samples]
        total = total + counts
    return normalised(margins, drawn.reshape(-1, *prior.shape)), layout.normalise(total)
