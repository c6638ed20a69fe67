"""Several samples, or a sample and its reference, read as one table with one set of categories."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from histmix_bayes.limits import MAX_SHARES, read_k
from histmix_bayes.reading.codes import codes_of
from histmix_bayes.reading.columns import RawColumn, abridged, factorize
from histmix_bayes.reading.frames import Roles, read_source
from histmix_bayes.reading.rows import require_individuals
from histmix_bayes.reading.sources import Source
from histmix_bayes.reading.table import Table


def are_samples(data: Any) -> bool:
    """Whether this maps names to tables, and not to columns."""
    return isinstance(data, Mapping) and all(
        isinstance(each, Mapping) or len(getattr(each, "shape", ())) == 2 for each in data.values()
    )


def read_samples(
    samples: Any, roles: Roles, labelled: Any = None, labels_in_shares: bool | None = False
) -> Table:
    """Read a mapping or a list of tables, or one table whose column `by` names the samples.

    Columns are matched by name, and categories by value.
    """
    roles = roles.with_column_list()
    if roles.by is not None:
        source = Source(samples)
        of_row, names = samples_of_rows(source.column_for(roles.by, "by"), roles.missing)
        _require_samples(names)
    else:
        if isinstance(samples, list | tuple):
            samples = dict(enumerate(samples))
        names = list(samples) if isinstance(samples, Mapping) else []
        _require_samples(names)
        sources = {name: _source(name, data) for name, data in samples.items()}
        of_row = np.repeat(np.arange(len(names)), [each.n_rows for each in sources.values()])
        source = _stacked(sources, roles)
        roles = roles._replace(counts=_stacked_argument(sources, roles.counts, "counts"))
        if labelled is None:
            roles = roles._replace(labels=_stacked_argument(sources, roles.labels, "labels"))
    if labelled is not None and labels_in_shares:
        raise ValueError("`labelled` is in no sample, so it cannot count in `labels_in_shares`.")
    source, roles, appended = _with_reference(source, roles, labelled)
    # A row of no sample gets the number after the last sample's.
    of_row = np.pad(of_row, (0, source.n_rows - len(of_row)), constant_values=-1)
    of_row = np.where(of_row < 0, len(names), of_row).astype(np.int16)
    table = read_source(source, roles, of_row, appended)
    return _in_samples(table, of_row, names, bool(labels_in_shares))


def _in_samples(
    table: Table, of_row: NDArray[np.int16], names: list[Hashable], in_shares: bool
) -> Table:
    """The table with its rows' samples.

    Labelled rows of no sample are only a reference. So is a sample whose rows are all labelled,
    unless those count in the shares.
    """
    known = np.zeros(table.n_rows, bool) if table.labels is None else table.labels >= 0
    if (stray := (of_row == len(names)) & (in_shares | ~known) & (table.row_counts > 0)).any():
        raise ValueError(
            f"There is no sample at position {stray.argmax()}. Fill in `by`, or remove the row. "
            "Only a labelled row needs none, and only without `labels_in_shares`."
        )
    n_rows = np.bincount(of_row, ~table.blank, len(names))
    n_unlabelled = np.bincount(of_row, ~table.blank & ~known, len(names))
    for name, n in zip(names, n_rows, strict=False):
        if n == 0:
            raise ValueError(f"Sample {name!r} has no individual with a value in {table.names}.")
    kept = np.flatnonzero((n_rows if in_shares else n_unlabelled)[: len(names)])
    if len(kept) < 2:
        raise ValueError(
            "Fewer than two samples have unlabelled rows, so there is nothing to compare. For one "
            "sample and a labelled reference, call `fit(sample, labelled=reference, labels=...)`."
        )
    place = np.zeros(len(names) + 1, np.int16)  # the reference counts in no sample's shares
    place[kept] = np.arange(len(kept))
    return replace(table, samples=place[of_row], sample_names=tuple(names[s] for s in kept))


def read_with_reference(data: Any, roles: Roles, labelled: Any, in_shares: bool = False) -> Table:
    """Read one sample with the rows of `labelled`, if there are any, below it."""
    source = Source(data if labelled is None else as_table(data))
    if labelled is not None:
        source.require_cells()
        require_individuals(source, source.names)
    source, roles, appended = _with_reference(source, roles.with_column_list(), labelled)
    return read_source(source, roles, appended=appended, in_shares=in_shares)


def populations_in(table: Table, k: Any) -> int:
    """The argument k, which by default is the number of labelled classes."""
    if k is None and len(table.label_names) < 2:
        raise ValueError("Give k, the number of populations, or `labels` of two or more classes.")
    k = read_k(len(table.label_names) if k is None else k)
    if (n := len(table.sample_names)) * k > MAX_SHARES:
        raise ValueError(
            f"{n:,} samples of {k} populations have {n * k:,} shares, past the limit of "
            f"{MAX_SHARES:,}. Compare them in groups."
        )
    return k


def as_table(data: Any) -> Any:
    """A plain sequence of values is one column."""
    if isinstance(data, pd.Series) and data.name is None:
        data = data.to_numpy()
    is_flat = isinstance(data, list | np.ndarray) and len(data) and np.ndim(data[0]) == 0
    named = is_flat and (isinstance(data[0], Mapping | np.void))
    return pd.DataFrame({0: data}) if is_flat and not named else data


def _with_reference(
    new: Source, roles: Roles, labelled: Any
) -> tuple[Source, Roles, NDArray[np.bool_] | None]:
    """The new rows with those of `labelled` below them, on the new rows' columns.

    With that come the roles, whose counts and labels are then arrays, and a mask of the added rows.
    """
    if labelled is None:
        return new, roles, None
    counts, labels = roles.counts, roles.labels
    with _prefixed("In `labelled`:"):
        old = Source(as_table(labelled))
        old.require_cells()
        if labels is None:
            raise ValueError("`labels` must name the column that holds its classes.")
        classes = old.column_for(labels, "labels")
        if (unknown := factorize(classes)[0] < 0).any():
            raise ValueError(
                f"The row at position {unknown.argmax()} has no class in {classes.name!r}: "
                f"{classes.values[unknown.argmax()]!r} is read as missing. Give it one, or remove "
                "the row."
            )
        if new.is_array and old.is_array:  # whose columns are matched by position
            if labels in old and len(old.names) > len(new.names):
                old, labels = Source(np.delete(as_table(labelled), labels, axis=1)), classes.values
            if len(old.names) != len(new.names):
                raise ValueError(
                    f"There are {len(old.names)} columns for {len(new.names)} in the new rows."
                )
    not_data = [n for n in (counts, labels, roles.by, *roles.design) if isinstance(n, str | int)]
    names = [name for name in roles.columns or new.names if name not in not_data]
    new.require(names)
    with _prefixed("In `labelled`:", "Choose the columns that both tables have with `columns=`."):
        old.require(names)
    with _prefixed("In `labelled`:"):
        require_individuals(old, names)
    stacked = pd.DataFrame({name: joined([new[name], old[name]]) for name in names}, copy=False)
    if counts is not None:  # a table without the column has one individual a row
        ones = [RawColumn(counts, np.ones(part.n_rows)) for part in (new, old)]
        above = ones[0] if counts in old and counts not in new else new.column_for(counts, "counts")
        counts = joined([above, old[counts] if counts in old else ones[1]])
    labels = joined([new[labels] if labels in new else _unknown(new), classes])
    appended = np.arange(new.n_rows + old.n_rows) >= new.n_rows
    return Source(stacked), roles._replace(counts=counts, labels=labels), appended


def _require_samples(names: Sequence[Hashable]) -> None:
    if len(names) < 2:
        raise ValueError(
            "A comparison needs two or more samples. Map their names to their tables, as in "
            "{'before': a, 'after': b}, or give one table and `by=`, the column that names them."
        )
    if 2 * len(names) > MAX_SHARES:
        raise ValueError(f"{len(names):,} samples are past the limit of {MAX_SHARES // 2:,}.")
    if len({str(name) for name in names}) < len(names):
        raise ValueError(f"Two samples' names print alike: {abridged(names)}.")


def samples_of_rows(raw: RawColumn, missing: Any) -> tuple[NDArray[Any], list[Hashable]]:
    """Each row's sample, or -1 if it has none; and the samples' names.

    Those are as typed, less outer spaces, in order of first appearance.
    """
    codes, typed = pd.factorize(pd.Series(raw.values))
    if raw.time_zone:
        typed = typed.tz_localize("UTC").tz_convert(raw.time_zone)
    names = pd.Series([n.strip() if isinstance(n, str) else n for n in typed], dtype=object)
    merged, names = pd.factorize(names.mask(names.isin(["", *codes_of(missing, raw.name)])))
    plain = [name.item() if isinstance(name, np.generic) else name for name in names]
    return np.append(merged, -1)[codes], plain


@contextmanager
def _prefixed(subject: str, advice: str = "") -> Iterator[None]:
    """Puts `subject` before the message of a ValueError, and `advice` after it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{subject} {error} {advice}".strip()) from None


def _source(name: Hashable, data: Any) -> Source:
    with _prefixed(f"Sample {name!r}:"):
        source = Source(data)
        source.require_cells()
        require_individuals(source, source.names)
    return source


def _stacked(sources: Mapping[Hashable, Source], roles: Roles) -> Source:
    """The samples below each other. One with no labelled row may lack the column of labels."""
    present = dict.fromkeys(name for source in sources.values() for name in source.names)
    in_roles = [
        n for n in (roles.counts, roles.labels) if isinstance(n, str | int) and n in present
    ]
    wanted = [*(roles.columns or present), *in_roles]
    optional = [roles.labels] if isinstance(roles.labels, str | int) else []
    for name, source in sources.items():
        with _prefixed(
            f"Sample {name!r}:", "Choose the columns that all samples have with `columns=`."
        ):
            source.require([c for c in wanted if c not in optional])
    parts = {c: [s[c] if c in s else _unknown(s) for s in sources.values()] for c in wanted}
    return Source(pd.DataFrame({c: joined(parts[c]) for c in parts}, copy=False))


def _unknown(source: Source) -> RawColumn:
    return RawColumn("labels", np.full(source.n_rows, None))


def joined(parts: list[RawColumn]) -> pd.Series:
    """These columns end to end. The result is categorical if any of them is."""
    kinds = {part.values.dtype.kind for part in parts}
    alike = len(kinds) == 1 or kinds <= set("biuf")
    values = np.concatenate([p.values if alike else p.values.astype(object) for p in parts])
    if not any(part.categorical for part in parts):
        return pd.Series(values, dtype=object if values.dtype.kind == "O" else None, copy=False)
    orders = sorted((p.levels for p in parts if p.ordered), key=len, reverse=True)
    levels = pd.Series([*(level for order in orders for level in order), *pd.unique(values)])
    return pd.Series(pd.Categorical(values, levels.dropna().unique(), ordered=bool(orders)))


def _stacked_argument(sources: Mapping[Hashable, Source], given: Any, role: str) -> Any:
    """The argument `counts` or `labels` for the stacked rows: a column's name, or one series."""
    if given is None or isinstance(given, str | int):
        return given
    needed = set(sources) if role == "counts" else set()
    if not isinstance(given, Mapping) or not needed <= set(given) <= set(sources):
        raise ValueError(f"{role} must be a column's name, or map every sample's name to an array.")
    parts = []
    for name, source in sources.items():
        with _prefixed(f"Sample {name!r}:"):
            if given.get(name) in source:
                raise ValueError(f"To use a column, pass its name alone as `{role}`.")
            parts.append(
                source.column_for(given[name], role) if name in given else _unknown(source)
            )
    return joined(parts)
