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
    doubts = {
        "may be absent, since the interval reaches 0": lower <= 0,
        "cannot be told well from the rest": overlapping,
        "could have very different shares": upper - lower > _WIDEST_INTERVAL,
    }
    found = []
    for doubt, applies in doubts.items():
        names = [str(name) for name, its in zip(populations, applies, strict=True) if its]
        if names:
            found.append(f"population{'s' * (len(names) > 1)} {', '.join(names)} {doubt}")
    return [f"The weights are not determined by these data: {'; '.join(found)}."] if found else []
