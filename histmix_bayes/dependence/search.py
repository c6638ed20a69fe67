"""Tries many starts on a few rows, and finds each model's best optimum."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from ..kernels.layout import Floats
from .histograms import Histograms, Optimum
from .mixture import Mixture, fit_mixture, log_likelihood
from .sample import Sample
from .starts import distance, regrouped_starts, rough_starts

# The best likelihood often splits a large, oddly shaped population and merges two small ones.
# Such a split overlaps, so optima pay this much for each unit of entropy in their memberships.
_OVERLAP_PENALTY = 2.0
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
    def score(fit: Optimum | Mixture) -> float:
        loglik = log_likelihood(few, fit.memberships)
        overlap = special.entr(fit.memberships).sum(axis=1).mean()
        # Nearly all rows in one population would give little entropy, however poor the split.
        overlap /= np.clip(special.entr(fit.memberships.mean(axis=0)).sum(), 1e-9, 1)
        emptied = fit.memberships.sum(axis=0).min() < 3
        return loglik - _OVERLAP_PENALTY * overlap - 1e6 * emptied

    def starts() -> Iterator[Floats]:
        yield histograms[0].memberships
        yield from rough_starts(few, k, rng)
        yield max(histograms, key=score).memberships
        for _ in range(_REGROUPINGS if k > 2 else 0):
            before = max(own, key=score)
            yield from regrouped_starts(few, before)
            if score(max(own, key=score)) < score(before) + 0.01:
                break
        yield max(shared, key=score).memberships
        yield max(own, key=score).memberships

    tried: list[Floats] = []
    for start in map(few.agreeing, starts()):
        if all(distance(start, other) > 0.003 for other in tried):
            tried.append(start)
            histograms.append(model.from_members(start))
            own.append(fit_mixture(few, start, shared=False))
            shared.append(fit_mixture(few, start, shared=True))
        advance(1 / (14 + k))

    best = max(histograms, key=score), max(own, key=score), max(shared, key=score)
    taken = [best[0].memberships, best[1].memberships, best[2].memberships]
    least = max(map(score, best)) - _RIVAL_MARGIN * max(8, len(few.continuous))
    rivals: list[Mixture] = []
    for mixture in sorted(own + shared, key=score, reverse=True):
        is_new = all(distance(mixture.memberships, other) > 0.05 for other in taken)
        if is_new and score(mixture) > least and len(rivals) < _MOST_RIVALS:
            rivals.append(mixture)
            taken.append(mixture.memberships)
    return Optima(first.model.from_state(best[0].state), best[1], best[2], rivals)
