"""The populations that the paper simulates: two of them, with three alike columns on [0, 1]."""

from typing import Any

import numpy as np

from histmix_bayes.simulation.populations import Populations


def paper_simulation(number: int) -> Populations:
    """Give the populations of a simulation in the paper's Table 1.

    Parameters
    ----------
    number : {1, 2, 3}

    Returns
    -------
    Populations
        Two, with three columns on [0, 1]. The first population is the smaller.

    Examples
    --------
    >>> hb.simulation.paper_simulation(1)
    Populations(weights=[0.3, 0.7], columns=('x0', 'x1', 'x2'))
    """
    from scipy import stats

    def truncated_normal(mean: float, sd: float) -> Any:
        return stats.truncnorm(-mean / sd, (1 - mean) / sd, mean, sd)

    match number:
        case 1:
            share, first, second = 0.3, truncated_normal(0.8, 0.07), truncated_normal(1 / 3, 0.1)
        case 2:
            share, first, second = 0.2, stats.uniform(), truncated_normal(2 / 3, 0.05)
        case 3:
            share, first, second = 0.3, stats.beta(1, 2), stats.beta(5, 3)
        case _:
            raise ValueError(f"The paper's simulations are 1, 2 and 3, not {number!r}.")
    return Populations([share, 1 - share], [[first] * 3, [second] * 3])


def cosine_populations(shift: float) -> Populations:
    """Give the populations of the paper's Section 4.2: a cosine density, and the uniform.

    Parameters
    ----------
    shift : float
        The first population, with share 0.7, has the density 1 + cos(2π(y + shift)) on [0, 1].
        At 0.5 both put half of their mass on each side of ½, so two bins see no mixture.

    Returns
    -------
    Populations

    Examples
    --------
    >>> hb.simulation.cosine_populations(0.5).bin_probabilities(2)[:, 0].round(2).tolist()
    [[0.5, 0.5], [0.5, 0.5]]
    """
    from scipy import stats

    class Wave(stats.rv_continuous):
        def _pdf(self, y: Any) -> Any:
            return 1 + np.cos(2 * np.pi * (y + shift))

        def _cdf(self, y: Any) -> Any:
            return y + (np.sin(2 * np.pi * (y + shift)) - np.sin(2 * np.pi * shift)) / (2 * np.pi)

        def _rvs(self, size: Any = None, random_state: Any = None) -> Any:
            angle = stats.cosine.rvs(size=size, random_state=random_state)
            return (angle / (2 * np.pi) - shift) % 1

    return Populations([0.7, 0.3], [[Wave(a=0, b=1)()] * 3, [stats.uniform()] * 3])
