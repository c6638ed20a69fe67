"""A prior for wide tables, which learns how much the populations differ in each column.

Where parameters are many for the rows, any one concentration biases the shares beyond what a
scoring step can undo: a low one charges a small population for every column that says little, and
a high one hides the columns that say much.
"""

from functools import partial
from itertools import islice

import numpy as np

from histmix_bayes.gibbs.driver import run_chains
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.relabel import relabel
from histmix_bayes.kernels.shrinkage import hierarchical_draws
from histmix_bayes.model.constants import LEARNING_DRAWS, LEARNING_SWEEPS, LEARNING_WARM_UP


def wideness(cells: Cells) -> float:
    """From 0 to 1, as histograms go from 8 to 16 and rows for each parameter from 100 to 25."""
    many = np.log2(len(cells.layout.levels) / 8)
    scarce = np.log2(100 * cells.layout.n_parameters(1) / cells.n) / 2
    return float(np.clip(many, 0, 1) * np.clip(scarce, 0, 1))


def learns(prior: Prior, cells: Cells) -> bool:
    """Whether the table is wide, and the user gave no bin prior, which would be kept."""
    return prior.bins is None and not len(prior.columns) and wideness(cells) > 0


def learned_prior(
    cells: Cells, plain: Floats, start: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """(rows, k) concentrations, moved from `plain` as far as the table is wide; and a start.

    The prior is that of the draw with the most typical weights. The mean of the draws' priors would
    fit the rows too well, and pull the weights towards equal.
    """
    chain = _HierarchicalChain(cells, plain, start, rng)
    align = partial(relabel, cells.layout, pivot=start, fixed=cells.fixed)
    run = run_chains([chain], LEARNING_DRAWS, LEARNING_WARM_UP, align)
    drawn, priors = np.split(run.pooled, 2, axis=1)
    typical = (drawn - drawn.mean(axis=0))[:, : cells.layout.n_samples].var(axis=(1, 2)).argmin()
    return plain * (priors[typical] / plain) ** wideness(cells), drawn.mean(axis=0)


class _HierarchicalChain:
    """Gibbs sweeps of the model in which a column's histograms are Dirichlet about one centre."""

    hamiltonian = False

    def __init__(
        self, cells: Cells, plain: Floats, start: Floats, rng: np.random.Generator
    ) -> None:
        self._draws = hierarchical_draws(cells, plain, start, LEARNING_SWEEPS, rng)

    def draw(self, n: int, thin: int = 1, tune: bool = False) -> Floats:
        """(n, 2 · rows, k): states, each with its concentrations below it."""
        return np.array([np.vstack(pair) for pair in islice(self._draws, thin - 1, n * thin, thin)])
