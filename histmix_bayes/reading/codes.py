"""Codes for missing values: those that the user names, and those that look like one."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histmix_bayes.reading import text
from histmix_bayes.reading.columns import abridged, tidy
from histmix_bayes.reading.sources import Source
from histmix_bayes.reading.table import Column, Counts

_CODE = re.compile(r"-[1-9]|[789]|-?(?:9+[6-9]|66+|77+|88+|99+\.9+)")
_STATA_CODE = re.compile(r"\.[a-z]")
_MOST_CODES = 4  # at one end of a column
_NEIGHBOURS = 10
_PROBE_ROWS = 2048
_HEAP = 6  # individuals: more than a thinning tail leaves on its last value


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
    found = {column.name: codes for column in columns if (codes := _set_apart(column, counts))}
    found = _on_the_same_rows(columns, counts) | found
    if found:
        codes = list(dict.fromkeys(code for own in found.values() for code in own))
        raise ValueError(
            f"In column{'s' * (len(found) > 1)} {abridged(list(found), 5)}, {abridged(codes)} may "
            "be a code for a missing value, whose rows would pass for a population. If so, name it "
            f"in `missing=`, as in missing={codes}. If all values are real, pass missing=[]."
        )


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


def _ends(values: NDArray[np.float64]) -> tuple[float, float]:
    low, high = (end.reduce(values, initial=np.nan) for end in (np.fmin, np.fmax))
    return float(low), float(high)


def _tally(values: NDArray[np.float64], counts: Counts) -> tuple[NDArray[Any], NDArray[Any]]:
    seen = ~np.isnan(values)
    distinct, which = np.unique(values[seen], return_inverse=True)
    return distinct, np.bincount(which, None if counts is None else counts[seen])


def _set_apart(column: Column, counts: Counts) -> list[Any]:
    """The codes that stand out from the column's other values."""
    levels, values = column.categories or (), _numbers(column)
    numbered = [level for level in levels if text.is_plain(str(level))]
    stata = [level for level in levels if _STATA_CODE.fullmatch(str(level))]
    if len(levels) >= 2 + len(numbered) and all(_is_code(float(n)) for n in numbered):
        return numbered + stata
    found, (low, high) = [], _ends(values)
    # A scale such as -2, -1, 1, 2 has a hole too, and so may one of days in a week.
    for end, inwards in ((low, 1), (high, -1)):
        if _is_code(end) and end * inwards < 0 and end != 7 and (low != -high or high > 9):
            found += _outer_codes(*(each[::inwards] for each in _tally(values, counts)))
    step = max(1, len(values) // _PROBE_ROWS)
    distinct, sizes = _tally(values[::step], None if counts is None else counts[::step])
    if len(distinct) > _NEIGHBOURS:  # a heap among measurements, where only 0 may have another
        second, top = np.argsort(sizes * (distinct != 0))[-2:]
        inside = low < distinct[top] < high and not 0 < distinct[top] < 10
        if inside and _is_code(distinct[top]) and sizes[top] >= _HEAP * (1 + sizes[second]):
            found.append(distinct[top])
    return [tidy("", round(code, 3)) for code in sorted(found)] + stata


def _outer_codes(values: NDArray[np.float64], sizes: NDArray[Any]) -> list[float]:
    """`values` are distinct, and run inwards from one end."""
    for n in range(min(_MOST_CODES, len(values) - 2), 0, -1):
        if not all(map(_is_code, values[:n])):
            continue
        rest = np.abs(values[n:] - values[n - 1])
        gap, near = rest[0], rest[:_NEIGHBOURS] - rest[0]
        far = gap > 2 * (rest[-1] - gap)
        hole = (near[1] == 1 and gap >= 2) or (len(near) == _NEIGHBOURS and gap > near[-1] / 2)
        # A small population of its own may happen to take only such values, as 7, 8 and 9.
        if n > 1 and abs(values[0]) < 10:
            hole = hole and sizes[n - 1] >= 2 * _HEAP and sizes[n] >= _HEAP
            far = far and sizes[n] >= _HEAP and sizes[0] > 1
        if n == 1 and values[0] < 0 <= values[1] and len(rest) > 4:  # -1 beside 0 to 10
            hole = hole or sizes[0] >= max(2 * _HEAP, 0.7 * sizes[1])
        fewest = n * _HEAP if not far else 3 if -99 < values[0] < 900 else 1
        if (far or hole) and sizes[:n].sum() >= fewest:
            return list(values[:n])
    return []


def _on_the_same_rows(columns: Sequence[Column], counts: Counts) -> dict[Hashable, list[Any]]:
    """Weaker signs of a code, where they fill just the same rows of three columns."""
    suspects = [
        (column.name, codes, np.packbits(rows).tobytes())
        for column in columns
        for codes, rows in _suspects(column)
        if (rows.sum() if counts is None else counts[rows].sum()) >= _HEAP
        and np.less(*_ends(column.values[~rows]))
    ]
    n_columns = Counter(rows for _, _, rows in suspects)
    return {name: codes for name, codes, rows in suspects if n_columns[rows] >= 3}


def _suspects(column: Column) -> Iterator[tuple[list[Any], NDArray[np.bool_]]]:
    """With their rows: a code that leaves no hole, any number far out, and words for no answer."""
    numbers, levels = _numbers(column), column.categories or ()
    for end, inwards in zip(_ends(numbers), (1, -1), strict=True):
        rows = numbers == end
        low, high = _ends(numbers[~rows])
        far = np.isfinite(end) and end != 0 and max(low - end, end - high) > 4 * (high - low)
        if far or (_is_code(end) and end * inwards < 0):
            yield [tidy("", end)], rows
    words = [level for level in levels if not text.is_plain(str(level))]
    if len(levels) - len(words) < 2:
        words = [word for word in words if text.is_non_answer(str(word))]
    if words:
        yield words, np.isin(column.values, [levels.index(word) for word in words])
