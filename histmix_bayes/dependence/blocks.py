"""Finds blocks: the most dependent columns are joined until the check passes."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from ..data.binned import is_identified
from ..data.partition import Block, Coordinate, Intervals, Partition
from ..data.table import Table
from .check import Check, check_fit
from .histograms import Optimum

_ROUNDS = 6
_PAIRS_TRIED = 50


def find_blocks(start: Optimum, rng: np.random.Generator) -> tuple[Optimum, Check]:
    """The fit with blocks (`start` itself if none can or need be made), and its check."""
    model, k = start.model, start.state.shape[1]
    singles = dict(zip(model.partition.names, model.partition.coordinates, strict=True))
    fit, check = start, check_fit(model.binned, start.state, rng)
    for _ in range(_ROUNDS):
        # One strong pair distorts the fit and so implicates others: join only the strongest now.
        coordinates, strongest = list(fit.model.partition.coordinates), 0.0
        joined: set[Hashable] = set()
        for first, second, strength in check.table.head(_PAIRS_TRIED).itertuples(index=False):
            pair = [c for c in coordinates if first in c.columns or second in c.columns]
            names = [name for name in singles if any(name in c.columns for c in pair)]
            if strength < 0.8 * strongest or joined.intersection(names):
                continue
            block = _join(model.sample.table, [singles[name] for name in names], k)
            if block is None:
                continue
            trial = [block if c is pair[0] else c for c in coordinates if c is not pair[1]]
            if _is_determined(trial, k):
                coordinates, strongest = trial, max(strongest, strength)
                joined.update(names)
        if not joined:
            break
        blocks = [str(c.name) for c in coordinates if isinstance(c, Block)]
        listed = "; ".join(blocks) if len(blocks) <= 3 else f"{len(blocks)} groups of columns"
        partition = Partition.untied(coordinates, f"blocks: {listed}")
        fit = model.recut(partition).from_members(fit.memberships)
        check = check_fit(fit.model.binned, fit.state, rng)
    return fit, check


def _join(table: Table, members: Sequence[Coordinate], k: int) -> Block | None:
    """A block with about as many bins as the rows can fill, or None if it would have far more."""
    affordable = float(np.clip(table.n_rows / (8 * k), 16, 100))
    each = max(3, math.floor(affordable ** (1 / len(members)) + 1e-9))
    block = Block.seen_in(table, tuple(_coarsen(member, each) for member in members))
    complete = (block.encode(table) >= 0).mean()
    return block if 2 <= block.n_bins <= 2 * affordable and complete >= 0.5 else None


def _coarsen(member: Coordinate, n_bins: int) -> Coordinate:
    if not isinstance(member, Intervals) or member.n_bins <= n_bins:
        return member
    kept = np.linspace(0, member.n_bins, n_bins + 1).round().astype(int)
    return Intervals(member.name, member.edges[kept])


def _is_determined(coordinates: Sequence[Coordinate], k: int) -> bool:
    """Kruskal's condition, on the coordinates gathered into three even groups."""
    cells = [1, 1, 1]
    for n_bins in sorted((c.n_bins for c in coordinates), reverse=True):
        cells[cells.index(min(cells))] *= n_bins
    layout = Partition.untied(coordinates, "").layout
    return sum(min(k, n) for n in cells) >= 2 * k + 2 and is_identified(layout, k)
