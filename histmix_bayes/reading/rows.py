"""Refuse rows that are not individuals: further headers, and footers such as totals or means."""

import re
import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from histmix_bayes.reading import text
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.sources import Source

_SUMMARY = re.compile(  # "Min" and "Max" may be people
    r"(?i:(?:grand )?(?:totals?|sum|means?|average|median|std|st\.? ?dev|var(?:iance)?"
    r"|m(?:in|ax)imum)[.:]?)|min|max"
)
_FEWEST_ROWS = 10  # to tell that one of them is unlike the others
_MOST_ROWS = 20_000  # beyond, only a row that is labelled or far out, as a total is, can matter
_FOOTER_ROWS = 8
_COLUMNS = 12


def require_individuals(source: Source, names: Sequence[Hashable]) -> None:
    if source.n_rows < _FEWEST_ROWS:
        return
    names = list(dict.fromkeys([source.names[0], *names[:_COLUMNS]]))
    columns = {name: cells for name in names if np.ndim((cells := source[name].values)[0]) == 0}

    def refusal(row: int, cause: str) -> ValueError:
        cells = [str(own[row]) for own in columns.values() if pd.isna(own[row]) is False]
        return ValueError(f"The row that starts {abridged(cells, 4)} {cause}. Remove it.")

    texts = {name: cells for name, cells in columns.items() if cells.dtype.kind in "OU"}
    words = sum(_is_lone_word(cells, 0) for cells in texts.values())
    if words >= max(3, sum(not _is_blank(cells[0]) for cells in columns.values()) - 1):
        raise refusal(0, "looks like units or a second header, not like an individual")
    repeats = sum(pd.Series(own).eq(name) for name, own in texts.items() if _is_word(name))
    if np.max(repeats) >= max(3, len(columns) - 1):
        raise refusal(int(np.argmax(repeats)), "is no individual: the header row is repeated")

    labels = list(texts.values())
    if source.own_index is not None and source.own_index.dtype.kind == "O":
        labels.append(source.own_index.to_numpy())
    numeric = [c for c in columns.values() if c.dtype.kind in "fiuOU"]

    def numbers(rows: Any) -> NDArray[np.float64]:
        return np.array([pd.to_numeric(c[rows], errors="coerce") for c in numeric], dtype=float).T

    footer = range(max(source.n_rows - _FOOTER_ROWS, _FEWEST_ROWS - 1), source.n_rows)
    step = 1 if source.n_rows <= _MOST_ROWS else source.n_rows // 1000
    probe = numbers(slice(None, None, step))
    for row in (*footer, 0):
        others = slice(row) if row else slice(1, None)
        named = any(_is_summary_label(cells, row) for cells in labels)
        if len(numeric) >= 3 and step == 1:
            named = named or _summarises(probe[row], probe[others])
        elif (
            len(numeric) >= 3
            and (abs(numbers([row])) > np.fmax.reduce(abs(probe[1:-1]))).sum() >= 3
        ):
            named = named or _summarises(numbers([row])[0], numbers(others))
        if named:
            raise refusal(row, "holds totals, means or the like, not an individual")


def _is_blank(cell: Any) -> bool:
    return pd.isna(cell) is True or str(cell).strip().lower() in text.MISSING


def _is_word(cell: Any) -> bool:
    return isinstance(cell, str) and not text.is_number(cell.strip()) and not _is_blank(cell)


def _is_lone_word(cells: NDArray[Any], row: int) -> bool:
    return _is_word(cells[row]) and pd.Series(cells).eq(cells[row]).sum() == 1


def _is_summary_label(cells: NDArray[Any], row: int) -> bool:
    return bool(_SUMMARY.fullmatch(str(cells[row]).strip())) and _is_lone_word(cells, row)


def _summarises(row: NDArray[np.float64], above: NDArray[np.float64]) -> bool:
    """Whether the row is a rounded statistic of those above, in values that they seldom take."""
    same = above == row
    rare = same.mean(axis=0) < 0.02
    if np.count_nonzero(rare & ~np.isnan(row)) < 3 or same[:, ~np.isnan(row)].all(axis=1).any():
        return False
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        n, total = np.isfinite(above).sum(axis=0), np.nansum(above, axis=0)
        sd = np.nanstd(above, axis=0, ddof=1)
        ends = np.where(same.sum(axis=0) > 1, np.nan, [np.nanmin(above, 0), np.nanmax(above, 0)])
        statistics = np.array([n, total, total / n, sd, sd**2, *ends])
        rounded = np.array([statistics.round(decimals) for decimals in range(10)])
        close = np.isclose(rounded, row, rtol=1e-6) & (np.abs(statistics - row) < 0.1 * sd)
    matches = close.any(axis=0)
    most = matches.sum(axis=1) >= 0.7 * np.isfinite(row).sum()
    return bool((most & ((matches & rare).sum(axis=1) >= 3)).any())
