"""The shares of a sample of which some rows were labelled, where the model has one coordinate."""

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.fisher.correction import project_to_simplex
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reference.constants import MARGIN_QUANTILES
from histmix_bayes.reference.score import score_of


def is_poststratified(binned: Binned) -> bool:
    """Whether θⱼ = Σ P(bin) P(class j | bin), where the labelled rows tell each P(class | bin).

    The posterior is then that of a post-stratified mean, which needs no one-step correction.
    """
    score = score_of(binned.partition)
    return (
        binned.labels_in_shares
        and len(binned.partition.coordinates) == binned.layout.n_samples == 1
        and len(binned.labelled) == binned.k
        and (score is None or score.strata is None)
    )


def poststratified_draws(binned: Binned, exact: Floats) -> Floats:
    """The (m, 1, k) `exact` draws; for a score, with their variance multiplied by 1 + 5 / n.

    Its bins and their prior were made from the same n labelled rows. A class and the rest have six
    bins between them, which spends five degrees of freedom.
    """
    if score_of(binned.partition) is None:
        return exact
    centre, n = exact.mean(axis=0), binned.known_shares.sum()
    spent = 2 * (len(MARGIN_QUANTILES) + 1) - 1
    return project_to_simplex(centre + np.sqrt(1 + spent / n) * (exact - centre))
