"""Whether a fit can be trusted, in plain words."""

from collections.abc import Hashable, Sequence

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.separation import separation
from histmix_bayes.model.sampling import LEAST_ESS, MOST_R_HAT, has_converged

_LEAST_SEPARATION = 0.5
_WIDE = 0.1  # enough rows make up for any overlap
_WIDEST_INTERVAL = 0.5


class FitWarning(UserWarning):
    """The fit has not converged, or the data do not determine its weights."""


def convergence_notes(ess: Floats, r_hat: Floats) -> list[str]:
    if has_converged(ess, r_hat):
        return []
    return [
        f"The chains have not converged: the weights have {ess.min():.0f} effective draws and "
        f"R-hat {r_hat.max():.3f}, where {LEAST_ESS:,} and at most {MOST_R_HAT} are wanted. "
        "Ask for more draws, or check that k is not too large."
    ]


def determination_notes(
    cells: Cells, state: Floats, corrected: Floats, populations: Sequence[Hashable]
) -> list[str]:
    """Says why the weights are not determined, if they are not. `corrected` is (draws, k)."""
    lower, upper = np.quantile(corrected, [0.025, 0.975], axis=0)
    overlapping = (separation(cells, state) < _LEAST_SEPARATION) & (upper - lower > _WIDE)
    reasons = {
        "the interval of population {} reaches 0, so it may be absent": lower <= 0,
        "population {} overlaps the others too much": overlapping,
        "the interval of population {} is wider than one half": upper - lower > _WIDEST_INTERVAL,
    }
    found = [
        reason.format(" and ".join(str(populations[j]) for j in np.flatnonzero(applies)))
        for reason, applies in reasons.items()
        if applies.any()
    ]
    if not found:
        return []
    return [f"The weights are not determined by these data: {'; '.join(found)}."]
