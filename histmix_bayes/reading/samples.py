"""Several samples, read as one table so that they share their bins and categories."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from histmix_bayes.reading.columns import RawColumn, abridged, factorize
from histmix_bayes.reading.frames import read_source
from histmix_bayes.reading.rows import require_individuals
from histmix_bayes.reading.sources import Source
from histmix_bayes.reading.table import Table

MAX_SHARES = 3072  # samples times populations: a plate of 384 wells with 8 populations


def read_samples(
    samples: Any,
    k: int,
    *,
    by: Any = None,
    columns: Any = None,
    counts: Any = None,
    labels: Any = None,
    missing: Any = None,
) -> Table:
    """Read a mapping or a list of tables, or one table whose column `by` names the samples.

    Columns are matched by name, and categories by value.
    """
    if columns is not None:
        columns = [columns] if isinstance(columns, str | int) else list(columns)
    if by is not None:
        source = Source(samples)
        of_row, names = _samples_of_rows(source.beside(by, "by"))
        _require_samples(names, k)
    else:
        if isinstance(samples, list | tuple):
            samples = dict(enumerate(samples))
        names = list(samples) if isinstance(samples, Mapping) else []
        _require_samples(names, k)
        sources = {name: _source(name, data) for name, data in samples.items()}
        of_row = np.repeat(np.arange(len(names)), [each.n_rows for each in sources.values()])
        source = _stacked(sources, columns, counts, labels)
        counts, labels = _beside(sources, counts, "counts"), _beside(sources, labels, "labels")
    of_row = of_row.astype(np.int16)
    table = read_source(source, columns, counts, labels, missing, by, of_row)
    has_value = np.logical_or.reduce([~np.isnan(column.values) for column in table.columns])
    for name, n in zip(names, np.bincount(of_row, has_value), strict=True):
        if n == 0:
            raise ValueError(f"Sample {name!r} has no individual with a value in {table.names}.")
    return replace(table, samples=of_row, sample_names=tuple(names))


def _require_samples(names: Sequence[Hashable], k: int) -> None:
    if len(names) < 2:
        raise ValueError(
            "A comparison needs two or more samples. Map their names to their tables, as in "
            "{'before': a, 'after': b}, or give one table and `by=`, the column that names them."
        )
    if len(names) * int(k) > MAX_SHARES:
        raise ValueError(
            f"{len(names):,} samples of {k} populations have {len(names) * int(k):,} shares, past "
            f"the limit of {MAX_SHARES:,}. Compare them in groups."
        )
    if len({str(name) for name in names}) < len(names):
        raise ValueError(f"Two samples' names print alike: {abridged(names)}.")


def _samples_of_rows(raw: RawColumn) -> tuple[NDArray[Any], list[Hashable]]:
    """Samples are named as typed, in order of first appearance."""
    if (absent := factorize(raw)[0] < 0).any():
        raise ValueError(
            f"Column {raw.name!r} names no sample at position {absent.argmax()}. Fill it in, or "
            "remove the row."
        )
    codes, names = pd.factorize(pd.Series(raw.values))
    return codes, names.tolist()


@contextmanager
def _naming(sample: Hashable, advice: str = "") -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Sample {sample!r}: {error} {advice}".strip()) from None


def _source(name: Hashable, data: Any) -> Source:
    with _naming(name):
        source = Source(data)
        source.require_cells()
        require_individuals(source, source.names)
    return source


def _stacked(sources: Mapping[Hashable, Source], columns: Any, counts: Any, labels: Any) -> Source:
    """The samples below each other. One with no labelled row may lack the column of labels."""
    present = dict.fromkeys(name for source in sources.values() for name in source.names)
    roles = [name for name in (counts, labels) if isinstance(name, str | int) and name in present]
    wanted = [*(columns or present), *roles]
    for name, source in sources.items():
        with _naming(name, "Choose the columns that all samples have with `columns=`."):
            source.require(
                [c for c in wanted if not (isinstance(labels, str | int) and c == labels)]
            )
    parts = {c: [s[c] if c in s else _unknown(s) for s in sources.values()] for c in wanted}
    return Source(pd.DataFrame({c: _joined(own) for c, own in parts.items()}, copy=False))


def _unknown(source: Source) -> RawColumn:
    return RawColumn("labels", np.full(source.n_rows, None))


def _joined(parts: list[RawColumn]) -> pd.Series:
    """One column of all samples. It is categorical if it is so in any."""
    kinds = {part.values.dtype.kind for part in parts}
    alike = len(kinds) == 1 or kinds <= set("biuf")
    values = np.concatenate([p.values if alike else p.values.astype(object) for p in parts])
    if not any(part.categorical for part in parts):
        return pd.Series(values, dtype=object if values.dtype.kind == "O" else None, copy=False)
    orders = sorted((p.order for p in parts if p.order is not None), key=len, reverse=True)
    levels = pd.Series([*(level for order in orders for level in order), *pd.unique(values)])
    return pd.Series(pd.Categorical(values, levels.dropna().unique(), ordered=bool(orders)))


def _beside(sources: Mapping[Hashable, Source], given: Any, role: str) -> Any:
    """`counts` or `labels` for the stacked rows."""
    if given is None or isinstance(given, str | int):
        return given
    needed = set(sources) if role == "counts" else set()
    if not isinstance(given, Mapping) or not needed <= set(given) <= set(sources):
        raise ValueError(f"{role} must be a column's name, or map every sample's name to an array.")
    parts = []
    for name, source in sources.items():
        with _naming(name):
            if given.get(name) in source:
                raise ValueError(f"To use a column, pass its name alone as `{role}`.")
            parts.append(source.beside(given[name], role) if name in given else _unknown(source))
    return _joined(parts)
