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
from pandas.io.stata import StataMissingValue

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading import text
from histmix_bayes.reading.cautions import caution
from histmix_bayes.reading.constants import FEW_VALUES, MANY_VALUES
from histmix_bayes.reading.table import Column

_DATE_TYPES = (datetime.date, datetime.time, np.datetime64, pd.Period)


@dataclass(frozen=True, eq=False)
class RawColumn:
    """A column as the user's library holds it."""

    name: Hashable
    values: NDArray[Any]
    categorical: bool = False  # declared so by its dtype
    levels: Sequence[Any] = ()  # as that dtype declares them
    ordered: bool = False  # whether it declares their order
    missing: tuple[Any, ...] = ()  # the user's codes
    time_zone: str | None = None  # of `values`, which hold such times in UTC


def read_column(raw: RawColumn) -> Column | None:
    """The column as numbers or as categories; None where it holds dates."""
    if raw.values.dtype.kind == "M":
        return None
    if not raw.categorical and (numbers := _plain_numbers(raw)) is not None:
        return Column(raw.name, numbers)
    codes, levels = factorize(raw)
    if _are_dates(levels, raw.categorical):
        return None
    if raw.categorical:  # with more distinct numbers than this, it holds measurements
        is_coded = len(levels) <= (FEW_VALUES if raw.ordered else MANY_VALUES)
    else:
        is_coded = text.are_ticked_boxes([str(level) for level in levels])
    if not is_coded and (numbers := _level_numbers(raw, levels)) is not None:
        return Column(raw.name, look_up(numbers, codes))
    if not raw.categorical:
        _caution_on_doubtful_levels(raw.name, levels)
    return as_categories(raw, codes, levels)


def read_numbers(raw: RawColumn) -> Floats:
    """(rows,): the numbers of a column that must hold them, with NaN where one is missing."""
    if (numbers := _plain_numbers(raw)) is not None:
        return numbers
    codes, levels = factorize(raw)
    levels = [int(level) if isinstance(level, bool) else level for level in levels]
    if (numbers := _level_numbers(raw, levels)) is None:
        stray = next(level for level in levels if not text.is_number(str(level)))
        raise ValueError(f"Column {raw.name!r} must hold numbers, but it holds {stray!r}.")
    return look_up(numbers, codes)


def read_known_categories(raw: RawColumn, categories: tuple[Any, ...]) -> Column:
    """New rows of a column whose categories were fixed by a fit."""
    codes, levels = factorize(raw, categories)
    # A file turns True into "TRUE" and 2 into "2" or 2.0; an exact match comes first.
    position = {loosely(category): i for i, category in enumerate(categories)}
    position |= {category: i for i, category in enumerate(categories)}
    found = [position.get(level, position.get(loosely(level))) for level in levels]
    if None in found:
        raise ValueError(
            f"Column {raw.name!r} holds the category {levels[found.index(None)]!r}, which the "
            f"fit has not seen. It knows {abridged(categories)}. Set the value to missing to "
            "predict from the other columns."
        )
    return Column(raw.name, look_up(np.array(found, dtype=float), codes), categories)


def factorize(raw: RawColumn, known: Sequence[Any] = ()) -> tuple[NDArray[np.intp], list[Any]]:
    """Codes, -1 where missing, and the distinct values as plain Python objects.

    A spelling of missing is a value like any other if the dtype declares it, or it is `known`.
    """
    try:
        codes, distinct = pd.factorize(raw.values)
    except (TypeError, ValueError):
        if any(isinstance(value, StataMissingValue) for value in raw.values):  # cannot be hashed
            cells = [None if isinstance(v, StataMissingValue) else v for v in raw.values]
            return factorize(replace(raw, values=np.array(cells, dtype=object)), known)
        raise ValueError(
            f"Column {raw.name!r} holds lists or other collections. Give one value in each cell."
        ) from None
    spellings = {""} if raw.categorical else text.MISSING - set(known)
    absent = {*spellings, *map(_spelling, raw.missing)}
    tidied = (tidy(raw.name, value) for value in distinct)
    # Trimming can make two texts one level, or none.
    kept = [None if _spelling(value) in absent else value for value in tidied]
    merged, levels = pd.factorize(np.array(kept, dtype=object))
    return np.append(merged, -1)[codes], list(levels)


def as_categories(raw: RawColumn, codes: NDArray[np.intp], levels: list[Any]) -> Column:
    """The column of these codes, with its levels in their declared order or else sorted."""
    if not raw.ordered:
        ordered = sorted(levels, key=_sort_key)
    else:
        declared = {tidy(raw.name, level): i for i, level in enumerate(raw.levels)}
        ordered = sorted(levels, key=declared.__getitem__)
    position = {level: i for i, level in enumerate(ordered)}
    ranks = np.array([position[level] for level in levels], dtype=float)
    return Column(raw.name, look_up(ranks, codes), tuple(ordered), raw.categorical, raw.ordered)


def look_up(by_level: Any, codes: NDArray[Any]) -> Floats:
    """(rows,): the entry of `by_level` at each code, and NaN where the code is -1 or NaN."""
    places = np.nan_to_num(codes, nan=-1).astype(np.intp) if codes.dtype.kind == "f" else codes
    return np.append(by_level, np.nan)[places]


def listed(items: Sequence[object], most: int = 12, separator: str = ", ") -> str:
    """The first few items for a message, and how many more there are."""
    more = f" and {len(items) - most:,} more" * (len(items) > most)
    return separator.join(map(str, items[:most])) + more


def abridged(items: Sequence[object], most: int = 12) -> str:
    """`listed`, with each item as Python spells it, so that text is in quotes."""
    return listed([repr(item) for item in items], most)


def _plain_numbers(raw: RawColumn) -> Floats | None:
    """The quick way through a numeric dtype, or ordinary numbers held as text or objects."""
    values = raw.values
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "s")
    if values.dtype.kind in "fiu" and values.ndim == 1:
        return _without_codes(values, raw.missing)
    try:
        present = ~(pd.isna(values) | pd.Series(values, dtype=object).isin(["", "NA"]).to_numpy())
        cells = values[present]
        # float() would also take True and "1_2".
        if not all(text.is_number(str(cell)) for cell in cells[:100]):
            return None
        numbers = np.full(len(values), np.nan)
        numbers[present] = cells.astype(np.float64)
        if "," in text.possible_marks([str(cell).strip() for cell in cells[:100]]):
            is_whole = (numbers == np.trunc(numbers))[present]
            if not is_whole.all() and any(
                isinstance(c, str) and "." not in c for c in cells[is_whole]
            ):
                return None  # its points may separate thousands
    except (TypeError, ValueError):
        return None
    return _without_codes(numbers, raw.missing)


def _without_codes(numbers: NDArray[Any], missing: tuple[Any, ...]) -> Floats:
    """As floats, with NaN for the user's missing codes, also where those were single precision."""
    floats = numbers.astype(np.float64, copy=False)
    for code in (float(code) for code in missing if text.is_plain(str(code))):
        floats = np.where(np.isin(floats, [code, float(np.float32(code))]), np.nan, floats)
    return floats


def tidy(name: Hashable, value: Any) -> Any:
    """A cell as a plain Python object: 2.0 as 2, and text trimmed. `name` is for messages."""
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
    return unicodedata.normalize("NFC", typed).strip("\0").strip()


def _are_dates(levels: list[Any], declared: bool) -> bool:
    present = [level for level in levels if str(level).lower() not in text.NOT_A_NUMBER]
    return bool(present) and all(
        isinstance(level, _DATE_TYPES) or (not declared and text.is_date(str(level)))
        for level in present
    )


def _level_numbers(raw: RawColumn, levels: list[Any]) -> Floats | None:
    """The number that each distinct value stands for; None where they are categories."""
    if raw.ordered and (scale := _ordered_scale(raw, levels)):
        levels = [scale[level] for level in levels]
    if all(type(level) in (int, float) for level in levels):
        return _without_codes(np.array(levels, dtype=float), raw.missing)
    numbers = text.parse_numbers(raw.name, levels)
    return None if numbers is None else _without_codes(numbers, raw.missing)


def _ordered_scale(raw: RawColumn, used: list[Any]) -> dict[Any, float]:
    """The numbers of an ordered scale of intervals, or of one with a few labels: "none", 1, 2.

    A label has hidden its number, which is plain only where the scale counts up from 0 or 1.
    """
    levels = [tidy(raw.name, level) for level in raw.levels]
    if all(isinstance(level, pd.Interval) for level in raw.levels):
        return {level: interval.mid for level, interval in zip(levels, raw.levels, strict=True)}
    numbered = {i: float(level) for i, level in enumerate(levels) if text.is_plain(str(level))}
    labels = [w for w in used if not (text.is_number(str(w)) or str(w) in text.MISSING)]
    if not labels or 2 * len(numbered) <= len(levels):
        return {}
    starts = {number - i for i, number in numbered.items()}
    if starts not in ({0}, {1}) or any(text.is_non_answer(str(label)) for label in labels):
        raise ValueError(
            f"Column {raw.name!r} holds numbers, but the label {labels[0]!r} hides one of them. "
            "Read the file without its value labels (convert_categoricals=False in pandas), or "
            "name the label in `missing=`."
        )
    return {level: i + min(starts) for i, level in enumerate(levels)}


def _sort_key(level: Any) -> tuple[bool, Any]:
    is_word = not isinstance(level, int | float)
    return is_word, str(level) if is_word else level


def _spelling(level: Any) -> str:
    return str(level).removesuffix(".0")


def loosely(level: Any) -> str:
    """A value as a file might spell it, so that True matches "TRUE", and 2 matches "2.0"."""
    return _spelling(level).lower()


def _caution_on_doubtful_levels(name: Hashable, levels: list[Any]) -> None:
    """Point out a category that may mean missing, and two that may be spellings of one."""
    words = [level for level in levels if isinstance(level, str) and not text.is_number(level)]
    doubtful = [word for word in words if word.lower() in text.NOT_A_NUMBER]
    if len(words) == 1 and len(levels) > 2 and not ("," in words[0] or text.is_result(words[0])):
        doubtful = words
    if doubtful and not any("+" in word for word in words):
        caution(
            f"In column {name!r}, {abridged(doubtful)} is read as a category. "
            "If it stands for a missing value, name it in `missing=`."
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
