"""Dependence within blocks, which are groups of columns that are modelled as one coordinate."""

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
from histmix_bayes.goodness_of_fit.constants import LARGEST_BY_CHANCE
from histmix_bayes.goodness_of_fit.independence import Check, check_fit, is_saturated
from histmix_bayes.goodness_of_fit.residuals import pair_deviates
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats, Layout
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.sensitivity.constants import JOINED_STRENGTH, JOINING_ROUNDS
from histmix_bayes.sensitivity.local_mode import LocalMode
from histmix_bayes.sensitivity.ranges import Alternative, Departure

_MOST_PAIRS = 50  # to try in one round


def with_blocks(fit: LocalMode, check: Check, rng: np.random.Generator) -> LocalMode | None:
    """The fit with the most dependent pairs of columns joined, if it then passes the check."""
    for _ in range(JOINING_ROUNDS):
        partition, strongest = fit.partition, 0.0
        joined: set[Hashable] = set()
        for *pair, strength in check.table.head(_MOST_PAIRS).itertuples(index=False):
            if strength < JOINED_STRENGTH * strongest or joined.intersection(pair):
                continue
            if trial := _joined(fit, partition, set(pair)):
                partition, strongest = trial, max(strongest, strength)
                joined.update(next(c.columns for c in trial.coordinates if pair[0] in c.columns))
        if not joined:
            break
        fit = fit.refit(partition, fit.responsibilities)
        check = check_fit(fit.binned, fit.state, rng)
    return fit if check.ok else None


def closest_pair(binned: Binned, state: Floats, rng: np.random.Generator) -> Alternative | None:
    """The model in which the two columns with the most mutual information are one block.

    Among a few tests, quite different pairs can explain the same misfit. The weight falls from 1 to
    0 over the last standard error before this model's worst residual is beyond chance. If any table
    fits, as with three yes/no tests, the weight is (1 − I₂ / I₁)⁴ for the two largest informations.
    """
    coordinates, k, n_samples = binned.partition.coordinates, binned.k, binned.layout.n_samples
    if len(coordinates) < 3:
        return None
    pairs = list(combinations(range(len(coordinates)), 2))
    tables = [_two_way(binned.cells, a, b) for a, b in pairs]
    informations = [rel_entr(t, np.outer(t.sum(1), t.sum(0))).sum() + 1e-12 for t in tables]
    (a, b), table = pairs[np.argmax(informations)], tables[np.argmax(informations)]

    others = np.delete(range(len(coordinates)), [a, b])
    block = Block((coordinates[a], coordinates[b]), np.argwhere(np.ones(table.shape)))
    partition = Partition(
        (block, *(coordinates[c] for c in others)), tuple(range(1 + len(others))), ""
    )
    first, second = binned.codes[:, a], binned.codes[:, b]
    in_block = np.where((first < 0) | (second < 0), -1, first * table.shape[1] + second)
    codes = np.column_stack([in_block, binned.codes[:, others]]).astype(np.int16)
    cells = replace(binned, partition=partition, codes=codes, user_prior=None).cells

    shares, bins = _by_column(binned.layout, state)
    product = (bins[a][:, None] * bins[b]).reshape(-1, k)
    start = np.vstack([shares, product, *(bins[c] for c in others)])
    if binned.user_prior is not None:
        # A prior counts as rows, whose value in the other column is spread as that of all rows is.
        shares, bins = _by_column(binned.layout, np.maximum(binned.user_prior - 1, 0))
        spread = bins[a][:, None] * (table / table.sum(axis=1, keepdims=True))[..., None]
        spread += bins[b] * (table / table.sum(axis=0))[..., None]
        as_rows = np.vstack([shares, spread.reshape(-1, k), *(bins[c] for c in others)])
        cells = replace(cells, known=cells.known_counts(k) + as_rows)

    concentrations = Prior(bins=1 / k).concentrations(cells, k)
    start = run_em(cells, start, concentrations, 1e-3, 200).state
    if is_saturated(binned.partition.layout, k):
        weight = (1 - np.divide(*np.sort(informations)[-2:])) ** 4
    else:
        worst = pair_deviates(partition, cells, start).max()
        weight = float(np.clip(LARGEST_BY_CHANCE - worst, 0, 1))
    if not weight:
        return None
    states = short_chain(cells, concentrations, start, rng, 2000, 2)
    return Alternative(
        Departure.DEPENDENT_PAIR, weight, states[:, :n_samples], detail=str(block.name)
    )


def _two_way(cells: Cells, a: int, b: int) -> Floats:
    """The joint frequencies of two columns, in the rows that have both."""
    table = np.full(cells.layout.column_levels[[a, b]] + 1, 1e-9)
    np.add.at(table, tuple(cells.codes[:, [a, b]].T), cells.counts)
    return table[:-1, :-1] / table[:-1, :-1].sum()


def _by_column(layout: Layout, state: Floats) -> tuple[Floats, list[Floats]]:
    """A state's (samples, k) weights, and each column's (bins, k) histograms."""
    spans = zip(layout.column_rows, layout.column_levels, strict=True)
    return state[: layout.n_samples], [state[start : start + n] for start, n in spans]


def _joined(fit: LocalMode, partition: Partition, pair: set[Hashable]) -> Partition | None:
    """The partition with these columns' coordinates made one block, if the rows allow that.

    A block has at most √(2n / k) bins, must be observed in half of the rows, and must leave the
    model identified.
    """
    table, k = fit.rows.table, fit.binned.k
    one, other = (c for c in partition.coordinates if pair.intersection(c.columns))
    parts = [c for c in fit.rows.initial_bins.coordinates if c.name in one.columns + other.columns]
    most_bins = math.sqrt(2 * table.n_rows / k)
    each = max(3, math.floor(most_bins ** (1 / len(parts)) + 1e-9))
    block = Block.seen_in(table, tuple(_coarsen(part, each) for part in parts))
    if not 2 <= block.n_bins <= most_bins or (block.encode(table) < 0).mean() > 0.5:
        return None
    coordinates = [block if c is one else c for c in partition.coordinates if c is not other]
    trial = fit.rows.partition(coordinates)
    shown = in_order_of(trial, fit.rows.names)[0].coordinates
    names = [str(c.name) for c in shown if isinstance(c, Block)]
    listed = "; ".join(names) if len(names) <= 3 else f"{len(names)} groups of columns"
    trial = replace(trial, description=f"blocks: {listed}")
    return trial if is_identified(trial.layout, k) else None


def _coarsen(column: Coordinate, n_bins: int) -> Coordinate:
    """With neighbouring intervals merged, so that there are at most `n_bins`."""
    if not isinstance(column, Intervals) or column.n_bins <= n_bins:
        return column
    kept = np.linspace(0, column.n_bins, n_bins + 1).round().astype(int)
    return Intervals(column.name, column.edges[kept])
