"""Dependence through a random effect: a normal trait that each row has, within its population."""

import math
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
from histmix_bayes.kernels.effect import effect_work
from histmix_bayes.kernels.effect_chain import (
    EffectChain,
    Scopes,
    effect_cost,
)
from histmix_bayes.kernels.hamiltonian import TRIAL_LENGTH
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.relabel import relabel
from histmix_bayes.model.emissions.random_effect import RandomEffect
from histmix_bayes.sensitivity.constants import (
    CORRELATION_DECAY,
    EFFECT_ON_A_PAIR,
    EFFECT_ON_ALL,
    FEW_LEVELS,
    MOST_CELLS,
)
from histmix_bayes.sensitivity.local_mode import LocalMode
from histmix_bayes.sensitivity.ranges import Alternative, Departure

_MOST_PAIRS = 28  # with more, no effect on a single pair is tried
_DRAWS = 100, 1000  # of each chain, at least and at most
_NANOSECONDS = 6e8  # for all chains


class Aligned(NamedTuple):
    """Rows whose categories are put in order along the axis on which the populations differ."""

    binned: Binned
    rows: Ints  # `state[rows]` is a state of the original rows on these bins
    signs: Floats  # whether each histogram's bins rise or fall along it; 0 for a block

    @classmethod
    def of(cls, binned: Binned, state: Floats) -> "Aligned":
        """Finds that axis by a correspondence analysis of the histograms in `state`."""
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
    return is_coarse(partition, k) and sum(c.n_bins <= FEW_LEVELS for c in partition.members) > 1


def random_effects(
    binned: Binned, prior: Prior, state: Floats, rng: np.random.Generator
) -> Alternative | None:
    """The posterior given that some population has an effect, with that probability as weight."""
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
    """(draws, rows, k) states of the model that may have effects, and whether each has one."""
    prior, k = prior + binned.known_shares, binned.k
    binned, rows, signs = Aligned.of(binned, state)
    work = effect_work(binned.cells.thinned(MOST_CELLS, rng), binned.labelled_cells, k)
    # Three chains give each population a separate effect, and one gives them a common effect.
    holders_by_chain = [np.eye(k)] * 3 + [np.ones((1, k))]
    n = int(np.clip(_NANOSECONDS / len(holders_by_chain) / effect_cost(work), *_DRAWS))
    chains = []
    for c, holders in enumerate(holders_by_chain):
        # The posterior has a long ridge, which is slow to cross, so the chains start along it.
        start = np.vstack([state[rows], 0.3 * (np.arange(1, k + 1) == c)])
        scopes = _scopes(signs, holders)
        chains.append(EffectChain(work, binned.layout, prior[rows], scopes, start, rng))
    tune = TRIAL_LENGTH + max(TRIAL_LENGTH // 2, n // 10)
    align = partial(relabel, binned.layout, pivot=state[rows], fixed=binned.cells.fixed)
    states = rng.permutation(run_chains(chains, n, tune, align).pooled)
    return states[:, rows.argsort()], states[:, -1].any(axis=1)


def with_effect(initial: LocalMode) -> LocalMode:
    """The mode at which the populations have one effect on all columns."""
    binned, rows, signs = Aligned.of(initial.binned, initial.state)
    prior = initial.prior.flat.concentrations(initial.binned.cells, binned.k)[rows]
    effect = RandomEffect(signs, np.full((1, binned.k), 0.2))
    state, rho = effect.mode(binned, prior, initial.state[rows])
    partition = replace(binned.partition, description="a random effect")
    binned, effect = replace(binned, partition=partition), replace(effect, start=rho[None])
    return replace(initial, binned=binned, state=state, effect=effect)


def _scopes(signs: Floats, holders: Floats) -> Scopes:
    """The sets of columns that an effect may be on, with their priors: all, or one pair."""
    pairs = []
    if 1 < math.comb(np.count_nonzero(signs), 2) <= _MOST_PAIRS:
        picks = np.eye(len(signs))
        pairs = [signs * (picks[a] + picks[b]) for a, b in combinations(np.flatnonzero(signs), 2)]
    probabilities = [EFFECT_ON_ALL, *(EFFECT_ON_A_PAIR / len(pairs) for _ in pairs)]
    decays = [CORRELATION_DECAY] + [1] * len(pairs)  # a pair's correlation is uniform
    return Scopes(holders, np.array([signs, *pairs]), np.array(probabilities), np.array(decays))
