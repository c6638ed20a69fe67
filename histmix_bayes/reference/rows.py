"""Draws from a table with labelled rows, which neither its order nor its units change."""

from dataclasses import replace

import numpy as np

from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.reading.dataset import MOST_SORTED_VALUES
from histmix_bayes.reading.table import Column, Table


def canonical_columns(table: Table) -> list[Column]:
    """The columns in an order that neither their order, nor their origins and units, change.

    They are sorted by the mean of z³ (Σz + e · label)², where z is a standardised value: any
    statistic would do that tells the columns apart.
    """
    assert table.labels is not None
    counts = table.row_counts / table.row_counts.sum()

    def standardised(column: Column) -> Floats:
        seen = np.isfinite(column.values)
        values, weights = np.where(seen, column.values, 0), counts * seen
        values = values / (np.abs(values).max() or 1)
        values = (values - weights @ values / (weights.sum() or 1)) * seen
        return values / (np.sqrt(weights @ values**2) or 1)

    squares = counts * (sum(map(standardised, table.columns)) + np.e * table.labels) ** 2
    return sorted(
        table.columns, key=lambda column: np.round(squares @ standardised(column) ** 3, 8)
    )


def for_sorting(table: Table) -> Table:
    """The table with its `canonical_columns`, unless it is too large to be sorted by them."""
    if table.n_rows * len(table.columns) > MOST_SORTED_VALUES:
        return table
    return replace(table, columns=tuple(canonical_columns(table)))


def balanced_draw(table: Table, labelled: int, unlabelled: int, rng: np.random.Generator) -> Ints:
    """The row of each individual in a subsample that is stratified by class and by sample.

    The classes get equal parts of the limit `labelled`, and the samples of the limit `unlabelled`.
    """
    n_groups = np.array([len(table.sample_names) or 1, len(table.label_names)])
    sizes = np.maximum([unlabelled, labelled] // n_groups, 1).repeat(n_groups)
    return for_sorting(table).draw_individuals(sizes, rng, table.groups)
