"""Finds blocks: the most dependent columns are joined until the check passes."""

import math
from collections.abc import Hashable, Sequence
from itertools import combinations

import numpy as np

from histmix_bayes.binning.partition import Block, Coordinate, Intervals, Partition
from histmix_bayes.checks.independence import Check, check_fit, misfit
from histmix_bayes.efficiency.identification import is_identified
from histmix_bayes.reading.table import Table
from histmix_bayes.repair.histograms import Optimum

type Pair = tuple[Hashable, Hashable]

_ROUNDS = 6
_MOST_PAIRS = 50  # to try in one round


def find_blocks(
    start: Optimum, singles: Partition, rng: np.random.Generator
) -> tuple[Optimum, Check]:
    """The fit with blocks (`start` itself if none can or need be made), and its check.

    `singles` has each column on its own.
    """
    fit, check = start, check_fit(start.model.binned, start.state, rng)
    for _ in range(_ROUNDS):
        # One strong pair distorts the fit and so implicates others: join only the strongest now.
        partition, strongest = fit.model.partition, 0.0
        joined: set[Hashable] = set()
        for first, second, strength in check.table.head(_MOST_PAIRS).itertuples(index=False):
            if strength < 0.8 * strongest or {first, second} & joined:
                continue
            if trial := _joined(start, partition, singles, (first, second)):
                partition, strongest = trial, max(strongest, strength)
                joined.update(next(c.columns for c in trial.coordinates if first in c.columns))
        if not joined:
            break
        fit = start.model.recut(partition).from_members(fit.memberships)
        check = check_fit(fit.model.binned, fit.state, rng)
    return fit, check


def single_blocks(first: Optimum, rng: np.random.Generator) -> list[Optimum]:
    """Each pair as the only block, fitted afresh, best first. Empty if pairs are too many.

    With few tests, a fit can take a dependent pair for the populations themselves. The check then
    blames the other pairs, so following it would never find the right block.
    """
    singles = first.model.partition
    if math.comb(len(singles.names), 2) > _MOST_PAIRS:
        return []
    trials = (_joined(first, singles, singles, pair) for pair in combinations(singles.names, 2))
    fits = [first.model.recut(trial).best(rng) for trial in trials if trial]
    return sorted(fits, key=lambda fit: misfit(fit.model.binned, fit.state))


def _joined(fit: Optimum, partition: Partition, singles: Partition, pair: Pair) -> Partition | None:
    """The partition with these columns' coordinates made one, if the rows can bear that."""
    k = fit.state.shape[1]
    one, other = (c for c in partition.coordinates if set(pair) & set(c.columns))
    members = [c for c in singles.coordinates if c.name in one.columns + other.columns]
    block = _block(fit.model.sample.table, members, k)
    if block is None:
        return None
    coordinates = [block if c is one else c for c in partition.coordinates if c is not other]
    names = [str(c.name) for c in coordinates if isinstance(c, Block)]
    listed = "; ".join(names) if len(names) <= 3 else f"{len(names)} groups of columns"
    trial = Partition.untied(coordinates, f"blocks: {listed}")
    return trial if _is_determined(trial, k) else None


def _block(table: Table, members: Sequence[Coordinate], k: int) -> Block | None:
    """A block with about as many bins as the rows can fill, or None if it would have far more."""
    affordable = float(np.clip(table.n_rows / (8 * k), 16, 100))
    each = max(3, math.floor(affordable ** (1 / len(members)) + 1e-9))
    block = Block.seen_in(table, tuple(_coarsen(member, each) for member in members))
    if not 2 <= block.n_bins <= 2 * affordable:
        return None
    return block if (block.encode(table) >= 0).mean() >= 0.5 else None


def _coarsen(member: Coordinate, n_bins: int) -> Coordinate:
    if not isinstance(member, Intervals) or member.n_bins <= n_bins:
        return member
    kept = np.linspace(0, member.n_bins, n_bins + 1).round().astype(int)
    return Intervals(member.name, member.edges[kept])


def _is_determined(partition: Partition, k: int) -> bool:
    """Kruskal's condition, on the coordinates gathered into three even groups."""
    cells = [1, 1, 1]
    for n_bins in sorted(partition.layout.levels, reverse=True):
        cells[cells.index(min(cells))] *= n_bins
    return sum(min(k, n) for n in cells) >= 2 * k + 2 and is_identified(partition.layout, k)
