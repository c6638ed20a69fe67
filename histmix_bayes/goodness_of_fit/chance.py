"""How large a statistic gets by chance: a parametric bootstrap that stops early."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from histmix_bayes.goodness_of_fit.constants import SIMULATIONS
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.simulate import draw_codes, draw_labels
from histmix_bayes.threads import in_threads


def chance_limits(
    observed: Floats,
    measure: Callable[[Cells, Floats], Floats],
    cells: Cells,
    state: Floats,
    sizes: ArrayLike,
    smoothing: float,
    rng: np.random.Generator,
) -> tuple[Floats, int]:
    """The most that chance gives each statistic, and the number of simulations made.

    Samples of these `sizes` are drawn from `state`, with missing values as in `cells`, and are
    refitted and measured. That stops once a simulation has matched every `observed` statistic, or
    once one of those lies 8 standard deviations above the simulations' mean.
    """
    samples = np.repeat(np.arange(cells.layout.n_samples, dtype=np.int16), np.asarray(sizes, int))

    def simulate(rng: np.random.Generator) -> Floats:
        codes = draw_codes(cells, state, samples, draw_labels(state[samples], rng), rng)
        table = Cells.count(cells.layout, codes, samples=samples)
        return measure(table, run_em(table, state, smoothing, 1e-3, 30).state)

    simulated, seeds = np.empty((SIMULATIONS, len(observed))), rng.integers(2**62, size=SIMULATIONS)
    for count, found in enumerate(in_threads(simulate, map(np.random.default_rng, seeds)), 1):
        simulated[count - 1] = found
        so_far = simulated[:count]
        limits = np.maximum(so_far.max(axis=0), 1.0)
        if (observed <= limits).all():
            break
        mean, sd = so_far.mean(axis=0), so_far.std(axis=0)
        if count >= 20 and (observed > np.maximum(mean + 8 * sd, 1.5 * limits)).any():
            limits = np.maximum(limits, mean + 3.5 * sd)  # about where the rest would have reached
            break
    return limits, count
