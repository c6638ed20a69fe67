"""Read a text, Excel, Parquet, Stata or SPSS file, each with one call to its reader."""

import csv
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from histmix_bayes.cli.sheets import settle_separators, table_in

_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
_SEPARATORS = "\t;|, "  # in order: a comma may be a decimal mark, and a space part of a value


def _read_spss(path: Path) -> pd.DataFrame:
    from pyreadstat import read_sav

    table, about = read_sav(path)
    for name, labels in about.variable_value_labels.items():  # as `read_stata` does
        levels = pd.Categorical(table[name], ordered=True)
        table[name] = levels.rename_categories(labels)
    return table


_TYPED = {
    ".parquet": pd.read_parquet,
    ".pq": pd.read_parquet,
    ".dta": pd.read_stata,
    ".sav": _read_spss,
}


def read_file(
    path: Path,
    *,
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
    separator: str | None = None,
    header: bool | None = None,
) -> pd.DataFrame:
    """The file's table. Cells stay as typed: `read_table` decides what they mean."""
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is empty.")
    suffix = path.suffix.lower()
    try:
        if suffix in _TYPED:
            return _TYPED[suffix](path)
        if suffix in _WORKBOOKS:
            cells = pd.read_excel(path, sheet or 0, header=None, dtype=object, na_filter=False)
            cells = cells.fillna("")
        else:
            cells = _read_delimited(path, encoding, separator)
    except ImportError as error:
        raise ValueError(
            f"Reading {path} needs another package; `pip install 'histmix_bayes[files]'` brings "
            f"those for .xlsx, Parquet and SPSS. {error}"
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
    return settle_separators(table_in(cells, header))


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
