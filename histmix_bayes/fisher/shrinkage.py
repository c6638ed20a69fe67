"""A prior for wide tables, which learns how much the populations differ in each column.

Where parameters are many beside the rows, any one concentration biases the weights beyond what a
scoring step can undo: a low one charges a small population for every column that says little, and
a high one hides the columns that say much.
"""

from itertools import islice

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.relabel import relabel
from histmix_bayes.kernels.shrinkage import hierarchical_draws

_DRAWS, _WARM_UP, _THIN = 40, 22, 8


def wideness(cells: Cells) -> float:
    """From 0 to 1, as histograms go from 8 to 16 and rows for each parameter from 100 to 25."""
    many = np.log2(len(cells.layout.levels) / 8)
    scarce = np.log2(100 * cells.layout.n_parameters(1) / cells.n) / 2
    return float(np.clip(many, 0, 1) * np.clip(scarce, 0, 1))


def learns(prior: Prior, cells: Cells) -> bool:
    """A bin prior that the user gave is always kept."""
    return prior.bins is None and not len(prior.columns) and wideness(cells) > 0


def learned_prior(
    cells: Cells, plain: Floats, start: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Concentrations, moved from `plain` as far as the table is wide, and a state to start from.

    The prior is that of the draw with the most typical weights. The mean of the draws' priors would
    fit the rows too well, and pull the weights towards equal.
    """
    draws = islice(hierarchical_draws(cells, plain, start, _THIN, rng), _WARM_UP, _WARM_UP + _DRAWS)
    drawn, priors = map(np.array, zip(*draws, strict=True))
    relabel(cells.layout, drawn, start)
    typical = (drawn - drawn.mean(axis=0))[:, : cells.layout.n_samples].var(axis=(1, 2)).argmin()
    return plain * (priors[typical] / plain) ** wideness(cells), drawn.mean(axis=0)
