"""Other ways to split the rows: with one population more, or by other columns."""

from collections.abc import Hashable
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import entr

from histmix_bayes.binning.binned import Binned
from histmix_bayes.fisher.identification import is_identified
from histmix_bayes.goodness_of_fit.independence import check_fit
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.separation import column_information
from histmix_bayes.kernels.starts import pooled
from histmix_bayes.sensitivity.histograms import Optimum
from histmix_bayes.sensitivity.search import merged
from histmix_bayes.sensitivity.trait import loglik_with_trait

_PENALTY = (
    1.5  # in log-likelihood, for each parameter; a population that is not there gains up to 1
)
_JOINS, _JUNK = 3, 0.06
_MOST_WORK = 1e7  # cells times bins; in so large a table, a trait would not pass the check
_UNINFORMATIVE = 0.1  # of the most that a column tells of the populations


def one_more(first: Optimum, rng: np.random.Generator) -> tuple[Optimum, tuple[float, ...]]:
    """The fit of k + 1 populations; and their shares, if they explain why the check failed.

    They must fit better by AIC than k with a trait, which more populations can always imitate.
    A very small population need not: it may be junk that has taken a real one's place.
    """
    binned = first.binned
    larger = first.afresh(replace(binned, populations=(*binned.populations, "spare")), rng)
    explains = _is_supported(larger, binned, first.state, rng)
    affordable = len(binned.cells.counts) * binned.layout.n_rows < _MOST_WORK
    if explains and affordable and larger.state[0].min() > _JUNK:
        added = larger.n_parameters - first.n_parameters - len(binned.layout.levels)
        loglik = run_em(larger.binned.cells, larger.state, max_cycles=0).objective
        explains = loglik - added > loglik_with_trait(binned, first.state)
    return larger, tuple(np.sort(larger.state[0])[::-1].tolist()) if explains else ()


def cheapest_joins(larger: Optimum) -> tuple[list[Floats], Floats]:
    """The (rows, k) responsibilities of the best ways to join two of k + 1 populations.

    Their weights, which sum to 1, go as the inverse square of the log-likelihood that each loses.
    """
    shares, joint = larger.state[0], larger.state[0] * larger.state[1:]
    n_histograms, labelled = len(larger.partition.layout.levels), larger.binned.labelled

    def entropy(members: list[int]) -> float:
        return entr(joint[:, members].sum(1)).sum() - n_histograms * entr(shares[members].sum())

    pairs = [(a, b) for a, b in combinations(range(len(shares)), 2) if b not in labelled]
    losses = np.array([entropy([a, b]) - entropy([a]) - entropy([b]) + 1e-9 for a, b in pairs])
    best = np.argsort(losses, kind="stable")[:_JOINS]
    weights = losses[best] ** -2
    return [merged(larger.memberships, *pairs[p]) for p in best], weights / weights.sum()


def other_split(first: Optimum, rng: np.random.Generator) -> tuple[Hashable, ...]:
    """The columns that say next to nothing of the fitted populations, if they show k others."""
    sample, k = first.sample, first.binned.k
    told = column_information(first.partition.layout, first.state)
    unused = np.flatnonzero(told < _UNINFORMATIVE * told.max())
    if len(unused) < 3 or len(first.binned.labelled):
        return ()
    partition = sample.partition([first.partition.coordinates[c] for c in unused], "")
    other = first.afresh(Binned.of(sample.table, partition, k), rng)
    supported = _is_supported(other, other.binned, pooled(other.binned.cells, 1), rng)
    return tuple(name for name in sample.names if supported and name in partition.names)


def _is_supported(fit: Optimum, rows: Binned, fewer: Floats, rng: np.random.Generator) -> bool:
    """Whether it is identified, beats the state `fewer` of these rows, and passes the check."""
    layout, cells, k = fit.partition.layout, fit.binned.cells, fit.binned.k
    more = run_em(cells, fit.state, max_cycles=0).objective
    less = run_em(rows.cells, fewer, max_cycles=0).objective
    added = layout.n_parameters(k) - layout.n_parameters(fewer.shape[1])
    return bool(
        more - less > _PENALTY * added
        and is_identified(layout, k)
        and check_fit(fit.binned, fit.state, rng).ok
    )
