"""Dependence through a random effect: a normal trait that each row has, within its population."""

from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.constants import MOST_COARSE_ENTRIES
from histmix_bayes.binning.partition import (
    Intervals,
    Levels,
    Partition,
    is_coarse,
)
from histmix_bayes.gibbs.driver import run_chains
from histmix_bayes.kernels.chain import TRIAL_LENGTH
from histmix_bayes.kernels.effect import effect_work
from histmix_bayes.kernels.effect_chain import (
    EffectChain,
    Scopes,
    effect_cost,
)
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.relabel import relabel
from histmix_bayes.model.emissions.random_effect import RandomEffect
from histmix_bayes.sensitivity.histograms import Optimum
from histmix_bayes.sensitivity.ranges import Alternative, Departure

NAME = "a random effect"

# The prior chances that a population's effect is on all columns, and that it is on one pair.
_ON_ALL, _ON_A_PAIR = 0.25, 0.1
_DECAY = 2.5  # of the prior of a correlation on all columns; that of a pair is uniform
_MOST_PAIRS, _FEW_LEVELS = 28, 3
MOST_CELLS = 4000
_DRAWS, _NANOSECONDS = (100, 1000), 6e8


class Aligned(NamedTuple):
    """Rows whose categories are put in order along the axis on which the populations differ."""

    binned: Binned
    rows: Ints  # the user's state row for each of these
    signs: Floats  # whether each histogram's bins rise or fall along it; 0 for a block

    @classmethod
    def of(cls, binned: Binned, state: Floats) -> "Aligned":
        layout, theta = binned.layout, binned.cells.pool(state)[0]
        bins, partition = state[layout.n_samples :], binned.partition
        contrasts = (bins - (bins @ theta)[:, None]) / np.sqrt(bins @ theta)[:, None]
        axis = np.linalg.svd(contrasts * np.sqrt(theta), full_matrices=False)[2][0]
        along = np.split((state @ (axis * np.sqrt(theta))), layout.first_rows)[1:]
        masses = np.split(state @ theta, layout.first_rows)[1:]
        rows, signs, codes = np.arange(len(state)), np.zeros(len(along)), binned.codes.copy()
        coordinates = list(partition.coordinates)
        for c, (column, h) in enumerate(zip(coordinates, partition.histogram_of, strict=True)):
            order = np.argsort(along[h] / masses[h], kind="stable")
            if isinstance(column, Levels) and (np.abs(np.diff(order)) > 1).any():
                coordinates[c] = Levels(column.name, tuple(column.categories[m] for m in order))
                codes[:, c], signs[h] = np.append(order.argsort(), -1)[codes[:, c]], 1
                rows[layout.first_rows[h] + np.arange(len(order))] = layout.first_rows[h] + order
            elif isinstance(column, Intervals | Levels):
                signs[h] = np.sign(along[h] @ np.arange(column.n_bins))
        partition = replace(partition, coordinates=tuple(coordinates))
        user_prior = None if binned.user_prior is None else binned.user_prior[rows]
        return cls(
            replace(binned, partition=partition, codes=codes, user_prior=user_prior), rows, signs
        )


def hides_an_effect(partition: Partition, k: int) -> bool:
    """Whether two or more columns have at most three levels, among which the check sees little."""
    return is_coarse(partition, k) and sum(c.n_bins <= _FEW_LEVELS for c in partition.members) > 1


def random_effects(
    binned: Binned, prior: Prior, state: Floats, rng: np.random.Generator
) -> Alternative | None:
    """The posterior given that some population has an effect, and the probability of that."""
    if not hides_an_effect(binned.partition, binned.k) or state.size > 2 * MOST_COARSE_ENTRIES:
        return None
    concentrations = prior.flat.concentrations(binned.cells, binned.k)
    states, present = _states(binned, concentrations, state, rng)
    if not present.any():
        return None
    shares, bins = np.split(states[present], [binned.layout.n_samples], axis=1)
    return Alternative(
        Departure.RANDOM_EFFECT, present.mean(), shares, {binned.partition.coordinates: bins}
    )


def _states(
    binned: Binned, prior: Floats, state: Floats, rng: np.random.Generator
) -> tuple[Floats, np.ndarray]:
    """States, and whether each has an effect."""
    prior, (binned, rows, signs), k = (
        prior + binned.known_shares,
        Aligned.of(binned, state),
        binned.k,
    )
    work = effect_work(binned.cells.thinned(MOST_CELLS, rng), binned.labelled_cells, k)
    n, chains = int(np.clip(_NANOSECONDS / 4 / effect_cost(work), *_DRAWS)), []
    # Effects are each population's own, or in the last chain common. A long ridge is slow to
    # cross, so the chains start along it.
    for c, holders in enumerate([np.eye(k)] * 3 + [np.ones((1, k))]):
        start = np.vstack([state[rows], 0.3 * (np.arange(1, k + 1) == c)])
        scopes = _scopes(signs, holders)
        chains.append(EffectChain(work, binned.layout, prior[rows], scopes, start, rng))
    tune = TRIAL_LENGTH + max(TRIAL_LENGTH // 2, n // 10)
    align = partial(relabel, binned.layout, pivot=state[rows], fixed=binned.cells.fixed)
    states = rng.permutation(run_chains(chains, n, tune, align).pooled)
    return states[:, rows.argsort()], states[:, -1].any(axis=1)


def with_effect(first: Optimum) -> Optimum:
    """The mode at which the populations have one effect on all columns."""
    binned, rows, signs = Aligned.of(first.binned, first.state)
    prior = first.prior.flat.concentrations(first.binned.cells, binned.k)[rows]
    effect = RandomEffect(signs, np.full((1, binned.k), 0.2))
    state, rho = effect.mode(binned, prior, first.state[rows])
    partition = replace(binned.partition, description=NAME)
    binned, effect = replace(binned, partition=partition), replace(effect, start=rho[None])
    return replace(first, binned=binned, state=state, effect=effect)


def _scopes(signs: Floats, holders: Floats) -> Scopes:
    used, picks = np.flatnonzero(signs), np.eye(len(signs))
    n_pairs = len(used) * (len(used) - 1) // 2
    pairs = [signs * (picks[a] + picks[b]) for a, b in combinations(used[: 9 * (n_pairs > 1)], 2)]
    pairs = pairs if n_pairs <= _MOST_PAIRS else []
    chances = [_ON_ALL, *(_ON_A_PAIR / n_pairs for _ in pairs)]
    return Scopes(
        holders,
        np.array([signs, *pairs]),
        np.array(chances),
        np.array([_DECAY] + [1] * len(pairs)),
    )
