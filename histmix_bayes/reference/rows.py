"""Bounded draws of individuals, which neither the rows' order nor their merging changes."""

import numpy as np

from histmix_bayes.kernels.layout import Ints
from histmix_bayes.reading.table import MOST_SORTED_VALUES, Table


def in_order(table: Table) -> Ints:
    """The rows' positions: the unlabelled ones sample by sample, and then class by class."""
    small = table.n_rows * len(table.columns) <= MOST_SORTED_VALUES
    keys = [column.values for column in table.columns] if small else []
    return np.lexsort(keys + [by for by in (table.samples, table.labels) if by is not None])


def some_rows(table: Table, labelled: int, new: int, rng: np.random.Generator) -> Ints:
    """A position for each individual drawn: at most so many in all classes, and in all samples.

    Classes get equal parts of their limit, and so do samples. Blank rows are never drawn.
    """
    assert table.labels is not None
    order = in_order(table)
    order = order[~table.blank[order]]
    own_sample = 0 if table.samples is None else table.samples[order]
    groups = np.where(table.labels[order] < 0, -1 - own_sample, table.labels[order])
    parts = labelled // len(table.label_names), new // (len(table.sample_names) or 1)
    drawn = []
    for rows in np.split(order, np.flatnonzero(np.diff(groups)) + 1):
        ends, most = table.row_counts[rows].cumsum(), parts[int(table.labels[rows[0]] < 0)]
        chosen = np.sort(rng.choice(ends[-1], min(max(most, 1), ends[-1]), replace=False))
        drawn.append(rows[np.searchsorted(ends, chosen, side="right")])
    return np.concatenate(drawn)
