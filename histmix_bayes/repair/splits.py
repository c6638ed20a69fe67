"""Other ways to split the rows: with one population more, or by other columns."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import expit

from histmix_bayes.binning.binned import Binned
from histmix_bayes.checks.independence import check_fit
from histmix_bayes.efficiency.identification import is_identified
from histmix_bayes.kernels.em import climb
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.separation import column_information, mean_ranks
from histmix_bayes.kernels.starts import pooled
from histmix_bayes.repair.effects import with_trait
from histmix_bayes.repair.histograms import Optimum
from histmix_bayes.repair.result import FAINT

_PRICE = 1.5  # in log-likelihood, for each parameter; a population that is not there gains up to 1
_FADE = 12  # the power of the check's excess by which support falls
_MOST_WORK = 1e7  # cells times bins; in so large a table, dependence would not pass the check
_SILENT = 0.1  # of the most that a column tells of the populations


class Split(NamedTuple):
    fit: Optimum
    support: float  # up to 1; where it is identified, fits far better and passes the check
    beats_dependence: float = 0.0  # the chance that it is not a common trait that it stands for


def one_more(first: Optimum, rng: np.random.Generator) -> Split:
    binned = first.binned
    spare = first.afresh(replace(binned, populations=(*binned.populations, "spare")), rng)
    if not (support := _support(spare, _loglik(binned, first.state), binned.k, rng)):
        return Split(spare, 0.0)
    layout = binned.layout
    if len(binned.cells.counts) * layout.n_rows > _MOST_WORK:
        return Split(spare, support, 1.0)
    added = layout.n_parameters(binned.k + 1) - layout.n_parameters(binned.k) - len(layout.levels)
    gain = _loglik(spare.binned, spare.state) - with_trait(binned, first.state).loglik
    return Split(spare, support, float(expit(gain - added)))


def by_other_columns(first: Optimum, rng: np.random.Generator) -> Split | None:
    """k populations in the columns that say next to nothing of the first fit's."""
    sample, k = first.sample, first.binned.k
    told = column_information(first.partition.layout, first.state)
    silent = [first.partition.coordinates[c] for c in np.flatnonzero(told < _SILENT * told.max())]
    if len(silent) < 3 or len(first.binned.labelled):
        return None
    partition = sample.partition(silent, "")
    if not is_identified(partition.layout, k):
        return None
    other = first.afresh(Binned.of(sample.table, partition, k), rng)
    return Split(
        other, _support(other, _loglik(other.binned, pooled(other.binned.cells, 1)), 1, rng)
    )


def neighbours(fit: Optimum) -> list[tuple[int, int]]:
    """The pairs of populations with no other between them, but for pairs of labelled ones."""
    squares = squareform(pdist(mean_ranks(fit.partition.layout, fit.state).T, "sqeuclidean"))
    return [
        (a, b)
        for a, b in combinations(range(len(squares)), 2)
        if (squares[a] + squares[b]).min() >= squares[a, b] and b not in fit.binned.labelled
    ]


def _loglik(binned: Binned, state: Floats) -> float:
    return climb(binned.cells, state, max_cycles=0).objective


def _support(fit: Optimum, loglik: float, fewer: int, rng: np.random.Generator) -> float:
    """Against the model of `fewer` populations, which has this log-likelihood."""
    layout, k = fit.partition.layout, fit.binned.k
    added = layout.n_parameters(k) - layout.n_parameters(fewer)
    support = float(expit(_loglik(fit.binned, fit.state) - loglik - _PRICE * added))
    if support < FAINT or not is_identified(layout, k):
        return 0.0
    support /= max(check_fit(fit.binned, fit.state, rng).excess, 1) ** _FADE
    return support * (support > FAINT)
