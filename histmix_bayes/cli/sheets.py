"""Find the table among the cells of a sheet."""

import numpy as np
import pandas as pd

from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.sources import refuse_repeated_names
from histmix_bayes.reading.text import NOT_A_NUMBER, is_number, possible_marks, to_numbers


def table_in(cells: pd.DataFrame, header: bool | None = None, fewest: int = 3) -> pd.DataFrame:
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
    wide = filled.sum(axis=1) >= max(fewest, used.sum() // 2 + 1)
    if not wide.any():
        raise ValueError(
            "No table of at least three columns was found. With fewer, only --labels identify "
            "the shares. If there are more, name the --separator, or a workbook's --sheet."
        )
    top = int(wide.argmax()) if header is not False else 0
    below = np.arange(len(cells)) >= top + (header is not False)
    rows = below & (filled.any(axis=1) | ~absent.any(axis=1))
    body = cells.where(filled, None)[rows]
    if header is False:
        names = [str(i + 1) for i in range(body.shape[1])]
    else:
        names = [str(cell).strip() for cell in cells.iloc[top].fillna("")]
    are_row_names = header is not False and _could_name_rows(body.iloc[:, 0].dropna())
    if are_row_names and absent[top, -1] and not absent[rows].any():
        names = ["", *names[:-1]]  # R's write.table puts nothing above its row names
    named = [bool(name) or filled[rows, i].any() for i, name in enumerate(names)]
    body = body.set_axis(names, axis=1).loc[:, named]
    if header is None:
        _require_names(body)
    _require_even_rows(body, absent[rows][:, named])
    refuse_repeated_names(list(body.columns))
    is_index = "" in body and _could_name_rows(body[""].dropna(), repeating=True)
    return body.set_index("") if is_index else body.reset_index(drop=True)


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


def _could_name_rows(cells: pd.Series, repeating: bool = False) -> bool:
    """Whether these cells could be an index: no fractions, and unique unless `repeating`."""
    has_fractions = cells.astype(str).str.fullmatch(r"-?\d*[.,]\d+").any()
    return (repeating or cells.is_unique) and not has_fractions


def _number_texts(cells: pd.Series) -> list[str]:
    texts = (cell.strip() for cell in cells.unique() if isinstance(cell, str))
    return [text for text in texts if text.lower() not in NOT_A_NUMBER]


def _shown(row: pd.Series) -> str:
    return abridged(row.dropna().tolist(), most=4)


def _require_names(body: pd.DataFrame) -> None:
    """Refuses a header in which most names are numbers, or recur among their column's cells."""
    first_rows = body.head(1000)
    like_data = [
        is_number(name) or first_rows.iloc[:, i].eq(name).sum() > 1
        for i, name in enumerate(body.columns)
    ]
    if 2 * sum(like_data) > len(like_data):
        raise ValueError(
            f"The first row ({abridged(list(body.columns), most=4)}) looks like data, not like "
            "column names. Pass --no-header if it is data, or --header if it holds the names. "
            "If it is a title or a comment, remove it."
        )


def _require_even_rows(body: pd.DataFrame, absent: np.ndarray) -> None:
    """Refuses a row with more or fewer fields than the header."""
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
