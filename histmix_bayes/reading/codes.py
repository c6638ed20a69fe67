"""Codes for missing values: those that the user names, and those that look like one."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading import text
from histmix_bayes.reading.columns import abridged, look_up, tidy
from histmix_bayes.reading.constants import HEAP
from histmix_bayes.reading.sources import Source
from histmix_bayes.reading.table import Column, Counts

type End = tuple[Floats, NDArray[Any]]  # distinct values from one end inwards; their frequencies

# Codes come in runs, such as 97, 98, 99. A run ending on 8 or 96, as doses do, must lie far out.
_LAST_CODE = re.compile(r"-[1-9]|9|-?(?:9+[89]|66+|77+|88+|99+\.9+)")
_CODE = re.compile(rf"{_LAST_CODE.pattern}|[78]|-?9+[5-7]")
_MOST_ROWS = 500_000  # of twice as many or more, about so many are looked at


def codes_of(missing: Any, name: Hashable) -> tuple[Any, ...]:
    """The codes that the `missing` argument gives one column."""
    codes = missing.get(name) if isinstance(missing, Mapping) else missing
    return () if codes is None else _as_codes(codes)


def codes_by_column(missing: Any, source: Source) -> dict[Hashable, tuple[Any, ...]]:
    """`codes_of` the table's columns. A mapping may name only columns that the table has."""
    if not isinstance(missing, Mapping):
        return dict.fromkeys(source.names, codes_of(missing, None))
    source.require(list(missing))
    return {name: codes_of(missing, name) for name in missing}


def refuse_unnamed_codes(
    columns: Sequence[Column], counts: Counts, missing: Any, binned: bool = False
) -> None:
    """Refuses the `likely_codes`, since their rows would pass for a population.

    No column is judged if `missing` is an empty list, nor is one that it names as a mapping.
    """
    if isinstance(missing, Mapping):
        columns = [column for column in columns if column.name not in missing]
    if missing is not None and not _as_codes(missing):
        return
    if found := likely_codes(columns, counts, binned):
        codes = list(dict.fromkeys(code for each in found.values() for code in each))
        every = [*(() if missing is None else _as_codes(missing)), *codes]
        how = " for each column" if isinstance(missing, Mapping) else f", as in missing={every}"
        raise ValueError(
            f"In column{'s' * (len(found) > 1)} {abridged(list(found), 5)}, {abridged(codes)} may "
            "be a code for a missing value, whose rows would pass for a population. If so, name it "
            f"in `missing=`{how}. If all values are real, pass missing=[]."
        )


def likely_codes(
    columns: Sequence[Column], counts: Counts, binned: bool = False
) -> dict[Hashable, list[Any]]:
    """The values that look like codes for no answer, in each column that has any.

    A value does if it is among its column's `_outlying_codes`, or if it is among the
    `_possible_codes` of three columns and fills the same rows of them. If the columns are to be
    `binned`, a code in just one of them is only another bin, so there it must lie far out.
    """
    if columns and (step := len(columns[0].values) // _MOST_ROWS) > 1:
        columns = [replace(column, values=column.values[:: step | 1]) for column in columns]
        counts = None if counts is None else counts[:: step | 1]
    found: dict[Hashable, list[Any]] = {}
    suspected, far_out = defaultdict(list), {}
    for column in columns:
        ends = _ends(_numbers(column), counts)
        found[column.name] = [code for end in ends for code in _outlying_codes(*end, narrow=True)]
        far_out[column.name] = [
            code for end in ends for code in _outlying_codes(*end, narrow=False)
        ]
        for codes, off_scale in dict.fromkeys(_possible_codes(column, ends)):
            suspected[codes, off_scale].append((column.name, _holding(column, codes)))
    if binned and sum(map(bool, found.values())) < 2:
        found = far_out
    for (codes, off_scale), places in suspected.items():
        # Nearly the same rows: those with the code twice are at most a quarter of those with all.
        for three in zip(places, places[1:], places[2:], strict=False):
            times = sum(rows.astype(np.int8) for _, rows in three)
            _, once, twice, thrice = np.bincount(times, counts, 4)
            if thrice >= HEAP and (twice <= thrice / 4 if off_scale else once + twice == 0):
                for name, _ in three:
                    found[name] = list(dict.fromkeys([*found[name], *codes]))
    return {name: codes for name, codes in found.items() if codes}


def _as_codes(codes: Any) -> tuple[Any, ...]:
    """One code or several, as a tuple of plain values."""
    several = isinstance(codes, Iterable) and not isinstance(codes, str | bytes)
    return tuple(tidy("missing", code) for code in (codes if several else [codes]))


def _numbers(column: Column) -> Floats:
    """The values, or the numbers that its categories stand for."""
    if column.categories is None:
        return column.values
    numbers = [float(c) if text.is_plain(str(c)) else np.nan for c in column.categories]
    return look_up(numbers, column.values)


def _ends(numbers: Floats, counts: Counts) -> list[End]:
    """The finite values from the bottom up and from the top down, if there are at least three."""
    seen = np.isfinite(numbers)
    sizes: NDArray[Any]
    if counts is None:
        values, sizes = np.unique(numbers[seen], return_counts=True)
    else:
        values, which = np.unique(numbers[seen], return_inverse=True)
        sizes = np.bincount(which, counts[seen])
    return [(values, sizes), (values[::-1], sizes[::-1])] if len(values) > 2 else []


def _holding(column: Column, codes: tuple[Any, ...]) -> NDArray[np.bool_]:
    """The rows that hold one of these numbers or categories."""
    if isinstance(codes[0], str):
        places = [m for m, level in enumerate(column.categories or ()) if str(level) in codes]
        return np.isin(column.values, places)
    return np.isin(_numbers(column), codes)


def _is_symmetric(values: Floats) -> bool:
    """Whether these distinct values are a short scale about zero, such as −2, −1, 1, 2."""
    return bool(-values[0] == values[-1] and abs(values[0]) < 10)


def _outer_codes(values: Floats) -> list[Any]:
    """The run of up to five usual codes at this end: negative at the bottom, or else positive."""
    outwards, codes = np.sign(values[0] - values[1]), []
    for value in values[:-2][:5]:
        if value * outwards <= 0 or not _CODE.fullmatch(f"{round(value, 3):.15g}"):
            break
        codes.append(tidy("", round(value, 3)))
    return codes


def _spacings(values: Floats, n: int) -> tuple[float, float]:
    """The distance from the `n` outer values to the rest, and the widest step among the next 10."""
    return abs(values[n] - values[n - 1]), np.abs(np.diff(values[n : n + 10])).max()


def _outlying_codes(values: Floats, sizes: NDArray[Any], narrow: bool) -> list[Any]:
    """The usual codes at this end of the scale that lie away from the other values.

    The nearer they lie, the more individuals must show that this is no accident of a thin tail:

    - Beyond three times the range of the rest: three individuals, or one for a code such as 999.
    - Beyond four of the neighbouring steps: a heap for each code.
    - With `narrow`, beyond an unused whole number: a heap too, and on both neighbouring values.
    """
    codes = _outer_codes(values)
    for n in range(0 if _is_symmetric(values) else len(codes), 0, -1):
        distance, step = _spacings(values, n)
        if n > 1 and 0 < codes[0] < 10 and not _ends_abruptly(sizes, n):
            continue
        if distance > 3 * abs(values[-1] - values[n]):
            fewest = 3 if -99 < codes[0] < 900 else 1
        elif not _LAST_CODE.fullmatch(str(codes[0])):
            continue
        elif distance >= 4 * step or (
            narrow and distance > step == 1 and sizes[n : n + 2].min() >= HEAP
        ):
            fewest = n * HEAP
        else:
            continue
        if sizes[:n].sum() >= fewest:
            return sorted(codes[:n])
    return []


def _ends_abruptly(sizes: NDArray[Any], n: int) -> bool:
    """Whether the value next to the `n` outer ones is common, as the end of a scale is.

    If 7, 8 and 9 are not codes but the values of a population, those below them thin out.
    """
    return bool(sizes[n] >= max(2 * HEAP, sizes[:n].sum() / 5))


def _possible_codes(column: Column, ends: list[End]) -> Iterator[tuple[tuple[Any, ...], bool]]:
    """The sets of values that could stand for no answer, and whether each is off the scale.

    A population at the end of a scale may fill nearly the same rows of several columns, so only
    for a value off the scale are nearly the same rows enough.
    """
    for values, sizes in ends:
        n_usual = len(_outer_codes(values))
        for n in range(1, min(5, len(values) - 2) + 1):
            distance, step = _spacings(values, n)
            off_scale = (values[0] < 0 or distance > 2 * step) and not _is_symmetric(values)
            far = distance > 4 * abs(values[-1] - values[n])
            far = far and (n == 1 or abs(values[n - 1]) > max(abs(values[n]), 50))
            if far or (
                n <= n_usual
                and sizes[n - 1] >= HEAP
                and (n == 1 or values[0] < 0 or _ends_abruptly(sizes, n))
            ):
                yield tuple(tidy("", value) for value in np.sort(values[:n])), bool(off_scale)
        # Unlike a count, a rating scale ends on a value that many take.
        if values[0] == 0 and values[1] == 1 and 4 < len(values) <= 11 and sizes[-1] >= HEAP:
            yield (0,), False
        commonest = tidy("", values[sizes.argmax()])
        if len(values) > 20 and _LAST_CODE.fullmatch(str(commonest)):  # a heap among measurements
            yield (commonest,), bool(commonest < values.max())

    levels = [str(level) for level in column.categories or ()]
    if sum(map(text.is_plain, levels)) >= 2:
        odd = [w for w in levels if not (text.is_plain(w) or text.is_result(w))]
    else:
        odd = [w for w in levels if text.is_non_answer(w) or _CODE.fullmatch(w)]
    if 0 < len(odd) <= len(levels) - 2:
        yield tuple(odd), True
