"""Finds blocks: the most dependent columns are joined until the check passes."""

import math
from collections.abc import Hashable
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import rel_entr

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.ordering import in_order_of
from histmix_bayes.binning.partition import Block, Coordinate, Intervals, Partition
from histmix_bayes.fisher.identification import is_identified
from histmix_bayes.gibbs.driver import short_chain
from histmix_bayes.goodness_of_fit.independence import (
    LARGEST_BY_CHANCE,
    Check,
    check_fit,
    is_saturated,
)
from histmix_bayes.goodness_of_fit.residuals import Residuals, View
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats, Layout
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.responsibilities import responsibilities
from histmix_bayes.kernels.starts import start_from_responsibilities
from histmix_bayes.sensitivity.histograms import Optimum
from histmix_bayes.sensitivity.ranges import Alternative, Departure

_ROUNDS = 2
_MOST_PAIRS = 50  # to try in one round
_AS_STRONG = 0.8  # as a round's strongest pair, which distorts the fit and so implicates others


def with_blocks(fit: Optimum, check: Check, rng: np.random.Generator) -> Optimum | None:
    """The fit with the most dependent columns joined, if it passes the check."""
    for _ in range(_ROUNDS):
        partition, strongest = fit.partition, 0.0
        joined: set[Hashable] = set()
        for *pair, strength in check.table.head(_MOST_PAIRS).itertuples(index=False):
            if strength < _AS_STRONG * strongest or joined.intersection(pair):
                continue
            if trial := _joined(fit, partition, set(pair)):
                partition, strongest = trial, max(strongest, strength)
                joined.update(next(c.columns for c in trial.coordinates if pair[0] in c.columns))
        if not joined:
            break
        fit = fit.refit(partition, fit.memberships)
        check = check_fit(fit.binned, fit.state, rng)
    return fit if check.ok else None


def closest_pair(binned: Binned, state: Floats, rng: np.random.Generator) -> Alternative | None:
    """The two columns that agree most, as one block, weighted by how well that fits.

    Among a few tests, quite different pairs can explain the same misfit. Three tests fit exactly
    either way, and then the block weighs as far as that pair agrees better than any other.
    """
    singles, cells, k = binned.partition.coordinates, binned.cells, binned.k
    if len(singles) < 3:
        return None
    pairs, n_samples = list(combinations(range(len(singles)), 2)), cells.layout.n_samples
    tables = [_two_way(cells, a, b) for a, b in pairs]
    shared = [rel_entr(t, np.outer(t.sum(axis=1), t.sum(axis=0))).sum() + 1e-12 for t in tables]
    (a, b), table = pairs[np.argmax(shared)], tables[np.argmax(shared)]
    levels, others = cells.layout.column_levels, np.delete(range(len(singles)), [a, b])
    layout = replace(Layout.untied([table.size, *levels[others]]), n_samples=n_samples)
    both = (cells.codes[:, [a, b]] >= 0).all(axis=1)
    block = np.where(both, cells.codes[:, a] * levels[b] + cells.codes[:, b], -1)
    codes = np.column_stack([block, cells.codes[:, others]]).astype(np.int16)
    members = responsibilities(cells, state)[0]
    start = start_from_responsibilities(Cells(layout, codes, cells.counts, cells.samples), members)

    # What labels and priors say of one of the pair goes to the block as all rows would have it.
    told = cells.known_counts(k) + (
        0 if cells.user_prior is None else np.maximum(cells.user_prior - 1, 0)
    )
    each = [
        told[first : first + n] for first, n in zip(cells.layout.column_rows, levels, strict=True)
    ]
    paired = each[a][:, None] * (table / table.sum(axis=1, keepdims=True))[..., None]
    paired += each[b][None] * (table / table.sum(axis=0))[..., None]
    known = np.vstack([told[:n_samples], paired.reshape(-1, k), *(each[c] for c in others)])
    joined = Cells.count(layout, codes, cells.counts, cells.samples, known if known.any() else None)
    concentrations = Prior(bins=1 / k).concentrations(joined, k)
    if is_saturated(binned.partition.layout, k):
        weight = (1 - np.divide(*np.sort(shared)[-2:])) ** 4
    else:
        start = run_em(joined, start, concentrations, 1e-3, 200).state
        views = [View(c, c, np.arange(n_bins)) for c, n_bins in enumerate(layout.levels)]
        worst = Residuals(views, joined, start).measure(joined, start)[:2].max()
        weight = float(np.clip(LARGEST_BY_CHANCE - worst, 0, 1))
    if not weight:
        return None
    states = short_chain(joined, concentrations, start, rng, 2000, 2)
    pair = f"{singles[a].name} & {singles[b].name}"
    return Alternative(Departure.DEPENDENT_PAIR, weight, states[:, :n_samples], detail=pair)


def _two_way(cells: Cells, a: int, b: int) -> Floats:
    """The frequencies of two columns, in the rows that have both."""
    table = np.full(cells.layout.column_levels[[a, b]] + 1, 1e-9)
    np.add.at(table, tuple(cells.codes[:, [a, b]].T), cells.counts)
    return table[:-1, :-1] / table[:-1, :-1].sum()


def _joined(fit: Optimum, partition: Partition, pair: set[Hashable]) -> Partition | None:
    """The partition with these columns' coordinates made one, if the rows can bear that."""
    table, k = fit.sample.table, fit.binned.k
    one, other = (c for c in partition.coordinates if pair.intersection(c.columns))
    members = [c for c in fit.sample.own.coordinates if c.name in one.columns + other.columns]
    most_bins = math.sqrt(2 * table.n_rows / k)
    each = max(3, math.floor(most_bins ** (1 / len(members)) + 1e-9))
    block = Block.seen_in(table, tuple(_coarsen(member, each) for member in members))
    if not 2 <= block.n_bins <= most_bins or (block.encode(table) < 0).mean() > 0.5:
        return None
    coordinates = [block if c is one else c for c in partition.coordinates if c is not other]
    trial = fit.sample.partition(coordinates, "")
    shown = in_order_of(trial, fit.sample.names)[0].coordinates
    names = [str(c.name) for c in shown if isinstance(c, Block)]
    listed = "; ".join(names) if len(names) <= 3 else f"{len(names)} groups of columns"
    trial = replace(trial, description=f"blocks: {listed}")
    return trial if is_identified(trial.layout, k) else None


def _coarsen(member: Coordinate, n_bins: int) -> Coordinate:
    if not isinstance(member, Intervals) or member.n_bins <= n_bins:
        return member
    kept = np.linspace(0, member.n_bins, n_bins + 1).round().astype(int)
    return Intervals(member.name, member.edges[kept])
