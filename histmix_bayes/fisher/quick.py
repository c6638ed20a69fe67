"""Corrected shares of a plain mixture that is taken to be true, for checks and alternatives."""

import numpy as np

from histmix_bayes.fisher.bootstrap import BayesianBootstrap
from histmix_bayes.fisher.constants import CORRECTED_DRAWS, MOST_QUICK_ROWS
from histmix_bayes.fisher.correction import one_step_draws
from histmix_bayes.fisher.functionals import Expansion, Shares
from histmix_bayes.fisher.small_samples import allow_for_overlap, allow_for_small_counts
from histmix_bayes.gibbs.driver import short_chain
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.relabel import relabel


def corrected_draws(
    cells: Cells, states: Floats, rng: np.random.Generator, n_draws: int = CORRECTED_DRAWS
) -> Floats:
    """(draws, samples, k) shares from relabelled (m, rows, k) states, with no sandwich variance."""
    expansion = Expansion(Shares(cells.layout), states)
    shares, _ = one_step_draws(BayesianBootstrap(cells), expansion, rng, n_draws=n_draws)
    return allow_for_small_counts(allow_for_overlap(shares, cells, states.mean(axis=0)), cells, rng)


def quick_draws(cells: Cells, prior: Floats, near: Floats, rng: np.random.Generator) -> Floats:
    """(draws, samples, k) shares from a short chain, with the populations of the state `near`."""
    states = short_chain(cells, prior, run_em(cells, near, prior, 1e-3, 200).state, rng, 400)
    relabel(cells.layout, states, near, cells.fixed)
    if cells.n > MOST_QUICK_ROWS:
        return states[:, : cells.layout.n_samples]
    return corrected_draws(cells.informed, states, rng, CORRECTED_DRAWS // 2)
