"""Gives the labelled rows and every sample the same rates of missing values, which blur a score."""

from dataclasses import replace

import numpy as np

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading.table import Table
from histmix_bayes.reference.rows import canonical_columns, for_sorting


def with_equal_missingness(table: Table, rng: np.random.Generator) -> Table:
    """Hides values at random, until each column is as full in the reference as in each sample.

    Otherwise a class would have one law of scores in the reference, and another in a sample.
    """
    kept = {
        column.name: _kept(table, np.isnan(column.values)) for column in canonical_columns(table)
    }
    for name, chances in kept.items():
        if chances.min() == 1:
            continue
        order = for_sorting(table).row_order()
        hidden: np.ndarray = np.empty(table.n_rows, np.int64)
        hidden[order] = rng.binomial(table.row_counts[order], 1 - chances[table.groups[order]])
        if table.counts is not None:  # a row of individuals is split in two
            counts = np.concatenate([table.counts - hidden, hidden])
            rows = np.union1d(np.flatnonzero(counts), np.flatnonzero(table.counts == 0))
            hidden = rows >= table.n_rows
            table = replace(table.take(rows % table.n_rows), counts=counts[rows])
        blurred = replace(table[name], values=np.where(hidden, np.nan, table[name].values))
        table = replace(
            table, columns=tuple(blurred if c.name == name else c for c in table.columns)
        )
    return table


def _kept(table: Table, missing: np.ndarray) -> Floats:
    """The part of a column's values that each of `table.groups` keeps.

    Differences in the part that is observed stay if they are within chance, or if the classes'
    different rates of missing values explain them.
    """
    n_samples, n_classes = len(table.sample_names) or 1, len(table.label_names)
    n_groups, samples, classes = n_samples + n_classes, slice(n_samples), slice(n_samples, None)
    if not missing.any():
        return np.ones(n_groups)
    counts = table.row_counts * ~table.blank
    sizes = np.maximum(np.bincount(table.groups, counts, n_groups), 1)
    observed = np.bincount(table.groups, counts * ~missing, n_groups) / sizes
    usual = observed[classes] @ sizes[classes] / sizes[classes].sum()
    errors = np.sqrt(np.maximum(usual * (1 - usual), observed * (1 - observed)) / sizes)
    of_classes = np.clip(usual, observed - 2 * errors, observed + 2 * errors)[classes]
    expected = np.clip(observed, of_classes.min() - errors, of_classes.max() + errors)[samples]
    ratios = (observed[samples] + 1e-12) / (expected + 1e-12)
    in_reference = min(ratios.min(), 1)
    return np.concatenate([in_reference / ratios, np.full(n_classes, in_reference)])
