"""How large a statistic gets by chance, from as few simulations as settle the question."""

from collections.abc import Callable

import numpy as np

from histmix_bayes.kernels.layout import Floats


def chance_limits(
    observed: Floats, simulate: Callable[[], Floats], most: int
) -> tuple[Floats, int]:
    """The most that chance gives each statistic, and the number of simulations made.

    Simulation stops once chance has matched every statistic, or one lies far beyond its reach.
    """
    simulated = np.empty((most, len(observed)))
    for count in range(1, most + 1):
        simulated[count - 1] = simulate()
        so_far = simulated[:count]
        limits = np.maximum(so_far.max(axis=0), 1.0)
        if (observed <= limits).all():
            break
        mean, sd = so_far.mean(axis=0), so_far.std(axis=0)
        if count >= 20 and (observed > np.maximum(mean + 8 * sd, 1.5 * limits)).any():
            limits = np.maximum(limits, mean + 3.5 * sd)  # about where the rest would have reached
            break
    return limits, count
