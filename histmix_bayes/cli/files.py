"""Read a text, Excel, Parquet, Stata or SPSS file, each with one call to its reader."""

import csv
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from histmix_bayes.cli.sheets import settle_separators, table_in
from histmix_bayes.reading.codes import likely_codes
from histmix_bayes.reading.columns import tidy
from histmix_bayes.reading.table import Column

_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
_SEPARATORS = "\t;|, "  # in order: a comma may be a decimal mark, and a space part of a value


def _read_labelled(path: Path, missing: Sequence[str] | None) -> pd.DataFrame:
    """A Stata or SPSS file. A value that has a label can be named as missing by either."""
    from pyreadstat import read_dta, read_sav

    table, about = (read_dta if path.suffix.lower() == ".dta" else read_sav)(path)
    table, typed = table.fillna(float("nan")).infer_objects(), set(missing or ())
    for name, labels in about.variable_value_labels.items():
        for code, label in labels.items():
            if any({f"{each}", f"{name}={each}"} & typed for each in (tidy(name, code), label)):
                table[name] = table[name].mask(table[name] == code)
    # Labels would hide a likely code from `read_table`, so its column keeps its numbers.
    numbers = [
        Column(name, own.to_numpy(float)) for name, own in table.select_dtypes("number").items()
    ]
    doubtful = {} if missing == [] else likely_codes(numbers, None)
    for name, labels in about.variable_value_labels.items():
        if name not in doubtful or any(text.startswith(f"{name}=") for text in typed):
            uses = Counter(labels.values())
            names = {c: f"{w} ({tidy(name, c)})" if uses[w] > 1 else w for c, w in labels.items()}
            table[name] = pd.Categorical(table[name], ordered=True).rename_categories(names)
    return table


def read_file(
    path: Path,
    *,
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
    separator: str | None = None,
    header: bool | None = None,
    missing: Sequence[str] | None = None,
    fewest_columns: int = 3,
) -> pd.DataFrame:
    """The file's table. Cells stay as typed: `read_table` decides what they mean."""
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is empty.")
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            return pd.read_parquet(path)
        if suffix in (".dta", ".sav"):
            return _read_labelled(path, missing)
        if suffix in _WORKBOOKS:
            cells = pd.read_excel(path, sheet or 0, header=None, dtype=object, na_filter=False)
            cells = cells.fillna("")
        else:
            cells = _read_delimited(path, encoding, separator)
    except ImportError as error:
        raise ValueError(
            f"Reading {path} needs another package; `pip install 'histmix_bayes[files]'` brings "
            f"those for .xlsx, Parquet, Stata and SPSS. {error}"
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
    return settle_separators(table_in(cells, header, fewest_columns))


def _read_delimited(path: Path, encoding: str, separator: str | None) -> pd.DataFrame:
    """Every line as text. A field is "" where it is empty, and None where its line is short."""
    with path.open(encoding=encoding) as file:
        lines = file.readlines()
    if separator is None:
        sniffer = csv.Sniffer()
        sniffer.preferred = list(_SEPARATORS)
        # The middle of a file is clear of titles and footnotes.
        middle = [line for line in lines[len(lines) // 4 :][:40] if line.strip()]
        is_split = set(_SEPARATORS).intersection("".join(middle))
        separator = sniffer.sniff("".join(middle), _SEPARATORS).delimiter if is_split else "\t"
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    return pd.DataFrame(dict(enumerate(zip_longest(*rows))), dtype=object)
