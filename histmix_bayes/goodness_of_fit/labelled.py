"""Dependence that labelled rows show, and that the mixture of all rows could absorb."""

import numpy as np
from scipy import stats

from histmix_bayes.binning.binned import Binned
from histmix_bayes.goodness_of_fit.constants import MOST_TESTED_CELLS, WITHIN_CLASSES_LEVEL
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.responsibilities import responsibilities


def within_classes(binned: Binned, state: Floats, rng: np.random.Generator) -> Floats:
    """(columns, columns) covariances of bin numbers within classes; 1 is the most by chance.

    Rows that were verified for their values are dependent by that choice alone. So where labelled
    rows count in the shares, the others join them, weighted by their responsibilities at `state`.
    """
    k, cells = binned.k, binned.labelled_cells
    assert cells is not None
    if not binned.labels_in_shares:
        cells = cells.thinned(MOST_TESTED_CELLS, rng)
    codes, weights = cells.codes, np.eye(k)[cells.samples] * cells.counts[:, None]
    if binned.labels_in_shares:
        others = binned.cells
        codes = np.vstack([codes, others.codes])
        weights = np.vstack([weights, responsibilities(others, state)[0] * others.counts[:, None]])

    d = codes.shape[1]
    products, observed, expected = np.zeros((3, d, d))
    for of_class in weights.T:
        rows, w = codes[of_class > 0], of_class[of_class > 0]
        seen = (rows >= 0).astype(float)
        sizes = w @ seen + 1e-12
        centred = seen * (rows - w @ (seen * rows) / sizes)
        variances = w @ centred**2 / sizes
        products += (centred.T * w) @ centred
        observed += (centred.T**2 * w) @ centred**2
        expected += (seen.T * w) @ seen * np.outer(variances, variances)
    # Either variance alone can be far too small where values are rare.
    deviates = np.abs(products) / np.sqrt(np.maximum(observed, expected) + 1e-12)
    return deviates * (1 - np.eye(d)) / stats.norm.isf(WITHIN_CLASSES_LEVEL / d / (d - 1))
