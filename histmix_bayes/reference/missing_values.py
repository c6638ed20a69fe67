"""Gives the labelled rows and every sample the same gaps, since gaps blur a score."""

from dataclasses import replace

import numpy as np

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading.table import Table
from histmix_bayes.reference.rows import canonical_columns, for_sorting


def with_even_gaps(table: Table, rng: np.random.Generator) -> Table:
    """Hides values at random, until each column is as full in the reference as in each sample.

    Otherwise a class would have one law of scores in the reference, and another in the new rows.
    """
    kept = {
        column.name: _kept(table, np.isnan(column.values)) for column in canonical_columns(table)
    }
    for name, chances in kept.items():
        if chances.min() == 1:
            continue
        order = for_sorting(table).row_order()
        hidden: np.ndarray = np.empty(table.n_rows, np.int64)
        hidden[order] = rng.binomial(table.row_counts[order], 1 - chances[_groups(table)[order]])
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


def _groups(table: Table) -> np.ndarray:
    """Each row's class, or else the number of classes and its sample."""
    assert table.labels is not None
    samples = 0 if table.samples is None else table.samples
    return np.where(table.labels < 0, len(table.label_names) + samples, table.labels)


def _kept(table: Table, gaps: np.ndarray) -> Floats:
    """The part of a column's values that each group keeps.

    Differences within chance stay, and so do those that the classes' own rates of gaps explain.
    """
    n_classes, n_groups = (
        len(table.label_names),
        len(table.label_names) + (len(table.sample_names) or 1),
    )
    if not gaps.any():
        return np.ones(n_groups)
    counts, groups = table.row_counts * ~table.blank, _groups(table)
    sizes = np.maximum(np.bincount(groups, counts, n_groups), 1)
    full = np.bincount(groups, counts * ~gaps, n_groups) / sizes
    usual = np.full(n_groups, np.average(full[:n_classes], weights=sizes[:n_classes]))
    errors = np.sqrt(np.maximum(usual * (1 - usual), full * (1 - full)) / sizes)
    own = np.clip(usual, full - 2 * errors, full + 2 * errors)[:n_classes]
    expected = np.clip(full, own.min() - errors, own.max() + errors)[n_classes:]
    ratios = (full[n_classes:] + 1e-12) / (expected + 1e-12)
    reference = min(ratios.min(), 1)
    return np.concatenate([np.full(n_classes, reference), reference / ratios])
