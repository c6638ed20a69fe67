"""Whether missingness in a block depends on the block's columns, or on columns outside it."""

from collections.abc import Collection, Hashable

import numpy as np
from scipy import special

from histmix_bayes.binning.constants import DEFAULT_BINS
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading.constants import PROBED_ROWS
from histmix_bayes.reading.table import Column, Table

_MOST_VALUES = 2_000_000  # that are looked at


def missingness_depends_on_block(table: Table, block: Collection[Hashable]) -> bool:
    """Whether the column most associated with missing values in the block is itself in the block.

    Columns are correlated through the populations. So missingness that depends on one column is
    associated with all of them, but with that one most.
    """
    rows = max(PROBED_ROWS, _MOST_VALUES // len(table.columns))
    sample = table.without_design().subsample(rows, np.random.default_rng(0))
    indicators = [np.isnan(sample[name].values) for name in block]
    strongest = {True: 0.0, False: 0.0}
    for column in sample.columns:
        inside, groups = column.name in block, _groups(column)
        for missing in indicators:
            strongest[inside] = max(strongest[inside], _association(missing, groups))
    return strongest[True] > strongest[False]


def _groups(column: Column) -> Floats:
    """Each row's category or quantile bin, numbered from 0. NaN where it is missing."""
    seen = ~np.isnan(column.values)
    if column.categories or not seen.any():
        return column.values
    cuts = np.quantile(column.values[seen], np.arange(DEFAULT_BINS) / DEFAULT_BINS, method="lower")
    return np.where(seen, np.searchsorted(cuts, column.values), np.nan)


def _association(missing: np.ndarray, groups: Floats) -> float:
    """G² of the table of missingness by group, less its degrees of freedom."""
    seen = ~np.isnan(groups)
    bins = groups[seen].astype(int)
    counts = np.stack([np.bincount(bins, rows[seen]) for rows in (missing, ~missing)])
    if not counts.any(axis=1).all():
        return 0.0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(2 * special.rel_entr(counts, expected).sum() - counts.any(axis=0).sum() + 1)
