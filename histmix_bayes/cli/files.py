"""Read a text, Excel, Parquet, Stata, SPSS or SAS file, each with one call to its reader."""

import bz2
import codecs
import csv
import gzip
import lzma
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pandas as pd

from histmix_bayes.cli.sheets import settle_separators, table_in
from histmix_bayes.reading.codes import likely_codes
from histmix_bayes.reading.columns import tidy
from histmix_bayes.reading.table import Column
from histmix_bayes.reading.text import is_non_answer

_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
_PYREADSTAT = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".xpt": "read_xport",
    ".sas7bdat": "read_sas7bdat",
}
_COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SEPARATORS = "\t;|, "  # in order: a comma may be a decimal mark, and a space part of a value
_DEFAULT_ENCODING = "utf-8-sig"


def read_file(
    path: Path,
    *,
    sheet: str | None = None,
    encoding: str = _DEFAULT_ENCODING,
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
        if suffix in _PYREADSTAT:
            return _read_statistical(path, encoding, missing)
        if suffix in _WORKBOOKS:
            cells = _read_sheet(path, sheet)
        else:
            cells = _read_delimited(path, encoding, separator)
    except ImportError as error:
        raise ValueError(
            f"Reading {path} needs another package; `pip install 'histmix_bayes[files]'` brings "
            f"those for .xlsx, Parquet, Stata, SPSS and SAS. {error}"
        ) from error
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16; or, if it is an archive, unpack it."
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
    with _COMPRESSED.get(path.suffix.lower(), open)(path, "rt", encoding=encoding) as file:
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


def _read_sheet(path: Path, sheet: str | None) -> pd.DataFrame:
    """Every cell of the named sheet, or of the first that is not hidden."""
    with pd.ExcelFile(path) as workbook:
        sheets = getattr(workbook.book, "worksheets", ())  # openpyxl's
        sheet = sheet or next((s.title for s in sheets if s.sheet_state == "visible"), None)
        return pd.read_excel(
            workbook, sheet or 0, header=None, dtype=object, na_filter=False
        ).fillna("")


def _read_statistical(path: Path, encoding: str, missing: Sequence[str] | None) -> pd.DataFrame:
    """A Stata, SPSS or SAS file. Unless an encoding is named, the one it declares is used."""
    import pyreadstat

    options = {} if encoding == _DEFAULT_ENCODING else {"encoding": codecs.lookup(encoding).name}
    table, about = getattr(pyreadstat, _PYREADSTAT[path.suffix.lower()])(path, **options)
    table = table.fillna(float("nan")).infer_objects()
    return _with_value_labels(table, about.variable_value_labels, missing)


def _with_value_labels(
    table: pd.DataFrame, value_labels: dict[str, dict[Any, str]], missing: Sequence[str] | None
) -> pd.DataFrame:
    """Each column whose values all have labels becomes an ordered categorical of those labels.

    A partly labelled column keeps its numbers, but for those whose label, such as "Refused", says
    that they are no answer. `missing` may name a value by its code or its label.
    """
    typed = set(missing or ())
    for name, labels in value_labels.items():
        for code, label in labels.items():
            if any({f"{each}", f"{name}={each}"} & typed for each in (tidy(name, code), label)):
                table[name] = table[name].mask(table[name] == code)
    # Labels would hide a likely code from `read_table`, so its column keeps its numbers too.
    numbers = [Column(n, c.to_numpy(float)) for n, c in table.select_dtypes("number").items()]
    doubtful = likely_codes(numbers, None)
    for name, labels in value_labels.items():
        codes_given = missing == [] or any(text.startswith(f"{name}=") for text in typed)
        if name in doubtful and not codes_given:
            continue
        if table[name].dropna().isin(labels).all():
            uses = Counter(labels.values())
            names = {c: f"{w} ({tidy(name, c)})" if uses[w] > 1 else w for c, w in labels.items()}
            table[name] = pd.Categorical(table[name], ordered=True).rename_categories(names)
        elif not codes_given:
            table[name] = table[name].replace({c: w for c, w in labels.items() if is_non_answer(w)})
    return table
