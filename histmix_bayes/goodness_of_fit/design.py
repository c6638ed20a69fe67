"""How much a survey's design inflates the statistics of the checks."""

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.kernels.layout import Floats

_MOST_COLUMNS = 10  # evenly spaced, since the pairs cost their square


def design_effect(binned: Binned, state: Floats) -> float:
    """A Rao–Scott design effect of at least 1, by which the checks' variances are multiplied.

    Each column's residual, and each pair's product of residuals, has a ratio of its variance under
    the design to that under simple random sampling. The effect is the mean plus the standard
    deviation of those ratios, among the columns or among the pairs, whichever is larger.
    """
    if (survey := binned.survey) is None:
        return 1.0
    rows, layout = binned.rows, binned.layout
    responsibilities = rows.responsibilities(state)
    columns = np.unique(np.linspace(0, len(layout.histogram_of) - 1, _MOST_COLUMNS).astype(int))
    residuals = np.empty((len(responsibilities), len(columns), binned.k))
    for place, c in enumerate(columns):
        bins = state[layout.column_rows[c] + np.arange(layout.column_levels[c])]
        codes = binned.codes[:, [c]]
        residuals[:, place] = np.where(codes < 0, 0, codes - np.arange(len(bins)) @ bins)
    a, b = np.triu_indices(len(columns), 1)
    values = np.einsum(
        "icj,ij->ic", np.hstack([residuals, residuals[:, a] * residuals[:, b]]), responsibilities
    )
    # What goes with the responsibilities is taken up by the shares, however those cluster.
    weighted = responsibilities.T * rows.counts
    values -= responsibilities @ np.linalg.lstsq(weighted @ responsibilities, weighted @ values)[0]
    variances = np.diag(survey.covariance(rows.counts[:, None] * values))
    ratios = (variances + 1e-9) / (rows.counts @ values**2 + 1e-9)
    parts = [part for part in np.split(ratios, [len(columns)]) if len(part)]
    return float(max(1.0, *(part.mean() + part.std() for part in parts)))
