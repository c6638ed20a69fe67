"""Each population's histogram of each column, as a tidy table."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from histmix_bayes.binning.partition import Block, Coordinate, Intervals
from histmix_bayes.binning.user_priors import is_fixed
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading.columns import abridged
from histmix_bayes.results.draws import Kind
from histmix_bayes.results.record import Record
from histmix_bayes.tables.estimates import Estimates, headed, interval, kind_of_estimate

_MOST_PANELS = 12


def histograms(
    fit: Record, prob: float = 0.95, columns: Iterable[Any] | None = None, kind: Kind | None = None
) -> pd.DataFrame:
    """Tabulate each population's probability of each bin, with an equal-tailed interval.

    Parameters
    ----------
    prob : float
        The intervals' level.
    columns : iterable of names, optional
        By default, all.
    kind : str, optional
        As in `summary`.

    Returns
    -------
    pandas.DataFrame
        A row for each `column`, `population` and `bin`. `label` is the category or the interval
        as text. `left` and `right` are the edges: equal for a single value, and missing for a
        category. Then come `mean`, `sd`, `lower` and `upper`.
    """
    kind = "posterior" if fit.of_kind(kind).states is None else fit.resolve_kind(kind)
    chosen = chosen_columns(fit, columns, kind)
    parts = [_describe(*column, fit.setup.populations, prob) for column in chosen]
    table = Estimates({key: np.concatenate([part[key] for part in parts]) for key in parts[0]})
    return headed(table.infer_objects(), prob, kind)


def plot_populations(
    fit: Record, prob: float = 0.95, columns: Iterable[Any] | None = None, kind: Kind | None = None
) -> Any:
    """Draw each population's histograms on the data's scale, with a band for each bin.

    Parameters
    ----------
    prob, columns, kind : optional
        As in `histograms`. Of more than 12 columns, the default is the 12 on which the
        populations differ most.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
    """
    from histmix_bayes.plots.histograms import plot_histograms

    table, n_columns = histograms(fit, prob, columns, kind), len(fit.setup.categories)
    title = f"Histograms, with {table.columns.name} bands"
    if columns is None and n_columns > _MOST_PANELS:
        column = pd.Series(pd.factorize(table["column"])[0])
        spread = table["mean"].groupby([column, table["bin"]]).std().groupby(level=0).sum()
        table = table[column.isin(spread.nlargest(_MOST_PANELS).index)]
        title += f": the {_MOST_PANELS} of {n_columns:,} columns that differ most"
    shares = dict(zip(fit.setup.populations, fit.overall_shares(kind), strict=True))
    return plot_histograms(table, shares, title)


def is_continuous(column: Coordinate) -> TypeGuard[Intervals]:
    """Whether its bins are intervals of a measurement, and not categories or single values."""
    return isinstance(column, Intervals) and not column.discrete


def chosen_columns(
    fit: Record, columns: Iterable[Hashable] | None, kind: Kind
) -> list[tuple[Any, Floats, Floats]]:
    """Each column asked for, with its (draws, bins, k) draws and their (bins, k) estimate."""
    available = {c.name: (c, draws) for c, draws in by_column(fit, fit.original_states(kind))}
    centres = by_column(fit, fit.original_states(kind_of_estimate(kind)))
    means = {c.name: draws.mean(axis=0) for c, draws in centres}
    names = [columns] if isinstance(columns, str) else list(means if columns is None else columns)
    if not names or any(name not in means for name in names):
        raise ValueError(f"columns must be among {abridged(list(means))}, not {abridged(names)}.")
    return [(*available[name], means[name]) for name in names]


def by_column(fit: Record, states: Floats) -> Iterator[tuple[Any, Floats]]:
    """Each of the user's columns, with its (draws, bins, k) part of `Record.original_states`."""
    partition = fit.original_partition
    firsts = partition.layout.column_rows + len(fit.setup.sizes) - 1
    for coordinate, first in zip(partition.coordinates, firsts, strict=True):
        draws = states[:, first : first + coordinate.n_bins]
        if isinstance(coordinate, Block):
            for part, margins in zip(coordinate.parts, coordinate.margins(draws), strict=True):
                # A range moves the cells of a pair one by one, but a fixed margin holds in all.
                if (prior := fit.setup.pair_priors.get(part.name)) is not None:
                    margins = np.where(is_fixed(prior), prior / prior.sum(axis=0), margins)
                yield part, margins
        else:
            yield coordinate, draws


def _describe(
    coordinate: Coordinate,
    draws: Floats,
    mean: Floats,
    populations: tuple[Hashable, ...],
    prob: float,
) -> dict[str, Any]:
    """One column's rows of the table, as an array for each of the table's columns."""
    n_bins, k = draws.shape[1:]
    left = right = np.full(n_bins, np.nan)
    if isinstance(coordinate, Intervals):
        left = coordinate.edges[:-1]
        right = left if coordinate.discrete else coordinate.edges[1:]
    lower, upper = interval(draws, prob)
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
