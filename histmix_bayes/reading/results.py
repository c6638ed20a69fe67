"""Which results of a diagnostic test are positive."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from histmix_bayes.reading.columns import abridged, loosely
from histmix_bayes.reading.table import Column, Table

# The positive values of a yes/no test; or for an ordered one its positive end, if that is known.
type Positive = tuple[Any, ...] | Literal["high", "low"] | None

POPULATIONS = ("positive", "negative")

_CODINGS = [
    *(("1", "0"), ("1", "-1"), ("true", "false"), ("t", "f"), ("yes", "no"), ("y", "n")),
    *(("positive", "negative"), ("pos", "neg"), ("p", "n"), ("+", "-"), ("+ve", "-ve")),
    *(("present", "absent"), ("reactive", "nonreactive"), ("detected", "notdetected")),
    *(("detected", "undetected"), ("abnormal", "normal"), ("diseased", "healthy")),
]
_YES, _NO = (set(spellings) for spellings in zip(*_CODINGS, strict=True))


def read_tests(table: Table, positive: Any, labels: Any) -> tuple[Table, dict[Hashable, Positive]]:
    """What is positive in each column, and the table with its labels named as `POPULATIONS`."""
    name = labels if isinstance(labels, str | int) else "labels"
    given = positive if isinstance(positive, Mapping) else {}
    if unknown := [c for c in given if c not in (*table.names, *table.dropped, name)]:
        raise ValueError(f"`positive` names {abridged(unknown)}, but the tests are {table.names}.")

    columns = tuple(_with_both_results(column) for column in table.columns)
    if positive is not None and not isinstance(positive, Mapping):
        given = _for_each(positive, columns, {name: table.label_names})
    tests = {c.name: _read(c, _levels(c), given.get(c.name)) for c in columns}
    table = replace(table, columns=columns)
    if table.labels is None or not table.label_names:
        return table, tests
    levels = table.label_names
    ill = _positive_levels(name, levels, given.get(name))
    codes = np.array([*(level not in ill for level in levels), -1])[table.labels]
    return replace(table, labels=codes, label_names=POPULATIONS), tests


def positive_bins(column: Column, positive: tuple[Any, ...]) -> np.ndarray:
    """(levels,): which of a yes/no test's levels are positive."""
    return np.array([level in positive for level in _levels(column)])


def _for_each(
    positive: Any, columns: tuple[Column, ...], labels: dict[Hashable, tuple[Any, ...]]
) -> dict[Hashable, Any]:
    """One `positive` for the whole table, as that of each column which can have it."""
    counted = [c for c in columns if c.categories is not None or len(_levels(c)) == 2]
    levels = {c.name: _levels(c) for c in counted} | labels
    names = [name for name, values in levels.items() if _keys(positive) & _keys(values)]
    if not names and isinstance(positive, str) and positive in ("high", "low"):
        in_order = [c for c in columns if c.categories is None or c.ordered]
        names = [c.name for c in in_order if len(_levels(c)) > 2] or [c.name for c in in_order]
    if not names:
        raise ValueError(f"`positive` is {positive!r}, but no test has such a result.")
    return dict.fromkeys(names, positive)


def _read(column: Column, levels: tuple[Any, ...], given: Any) -> Positive:
    """What is positive in one test, given what the user said of it, if anything."""
    in_order = column.categories is None or column.ordered
    is_end = isinstance(given, str) and given in ("high", "low") and given not in levels
    if in_order and is_end:
        return given if len(levels) > 2 else (levels[-1 if given == "high" else 0],)
    if in_order and len(levels) > 2:
        if given is None:
            return None
        if column.categories is None:
            raise ValueError(
                f"Column {column.name!r} has more than two values, so its `positive` must be "
                f"'high' or 'low', not {given!r}. `roc` gives the accuracy of each cut-off."
            )
    return _positive_levels(column.name, levels, given)


def _positive_levels(name: Hashable, levels: tuple[Any, ...], given: Any) -> tuple[Any, ...]:
    """The levels that are `given`; or else those that a usual coding makes positive."""
    if given is not None:
        found = tuple(level for level in levels if _keys(level) <= _keys(given))
        if len(levels) > 1 and not 0 < len(found) < len(levels):
            raise ValueError(
                f"`positive` must name some of the values of {name!r}, {abridged(levels)}, but not "
                f"all; it has {given!r}."
            )
        return found
    found = tuple(level for level in levels if _key(level) in _YES)
    if any(_key(level) not in _YES | _NO for level in levels) or len(found) == len(levels) > 1:
        raise ValueError(
            f"It is not plain what is positive in {name!r}, which holds {abridged(levels)}. Say so "
            f"with `positive={{{name!r}: ...}}`, giving a value or a list. Name unclear "
            "results in `missing=`, or make a graded result an ordered categorical."
        )
    return found


def _levels(column: Column) -> tuple[Any, ...]:
    """A column's categories; or its three least numbers, which show whether it has just two."""
    if column.categories is not None:
        return column.categories
    values = np.unique(column.values[~np.isnan(column.values)])[:3].tolist()
    return tuple(int(value) if value.is_integer() else value for value in values)


def _with_both_results(column: Column) -> Column:
    """A test that always gave one result, with the other result as a category too."""
    if len(levels := _levels(column)) != 1:
        return column
    pair = next((pair for pair in _CODINGS if _key(levels[0]) in pair), None)
    if pair is None:
        raise ValueError(
            f"Column {column.name!r} holds only {levels[0]!r}. Code it as 0 and 1, so that it is "
            "plain whether that is positive."
        )
    other = pair[pair[0] == _key(levels[0])]
    return Column(column.name, 0 * column.values, (levels[0], other))


def _keys(values: Any) -> set[str]:
    keys = map(_key, values if isinstance(values, list | tuple | set) else [values])
    return {{"true": "1", "false": "0"}.get(key, key) for key in keys}


def _key(level: Any) -> str:
    """A result in lower case, without the spaces and punctuation within words."""
    return re.sub(r"(?<=[a-z])[\s_.-]+", "", loosely(level).replace("−", "-").replace("–", "-"))
