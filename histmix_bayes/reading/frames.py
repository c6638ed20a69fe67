"""Read the user's table into a `Table`, for fitting or for prediction."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from histmix_bayes.limits import MAX_INDIVIDUALS, MAX_LEVELS
from histmix_bayes.reading import screening
from histmix_bayes.reading.cautions import caution
from histmix_bayes.reading.columns import (
    RawColumn,
    as_categories,
    factorize,
    read_column,
    read_known_categories,
    read_numbers,
)
from histmix_bayes.reading.sources import Source, refuse_repeated_names
from histmix_bayes.reading.table import Column, Table

_COUNTS_MEANING = (
    "`counts` says how many individuals each row stands for, so each count must be a whole "
    "number, zero or more. Survey weights are not counts: they would misstate the sample size, "
    "and with it every interval."
)


def read_table(
    data: Any,
    *,
    columns: Iterable[Hashable] | None = None,
    counts: Any = None,
    labels: Any = None,
    missing: Any = None,
) -> Table:
    """Read a table for fitting, and leave out its useless columns with a warning.

    Parameters
    ----------
    data : data frame or array_like, shape (rows, columns)
        An array's columns are named 0, 1, ...
    columns : iterable of names, optional
        The columns to use, in this order. By default, all of them.
    counts, labels : array_like, shape (rows,), or a column's name, optional
        How many individuals each row stands for, and its population where that is known.

    Returns
    -------
    Table
        With a row for each input row. A row whose count is 0 is missing in every column.
    """
    source = Source(data)
    if source.n_rows == 0 or not source.names:
        raise ValueError(
            f"The table is empty: it has {source.n_rows} rows and {len(source.names)} columns."
        )
    chosen = None if columns is None else _chosen_names(source, columns)
    not_data = [name for name in (counts, labels) if name is not None and name in source]
    names = [name for name in (source.names if chosen is None else chosen) if name not in not_data]
    row_counts = None if counts is None else _read_counts(source.beside(counts, "counts"))
    live = None if row_counts is None or row_counts.all() else row_counts > 0

    def living(raw: RawColumn) -> RawColumn:
        return raw if live is None else raw.take(live)

    usable, dropped = _usable_columns(
        (living(source[name]) for name in names),
        row_counts if live is None or row_counts is None else row_counts[live],
        set(chosen or ()),
    )
    table = Table(tuple(_in_place(c, live) for c in usable), row_counts, dropped=dropped)
    if labels is None:
        return table
    known = _in_place(_read_labels(living(source.beside(labels, "labels"))), live)
    codes = np.nan_to_num(known.values, nan=-1).astype(np.int64)
    return replace(table, labels=codes, label_names=known.categories or ())


def read_new_rows(
    data: Any,
    known: Mapping[Hashable, tuple[Any, ...] | None],
    missing: Mapping[Hashable, tuple[Any, ...]] | None = None,
) -> Table:
    """Read rows for prediction, coded as the fitted columns were.

    Parameters
    ----------
    data : data frame or array_like, shape (rows, columns)
        Columns are found by name, and others are ignored. An array with just as many columns
        as were fitted is matched by position.
    known : mapping
        Each fitted column's categories, or None for a numeric column.
    """
    source = Source(data)
    by_position = source.is_array and len(source.names) == len(known)
    places = list(known)
    if by_position and not all(name in source for name in known):
        places = source.names
    source.require(places)
    columns = []
    for place, (name, categories) in zip(places, known.items(), strict=True):
        raw = replace(source[place], name=name)
        columns.append(
            Column(name, read_numbers(raw))
            if categories is None
            else read_known_categories(raw, categories)
        )
    return Table(tuple(columns))


def row_index(data: Any) -> pd.Index:
    """The table's own index, or the rows' positions where it has none."""
    source = Source(data)
    return pd.RangeIndex(source.n_rows) if source.own_index is None else source.own_index


def _chosen_names(source: Source, columns: Any) -> list[Hashable]:
    asked = [columns] if isinstance(columns, str | int) else list(columns)
    source.require(asked)
    refuse_repeated_names(asked)
    as_typed = {name: name for name in source.names}
    return [as_typed[name] for name in asked]


def _usable_columns(
    raws: Iterable[RawColumn], counts: screening.Counts, chosen: set[Hashable]
) -> tuple[list[Column], dict[Hashable, str]]:
    read = []
    dropped: dict[Hashable, str] = {}
    for raw in raws:
        try:
            column = read_column(raw)
        except ValueError:
            if not screening.named_as_identifier(raw.name):
                raise
            dropped[raw.name] = screening.IDENTIFIER  # such as 101, 102, "102b"
            continue
        if column is None:
            dropped[raw.name] = screening.DATE
        else:
            read.append(column)
    dropped |= screening.screen(read, counts, chosen)
    usable = [column for column in read if column.name not in dropped]
    reasons = " ".join(f"Column {name!r} is left out: {why}." for name, why in dropped.items())
    if len(usable) < 3:
        found = f" ({', '.join(repr(column.name) for column in usable)})" if usable else ""
        raise ValueError(
            f"At least three usable columns are needed, but there are {len(usable)}{found}. "
            "With fewer than 3, different shares fit the data equally well, so the populations "
            f"are not identified however many rows there are. {reasons}".strip()
        )
    for column in usable:
        if len(column.categories or ()) > MAX_LEVELS:
            raise ValueError(
                f"Column {column.name!r} has {len(column.categories or ()):,} categories, and "
                f"the limit is {MAX_LEVELS:,} levels. Group them, or leave the column out."
            )
    if dropped:
        caution(reasons)
    screening.caution_on_missing_codes(usable)
    return usable, dropped


def _read_counts(raw: RawColumn) -> NDArray[np.int64]:
    try:
        counts = read_numbers(raw)
    except ValueError as error:
        raise ValueError(f"{error} {_COUNTS_MEANING}") from None
    whole = np.rint(counts)
    with np.errstate(invalid="ignore"):
        valid = (whole >= 0) & (np.abs(counts - whole) < 1e-9)
    if not valid.all():
        row = int(valid.argmin())
        raise ValueError(f"The count at position {row} is {counts[row]:g}. {_COUNTS_MEANING}")
    total = whole.sum()
    if total == 0:
        raise ValueError("The table is empty: all `counts` are zero.")
    if total > MAX_INDIVIDUALS:
        raise ValueError(f"`counts` sum to {total:.3g}, past the limit of {MAX_INDIVIDUALS:.0e}.")
    return whole.astype(np.int64)


def _read_labels(raw: RawColumn) -> Column:
    codes, levels = factorize(raw)
    # This is scikit-learn's "unknown", unless it is one of the classes −1 and 1 among gaps.
    for unknown in {-1, "-1"} & set(levels):
        if (codes >= 0).all() or {0, "0"} & set(levels):
            values = np.where(
                codes == list(levels).index(unknown), np.nan, raw.values.astype(object)
            )
            return _read_labels(replace(raw, values=values))
    return as_categories(raw, codes, levels)


def _in_place(column: Column, live: NDArray[np.bool_] | None) -> Column:
    """Put back the rows whose count is 0, as missing."""
    if live is None:
        return column
    values = np.full(len(live), np.nan)
    values[live] = column.values
    return replace(column, values=values)
