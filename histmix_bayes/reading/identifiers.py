"""Find the columns that name or number the rows, and so measure nothing.

Every rule counts individuals, so a table of counts and its expanded rows are judged alike.
"""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtr, ndtri

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.limits import MAX_LEVELS
from histmix_bayes.reading.constants import MANY_VALUES, PROBED_ROWS
from histmix_bayes.reading.reasons import IDENTIFIER, REPEATING
from histmix_bayes.reading.table import Column, Table, probe


def identifiers(table: Table, chosen: Collection[Hashable] = ()) -> dict[Hashable, str]:
    """The identifiers, each with the reason. A table's only column is never one.

    Numbers that the user has `chosen` by name are measurements.
    """
    if len(table.columns) < 2:
        return {}
    found: dict[Hashable, str] = {}
    unordered: dict[Hashable, str] = {}
    for column in table.columns:
        if column.categories is not None:
            reason = _why_names(column, table, column.name in chosen)
        else:
            reason = None if column.name in chosen else _why_numbering(column, table)
        if reason:
            (unordered if _could_be_ranks(column, table) else found)[column.name] = reason
    if len(unordered) >= 3:  # a table of ranks
        return found
    measured = table.without(found | unordered)
    return found | {n: why for n, why in unordered.items() if not _correlates(table[n], measured)}


def group_sizes(column: Column, table: Table) -> Floats:
    """How many individuals have each of the column's values."""
    return np.bincount(pd.factorize(column.values)[0] + 1, table.counts)[1:].astype(float)


def is_balanced_design(sizes: NDArray[Any]) -> bool:
    """Whether groups are too few and large to be individuals, as 20 people of each age are."""
    return bool(len(sizes) <= MANY_VALUES and sizes.mean() >= 10)


def are_integers(values: Floats) -> bool:
    """Whether every observed value is an integer."""
    return all(
        np.array_equal(part, np.trunc(part), equal_nan=True) and not np.isinf(part).any()
        for part in (probe(values), values)
    )


def _why_names(column: Column, table: Table, chosen: bool) -> str | None:
    """The reason why a categorical column names the rows, or None if it does not.

    It needs eight values. They must hardly repeat (at most three individuals each, and fewer if the
    values are few or the dtype is categorical), or be more equally frequent than chance makes them.
    """
    if (n_levels := len(column.categories or ())) < 8:
        return None
    sizes = group_sizes(column, table)
    most_each = min(n_levels / 20, 1.2 if column.declared else 3)
    if sizes.mean() <= most_each or _is_key(column, table):
        return IDENTIFIER
    if chosen or column.declared:
        return None
    if sizes.var() < 0.6 * sizes.mean() and _repeats_evenly(sizes, n_levels):
        return REPEATING
    return IDENTIFIER if n_levels > MAX_LEVELS else None


def _why_numbering(column: Column, table: Table) -> str | None:
    """The reason why a numeric column numbers the rows, or None if it does not.

    It needs ten distinct integers. They must count up in four rows of five, or cover their range
    too evenly for chance.
    """
    some = probe(column.values)
    if not are_integers(some) or len(ties := np.bincount(pd.factorize(some)[0] + 1)[1:]) < 10:
        return None
    # An index counts up from 0 or 1, and starts again in each part of a stacked table.
    head, n_head = column.values[:PROBED_ROWS], table.row_counts[:PROBED_ROWS].sum()
    if np.count_nonzero(np.diff(head) == 1) >= 0.8 * n_head and np.nanmin(head) in (0, 1):
        return IDENTIFIER
    is_key = _is_key(column, table)  # in a table of counts, it then numbers the patterns
    if (is_balanced_design(ties) and not is_key) or not are_integers(column.values):
        return None
    sizes = group_sizes(column, table)
    sizes = np.ones(len(sizes)) if is_key else sizes
    span = np.nanmax(column.values) - np.nanmin(column.values) + 1
    if sizes.mean() < 1.5:
        return IDENTIFIER if _too_even(sizes, span) else None
    return REPEATING if _repeats_evenly(sizes, span) else None


def _repeats_evenly(sizes: Floats, span: float) -> bool:
    """Whether 20 or more groups are too equal in size for chance, and are no balanced design."""
    return len(sizes) >= 20 and not is_balanced_design(sizes) and _too_even(sizes, span)


def _too_even(sizes: Floats, span: float) -> bool:
    """Whether Pearson's χ² for equal frequencies of `span` values has a lower tail below 10⁻⁴.

    No distribution gives independent draws fewer ties than the uniform one does.
    """
    n = sizes.sum()
    return bool(chdtr(span - 1, max(span * (sizes @ sizes) / n - n, 0)) < 1e-4)


def _is_key(column: Column, table: Table) -> bool:
    """Whether rows that share this column's value are equal, in three or more columns."""
    if len(table.columns) < 3:
        return False
    for view in (probe, np.asarray):
        codes, distinct = pd.factorize(view(column.values))
        rows = np.flatnonzero(codes >= 0)
        example = np.empty(len(distinct), dtype=np.intp)
        example[codes[rows]] = rows
        for other in table.columns if len(rows) > len(distinct) else ():
            values = view(other.values)
            if not np.array_equal(values[rows], values[example[codes[rows]]], equal_nan=True):
                return False
    return True


def _could_be_ranks(column: Column, table: Table) -> bool:
    """Whether the values go no higher than the number of individuals, and are not sorted."""
    if column.categories is not None or np.nanmax(column.values) > table.n_individuals:
        return False
    steps = np.diff(column.values)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(min(rises, falls) > 0.1 * (rises + falls))


def _correlates(column: Column, others: Table) -> bool:
    """Whether its rank correlation with some other column is significant, at 1% in all."""
    if not others.columns:
        return False
    ranks: Any = pd.DataFrame([probe(c.values) for c in (column, *others.columns)]).T.rank()
    ranks = ((ranks - ranks.mean()) / ranks.std()).fillna(0).to_numpy()
    z = ranks[:, 0] @ ranks[:, 1:] / np.sqrt(len(ranks))
    return bool(np.abs(z).max() > -ndtri(0.005 / len(z)))
