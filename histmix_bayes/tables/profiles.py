"""The populations' profiles over the items, as a latent class paper shows them."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.binning.partition import Intervals, Levels
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.results.draws import Kind
from histmix_bayes.results.record import Record
from histmix_bayes.tables.estimates import headed, summarise
from histmix_bayes.tables.histograms import chosen_columns, histograms, is_continuous


def profiles(fit: Record, kind: Kind | None = None) -> pd.DataFrame:
    """Tabulate each population's share and bin probabilities, as a latent class paper does.

    Parameters
    ----------
    kind : str, optional
        As in `summary`.

    Returns
    -------
    pandas.DataFrame
        Indexed by (column, label), with a column for each population. `histograms` has the same
        probabilities with their intervals.
    """
    setup, table = fit.setup, histograms(fit, kind=kind)
    parts = [table[table["population"] == name] for name in setup.populations]
    values = np.column_stack([part["mean"] for part in parts])
    labels = [("share", ""), *zip(parts[0]["column"], parts[0]["label"], strict=True)]
    index = pd.MultiIndex.from_tuples(labels, names=["column", "label"])
    shares = fit.overall_shares(kind)
    return pd.DataFrame(np.vstack([shares, values]), index, setup.population_index)


def plot_profiles(
    fit: Record, prob: float = 0.95, columns: Iterable[Any] | None = None, kind: Kind | None = None
) -> Any:
    """Draw the profile plot of a latent class paper: a line over the items for each population.

    A yes/no item shows the probability of its last level, a rating scale its mean, and a
    measurement its mean percentile rank. An unordered item has a place for each category.

    Parameters
    ----------
    prob, columns, kind : optional
        As in `histograms`.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        One for each of those three scales that the items have.
    """
    from histmix_bayes.plots.profiles import plot_profiles

    setup, kind = fit.setup, fit.resolve_kind(kind)
    shares, index, parts = fit.overall_shares(kind), setup.population_index, {}
    for column, draws, mean in chosen_columns(fit, columns, kind):
        for key, scores in _scores(column, column.name in setup.ordered, mean @ shares):
            parts[key] = summarise(scores @ mean, scores @ draws, prob, kind, index)
    table = headed(pd.concat(parts, names=["measure", "item"]), prob, kind)
    word = "class" if fit.is_descriptive else "population"
    names = [f"{word} {name}" if isinstance(name, int) else name for name in setup.populations]
    return plot_profiles(table, dict(zip(names, shares, strict=True)))


def _scores(
    column: Intervals | Levels, ordered: bool, frequencies: Floats
) -> Iterator[tuple[tuple[str, str], Floats]]:
    """The measure and name of each place that an item has in the profile, and its bins' scores."""
    name, n_bins = str(column.name), column.n_bins
    if is_continuous(column):
        yield ("mean percentile rank", name), 100 * (frequencies.cumsum() - frequencies / 2)
    elif n_bins > 2 and isinstance(column, Intervals):
        yield ("mean rating", name), column.edges[:-1]
    elif n_bins > 2 and ordered:
        yield ("mean rating", name), np.arange(1.0, n_bins + 1)
    else:
        for m, label in list(enumerate(column.bin_labels()))[n_bins == 2 :]:
            yield ("probability", f"{name}: {label}"), np.eye(n_bins)[m]
