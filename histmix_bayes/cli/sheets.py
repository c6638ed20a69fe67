"""Find the table among the cells of a sheet, and refuse rows that are not individuals."""

import re

import numpy as np
import pandas as pd

from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.sources import refuse_repeated_names
from histmix_bayes.reading.text import (
    MISSING,
    MISSING_AMONG_NUMBERS,
    is_number,
    possible_marks,
    to_numbers,
)

_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|mean|average|median)\b:?", re.IGNORECASE)
_NOT_A_NUMBER = MISSING | MISSING_AMONG_NUMBERS
_FEWEST_TO_JUDGE = 10  # rows needed to tell that one of them is unlike the others


def table_in(cells: pd.DataFrame, header: bool | None = None) -> pd.DataFrame:
    """The named columns below any title rows, with None in empty cells.

    In `cells`, "" is an empty cell and null is a field that a short line lacks. Blank lines go;
    rows of empty cells stay, so that the result lines up with what other programs read.
    `header` says whether the table starts with names; None expects them, and checks.
    """
    absent = cells.isna().to_numpy()
    filled = ~absent & cells.ne("").to_numpy()
    for row in np.flatnonzero(absent.any(axis=1)):
        filled[row] &= [bool(str(cell).strip()) for cell in cells.iloc[row]]
    used = filled.any(axis=0)
    cells, absent, filled = cells.loc[:, used], absent[:, used], filled[:, used]
    wide = filled.sum(axis=1) >= max(3, used.sum() // 2 + 1)
    if not wide.any():
        raise ValueError(
            "No table of at least three columns was found. With fewer, the shares are not "
            "identified. If there are more, name the --separator, or a workbook's --sheet."
        )
    top = int(wide.argmax()) if header is not False else 0
    below = np.arange(len(cells)) >= top + (header is not False)
    rows = below & (filled.any(axis=1) | ~absent.any(axis=1))
    body = cells.where(filled, None)[rows]
    if header is False:
        names = [str(i + 1) for i in range(body.shape[1])]
    else:
        names = [str(cell).strip() for cell in cells.iloc[top].fillna("")]
    named = [bool(name) or filled[rows, i].any() for i, name in enumerate(names)]
    body = body.set_axis(names, axis=1).loc[:, named]
    if header is None:
        _require_names(body)
    _require_even_rows(body, absent[rows][:, named])
    refuse_repeated_names(list(body.columns))
    _require_individuals(body.dropna(how="all"))
    return body.reset_index(drop=True)


def settle_separators(table: pd.DataFrame) -> pd.DataFrame:
    """Read a doubtful "1,095" or "1.095" with the decimal mark that the other columns use."""
    marks = {name: possible_marks(_number_texts(cells[:1000])) for name, cells in table.items()}
    certain = {mark for either in marks.values() if len(either) == 1 for mark in either}
    if len(certain) != 1:
        return table
    mark = certain.pop()
    settled = table.copy(deep=False)
    for name in (name for name, either in marks.items() if len(either) == 2):
        texts = _number_texts(table[name])
        if any("," in text or "." in text for text in texts) and len(possible_marks(texts)) == 2:
            numbers = dict(zip(texts, to_numbers(texts, mark), strict=True))
            settled[name] = [numbers.get(str(cell).strip(), cell) for cell in table[name]]
    return settled


def _number_texts(cells: pd.Series) -> list[str]:
    texts = (cell.strip() for cell in cells.unique() if isinstance(cell, str))
    return [text for text in texts if text.lower() not in _NOT_A_NUMBER]


def _shown(row: pd.Series) -> str:
    return abridged(row.dropna().tolist(), most=4)


def _require_names(body: pd.DataFrame) -> None:
    first_rows = body.head(1000)
    like_data = [
        is_number(name) or first_rows.iloc[:, i].eq(name).sum() > 1
        for i, name in enumerate(body.columns)
    ]
    if 2 * sum(like_data) > len(like_data):
        raise ValueError(
            f"The first row ({abridged(list(body.columns), most=4)}) looks like data, not like "
            "column names. Pass --no-header if it is data, or --header if it holds the names."
        )


def _require_even_rows(body: pd.DataFrame, absent: np.ndarray) -> None:
    for i, name in enumerate(body.columns[1:], start=1):  # a first column may hold row names
        if not name:
            row = body[body.iloc[:, i].notna()].iloc[0]
            raise ValueError(
                f"Column {i + 1} has no name in the header, but the row that starts "
                f"{_shown(row)} has a value there. Give every column a name, in one header row "
                "with no title above it, and quote any value that contains the separator."
            )
    short = absent.any(axis=1)
    if short.any():
        raise ValueError(
            f"The row that starts {_shown(body.iloc[short.argmax()])} has fewer fields than the "
            f"{body.shape[1]} columns. Complete it, or remove it if it is a note."
        )


def _require_individuals(body: pd.DataFrame) -> None:
    if len(body) < _FEWEST_TO_JUDGE:
        return
    for _, row in body.tail(3).iterrows():
        if any(_TOTAL.fullmatch(str(cell).strip()) for cell in _unique_cells(row, body)):
            raise ValueError(f"The row that starts {_shown(row)} holds totals. Remove it.")
    first = body.iloc[0]
    words = [cell for cell in _unique_cells(first, body) if _is_word(cell)]
    if len(words) >= 3 and len(words) == first.count():
        raise ValueError(
            f"The row that starts {_shown(first)} looks like units or a second header. "
            "Keep one row of column names, with no title above it."
        )
    repeats = (body.to_numpy()[:, 1:] == body.columns.to_numpy(object)[1:]).all(axis=1)
    if repeats.any() and _is_word(body.columns[1]):
        raise ValueError("The header row is repeated among the data. Remove the repeats.")


def _unique_cells(row: pd.Series, body: pd.DataFrame) -> list[str]:
    """The row's text that occurs nowhere else in its column."""
    texts = {name: cell for name, cell in row.items() if _is_word(cell)}
    return [cell for name, cell in texts.items() if body[name].eq(cell).sum() == 1]


def _is_word(cell: object) -> bool:
    return (
        isinstance(cell, str)
        and not is_number(cell.strip())
        and cell.strip().lower() not in MISSING
    )
