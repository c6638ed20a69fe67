"""Sensitivity ranges for several samples: what else their shares could be, once a check fails."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from histmix_bayes.efficiency.correction import corrected_draws
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.chain import Chain
from histmix_bayes.kernels.em import climb
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.relabel import relabel

_TUNE, _DRAWS = 100, 400
_MOST_CORRECTED = 5000  # rows in a sample; with more, the prior's bias is small beside a shift's


def with_own_histograms(
    cells: Cells,
    state: Floats,
    draws: Floats,
    shifted: Ints,
    prior: Prior,
    rng: np.random.Generator,
    advance: Callable[[float], object],
) -> Floats:
    """The (m, samples, k) `draws`, with each `shifted` sample fitted alone from `state`."""
    layout, draws = replace(cells.layout, n_samples=1), draws.copy()
    for s in shifted:
        rows = cells.samples == s
        own = Cells.count(layout, cells.codes[rows], cells.counts[rows])
        concentrations = prior.concentrations(own, state.shape[1])
        shared = np.vstack([state[s], state[cells.layout.n_samples :]])
        chain = Chain(own, concentrations, climb(own, shared, concentrations, 1e-3, 200).state, rng)
        chain.draw(_TUNE, tune=True)
        states = chain.draw(_DRAWS)
        relabel(layout, states, shared)
        alone = corrected_draws(own, states, rng) if own.n <= _MOST_CORRECTED else states
        draws[:, s] = rng.choice(alone[:, 0], len(draws))
        advance(1 / len(shifted))
    return draws


def carried_over(shares: Floats, pooled: Floats, other: Floats) -> Floats:
    """Each sample's (..., samples, k) shares, had the `pooled` shares (k,) been `other` (..., k).

    Populations that lose give up the same part of their members in every sample, to those that
    gain. So samples that were alike stay alike.
    """
    lost = np.maximum(1 - other / np.maximum(pooled, 1e-12), 0)[..., None, :]
    gains = np.maximum(other - pooled, 0)[..., None, :]
    moved = (shares * lost).sum(axis=-1, keepdims=True)
    return shares * (1 - lost) + moved * gains / (gains.sum(axis=-1, keepdims=True) + 1e-300)
