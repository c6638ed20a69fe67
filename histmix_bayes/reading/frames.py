"""Read the user's table into a `Table`, for fitting or for prediction."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from histmix_bayes.limits import MAX_INDIVIDUALS, MAX_LEVELS
from histmix_bayes.reading import screening
from histmix_bayes.reading.cautions import caution
from histmix_bayes.reading.codes import named_codes, refuse_unnamed_codes
from histmix_bayes.reading.columns import (
    RawColumn,
    as_categories,
    factorize,
    read_column,
    read_known_categories,
    read_numbers,
)
from histmix_bayes.reading.derived import MOST_COLUMNS, computed_columns
from histmix_bayes.reading.identifiers import IDENTIFIER, identifiers
from histmix_bayes.reading.long_form import repeating_identifier
from histmix_bayes.reading.rows import require_individuals
from histmix_bayes.reading.sources import Source, refuse_repeated_names
from histmix_bayes.reading.table import Column, Table

_SAMPLE_ROWS = 20_000
_COUNTS_MEANING = (
    "`counts` says how many individuals each row stands for, so each count must be a whole "
    "number, zero or more. Survey weights are not counts: they would misstate the sample size, "
    "and with it every interval. Pass them as `survey_weights=`."
)


class Roles(NamedTuple):
    """The arguments of `fit` and `compare` that say what the columns are for."""

    columns: Any = None
    counts: Any = None
    labels: Any = None
    missing: Any = None
    by: Any = None
    informed: Collection[Hashable] = ()  # columns with a prior: one may do, even if it is constant
    aside: Collection[Hashable] = ()  # further columns that are not data

    @property
    def by_column(self) -> Hashable:
        return self.by if isinstance(self.by, Hashable) else None


def read_table(
    data: Any,
    *,
    columns: Iterable[Hashable] | None = None,
    counts: Any = None,
    labels: Any = None,
    missing: Any = None,
    informed: Collection[Hashable] = (),
) -> Table:
    """Read a table for fitting, and leave out its useless columns with a warning.

    The arguments are those of `fit`. The result has a row for each input row, and one whose count
    is 0 is missing in every column.
    """
    return read_source(Source(data), Roles(columns, counts, labels, missing, informed=informed))


def read_source(
    source: Source,
    roles: Roles,
    samples: NDArray[np.int16] | None = None,
    appended: NDArray[np.bool_] | None = None,
    in_shares: bool = False,
) -> Table:
    """`appended` marks the rows of `labelled`, and `in_shares` says that they are of the sample."""
    source.require_cells()
    columns, counts, labels, missing, by, _, aside = roles
    chosen = [] if columns is None else _chosen_names(source, columns)
    not_data = [
        name for name in (counts, labels, by, *aside) if name is not None and name in source
    ]
    names = [name for name in (source.names if columns is None else chosen) if name not in not_data]
    require_individuals(source, names + not_data)
    codes_of = named_codes(missing, source)
    row_counts = None if counts is None else _read_counts(source.column_for(counts, "counts"))
    live: Any = slice(None) if row_counts is None or row_counts.all() else row_counts > 0

    def living(raw: RawColumn) -> RawColumn:
        return replace(raw, values=raw.values[live], missing=codes_of.get(raw.name, ()))

    read = {name: read_column(living(source[name])) for name in names}
    dates = {name: screening.DATE for name, column in read.items() if column is None}
    table = Table(
        tuple(column or _numbered(living(source[name])) for name, column in read.items()),
        counts=None if row_counts is None else row_counts[live],
        samples=None if samples is None else samples[live],
    )
    new_and_old = None if appended is None else appended[live]
    table = _screened(table, dates, set(chosen), roles, new_and_old, in_shares)
    refuse_unnamed_codes(table.columns, table.counts, missing, binned=True)
    _require_usable(table, roles)
    table = Table(
        tuple(_in_place(column, live) for column in table.columns),
        counts=row_counts,
        dropped=table.dropped,
        missing={name: codes_of[name] for name in (*table.names, *aside) if codes_of.get(name)},
        n_appended=0 if appended is None else int(appended.sum()),
    )
    if labels is None:
        return table
    known = _in_place(
        _read_labels(living(source.column_for(labels, "labels")), appended, live), live
    )
    codes = np.nan_to_num(known.values, nan=-1).astype(np.int64)
    return replace(table, labels=codes, label_names=known.categories or ())


def read_new_rows(
    data: Any,
    known: Mapping[Hashable, tuple[Any, ...] | None],
    missing: Mapping[Hashable, tuple[Any, ...]] | None = None,
) -> Table:
    """Read rows for prediction, coded as the fitted columns were.

    `known` has each fitted column's categories, or None for a numeric one, and `missing` its codes.
    Columns are found by name. An array with as many columns as were fitted is matched by position.
    """
    source = data if isinstance(data, Source) else Source(data)
    by_position = source.is_array and len(source.names) == len(known)
    places = list(known)
    if by_position and not all(name in source for name in known):
        places = source.names
    source.require(places)
    columns = []
    for place, (name, categories) in zip(places, known.items(), strict=True):
        raw = replace(source[place], name=name, missing=tuple((missing or {}).get(name, ())))
        columns.append(
            Column(name, read_numbers(raw))
            if categories is None
            else read_known_categories(raw, categories)
        )
    return Table(tuple(columns))


def row_index(data: Any) -> pd.Index:
    """The table's own index, or the rows' positions where it has none."""
    source = Source(data)
    return pd.RangeIndex(source.n_rows) if source.index is None else source.index


def _chosen_names(source: Source, columns: Any) -> list[Hashable]:
    asked = [columns] if isinstance(columns, str | int) else list(columns)
    source.require(asked)
    refuse_repeated_names(asked)
    as_typed = {name: name for name in source.names}
    return [as_typed[name] for name in asked]


def _numbered(dates: RawColumn) -> Column:
    """Dates as codes. They are never data, but show long form, as in (patient, date, result)."""
    return Column(dates.name, pd.factorize(dates.values)[0].astype(float))


def _screened(
    whole: Table,
    dates: dict[Hashable, str],
    chosen: set[Hashable],
    roles: Roles,
    appended: NDArray[np.bool_] | None,
    in_shares: bool,
) -> Table:
    """The table less its useless columns, each in `dropped` with its reason. Refuses long form."""

    def unless_informed(reasons: dict[Hashable, str]) -> dict[Hashable, str]:
        return {n: why for n, why in reasons.items() if n not in roles.informed or "empty" in why}

    table = whole.without(dates)
    table = table.without(unless_informed(screening.uninformative(table)))
    table = table.without(unless_informed(identifiers(table, chosen)))
    for parts in (appended, table.samples):
        if parts is not None and table.columns and not chosen:
            table = table.without(unless_informed(screening.restarting_identifiers(table, parts)))
    if appended is not None and not in_shares:
        table = table.without(screening.labels_of_tables(table, appended))
    if table.samples is not None and not chosen:
        table = table.without(unless_informed(screening.labels_of_samples(table, table.samples)))
    table = table.without(unless_informed(screening.copies(table)))

    keys = {n for n, why in table.dropped.items() if why.startswith((IDENTIFIER, screening.DATE))}
    whole = whole.without({n: why for n, why in table.dropped.items() if n not in keys})
    if table.columns and 1 < len(whole.columns) <= MOST_COLUMNS:
        sample = whole.subsample(_SAMPLE_ROWS, np.random.default_rng(0), sort=False)
        table = table.without(repeating_identifier(whole, sample, table.dropped, chosen))
        if len(table.columns) >= 3:
            # Labels can do without independence, so a classifier's probabilities may sum to one.
            labelled = roles.labels is not None
            table = table.without(computed_columns(sample.without(table.dropped), labelled))
    return table


def _require_usable(table: Table, roles: Roles) -> None:
    """Refuses too few columns or too many categories, and warns of the columns left out."""
    labelled = roles.labels is not None
    usable, dropped = table.columns, table.dropped
    reasons = " ".join(f"Column {name!r} is left out: {why}." for name, why in dropped.items())
    if len(usable) < (1 if labelled or roles.informed or table.samples is not None else 3):
        found = f" ({', '.join(repr(column.name) for column in usable)})" if usable else ""
        raise ValueError(
            f"At least three usable columns are needed, but there are {len(usable)}{found}. "
            "With fewer than 3, different shares fit the data equally well, so the populations "
            "are not identified however many rows there are. Two will do in samples whose "
            f"shares differ, and one with labels of every class or priors. {reasons}".strip()
        )
    for column in usable:
        if len(column.categories or ()) > MAX_LEVELS:
            raise ValueError(
                f"Column {column.name!r} has {len(column.categories or ()):,} categories, and "
                f"the limit is {MAX_LEVELS:,} levels. Group them, or leave the column out."
            )
    if dropped:
        caution(reasons)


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


def _read_labels(raw: RawColumn, appended: Any = None, live: Any = None) -> Column:
    codes, levels = factorize(raw)
    certain = set() if appended is None else {levels[c] for c in np.unique(codes[appended[live]])}
    # This is scikit-learn's "unknown", unless it is one of the classes −1 and 1 among gaps, or
    # is in `labelled`, where every row has a class.
    for unknown in {-1, "-1"} & set(levels) - certain:
        if (codes >= 0).all() or {0, "0"} & set(levels):
            values = np.where(
                codes == list(levels).index(unknown), np.nan, raw.values.astype(object)
            )
            return _read_labels(replace(raw, values=values))
    return as_categories(raw, codes, levels)


def _in_place(column: Column, live: NDArray[np.bool_] | slice) -> Column:
    """Put back the rows whose count is 0, as missing."""
    if isinstance(live, slice):
        return column
    values = np.full(len(live), np.nan)
    values[live] = column.values
    return replace(column, values=values)
