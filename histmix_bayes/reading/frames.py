"""Read the user's table into a `Table`, for fitting or for prediction."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from histmix_bayes.limits import MAX_INDIVIDUALS, MAX_LEVELS
from histmix_bayes.reading import reasons, screening
from histmix_bayes.reading.cautions import caution
from histmix_bayes.reading.codes import codes_by_column, refuse_unnamed_codes
from histmix_bayes.reading.columns import (
    RawColumn,
    as_categories,
    factorize,
    read_column,
    read_known_categories,
    read_numbers,
)
from histmix_bayes.reading.constants import MOST_SCREENED_COLUMNS, SCREENED_ROWS
from histmix_bayes.reading.derived import computed_columns
from histmix_bayes.reading.identifiers import identifiers
from histmix_bayes.reading.long_form import repeating_identifier
from histmix_bayes.reading.rows import require_individuals
from histmix_bayes.reading.sources import Source, refuse_repeated_names
from histmix_bayes.reading.table import Column, Table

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
    design: Collection[Hashable] = ()  # the columns of covariates and of a survey's design
    in_sequences: bool = False  # then long form is expected, and one column may do

    @property
    def by_column(self) -> Hashable:
        """The name of the column of samples; None if there is none, or `by` is an array."""
        return self.by if isinstance(self.by, Hashable) else None

    def with_column_list(self) -> "Roles":
        """With `columns` as a list of names, unless it is None."""
        if self.columns is None:
            return self
        is_one = isinstance(self.columns, str | int)
        return self._replace(columns=[self.columns] if is_one else list(self.columns))


def read_table(
    data: Any,
    *,
    columns: Iterable[Hashable] | None = None,
    counts: Any = None,
    labels: Any = None,
    missing: Any = None,
    informed: Collection[Hashable] = (),
) -> Table:
    """Read a table for fitting, and leave out its unusable columns with a warning.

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
    """The usable columns of `source`, with the rows' counts and labels.

    `samples` numbers each row's sample. `appended` marks the rows that came from `labelled`, and
    `in_shares` says that they count in the shares. Rows of count 0 are not read, and come out as
    missing in every column.
    """
    source.require_cells()
    roles = roles.with_column_list()
    chosen = [] if roles.columns is None else _chosen_names(source, roles.columns)
    in_roles = (roles.counts, roles.labels, roles.by, *roles.design)
    not_data = [name for name in in_roles if name is not None and name in source]
    names = [n for n in (source.names if roles.columns is None else chosen) if n not in not_data]
    require_individuals(source, names + not_data)
    codes = codes_by_column(roles.missing, source)
    counts = None
    if roles.counts is not None:
        counts = _read_counts(source.column_for(roles.counts, "counts"))
    counted: Any = slice(None) if counts is None or counts.all() else counts > 0
    is_reference = None if appended is None else appended[counted]

    def counted_rows(raw: RawColumn) -> RawColumn:
        return replace(raw, values=raw.values[counted], missing=codes.get(raw.name, ()))

    read = {name: read_column(counted_rows(source[name])) for name in names}
    dates = {name: reasons.DATE for name, column in read.items() if column is None}
    table = Table(
        tuple(column or _numbered(counted_rows(source[name])) for name, column in read.items()),
        counts=None if counts is None else counts[counted],
        samples=None if samples is None else samples[counted],
    )
    table = _screened(table, dates, set(chosen), roles, is_reference, in_shares)
    refuse_unnamed_codes(table.columns, table.counts, roles.missing, binned=True)
    _require_usable(table, roles)
    table = Table(
        tuple(_with_all_rows(column, counted) for column in table.columns),
        counts=counts,
        dropped=table.dropped,
        missing={name: codes[name] for name in (*table.names, *roles.design) if codes.get(name)},
        n_appended=0 if appended is None else int(appended.sum()),
    )
    if roles.labels is None:
        return table
    labels = _read_labels(counted_rows(source.column_for(roles.labels, "labels")), is_reference)
    numbers = np.nan_to_num(_with_all_rows(labels, counted).values, nan=-1).astype(np.int64)
    return replace(table, labels=numbers, label_names=labels.categories or ())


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
    """The table's index, or the rows' positions where it has none."""
    source = Source(data)
    return pd.RangeIndex(source.n_rows) if source.index is None else source.index


def _chosen_names(source: Source, asked: list[Hashable]) -> list[Hashable]:
    """The names in `columns`, as the table spells them."""
    source.require(asked)
    refuse_repeated_names(asked)
    as_typed = {name: name for name in source.names}
    return [as_typed[name] for name in asked]


def _numbered(dates: RawColumn) -> Column:
    """Dates as codes. They are never data, but show long form, as in (patient, date, result)."""
    return Column(dates.name, pd.factorize(dates.values)[0].astype(float))


def _screened(
    unscreened: Table,
    dates: dict[Hashable, str],
    chosen: set[Hashable],
    roles: Roles,
    appended: NDArray[np.bool_] | None,
    in_shares: bool,
) -> Table:
    """The table less its unusable columns, each in `dropped` with its reason. Refuses long form."""

    def unless_informed(found: dict[Hashable, str]) -> dict[Hashable, str]:
        return {
            n: why for n, why in found.items() if n not in roles.informed or why == reasons.EMPTY
        }

    table = unscreened.without(dates)
    table = table.without(unless_informed(screening.uninformative(table)))
    table = table.without(unless_informed(identifiers(table, chosen)))
    for parts in (appended, table.samples):
        if parts is not None and table.columns and not chosen:
            table = table.without(unless_informed(screening.restarting_identifiers(table, parts)))
    if appended is not None and not in_shares:
        table = table.without(screening.markers_of_reference(table, appended))
    if table.samples is not None and not chosen:
        table = table.without(
            unless_informed(screening.constant_within_samples(table, table.samples))
        )
    table = table.without(unless_informed(screening.copies(table)))

    # Identifiers and dates stay in view, since they are what shows long form.
    keys = (reasons.IDENTIFIER, reasons.REPEATING, reasons.DATE)
    unscreened = unscreened.without({n: why for n, why in table.dropped.items() if why not in keys})
    if table.columns and 1 < len(unscreened.columns) <= MOST_SCREENED_COLUMNS:
        sample = unscreened.subsample(SCREENED_ROWS, np.random.default_rng(0), sort=False)
        if not roles.in_sequences:
            table = table.without(repeating_identifier(unscreened, sample, table.dropped, chosen))
        if len(table.columns) >= 3:
            # Labels can do without independence, so a classifier's probabilities may sum to one.
            labelled = roles.labels is not None
            table = table.without(computed_columns(sample.without(table.dropped), labelled))
    return table


def _require_usable(table: Table, roles: Roles) -> None:
    """Refuses too few columns or too many categories, and warns of the columns left out."""
    labelled = roles.labels is not None
    usable, left_out = table.columns, reasons.explained(table.dropped, roles.in_sequences)
    if roles.in_sequences and not usable:
        raise ValueError(f"No usable column is left. {left_out}".strip())
    one_will_do = labelled or roles.informed or roles.in_sequences or table.samples is not None
    if len(usable) < (1 if one_will_do else 3):
        found = f" ({', '.join(repr(column.name) for column in usable)})" if usable else ""
        raise ValueError(
            f"At least three usable columns are needed, but there are {len(usable)}{found}. "
            "With fewer than 3, different shares fit the data equally well, so the populations "
            "are not identified however many rows there are. Two will do in samples whose "
            f"shares differ, and one with labels of every class or priors. {left_out}".strip()
        )
    for column in usable:
        if len(column.categories or ()) > MAX_LEVELS:
            raise ValueError(
                f"Column {column.name!r} has {len(column.categories or ()):,} categories, and "
                f"the limit is {MAX_LEVELS:,} levels. Group them, or leave the column out."
            )
    if left_out and not roles.in_sequences:  # whose reader warns once it has accepted them
        caution(left_out)


def _read_counts(raw: RawColumn) -> NDArray[np.int64]:
    """(rows,): the counts, which must be whole numbers, zero or more."""
    try:
        counts = read_numbers(raw)
    except ValueError as error:
        raise ValueError(f"{error} {_COUNTS_MEANING}") from None
    rounded = np.rint(counts)
    with np.errstate(invalid="ignore"):
        valid = (rounded >= 0) & (np.abs(counts - rounded) < 1e-9)
    if not valid.all():
        row = int(valid.argmin())
        raise ValueError(f"The count at position {row} is {counts[row]:g}. {_COUNTS_MEANING}")
    total = rounded.sum()
    if total == 0:
        raise ValueError("The table is empty: all `counts` are zero.")
    if total > MAX_INDIVIDUALS:
        raise ValueError(f"`counts` sum to {total:.3g}, past the limit of {MAX_INDIVIDUALS:.0e}.")
    return rounded.astype(np.int64)


def _read_labels(raw: RawColumn, is_reference: NDArray[np.bool_] | None = None) -> Column:
    """The labels as categories. As in scikit-learn, −1 stands for an unknown label.

    But it is a class if it occurs in `labelled`, where every row has one. So it is too if other
    rows have missing labels and no class is 0, as with the classes −1 and 1.
    """
    codes, levels = factorize(raw)
    classes = set() if is_reference is None else {levels[c] for c in np.unique(codes[is_reference])}
    for unknown in {-1, "-1"} & set(levels) - classes:
        if (codes >= 0).all() or {0, "0"} & set(levels):
            values = np.where(codes == levels.index(unknown), np.nan, raw.values.astype(object))
            return _read_labels(replace(raw, values=values))
    return as_categories(raw, codes, levels)


def _with_all_rows(column: Column, counted: NDArray[np.bool_] | slice) -> Column:
    """The column with the rows of count 0 put back, as missing."""
    if isinstance(counted, slice):
        return column
    values = np.full(len(counted), np.nan)
    values[counted] = column.values
    return replace(column, values=values)
