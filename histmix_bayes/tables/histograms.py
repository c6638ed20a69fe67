"""Each population's histogram of each column, as a tidy table."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.binning.partition import Block, Coordinate, Intervals
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading.columns import abridged
from histmix_bayes.results.draws import Kind
from histmix_bayes.results.record import Record
from histmix_bayes.tables.estimates import Estimates, headed, require_prob


def histogram_table(
    fit: Record, prob: float, columns: Iterable[Hashable] | None, kind: Kind | None
) -> pd.DataFrame:
    """See `Fit.histograms`."""
    require_prob(prob)
    own = fit.of_kind(kind)
    kind = "posterior" if own.states is None else kind or fit.kind
    chosen = chosen_columns(fit, columns, kind)
    parts = [_describe(*column, fit.setup.populations, prob) for column in chosen]
    table = Estimates({key: np.concatenate([part[key] for part in parts]) for key in parts[0]})
    return headed(table.infer_objects(), prob, kind)


def chosen_columns(
    fit: Record, columns: Iterable[Hashable] | None, kind: Kind
) -> list[tuple[Any, Floats, Floats]]:
    """Each column asked for, with its (draws, bins, k) draws and their (bins, k) estimate."""
    available = {c.name: (c, draws) for c, draws in by_column(fit, fit.original_states(kind))}
    centres = (
        by_column(fit, fit.original_states("corrected"))
        if kind == "sensitivity"
        else available.values()
    )
    means = {c.name: draws.mean(axis=0) for c, draws in centres}
    names = [columns] if isinstance(columns, str) else list(means if columns is None else columns)
    if not names or any(name not in means for name in names):
        raise ValueError(f"columns must be among {abridged(list(means))}, not {abridged(names)}.")
    return [(*available[name], means[name]) for name in names]


def most_telling(table: pd.DataFrame, most: int) -> pd.DataFrame:
    """The part of such a table for the columns on which the populations differ most."""
    column = pd.Series(pd.factorize(table["column"])[0])
    spread = table["mean"].groupby([column, table["bin"]]).std().groupby(level=0).sum()
    return table[column.isin(spread.nlargest(most).index)]


def by_column(fit: Record, states: Floats) -> Iterator[tuple[Any, Floats]]:
    """Each of the user's columns, with its (draws, bins, k) part of `Record.own_states`."""
    partition = fit.margins or fit.setup.partition
    firsts = partition.layout.column_rows + len(fit.setup.sizes) - 1
    for coordinate, first in zip(partition.coordinates, firsts, strict=True):
        draws = states[:, first : first + coordinate.n_bins]
        if isinstance(coordinate, Block):
            yield from zip(coordinate.parts, coordinate.margins(draws), strict=True)
        else:
            yield coordinate, draws


def _describe(
    coordinate: Coordinate,
    draws: Floats,
    mean: Floats,
    populations: tuple[Hashable, ...],
    prob: float,
) -> dict[str, Any]:
    n_bins, k = draws.shape[1:]
    left = right = np.full(n_bins, np.nan)
    if isinstance(coordinate, Intervals):
        left = coordinate.edges[:-1]
        right = left if coordinate.discrete else coordinate.edges[1:]
    lower, upper = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    statistics = {"mean": mean, "sd": draws.std(0), "lower": lower, "upper": upper}
    return {
        "column": np.fromiter([coordinate.name], object).repeat(k * n_bins),
        "population": np.fromiter(populations, object).repeat(n_bins),
        "bin": np.tile(np.arange(n_bins), k),
        "label": np.tile(np.array(coordinate.bin_labels(), object), k),
        "left": np.tile(left, k),
        "right": np.tile(right, k),
        **{name: values.T.ravel() for name, values in statistics.items()},
    }
