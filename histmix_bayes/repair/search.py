"""Tries many starts on a few rows, and finds each model's best optimum."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.repair.histograms import Histograms, Optimum
from histmix_bayes.repair.mixture import Mixture, fit_mixture, log_likelihood
from histmix_bayes.repair.sample import Sample
from histmix_bayes.repair.starts import distance, regrouped_starts, rough_starts

# The best likelihood often splits a large, oddly shaped population and merges two small ones.
# Such a split overlaps, so mixtures pay this much for each unit of entropy in their memberships.
_OVERLAP_PENALTY = 2.0
_FIRST_FIT_LEAD = 0.02  # what another optimum of the same model must gain for each row
_RIVAL_MARGIN = 0.0125  # of the score, for each column, and for at least eight
_MOST_RIVALS = 2
_REGROUPINGS = 3


class Optima(NamedTuple):
    """The best of each model, and the mixtures that score almost as well with other members."""

    histograms: Optimum
    own_shapes: Mixture
    one_shape: Mixture
    rivals: list[Mixture]


def search(
    first: Optimum, few: Sample, rng: np.random.Generator, advance: Callable[[float], object]
) -> Optima:
    """Starts each model from the first fit, from rough clusterings, and from the others' best."""
    k = first.state.shape[1]
    model = Histograms(few, first.model.partition, k, first.model.prior)
    histograms = [model.from_state(first.state)]
    own: list[Mixture] = []
    shared: list[Mixture] = []

    @cache
    def loglik(fit: Optimum | Mixture) -> float:
        return log_likelihood(few, fit.memberships)

    def score(mixture: Mixture) -> float:
        return loglik(mixture) - _OVERLAP_PENALTY * _overlap(mixture.memberships)

    def rank(fit: Optimum | Mixture) -> tuple[bool, float]:
        """A population far rarer than any in the first fit is likelier a clump of outliers."""
        sizes = fit.memberships.sum(axis=0)
        plausible = sizes.min() > max(2, sizes.sum() * min(0.025, first.state[0].min() / 8))
        if isinstance(fit, Mixture):
            return bool(plausible), score(fit)
        return bool(plausible), loglik(fit) + _FIRST_FIT_LEAD * (fit is histograms[0])

    def starts() -> Iterator[Floats]:
        yield histograms[0].memberships
        yield from rough_starts(few, k, rng)
        yield max(histograms, key=rank).memberships
        for _ in range(_REGROUPINGS if k > 2 else 0):
            before = max(own, key=rank)
            yield from regrouped_starts(few, before)
            if score(max(own, key=rank)) < score(before) + 0.01:
                break
        yield max(shared, key=rank).memberships
        yield max(own, key=rank).memberships

    tried: list[Floats] = []
    for start in map(few.agreeing, starts()):
        if all(distance(start, other) > 0.003 for other in tried):
            tried.append(start)
            histograms.append(model.from_members(start))
            own.append(fit_mixture(few, start, shared=False))
            shared.append(fit_mixture(few, start, shared=True))
        advance(1 / (14 + k))

    best = max(histograms, key=rank), max(own, key=rank), max(shared, key=rank)
    taken = [best[0].memberships, best[1].memberships, best[2].memberships]
    least = max(map(score, best[1:])) - _RIVAL_MARGIN * max(8, len(few.continuous))
    rivals: list[Mixture] = []
    for mixture in sorted(own + shared, key=score, reverse=True):
        is_new = all(distance(mixture.memberships, other) > 0.05 for other in taken)
        is_close = score(mixture) > least and mixture.memberships.sum(axis=0).min() > 2
        if is_new and is_close and len(rivals) < _MOST_RIVALS:
            rivals.append(mixture)
            taken.append(mixture.memberships)
    return Optima(first.model.from_state(best[0].state), best[1], best[2], rivals)


def _overlap(memberships: Floats) -> float:
    """The mean entropy of the memberships; where the shares' own is below 1, a part of that."""
    overall = special.entr(memberships.mean(axis=0)).sum()
    return float(special.entr(memberships).sum(axis=1).mean() / np.clip(overall, 1e-9, 1))
