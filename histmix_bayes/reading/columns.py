"""One column of any type, as numbers or as codes of categories."""

import datetime
import re
import unicodedata
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from histmix_bayes.reading import text
from histmix_bayes.reading.cautions import caution
from histmix_bayes.reading.table import Column

_MOST_CODES = 100  # a categorical dtype with more distinct numbers than this holds measurements
_DATE_TYPES = (datetime.date, datetime.time, np.datetime64, pd.Period)


@dataclass(frozen=True, eq=False)
class RawColumn:
    """A column as the user's library holds it."""

    name: Hashable
    values: NDArray[Any]
    categorical: bool = False  # declared so by its dtype
    order: Sequence[Any] | None = None  # the levels of an ordered categorical

    def take(self, rows: NDArray[Any]) -> "RawColumn":
        return replace(self, values=self.values[rows])


def read_column(raw: RawColumn) -> Column | None:
    """The column as numbers or as categories; None where it holds dates."""
    if raw.values.dtype.kind == "M":
        return None
    if raw.values.dtype.kind in "fium" and not raw.categorical:
        return Column(raw.name, _as_floats(raw.values))
    if not raw.categorical and (numbers := _plain_numbers(raw.values)) is not None:
        return Column(raw.name, numbers)
    codes, levels = factorize(raw)
    if _are_dates(levels):
        return None
    declared = raw.categorical and len(levels) <= _MOST_CODES
    numbers = None if declared else _level_numbers(raw.name, levels)
    if numbers is not None:
        return Column(raw.name, _look_up(numbers, codes))
    _caution_on_doubtful_levels(raw.name, levels)
    return as_categories(raw, codes, levels)


def read_numbers(raw: RawColumn) -> NDArray[np.float64]:
    """A column that has to hold numbers."""
    if raw.values.dtype.kind in "fiumb":
        return _as_floats(raw.values)
    if (numbers := _plain_numbers(raw.values)) is not None:
        return numbers
    codes, levels = factorize(raw)
    levels = [int(level) if isinstance(level, bool) else level for level in levels]
    numbers = _level_numbers(raw.name, levels)
    if numbers is None:
        stray = next(level for level in levels if not text.is_number(str(level)))
        raise ValueError(f"Column {raw.name!r} must hold numbers, but it holds {stray!r}.")
    return _look_up(numbers, codes)


def read_known_categories(raw: RawColumn, categories: tuple[Any, ...]) -> Column:
    """New rows of a column whose categories were fixed by a fit."""
    codes, levels = factorize(raw)
    # A file turns True into "TRUE" and 2 into "2" or 2.0; an exact match comes first.
    position = {_loosely(category): i for i, category in enumerate(categories)}
    position |= {category: i for i, category in enumerate(categories)}
    found = [position.get(level, position.get(_loosely(level))) for level in levels]
    if None in found:
        raise ValueError(
            f"Column {raw.name!r} holds the category {levels[found.index(None)]!r}, which the "
            f"fit has not seen. It knows {abridged(categories)}. Set the value to missing to "
            "predict from the other columns."
        )
    return Column(raw.name, _look_up(np.array(found, dtype=float), codes), categories)


def factorize(raw: RawColumn) -> tuple[NDArray[np.intp], list[Any]]:
    """Codes, -1 where missing, and the distinct values as plain Python objects."""
    try:
        codes, distinct = pd.factorize(raw.values)
    except TypeError:
        raise ValueError(
            f"Column {raw.name!r} holds lists or other collections. Give one value in each cell."
        ) from None
    # Trimming can make two texts one level, or none.
    tidied = np.array([_tidy(raw.name, value) for value in distinct], dtype=object)
    merged, levels = pd.factorize(tidied)
    return np.append(merged, -1)[codes], list(levels)


def as_categories(raw: RawColumn, codes: NDArray[np.intp], levels: list[Any]) -> Column:
    """Number the levels in their declared order, or else sorted."""
    if raw.order is None:
        ordered = sorted(levels, key=_sort_key)
    else:
        declared = {_tidy(raw.name, level): i for i, level in enumerate(raw.order)}
        ordered = sorted(levels, key=declared.__getitem__)
    position = {level: i for i, level in enumerate(ordered)}
    ranks = np.array([position[level] for level in levels], dtype=float)
    return Column(raw.name, _look_up(ranks, codes), tuple(ordered))


def abridged(items: Sequence[Any], most: int = 12) -> str:
    """A list for a message."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(repr, items[:most])) + more


def _as_floats(values: NDArray[Any]) -> NDArray[np.float64]:
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "s")
    return values.astype(np.float64, copy=False)


def _plain_numbers(values: NDArray[Any]) -> NDArray[np.float64] | None:
    """The quick way through a long column of ordinary numbers held as text or objects."""
    try:
        present = ~(pd.isna(values) | pd.Series(values, dtype=object).isin(["", "NA"]).to_numpy())
        cells = values[present]
        # float() would also take True and "1_2".
        if not all(text.is_number(str(cell)) for cell in cells[:100]):
            return None
        numbers = np.full(len(values), np.nan)
        numbers[present] = cells.astype(np.float64)
    except (TypeError, ValueError):
        return None
    return numbers


def _look_up(by_level: NDArray[np.float64], codes: NDArray[np.intp]) -> NDArray[np.float64]:
    return np.append(by_level, np.nan)[codes]


def _tidy(name: Hashable, value: Any) -> Any:
    if isinstance(value, _DATE_TYPES):
        return value
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return pd.Timedelta(value).total_seconds()
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, complex):
        raise ValueError(f"Column {name!r} holds complex numbers, which have no order.")
    if isinstance(value, int):
        return value
    if isinstance(value, Real | Decimal):
        number = float(value)
        return int(number) if number.is_integer() and abs(number) < 2**53 else number
    if value is np.ma.masked:
        return None
    typed = value.decode() if isinstance(value, bytes) else str(value)
    trimmed = unicodedata.normalize("NFC", typed).strip("\0").strip()
    return None if trimmed.lower() in text.MISSING else trimmed


def _are_dates(levels: list[Any]) -> bool:
    present = [level for level in levels if str(level).lower() not in text.MISSING_AMONG_NUMBERS]
    return bool(present) and all(
        text.is_date(level) if isinstance(level, str) else isinstance(level, _DATE_TYPES)
        for level in present
    )


def _level_numbers(name: Hashable, levels: list[Any]) -> NDArray[np.float64] | None:
    if all(type(level) in (int, float) for level in levels):
        return np.array(levels, dtype=float)
    return text.parse_numbers(name, [str(level) for level in levels])


def _sort_key(level: Any) -> tuple[bool, Any]:
    is_word = not isinstance(level, int | float)
    return is_word, str(level) if is_word else level


def _loosely(level: Any) -> Any:
    return str(level).lower().removesuffix(".0")


def _caution_on_doubtful_levels(name: Hashable, levels: list[Any]) -> None:
    words = [level for level in levels if isinstance(level, str) and not text.is_number(level)]
    signs = any("+" in word for word in words)
    doubtful = [
        word
        for word in words
        if word.lower() in text.MISSING_AMONG_NUMBERS and not (signs and "-" in word)
    ]
    if not doubtful and len(words) == 1 and len(levels) > 2:
        doubtful = words
    if doubtful:
        caution(
            f"In column {name!r}, {abridged(doubtful)} is read as a category. "
            "If it stands for a missing value, mark those cells as missing."
        )
    first_spelling: dict[str, str] = {}
    for word in words:
        plain = re.sub(r"[\s.]", "", unicodedata.normalize("NFKC", word).casefold())
        if first_spelling.setdefault(plain, word) != word:
            caution(
                f"In column {name!r}, {first_spelling[plain]!r} and {word!r} are read as "
                "different categories. If they mean the same, spell them alike."
            )
            break
