"""The populations' profiles over the items, as a latent class paper shows them."""

from collections.abc import Hashable, Iterable, Iterator

import numpy as np
import pandas as pd

from histmix_bayes.binning.partition import Intervals, Levels
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.results.draws import Kind
from histmix_bayes.results.record import Record
from histmix_bayes.tables.estimates import headed, summarise
from histmix_bayes.tables.histograms import chosen_columns


def item_profiles(
    fit: Record, prob: float, columns: Iterable[Hashable] | None, kind: Kind
) -> pd.DataFrame:
    """Σ score(m) ω[j, m] over an item's bins m, indexed by (measure, item, population)."""
    shares, parts = fit.setup.overall(fit.of_kind(kind).estimate), {}
    for column, draws, mean in chosen_columns(fit, columns, kind):
        for key, scores in _scores(column, column.name in fit.setup.ordered, mean @ shares):
            index = fit.setup.population_index
            parts[key] = summarise(scores @ mean, scores @ draws, prob, kind, index)
    return headed(pd.concat(parts, names=["measure", "item"]), prob, kind)


def _scores(
    column: Intervals | Levels, ordered: bool, frequencies: Floats
) -> Iterator[tuple[tuple[str, str], Floats]]:
    """The measure and name of each place that an item has in the profile, and its bins' scores."""
    name, n_bins = str(column.name), column.n_bins
    if isinstance(column, Intervals) and not column.discrete:
        yield ("mean percentile rank", name), 100 * (frequencies.cumsum() - frequencies / 2)
    elif n_bins > 2 and isinstance(column, Intervals):
        yield ("mean rating", name), column.edges[:-1]
    elif n_bins > 2 and ordered:
        yield ("mean rating", name), np.arange(1.0, n_bins + 1)
    else:
        for m, label in list(enumerate(column.bin_labels()))[n_bins == 2 :]:
            yield ("probability", f"{name}: {label}"), np.eye(n_bins)[m]
