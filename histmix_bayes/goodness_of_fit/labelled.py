"""Dependence that labelled rows show, and that the mixture of all rows could absorb."""

import numpy as np
from scipy import stats

from histmix_bayes.binning.binned import Binned
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.responsibilities import responsibilities

_FALSE_ALARMS = 0.005
_MOST_CELLS = 20_000


def within_classes(binned: Binned, state: Floats, rng: np.random.Generator) -> Floats:
    """(columns, columns) covariances of bin numbers within classes; 1 is the most by chance.

    Rows that were verified for their values are dependent by that choice alone. So where labelled
    rows count in the shares, the others join them, by their memberships under the pooled `state`.
    """
    k, cells = binned.k, binned.labelled_cells
    assert cells is not None
    if not binned.labels_in_shares:
        cells = cells.thinned(_MOST_CELLS, rng)
    codes, weights = cells.codes, np.eye(k)[cells.samples] * cells.counts[:, None]
    if binned.labels_in_shares:
        others = binned.cells
        codes = np.vstack([codes, others.codes])
        weights = np.vstack([weights, responsibilities(others, state)[0] * others.counts[:, None]])

    d = codes.shape[1]
    products, observed, expected = np.zeros((3, d, d))
    for own in weights.T:
        rows, own = codes[own > 0], own[own > 0]
        seen = (rows >= 0).astype(float)
        sizes = own @ seen + 1e-12
        centred = seen * (rows - own @ (seen * rows) / sizes)
        variances = own @ centred**2 / sizes
        products += (centred.T * own) @ centred
        observed += (centred.T**2 * own) @ centred**2
        expected += (seen.T * own) @ seen * np.outer(variances, variances)
    # Either variance alone can be far too small where values are rare.
    deviates = np.abs(products) / np.sqrt(np.maximum(observed, expected) + 1e-12)
    return deviates * (1 - np.eye(d)) / stats.norm.isf(_FALSE_ALARMS / d / (d - 1))
