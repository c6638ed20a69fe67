"""Whether user priors and the rows can both be right."""

import numpy as np
from scipy import stats
from scipy.special import rel_entr

from histmix_bayes.goodness_of_fit.constants import PRIOR_CONFLICT_LEVEL
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats


def priors_conflict(cells: Cells, state: Floats) -> bool:
    """Whether the priors and the rows have different parameters, by a likelihood-ratio test.

    A Dirichlet(a) prior is taken as a − 1 rows. The test has a degree of freedom for each free
    probability that has a prior.
    """
    if cells.user_prior is None or not (prior_counts := np.maximum(cells.user_prior - 1, 0)).any():
        return False
    layout, slight = cells.layout, 1e-3
    both = run_em(cells, state, prior_counts + slight, 1e-3, 200).state
    rows_alone = run_em(cells, both + 0.05, slight, 1e-3, 200).state
    free, bound = (run_em(cells, s, max_cycles=0).objective for s in (rows_alone, both))
    totals = layout.totals(prior_counts)
    lost = (
        free - bound + (rel_entr(prior_counts, totals * both) - prior_counts + totals * both).sum()
    )
    freedom = ((1 - 1 / layout.totals(np.ones(prior_counts.shape))) * (totals > 0)).sum()
    return bool(2 * lost > stats.chi2(freedom).isf(PRIOR_CONFLICT_LEVEL))
