"""What the gaps in a block's columns go with: the block's other columns, or columns outside it."""

from collections.abc import Collection, Hashable

import numpy as np
from scipy import special

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading.table import Column, Table

_MOST_VALUES = 2_000_000
_GROUPS = 8


def gaps_follow_members(table: Table, members: Collection[Hashable]) -> bool:
    """Whether the members' gaps go more with another member than with any other column.

    Columns of one population resemble each other, so gaps that follow one column go with all of
    them a little, but with that one most.
    """
    rows = max(2000, _MOST_VALUES // len(table.columns))
    sample = table.without_design().subsample(rows, np.random.default_rng(0))
    gaps = {name: np.isnan(sample[name].values) for name in members}
    strongest = {True: 0.0, False: 0.0}
    for column in sample.columns:
        inside, groups = column.name in members, _groups(column)
        for missing in gaps.values():
            strongest[inside] = max(strongest[inside], _association(missing, groups))
    return strongest[True] > strongest[False]


def _groups(column: Column) -> Floats:
    """The column's categories, or else its octiles, numbered from 0. NaN where it is missing."""
    seen = ~np.isnan(column.values)
    if column.categories or not seen.any():
        return column.values
    cuts = np.quantile(column.values[seen], np.arange(_GROUPS) / _GROUPS, method="lower")
    return np.where(seen, np.searchsorted(cuts, column.values), np.nan)


def _association(missing: np.ndarray, groups: Floats) -> float:
    """The likelihood-ratio statistic of their table, less what chance would give."""
    seen = ~np.isnan(groups)
    bins = groups[seen].astype(int)
    counts = np.stack([np.bincount(bins, side[seen]) for side in (missing, ~missing)])
    if not counts.any(axis=1).all():
        return 0.0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(2 * special.rel_entr(counts, expected).sum() - counts.any(axis=0).sum() + 1)
