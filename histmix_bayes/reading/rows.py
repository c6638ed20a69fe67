"""Refuse rows that are not individuals: further headers, notes, and totals or means."""

import re
import warnings
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading import text
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.constants import FEWEST_JUDGED_ROWS, FOOTER_ROWS, SCREENED_ROWS
from histmix_bayes.reading.sources import Source

_SUMMARY = re.compile(  # "Min" and "Max" may be people
    r"(?i:(?:grand )?(?:totals?|sum|means?|average|median|std|st\.? ?dev|variance"
    r"|m(?:in|ax)imum)[.:]?)|min|max"
)


def require_individuals(source: Source, names: Sequence[Hashable]) -> None:
    """Raises a ValueError if a row is a repeated header, a summary, a note or a line of units.

    Any row may be a header; for the rest, the first row and the footer are judged. That is on the
    table's first column and the first 12 of `names`.
    """
    if source.n_rows < FEWEST_JUDGED_ROWS:
        return
    names = list(dict.fromkeys([source.names[0], *names[:12]]))
    columns = {name: cells for name in names if np.ndim((cells := source[name].values)[0]) == 0}
    texts = {name: cells for name, cells in columns.items() if cells.dtype.kind in "OU"}
    edges = [*range(max(source.n_rows - FOOTER_ROWS, FEWEST_JUDGED_ROWS - 1), source.n_rows), 0]

    def refusal(row: int, cause: str) -> ValueError:
        cells = [str(c[row]) for c in columns.values() if not _is_blank(c[row])]
        return ValueError(f"The row that starts {abridged(cells, 4)} {cause}.")

    repeats = sum(pd.Series(cells).eq(name) for name, cells in texts.items() if _is_word(name))
    if np.max(repeats) >= max(3, len(columns) - 1):
        raise refusal(int(np.argmax(repeats)), "is no individual: the header row is repeated")

    labels = list(texts.values())
    if source.index is not None and source.index.dtype.kind == "O":
        labels.append(source.index.to_numpy())
    labelled = {r for cells in labels for r in _unique_words(cells, edges) if _is_summary(cells[r])}
    if summaries := labelled or _summaries(list(columns.values()), edges):
        raise refusal(
            min(summaries), "holds totals, means or the like, not an individual. Remove it"
        )

    # A note fills a few cells with unique words; a second header fills three, and most of its row.
    n_unique = Counter(row for cells in texts.values() for row in _unique_words(cells, edges, True))
    for row, n in sorted(n_unique.items()):
        n_filled = sum(not _is_blank(cells[row]) for cells in columns.values())
        if n == n_filled < len(columns) or n >= max(3, 0.6 * n_filled):
            raise refusal(
                row,
                "looks like a note, not like an individual. Remove it"
                if row
                else "looks like units or a second header, not like an individual. If it holds the "
                "columns' names, remove the title or comment line above it; if not, remove it",
            )


def _is_blank(cell: Any) -> bool:
    return pd.isna(cell) is True or str(cell).strip() in text.MISSING


def _is_summary(cell: Any) -> bool:
    return _SUMMARY.fullmatch(str(cell).strip()) is not None


def _is_word(cell: Any) -> bool:
    """Whether this is text that stands neither for a number nor for a missing one."""
    if not isinstance(cell, str) or (cell := cell.strip()).lower() in text.NOT_A_NUMBER:
        return False
    return not (text.is_number(cell) or text.is_non_answer(cell) or cell[0] in "<>≤≥")


def _unique_words(cells: NDArray[Any], rows: list[int], unlike_names: bool = False) -> list[int]:
    """Those of `rows` with a word that occurs nowhere else in the column's first and last 500.

    With `unlike_names`, a word in a column of names counts only if it is far longer than they are.
    """
    if not (rows := [row for row in rows if _is_word(cells[row])]):
        return []
    times = Counter(map(str, cells if len(cells) <= 1000 else np.append(cells[:500], cells[-500:])))
    names = [cell for cell, n in times.items() if n == 1 and _is_word(cell)] if unlike_names else []
    are_names = len(names) > min(FOOTER_ROWS + 1, len(cells) / 3)
    shortest = 2 * np.quantile([len(name) for name in names], 0.75) if are_names else 0
    return [row for row in rows if times[str(cells[row])] == 1 and len(cells[row]) > shortest]


def _summaries(columns: list[NDArray[Any]], rows: list[int]) -> set[int]:
    """Those of `rows` that hold the count, sum, mean, SD or variance of the rest, in rare values.

    It takes three columns, and 70% of those in which the row has a number.
    """
    columns = [cells for cells in columns if cells.dtype.kind in "fiuOU"]
    if len(columns) < 3:
        return set()

    def numbers(which: Any) -> Floats:
        return np.array([pd.to_numeric(c[which], errors="coerce") for c in columns], float).T

    if (n_rows := len(columns[0])) > SCREENED_ROWS:  # then only a total is far enough out to matter
        largest = np.fmax.reduce(np.abs(numbers(slice(1, -FOOTER_ROWS, n_rows // 1000))))
        rows = [row for row in rows if (np.abs(numbers([row])) > 10 * largest).sum() >= 3]
    table, found = numbers(slice(None) if rows else slice(0)), set()
    for row in rows:
        cells, rest = table[row], table[:row] if row else table[1:]
        rare = (rest == cells).mean(axis=0) < 0.02
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            n, total = np.isfinite(rest).sum(axis=0), np.nansum(rest, axis=0)
            sd = np.nanstd(rest, axis=0, ddof=1)
            statistics = np.array([n, total, total / n, sd, sd**2])
            rounded = np.array([statistics.round(decimals) for decimals in range(10)])
            close = np.isclose(rounded, cells, rtol=1e-6) & (np.abs(statistics - cells) < 0.1 * sd)
        matches = close.any(axis=0)  # (statistics, columns)
        most = matches.sum(axis=1) >= 0.7 * np.isfinite(cells).sum()
        if (most & ((matches & rare).sum(axis=1) >= 3)).any():
            found.add(row)
    return found
