"""Several samples, read as one table so that they share their bins and categories."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.kernels.layout import Ints
from histmix_bayes.reading import screening
from histmix_bayes.reading.cautions import caution
from histmix_bayes.reading.columns import RawColumn, abridged
from histmix_bayes.reading.frames import read_table
from histmix_bayes.reading.sources import Source
from histmix_bayes.reading.table import Column, Table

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
    """Reads a mapping from name to table. Columns are matched by name, categories by value."""
    if by is not None:
        source = Source(samples)
        of_row, names = pd.factorize(source.beside(by, "by").values)
        kept = columns or [name for name in source.names if by not in source or name != by]
        table = read_table(samples, columns=kept, counts=counts, labels=labels, missing=missing)
        return replace(table, samples=of_row.astype(np.int16), sample_names=tuple(names.tolist()))
    if not isinstance(samples, Mapping) or len(samples) < 2:
        raise ValueError(
            "samples must map the names of two or more samples to their tables, as in "
            "{'before': a, 'after': b}. To split a pandas frame by its column 'well', pass "
            "dict(list(frame.groupby('well')))."
        )
    if len(samples) * k > MAX_SHARES:
        raise ValueError(
            f"{len(samples):,} samples of {k} populations have {len(samples) * k:,} shares, past "
            f"the limit of {MAX_SHARES:,}. Compare them in groups."
        )
    if len({str(name) for name in samples}) < len(samples):
        raise ValueError(f"Two samples' names print alike: {abridged(list(samples))}.")
    sources = {}
    for name, data in samples.items():
        with _naming(name):
            sources[name] = Source(data)
            if sources[name].n_rows == 0:
                raise ValueError("The table is empty.")

    if columns is not None:
        columns = [columns] if isinstance(columns, str | int) else list(columns)
    wanted = columns or list(dict.fromkeys(c for s in sources.values() for c in s.names))
    counts_column = [counts] if isinstance(counts, str | int) else []
    for name, source in sources.items():
        with _naming(name, "Choose the columns that all samples have with `columns=`."):
            source.require([*wanted, *counts_column])
    frame = pd.DataFrame(
        {c: _joined([source[c] for source in sources.values()]) for c in wanted + counts_column},
        copy=False,
    )
    if counts is not None and not counts_column:
        counts = _joined_counts(sources, counts)
    table = read_table(frame, columns=columns, counts=counts, labels=labels, missing=missing)

    sizes = [source.n_rows for source in sources.values()]
    of_row = np.repeat(np.arange(len(sizes), dtype=np.int16), sizes)
    if columns is None:
        table = _without_labels_of_rows_or_samples(table, of_row)
    has_value = np.logical_or.reduce([~np.isnan(column.values) for column in table.columns])
    for name, n in zip(sources, np.bincount(of_row, has_value), strict=True):
        if n == 0:
            raise ValueError(f"Sample {name!r} has no individual with a value in {table.names}.")
    return replace(table, samples=of_row, sample_names=tuple(sources))


@contextmanager
def _naming(sample: Hashable, advice: str = "") -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Sample {sample!r}: {error} {advice}".strip()) from None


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


def _joined_counts(sources: Mapping[Hashable, Source], counts: Any) -> Any:
    if not isinstance(counts, Mapping) or set(counts) != set(sources):
        raise ValueError(
            "counts must be a column's name, or map every sample's name to an array of its counts."
        )
    parts = []
    for name, source in sources.items():
        with _naming(name):
            if counts[name] in source:
                raise ValueError("To count by a column, pass its name alone as `counts`.")
            parts.append(source.beside(counts[name], "counts"))
    return _joined(parts).to_numpy()


def _without_labels_of_rows_or_samples(table: Table, of_row: Ints) -> Table:
    """Leaves out what only shows sample by sample: numbering that restarts, and samples' names.

    A column that names the sample would pass for a perfect marker of populations.
    """
    live = np.ones(table.n_rows, bool) if table.counts is None else table.counts > 0
    largest = table.take(live & (of_row == np.bincount(of_row, live).argmax()))
    reasons = screening.screen(largest.columns, largest.counts)
    dropped = {c: why for c, why in reasons.items() if why.startswith(screening.IDENTIFIER)}
    starts = np.flatnonzero(np.diff(of_row, prepend=-1))
    for column in table.columns:
        if _constant_in_each(column, starts):
            dropped[column.name] = "it is constant within each sample"
    if not dropped:
        return table
    why = " ".join(f"Column {name!r} is left out: {reason}." for name, reason in dropped.items())
    kept = tuple(column for column in table.columns if column.name not in dropped)
    if len(kept) < 3:
        raise ValueError(f"At least three usable columns are needed, not {len(kept)}. {why}")
    caution(why)
    return replace(table, columns=kept, dropped={**table.dropped, **dropped})


def _constant_in_each(column: Column, starts: Ints) -> bool:
    return not (
        np.fmax.reduceat(column.values, starts) > np.fmin.reduceat(column.values, starts)
    ).any()
