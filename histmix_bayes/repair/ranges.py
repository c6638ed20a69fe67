"""Sensitivity ranges: the leader's draws, moved to what other candidates say."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.constants import golden

from histmix_bayes.binning.partition import Partition
from histmix_bayes.efficiency.correction import project_to_simplex
from histmix_bayes.kernels.layout import Floats, Ints

_TAIL = 0.1  # so a range of 80% or more encloses the same interval of the leader


class Rivals(NamedTuple):
    """The candidates that one doubt gives rise to, and draws that span them and the leader."""

    candidates: Mapping[str, Floats]  # the (samples, k) shares of each
    weights: Sequence[float]  # how plausible each is, up to 1
    shares: Floats  # (m, samples, k)
    # Changes (fewer, bins, k) draws of the leader's histograms, which follow those shares already.
    bins: Callable[[Floats, Partition], Floats] = lambda draws, partition: draws
    coefficients: Floats | None = None  # how far those of any covariates move


def turns(weights: Floats, m: int) -> Ints:
    """Each of m draws' candidate. Any run of draws is shared in proportion to the weights."""
    return np.searchsorted(weights.cumsum(), np.arange(m) * golden % 1 * weights.sum())


def moved(draws: Floats, offsets: Floats, weights: Floats) -> Floats:
    """(m, samples, k) draws, each moved by one of the candidates' (samples, k) offsets."""
    return project_to_simplex(draws + offsets[turns(weights, len(draws))])


def with_disputed(draws: Floats, disputed: Floats, rng: np.random.Generator) -> Floats:
    """Adds the (samples, k) part of each share that candidates dispute as noise, common to all.

    Models that assign rows differently agree on the shares partly by luck, and may all err alike.
    """
    noise = disputed * rng.standard_normal((len(draws), 1, draws.shape[2]))
    takers = disputed**2 + 1e-24  # of what must be given back, for a sum of zero
    return draws + noise - noise.sum(2, keepdims=True) * takers / takers.sum(1, keepdims=True)


def enclosing(draws: Floats, own: Floats) -> Floats:
    """The draws, with the tails of every entry moved out to those of `own` where they fall short.

    Moving the middle too would part the samples, which one candidate moves together.
    """
    entries, theirs = (np.reshape(each, (len(each), -1)).T.copy() for each in (draws, own))
    theirs.sort()
    order, entry = entries.argsort(), np.arange(len(entries))[:, None]
    tail = _TAIL * len(draws)
    low, high = slice(math.ceil(tail)), slice(math.ceil(len(draws) - tail), len(draws))
    for ranks, outer in ((low, np.minimum), (high, np.maximum)):
        places = entry, order[:, ranks]
        entries[places] = outer(entries[places], theirs[:, ranks])
    return entries.T.reshape(draws.shape)


def enclosing_shares(draws: Floats, own: Floats) -> Floats:
    """The same for (m, samples, k) shares. Those near their medians restore each draw's sum."""
    if draws.shape[1] > 1:  # all samples move together first, which keeps their differences
        mean, other = (each.mean(axis=1, keepdims=True) for each in (draws, own))
        draws = project_to_simplex(draws + enclosing_shares(mean, other) - mean)
    moved = enclosing(draws, own)
    owed = 1 - moved.sum(axis=2, keepdims=True)
    low, middle, high = np.quantile(draws, [_TAIL, 0.5, 1 - _TAIL], axis=0)
    stays_out = np.where(owed > 0, draws > low, draws < high)
    spread = draws.var(axis=0) + 1e-24
    room = stays_out * spread / (1 + (draws - middle) ** 2 / spread) + 1e-300
    return project_to_simplex(moved + owed * room / room.sum(axis=2, keepdims=True))
