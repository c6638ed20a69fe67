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
from histmix_bayes.sensitivity.constants import JUNK_SHARE, PARAMETER_PENALTY, UNINFORMATIVE
from histmix_bayes.sensitivity.local_mode import LocalMode
from histmix_bayes.sensitivity.search import joined
from histmix_bayes.sensitivity.trait import loglik_with_trait

_JOINS = 3  # any further ones have next to no weight
_MOST_WORK = 1e7  # cells times bins; in so large a table, a trait would not pass the check


def one_more(initial: LocalMode, rng: np.random.Generator) -> tuple[LocalMode, tuple[float, ...]]:
    """The fit of k + 1 populations; and their shares, if they explain why the check failed.

    They must fit better by AIC than k with a trait, which more populations can always imitate.
    A very small population need not: it may be junk that has taken a real one's place.
    """
    binned = initial.binned
    larger = initial.search(replace(binned, populations=(*binned.populations, "spare")), rng)
    explains = _is_supported(larger, initial.log_likelihood, binned.k, rng)
    affordable = len(binned.cells.counts) * binned.layout.n_rows < _MOST_WORK
    if explains and affordable and larger.state[0].min() > JUNK_SHARE:
        added = larger.n_parameters - initial.n_parameters - len(binned.layout.levels)
        explains = larger.log_likelihood - added > loglik_with_trait(binned, initial.state)
    return larger, tuple(np.sort(larger.state[0])[::-1].tolist()) if explains else ()


def cheapest_joins(larger: LocalMode) -> tuple[list[Floats], Floats]:
    """The (rows, k) responsibilities of the best ways to join two of k + 1 populations.

    Their weights, which sum to 1, go as the inverse square of the log-likelihood that each loses.
    """
    shares, joint = larger.state[0], larger.state[0] * larger.state[1:]
    n_histograms, labelled = len(larger.partition.layout.levels), larger.binned.labelled

    def entropy(populations: list[int]) -> float:
        return entr(joint[:, populations].sum(1)).sum() - n_histograms * entr(
            shares[populations].sum()
        )

    pairs = [(a, b) for a, b in combinations(range(len(shares)), 2) if b not in labelled]
    losses = np.array([entropy([a, b]) - entropy([a]) - entropy([b]) + 1e-9 for a, b in pairs])
    best = np.argsort(losses, kind="stable")[:_JOINS]
    weights = losses[best] ** -2
    return [joined(larger.responsibilities, *pairs[p]) for p in best], weights / weights.sum()


def other_split(initial: LocalMode, rng: np.random.Generator) -> tuple[Hashable, ...]:
    """The columns that say next to nothing of the fitted populations, if they show k others."""
    rows, k = initial.rows, initial.binned.k
    information = column_information(initial.partition.layout, initial.state)
    unused = np.flatnonzero(information < UNINFORMATIVE * information.max())
    if len(unused) < 3 or len(initial.binned.labelled):
        return ()
    partition = rows.partition(initial.partition.coordinates[c] for c in unused)
    other = initial.search(Binned.of(rows.table, partition, k), rng)
    cells = other.binned.cells
    of_one = run_em(cells, pooled(cells, 1), max_cycles=0).objective
    supported = _is_supported(other, of_one, 1, rng)
    return tuple(name for name in rows.names if supported and name in partition.names)


def _is_supported(fit: LocalMode, baseline: float, fewer: int, rng: np.random.Generator) -> bool:
    """Whether it is identified, passes the check, and clearly beats a fit of `fewer` populations.

    `baseline` is that fit's log-likelihood.
    """
    layout, k = fit.partition.layout, fit.binned.k
    added = layout.n_parameters(k) - layout.n_parameters(fewer)
    return bool(
        fit.log_likelihood - baseline > PARAMETER_PENALTY * added
        and is_identified(layout, k)
        and check_fit(fit.binned, fit.state, rng).ok
    )
