"""The bootstrap likelihood-ratio test of k − 1 populations against k (McLachlan 1987)."""

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.responsibilities import responsibilities
from histmix_bayes.kernels.simulate import draw_codes, draw_labels
from histmix_bayes.selection.constants import ENOUGH_EXCEEDANCES, N_STARTS
from histmix_bayes.selection.rows import WeightedRows, best_mode


def bootstrap_p_value(rows: WeightedRows, k: int, most: int, rng: np.random.Generator) -> float:
    """The chance of so large a likelihood ratio in tables drawn from the fit of k − 1 populations.

    Each individual keeps its weight and its missing values. Its population is drawn from its
    responsibilities, which keeps any link between populations and weights, and its values afresh.

    With g of `most` ratios as large as the observed one, p = (g + 1) / (most + 1). The simulation
    stops at the tenth such ratio, and after m tables p = 10 / m (Besag and Clifford 1991).
    """
    observed, null = _likelihood_ratio(rows.cells(rows.row_counts), k, rng)
    cell_of, weights = rows.cell_of.repeat(rows.row_counts), rows.weights.repeat(rows.row_counts)
    chances = responsibilities(rows.distinct, null)[0][cell_of]
    missing, samples = rows.distinct.codes[cell_of] < 0, np.zeros(len(cell_of), np.int16)
    layout, exceedances = rows.distinct.layout, 0
    complete = Cells.count(layout, np.zeros((1, missing.shape[1]), np.int16))
    for drawn in range(1, most + 1):
        codes = draw_codes(complete, null, samples, draw_labels(chances, rng), rng)
        codes[missing] = -1
        ratio = _likelihood_ratio(Cells.count(layout, codes, weights), k, rng)[0]
        exceedances += ratio >= observed
        if exceedances == ENOUGH_EXCEEDANCES:
            return exceedances / drawn
    return (exceedances + 1) / (most + 1)


def _likelihood_ratio(cells: Cells, k: int, rng: np.random.Generator) -> tuple[float, Floats]:
    """Twice the log-likelihood that the k-th population adds, and the state without it.

    Real and simulated tables get the same search.
    """
    smaller, larger = (best_mode(cells, size, rng, 0.0, N_STARTS, 1e-2) for size in (k - 1, k))
    return max(2 * (larger.objective - smaller.objective), 0), smaller.state
