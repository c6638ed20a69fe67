"""Codes for missing values: those that the user names, and those that look like one."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histmix_bayes.reading import text
from histmix_bayes.reading.columns import abridged, tidy
from histmix_bayes.reading.sources import Source
from histmix_bayes.reading.table import Column, Counts

type Floats = NDArray[np.float64]
type Tally = tuple[Floats, NDArray[Any]]  # distinct values in order, and the individuals on each

_CODE = re.compile(r"-[1-9]|[789]|-?(?:9+[5-9]|66+|77+|88+|99+\.9+)")
_STATA_CODE = re.compile(r"\.[a-z]")
_MOST_CODES = 5  # at one end of a column
_MOST_ROWS = 500_000  # of twice as many or more, about so many are looked at
_NEIGHBOURS = 10
_HEAP = 6  # individuals: more than a thinning tail leaves on its last value
_EDGE = 12  # individuals: where a population is so dense, some would lie beyond


def named_codes(missing: Any, source: Source) -> dict[Hashable, tuple[Any, ...]]:
    """The `missing` argument, as the codes of each column."""
    if not isinstance(missing, Mapping):
        return {} if missing is None else dict.fromkeys(source.names, _listed(missing))
    source.require(list(missing))
    return {name: _listed(codes) for name, codes in missing.items()}


def refuse_unnamed_codes(columns: Sequence[Column], counts: Counts, missing: Any) -> None:
    """Those who gave no answer would pass for a population. `missing` can vouch for columns."""
    if isinstance(missing, Mapping):
        columns = [column for column in columns if column.name not in missing]
    if missing is not None and not _listed(missing):
        return
    if found := likely_codes(columns, counts):
        codes = list(dict.fromkeys(code for own in found.values() for code in own))
        every = [*(() if missing is None else _listed(missing)), *codes]
        how = " for each column" if isinstance(missing, Mapping) else f", as in missing={every}"
        raise ValueError(
            f"In column{'s' * (len(found) > 1)} {abridged(list(found), 5)}, {abridged(codes)} may "
            "be a code for a missing value, whose rows would pass for a population. If so, name it "
            f"in `missing=`{how}. If all values are real, pass missing=[]."
        )


def likely_codes(columns: Sequence[Column], counts: Counts) -> dict[Hashable, list[Any]]:
    """The codes in each column that has any."""
    if columns and (step := len(columns[0].values) // _MOST_ROWS) > 1:
        columns = [replace(column, values=column.values[:: step | 1]) for column in columns]
        counts = None if counts is None else counts[:: step | 1]
    tallies = [_tally(_numbers(column), counts) for column in columns]
    found = _on_the_same_rows(columns, tallies, counts)
    for column, tally in zip(columns, tallies, strict=True):
        if codes := _set_apart(column, *tally):
            found[column.name] = list(dict.fromkeys(found.get(column.name, []) + codes))
    return found


def _listed(codes: Any) -> tuple[Any, ...]:
    several = isinstance(codes, Iterable) and not isinstance(codes, str | bytes)
    return tuple(tidy("missing", code) for code in (codes if several else [codes]))


def _is_code(number: float) -> bool:
    return _CODE.fullmatch(f"{round(number, 3):.15g}") is not None


def _numbers(column: Column) -> NDArray[np.float64]:
    """The values, or the numbers that its categories stand for."""
    if column.categories is None:
        return column.values
    numbers = [float(c) if text.is_plain(str(c)) else np.nan for c in column.categories]
    return np.append(numbers, np.nan)[np.nan_to_num(column.values, nan=-1).astype(int)]


def _tally(values: Floats, counts: Counts) -> Tally:
    seen = ~np.isnan(values)
    if counts is None:
        return np.unique(values[seen], return_counts=True)
    distinct, which = np.unique(values[seen], return_inverse=True)
    return distinct, np.bincount(which, counts[seen])


def _set_apart(column: Column, values: Floats, sizes: NDArray[Any]) -> list[Any]:
    """The codes that stand out from the column's other values."""
    levels = column.categories or ()
    numbered = [level for level in levels if text.is_plain(str(level))]
    stata = [level for level in levels if _STATA_CODE.fullmatch(str(level))]
    if len(levels) >= 2 + len(numbered) and all(_is_code(float(n)) for n in numbered):
        return numbered + stata
    found: list[float] = []
    for inwards in (1, -1):
        # A scale such as -2, -1, 1, 2 has a hole too, and so may one of days in a week.
        while len(values) > 2 and (end := values[::inwards][0]) * inwards < 0 and end != 7:
            mirrored = -values[0] == values[-1] <= 9
            if mirrored or not (codes := _outer_codes(values[::inwards], sizes[::inwards])):
                break
            found += codes
            values, sizes = (each[::inwards][len(codes) :][::inwards] for each in (values, sizes))
    if len(values) > _NEIGHBOURS:  # a heap among measurements, where only 0 may have another
        second, top = np.argpartition(sizes * (values != 0), -2)[-2:]
        inside = 0 < top < len(values) - 1 and not 0 < values[top] < 10
        if inside and _is_code(values[top]) and sizes[top] >= _HEAP * (1 + sizes[second]):
            found.append(values[top])
    return [tidy("", round(code, 3)) for code in sorted(found)] + stata


def _outer_codes(values: NDArray[np.float64], sizes: NDArray[Any]) -> list[float]:
    """`values` are distinct, and run inwards from one end."""
    for n in range(min(_MOST_CODES, len(values) - 2), 0, -1):
        if not all(map(_is_code, values[:n])):
            continue
        rest = np.abs(values[n:] - values[n - 1])
        gap, near = rest[0], rest[:_NEIGHBOURS] - rest[0]
        far = gap > 2 * (rest[-1] - gap)
        hole = near[1] == 1 and (gap - 1) * sizes[n : n + 2].min() >= _EDGE
        hole = hole or (len(near) == _NEIGHBOURS and gap > near[-1] / 2)
        # A small population of its own may happen to take only such values, as 7, 8 and 9.
        if n > 1 and abs(values[0]) < 10:
            hole = hole and sizes[n - 1] >= _EDGE and sizes[n] >= _HEAP
            far = far and sizes[n] >= _HEAP and sizes[0] > 1
        if n == 1 and values[0] < 0 <= values[1] and len(rest) > 4:  # -1 beside 0 to 10
            hole = hole or sizes[0] >= max(_EDGE, 0.7 * sizes[1])
        fewest = n * _HEAP if not far else 3 if -99 < values[0] < 900 else 1
        if (far or hole) and sizes[:n].sum() >= fewest:
            return list(values[:n])
    return []


def _on_the_same_rows(
    columns: Sequence[Column], tallies: Sequence[Tally], counts: Counts
) -> dict[Hashable, list[Any]]:
    """Weaker signs of a code, where they fill just the same rows of three columns."""
    n_ending = Counter(end for values, _ in tallies for end in {*values[:1], *values[-1:]})
    suspects = [
        # A ceiling leaks in some column. A code with nothing else against it must do so in none.
        (column.name, codes, np.packbits(rows).tobytes(), 3 if stark else n_ending[codes[0]])
        for column, tally in zip(columns, tallies, strict=True)
        for codes, rows, stark in _suspects(column, tally)
        if (rows.sum() if counts is None else counts[rows].sum()) >= _HEAP
    ]
    n_columns = Counter(rows for _, _, rows, _ in suspects)
    return {name: codes for name, codes, rows, n in suspects if n_columns[rows] >= max(3, n)}


def _suspects(column: Column, tally: Tally) -> Iterator[tuple[list[Any], NDArray[np.bool_], bool]]:
    """Outer values and words for no answer, with their rows and whether they stand out starkly."""
    for inwards in (1, -1):
        values, sizes = (each[::inwards] for each in tally)
        for n in range(1, min(_MOST_CODES, len(values) - 2) + 1):
            if not np.isfinite(values[[0, n, -1]]).all():
                break
            far = abs(values[n] - values[n - 1]) > 4 * abs(values[-1] - values[n])
            far = far and (n == 1 or abs(values[n - 1]) > abs(values[n]))  # not the scale itself
            coded = all(_is_code(value) and value * inwards < 0 for value in values[:n])
            sharp = min(sizes[n - 1], sizes[n]) >= _EDGE
            # Unlike a count, a scale ends on a value that many take.
            below_scale = values[n - 1] == 0 < values[n] and sizes[-1] >= _HEAP
            stark = far or (
                sharp and (coded or (below_scale and 4 < len(values) <= _NEIGHBOURS + 1))
            )
            if stark or (coded and n == 1):
                rows = np.isin(_numbers(column), values[:n])
                yield [tidy("", value) for value in values[:n]], rows, bool(stark)
    levels = column.categories or ()
    words = [w for w in levels if not (text.is_plain(str(w)) or text.is_result(str(w)))]
    if len(tally[0]) < 2:
        words = [word for word in words if text.is_non_answer(str(word))]
    if 0 < len(words) <= len(levels) - 2:
        yield words, np.isin(column.values, [levels.index(word) for word in words]), True
