"""Find the columns that say nothing about populations: empty, constant, IDs, dates and copies.

Every rule counts individuals and ignores the order of the rows, so a table of counts and its
expanded rows are screened alike. A small probe of the rows clears ordinary columns, so a long
table is not read in full.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import entr

from histmix_bayes.reading.cautions import caution
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.table import Column, Counts, Table

DATE = "it holds dates or times"
IDENTIFIER = "it looks like an identifier"

_TICKS = 'it is constant but for blanks; if a blank means "no", fill the blanks, as with fillna(0)'
_PROBE_ROWS = 2048
_FEWEST_IDENTIFIERS = 8
_SURPRISE_OF_IDENTIFIER = 9.0  # minus the log chance that measured integers show no tie
_SURPRISE_OF_COPY = 25.0  # minus the log chance that an unrelated column agrees in every row
_FEWEST_DISAGREEMENTS = 12  # with every other column: accurate tests agree by chance


def screen(
    columns: Sequence[Column], counts: Counts, chosen: Collection[Hashable] = ()
) -> dict[Hashable, str]:
    """The useless columns, each with the reason. `counts` are positive.

    A column that the user has `chosen` is not dropped for holding consecutive integers.
    Three columns of such integers in different orders are ranks.
    """
    useless: dict[Hashable, str] = {}
    for column in columns:
        if reason := _why_useless(column, columns, counts):
            useless[column.name] = reason
    serial = [c for c in columns if c.name not in useless and _is_serial_number(c, columns)]
    if len(_alike(serial, columns, np.asarray)) < 3:
        for column in serial:
            if column.name not in chosen:
                useless[column.name] = f"{IDENTIFIER}; choose it by name if it is a measurement"
    return useless | _copies([c for c in columns if c.name not in useless], counts)


def restarting_identifiers(table: Table, parts: NDArray[Any]) -> dict[Hashable, str]:
    """Numbering that starts again in each part of a stacked table."""
    largest = table.take(parts == np.bincount(parts).argmax())
    reasons = screen(largest.columns, largest.counts)
    return {name: why for name, why in reasons.items() if why.startswith(IDENTIFIER)}


def labels_of_samples(table: Table, samples: NDArray[np.int16]) -> dict[Hashable, str]:
    """What only shows sample by sample: numbering that restarts, and the samples' own names.

    A column that names the sample would pass for a perfect marker of populations.
    """
    useless = restarting_identifiers(table, samples)
    for column in table.columns:
        if not varies_within(column.values, samples):
            useless[column.name] = "it is constant within each sample"
    return useless


def labels_of_tables(table: Table, appended: NDArray[np.bool_]) -> dict[Hashable, str]:
    """Columns that only tell the reference from the new rows. Two codings of one are refused."""
    useless, advice = {}, "if rows were verified because of it, pass `labels_in_shares=True`"
    for column in table.columns:
        new, old = (_observed(column.values[part]) for part in (~appended, appended))
        if not (len(new) and len(old)) or (len(set(_probe(old))) > 1 and not column.categories):
            continue
        if np.ptp(new) == np.ptp(old) == 0 and new[0] != old[0]:
            useless[column.name] = (
                f"it has one value in `labelled` and another in the rest; {advice}"
            )
        elif column.categories and min(len(new), len(old)) >= 20 and not np.isin(new, old).any():
            ours, theirs = ([column.categories[int(m)] for m in np.unique(v)] for v in (new, old))
            raise ValueError(
                f"Column {column.name!r} holds {abridged(ours)} in the new rows, but "
                f"{abridged(theirs)} in `labelled`. Code it alike in both, or leave it out; "
                f"{advice}."
            )
    return useless


def varies_within(values: NDArray[np.float64], groups: NDArray[Any]) -> bool:
    grouped = pd.Series(values).groupby(groups)
    return bool((grouped.min() < grouped.max()).any())


def _probe[T: np.generic](values: NDArray[T]) -> NDArray[T]:
    return values[:: max(1, len(values) // _PROBE_ROWS)]


def _observed(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values[~np.isnan(values)]


def are_whole(values: NDArray[np.float64]) -> bool:
    return all(
        np.array_equal(part, np.trunc(part), equal_nan=True) and not np.isinf(part).any()
        for part in (_probe(values), values)
    )


def _why_useless(column: Column, columns: Sequence[Column], counts: Counts) -> str | None:
    values = column.values
    if len(np.unique(_observed(_probe(values)))) < 2:
        observed = _observed(values)
        if len(observed) == 0:
            return "it is empty"
        if (observed == observed[0]).all():
            return "it is constant" if len(observed) == len(values) else _TICKS
    if column.categories is not None:
        return IDENTIFIER if _is_text_identifier(column, columns, counts) else None
    return DATE if all(map(_are_yyyymmdd, (_probe(values), values))) else None


def _are_yyyymmdd(values: NDArray[np.float64]) -> bool:
    values = _observed(values)
    if not ((values > 1900_00_00) & (values < 2100_00_00)).all():
        return False
    return bool(np.isin(values // 100 % 100, range(1, 13)).all()) and bool(
        np.isin(values % 100, range(1, 32)).all()
    )


def _is_text_identifier(column: Column, columns: Sequence[Column], counts: Counts) -> bool:
    n_levels = len(column.categories or ())
    if n_levels < _FEWEST_IDENTIFIERS:
        return False
    present = ~np.isnan(column.values)
    n_individuals = present.sum() if counts is None else counts[present].sum()
    hardly_repeats = n_levels > 20 and n_individuals <= (1.2 if column.declared else 3) * n_levels
    return bool(hardly_repeats) or _is_key(column, columns)


def _is_serial_number(column: Column, columns: Sequence[Column]) -> bool:
    """Integers that name the rows, packed too closely to have avoided ties by chance."""
    probe = _probe(column.values)
    if column.categories is not None or not are_whole(probe):
        return False
    if len(np.unique(probe)) < _FEWEST_IDENTIFIERS or not _is_key(column, columns):
        return False
    if not are_whole(column.values):
        return False
    distinct = pd.unique(_observed(column.values))
    span = distinct.max() - distinct.min() + 1
    return bool(-np.log1p(-np.arange(len(distinct)) / span).sum() > _SURPRISE_OF_IDENTIFIER)


def _is_key(column: Column, columns: Sequence[Column]) -> bool:
    """Whether rows that share a value of this column are the same in every column."""
    for view in (_probe, np.asarray):
        codes, distinct = pd.factorize(view(column.values))
        rows = np.flatnonzero(codes >= 0)
        if len(rows) == len(distinct):
            continue
        example = np.empty(len(distinct), dtype=np.intp)
        example[codes[rows]] = rows
        twins = example[codes[rows]]
        for other in columns:
            values = view(other.values)
            if not np.array_equal(values[rows], values[twins], equal_nan=True):
                return False
    return True


def _copies(columns: Sequence[Column], counts: Counts) -> dict[Hashable, str]:
    suspects = [c for group in _alike(columns, columns, _probe) if len(group) > 1 for c in group]
    copies: dict[Hashable, str] = {}
    undecided = []
    for original, *others in _alike(suspects, columns, np.asarray):
        sizes = np.bincount(pd.factorize(original.values)[0] + 1, weights=counts)[1:]
        surprise = sizes.sum() * entr(sizes / sizes.sum()).sum()
        unlike = (c.values for c in columns if c is not original and c not in others)
        differ = (~np.isclose(c, original.values, 0, 0, equal_nan=True) for c in unlike)
        disagreements = (rows.sum() if counts is None else counts[rows].sum() for rows in differ)
        if len(sizes) <= 5 and min(disagreements, default=sizes.sum() / 20) < _FEWEST_DISAGREEMENTS:
            surprise = 0
        for column in others:
            exact = column.categories == original.categories and np.array_equal(
                column.values, original.values, equal_nan=True
            )
            if surprise > _SURPRISE_OF_COPY or (exact and len(sizes) > 5):
                kind = "a copy" if exact else "a recoded copy"
                copies[column.name] = f"it is {kind} of {original.name!r}"
            else:
                undecided.append((original.name, column.name))
    if undecided:
        caution(
            f"Columns {undecided[0][0]!r} and {undecided[0][1]!r} agree in every row. With so "
            "few rows that may be chance, so both are used. Leave one out if it is a copy."
        )
    return copies


def _alike(
    columns: Sequence[Column], table: Sequence[Column], view: Callable[[Any], NDArray[Any]]
) -> list[list[Column]]:
    """Group the columns that are recodings of each other on the rows in `view`."""
    if not columns:
        return []
    pattern = np.uint64(0)
    for column in table:
        pattern = pattern * np.uint64(1_000_003) + pd.util.hash_array(view(column.values))
    distinct_rows = ~pd.Index(pattern).duplicated()
    groups = defaultdict(list)
    for column in columns:
        groups[_fingerprint(view(column.values)[distinct_rows])].append(column)
    return list(groups.values())


def _fingerprint(values: NDArray[np.float64]) -> bytes:
    """The same for two columns where one is a recoding of the other.

    Codes may be renamed in any way. Measurements, whose values seldom repeat, must keep or
    reverse their order: any two columns without ties are renamings of each other.
    """
    ranks = pd.factorize(values, sort=True)[0]
    sizes = np.bincount(ranks + 1)[1:]
    if len(sizes) and np.median(sizes) >= 2:
        forms = [pd.factorize(values)[0]]
    else:
        forms = [ranks, np.where(ranks < 0, -1, len(sizes) - 1 - ranks)]
    return min(hashlib.blake2b(form.tobytes()).digest() for form in forms)
