"""How much a survey's design inflates the statistics of the checks."""

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.kernels.layout import Floats

_MOST_COLUMNS = 10


def design_effect(binned: Binned, state: Floats) -> float:
    """Rao and Scott's: a high one among those of each column's and each pair's residuals."""
    if (survey := binned.survey) is None:
        return 1.0
    rows, layout = binned.rows, binned.layout
    members = rows.responsibilities(state)
    columns = np.unique(np.linspace(0, len(layout.histogram_of) - 1, _MOST_COLUMNS).astype(int))
    gaps = np.empty((len(members), len(columns), binned.k))
    for place, c in enumerate(columns):
        bins = state[layout.column_rows[c] + np.arange(layout.column_levels[c])]
        codes = binned.codes[:, [c]]
        gaps[:, place] = np.where(codes < 0, 0, codes - np.arange(len(bins)) @ bins)
    a, b = np.triu_indices(len(columns), 1)
    values = np.einsum("icj,ij->ic", np.hstack([gaps, gaps[:, a] * gaps[:, b]]), members)
    # What goes with the memberships is taken up by the shares, however those cluster.
    values -= (
        members
        @ np.linalg.lstsq((members.T * rows.counts) @ members, (members.T * rows.counts) @ values)[
            0
        ]
    )
    variances = np.diag(survey.covariance(rows.counts[:, None] * values))
    ratios = (variances + 1e-9) / (rows.counts @ values**2 + 1e-9)
    return float(
        max(
            1.0,
            *(part.mean() + part.std() for part in np.split(ratios, [len(columns)]) if len(part)),
        )
    )
