"""Each population's histogram of each column, as a tidy table and as a plot."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from histmix_bayes.binning.partition import Block, Coordinate, Intervals, Partition
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.likelihood import responsibilities
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.table import Table
from histmix_bayes.results.membership import distinct_cells, pick, spaced_states
from histmix_bayes.results.summary import require_prob

if TYPE_CHECKING:
    from histmix_bayes.results.fit import Fit

_MOST_PANELS = 12
_MOST_INDIVIDUALS = 20_000
_LABEL_DRAWS = 100
_DRAWS_FOR_EACH = 4


@dataclass(frozen=True, eq=False)
class Margins:
    """Draws of the histograms on the user's columns, where the model has other coordinates."""

    partition: Partition
    states: Floats  # (draws, rows, k)

    @classmethod
    def of(
        cls, fit: "Fit", table: Table, partition: Partition, rng: np.random.Generator
    ) -> "Margins":
        """Draws the individuals' labels from `fit`, then their histograms on `partition`."""
        sample = table.individuals(_MOST_INDIVIDUALS, rng)
        known = np.full(sample.n_rows, -1)
        if sample.labels is not None and sample.label_names:
            places = [fit.populations.index(name) for name in sample.label_names]
            known = np.array([*places, -1])[sample.labels]
        cells, cell_of = distinct_cells(fit.setup.partition, sample)
        own, own_of = distinct_cells(partition, sample)
        own = replace(own, counts=np.bincount(own_of).astype(float))
        k = len(fit.populations)
        prior = fit.model.prior.concentrations(own, k)
        states = []
        for state in spaced_states(fit, _LABEL_DRAWS, "posterior"):
            drawn = pick(responsibilities(cells, state)[0][cell_of], rng)
            labels = np.where(known < 0, drawn, known)
            by_cell = np.bincount(own_of * k + labels, minlength=len(own.counts) * k)
            shape = prior + own.indicators.T @ by_cell.reshape(-1, k)
            for _ in range(_DRAWS_FOR_EACH):
                states.append(partition.layout.normalise(rng.standard_gamma(shape)))
        return cls(partition, np.array(states))

    def reordered(self, order: Ints) -> "Margins":
        return replace(self, states=self.states[..., order])


def histograms(
    self: "Fit", prob: float = 0.95, columns: Iterable[Hashable] | None = None
) -> pd.DataFrame:
    """Each population's probability of each bin, with an equal-tailed posterior interval.

    For a diagnostic test, these are its sensitivity and specificity.

    Parameters
    ----------
    prob : float
        The intervals' level.
    columns : iterable of names, optional
        By default, all.

    Returns
    -------
    pandas.DataFrame
        A row for each `column`, `population` and `bin`. `label` is the category or the interval
        as text. `left` and `right` are the edges: equal for a single value, and missing for a
        category. Then come `mean`, `sd`, `lower` and `upper`.
    """
    require_prob(prob)
    available = dict(_column_draws(self))
    by_name = {coordinate.name: coordinate for coordinate in available}
    names = [columns] if isinstance(columns, str) else list(by_name if columns is None else columns)
    if not names or any(name not in by_name for name in names):
        raise ValueError(f"columns must be among {abridged(list(by_name))}, not {abridged(names)}.")
    parts = [_describe(by_name[n], available[by_name[n]], self.populations, prob) for n in names]
    table = pd.DataFrame({key: np.concatenate([part[key] for part in parts]) for key in parts[0]})
    table = table.infer_objects().rename_axis(columns=f"{100 * prob:g}% posterior")
    table.attrs = {"kind": "posterior", "prob": prob}
    return table


def plot_populations(
    self: "Fit", prob: float = 0.95, columns: Iterable[Hashable] | None = None
) -> Any:
    """Draws each population's histograms on the data's own scale, with credible bands.

    Parameters
    ----------
    prob : float
        The bands' level, for each bin on its own.
    columns : iterable of names, optional
        By default all, or the 12 on which the populations differ most.

    Returns
    -------
    numpy.ndarray of matplotlib axes, one for each column
    """
    from histmix_bayes.plots.histograms import plot_histograms

    title = f"Each population, with {100 * prob:g}% posterior bands"
    if columns is None:
        spread = {c.name: draws.mean(axis=0).std(axis=1).sum() for c, draws in _column_draws(self)}
        if len(spread) > _MOST_PANELS:
            columns = sorted(spread, key=spread.__getitem__, reverse=True)[:_MOST_PANELS]
            title += f": the {_MOST_PANELS} of {len(spread):,} columns that differ most"
    shares = dict(zip(self.populations, self.shares(), strict=True))
    return plot_histograms(histograms(self, prob, columns), shares, title)


def _column_draws(fit: "Fit") -> Iterator[tuple[Coordinate, Floats]]:
    """Each column's bins, with (draws, bins, k) draws of their probabilities."""
    margins = fit.margins or Margins(fit.setup.partition, fit.states())
    states = margins.states.reshape(-1, *margins.states.shape[-2:])
    partition = margins.partition
    for coordinate, first in zip(partition.coordinates, partition.layout.column_rows, strict=True):
        draws = states[:, first : first + coordinate.n_bins]
        if isinstance(coordinate, Block):
            yield from zip(coordinate.members, coordinate.margins(draws), strict=True)
        else:
            yield coordinate, draws


def _describe(
    coordinate: Coordinate, draws: Floats, populations: tuple[Hashable, ...], prob: float
) -> dict[str, Any]:
    n_bins, k = draws.shape[1:]
    left = right = np.full(n_bins, np.nan)
    if isinstance(coordinate, Intervals):
        left = coordinate.edges[:-1]
        right = left if coordinate.discrete else coordinate.edges[1:]
    lower, upper = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    statistics = {"mean": draws.mean(0), "sd": draws.std(0), "lower": lower, "upper": upper}
    return {
        "column": np.fromiter([coordinate.name], object).repeat(k * n_bins),
        "population": np.fromiter(populations, object).repeat(n_bins),
        "bin": np.tile(np.arange(n_bins), k),
        "label": np.tile(np.array(coordinate.bin_labels(), object), k),
        "left": np.tile(left, k),
        "right": np.tile(right, k),
        **{name: values.T.ravel() for name, values in statistics.items()},
    }
