"""Whether stated priors and the rows can both be right."""

import numpy as np
from scipy import stats
from scipy.special import rel_entr

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats

_LEVEL = 0.001


def priors_conflict(cells: Cells, state: Floats) -> bool:
    """A prior counts as rows. This tests by likelihood ratio that they have the real rows' law."""
    if cells.user_prior is None or not (told := np.maximum(cells.user_prior - 1, 0)).any():
        return False
    layout, slight = cells.layout, 1e-3
    both = run_em(cells, state, told + slight, 1e-3, 200).state
    alone = run_em(cells, both + 0.05, slight, 1e-3, 200).state
    free, bound = (run_em(cells, s, max_cycles=0).objective for s in (alone, both))
    totals = layout.totals(told)
    lost = free - bound + (rel_entr(told, totals * both) - told + totals * both).sum()
    freedom = ((1 - 1 / layout.totals(np.ones(told.shape))) * (totals > 0)).sum()
    return bool(2 * lost > stats.chi2(freedom).isf(_LEVEL))
