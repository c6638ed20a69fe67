"""Whether a continuous trait, with a loading for each column, explains what populations would."""

from typing import NamedTuple

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.constants import MOST_COARSE_ENTRIES
from histmix_bayes.goodness_of_fit.constants import LARGEST_BY_CHANCE
from histmix_bayes.goodness_of_fit.residuals import pair_deviates
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.effect import as_classes, effect_work
from histmix_bayes.kernels.effect_chain import effect_function, effect_mode
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.starts import pooled
from histmix_bayes.sensitivity.constants import MOST_CELLS
from histmix_bayes.sensitivity.effects import Aligned


class Trait(NamedTuple):
    """A model with a normal trait within each population, at its mode."""

    state: Floats
    loadings: Floats  # (histograms, k)
    loglik: float


def fits_one_trait(
    binned: Binned, state: Floats, dependent: bool, rng: np.random.Generator
) -> bool:
    """Whether one population with a trait fits the rows, and by AIC as well as those of `state`.

    If columns are `dependent` within its populations, those get such a trait too.
    """
    if 2 * sum(binned.layout.levels) > MOST_COARSE_ENTRIES or len(binned.partition.coordinates) < 3:
        return False
    aligned, rows, signs = Aligned.of(binned.pooled, state)
    cells, layout, k = aligned.cells.thinned(MOST_CELLS, rng), binned.layout, binned.k
    trait = _free_loadings(cells, None, pooled(cells, 1), 0.6 * signs)
    mixture = run_em(cells, state[rows], 0.1, 1e-2, 30).state
    spared = layout.n_parameters(k) - layout.n_parameters(1) - len(signs)
    if trait.loglik + spared < run_em(cells, mixture, max_cycles=0).objective:
        return False
    classes = as_classes(layout, trait.state, trait.loadings)
    if pair_deviates(aligned.partition, cells, classes)[1].max() > LARGEST_BY_CHANCE:
        return False
    both = _free_loadings(cells, None, mixture, 0.4 * signs).loglik if dependent else -np.inf
    return bool(trait.loglik + spared + len(signs) > both)


def loglik_with_trait(binned: Binned, state: Floats) -> float:
    """The greatest log-likelihood of the populations of `state`, with one trait within them."""
    binned, rows, signs = Aligned.of(binned, state)
    cells, labelled = binned.cells, binned.labelled_cells
    starts = (0.4 * np.abs(signs), 0.4 * signs)
    return max(_free_loadings(cells, labelled, state[rows], start).loglik for start in starts)


def _free_loadings(cells: Cells, labelled: Cells | None, state: Floats, loadings: Floats) -> Trait:
    """The mode from this start, with a loading for each histogram that all populations share."""
    ties = np.arange(len(loadings))[:, None].repeat(state.shape[1], axis=1)
    function = effect_function(
        effect_work(cells, labelled, state.shape[1]), np.abs(np.sign(loadings))[ties], ties
    )
    state, loadings = effect_mode(function, cells.layout, state, loadings, 0 * state + 0.1, 0.05)
    return Trait(state, loadings[ties], function(state, loadings)[0])
