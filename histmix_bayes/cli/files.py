"""Read a CSV, TSV, Excel or Parquet file, each with one call to its reader."""

import csv
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from histmix_bayes.cli.sheets import settle_separators, table_in

_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
_SEPARATORS = "\t;|,"  # the comma last: it may be a decimal mark
_PARQUET = {".parquet", ".pq"}


def read_file(
    path: Path,
    *,
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
    separator: str | None = None,
    header: bool | None = None,
    missing: Sequence[str] = (),
) -> pd.DataFrame:
    """The file's table. Cells stay as typed: `read_table` decides what they mean."""
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is empty.")
    suffix = path.suffix.lower()
    try:
        if suffix in _PARQUET:
            cells = pd.read_parquet(path)
        elif suffix in _WORKBOOKS:
            cells = pd.read_excel(path, sheet or 0, header=None, dtype=object, na_filter=False)
            cells = cells.fillna("")
        else:
            cells = _read_delimited(path, encoding, separator)
    except ImportError as error:
        raise ValueError(
            f"Reading {path} needs another package; `pip install 'histmix_bayes[files]'` brings "
            f"those for .xlsx and Parquet. {error}"
        ) from error
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16."
        ) from error
    except csv.Error as error:
        raise ValueError(
            f"Cannot split {path} into columns: {error}. Check its quotes and that its rows are "
            "of one length, or name the --separator."
        ) from error
    except Exception as error:  # each reader has its own exceptions
        raise ValueError(f"Cannot read {path}: {str(error).partition('\n')[0]}") from error
    table = cells if suffix in _PARQUET else table_in(cells, header)
    if missing:
        table = table.mask(table.isin(_as_text_and_numbers(missing)))
    return table if suffix in _PARQUET else settle_separators(table)


def _read_delimited(path: Path, encoding: str, separator: str | None) -> pd.DataFrame:
    """Every line as text. A field is "" where it is empty, and None where its line is short."""
    with path.open(encoding=encoding) as file:
        lines = file.readlines()
    if separator is None:
        sniffer = csv.Sniffer()
        sniffer.preferred = list(_SEPARATORS)
        # The middle of a file is clear of titles and footnotes.
        middle = [line for line in lines[len(lines) // 4 :][:40] if line.strip()]
        separator = sniffer.sniff("".join(middle), _SEPARATORS).delimiter
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    return pd.DataFrame(dict(enumerate(zip_longest(*rows))), dtype=object)


def _as_text_and_numbers(spellings: Sequence[str]) -> list[str | float]:
    numbers = pd.to_numeric(pd.Series(spellings), errors="coerce").dropna().astype(float)
    return [*spellings, *numbers, *map(str, numbers)]
