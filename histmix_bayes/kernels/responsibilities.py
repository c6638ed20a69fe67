"""The chance that each cell's individuals belong to each population."""

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.compiler import kernel
from histmix_bayes.kernels.elementary import exp, log
from histmix_bayes.kernels.layout import TINY, Floats


def responsibilities(cells: Cells, state: Floats) -> tuple[Floats, Floats]:
    """Each cell's responsibilities (cells, k) and log probability (cells,) at a (rows, k) state.

    Population j's responsibility for a cell x is proportional to θⱼ Π_c ω[j, c, x_c].
    """
    probabilities = cells.sums(np.log(np.maximum(state, TINY)))
    log_densities = np.empty(len(probabilities))
    _softmax(probabilities, probabilities.ravel(), log_densities, np.empty(len(probabilities)))
    return probabilities, log_densities


@kernel
def _softmax(joint: Floats, flat: Floats, logs: Floats, totals: Floats) -> None:
    """In place, on `joint`, of which `flat` is a view. `logs` gets each row's log of the sum."""
    n, k = joint.shape
    for cell in range(n):
        peak = joint[cell, 0]
        for j in range(1, k):
            peak = joint[cell, j] if joint[cell, j] > peak else peak
        for j in range(k):
            joint[cell, j] -= peak
        logs[cell] = peak
    for p in range(len(flat)):
        flat[p] = exp(flat[p])
    for cell in range(n):
        total = 0.0
        for j in range(k):
            total += joint[cell, j]
        totals[cell], scale = total, 1.0 / total
        for j in range(k):
            joint[cell, j] *= scale
    for cell in range(n):
        logs[cell] += log(totals[cell])
