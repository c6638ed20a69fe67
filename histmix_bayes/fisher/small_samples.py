"""Two allowances that widen the corrected shares in small samples, and vanish as n grows."""

import numpy as np

from histmix_bayes.fisher.constants import WELL_SEPARATED
from histmix_bayes.fisher.correction import project_to_simplex
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.separation import separation


def allow_for_overlap(shares: Floats, cells: Cells, state: Floats) -> Floats:
    """(draws, samples, k) one-step `shares` on the simplex, widened where populations overlap.

    There, one step leaves a bias b of the order of the share's variance times the number of a
    population's parameters. The share's sd becomes √(sd² + b²), where b comes in by degrees as the
    separation at the mean `state` falls by 0.4 from `WELL_SEPARATED`.
    """
    shares = project_to_simplex(shares)
    overlap = np.clip((WELL_SEPARATED - separation(cells, state)) / 0.4, 0, 1)
    means = shares.mean(axis=0)
    deviations = shares - means
    # Measured on the arcsine scale, where a share near 0 is not taken for a well-known one.
    sds = shares.std(axis=0) / (2 * np.sqrt(means * (1 - means)) + 1e-12)
    for s in range(shares.shape[1]):
        bias_in_sds = overlap * cells.layout.n_parameters(1) * sds[s]
        rest = deviations[:, s].copy()
        for j in np.argsort(-bias_in_sds)[:-1]:  # the other shares follow by their regression
            part = np.outer(rest[:, j], rest[:, j] @ rest / (rest[:, j] @ rest[:, j] + 1e-300))
            deviations[:, s] += (np.hypot(1, bias_in_sds[j]) - 1) * part
            rest -= part
    return project_to_simplex(means + deviations)


def allow_for_small_counts(shares: Floats, cells: Cells, rng: np.random.Generator) -> Floats:
    """(draws, samples, k) `shares`, where each population has one more row in half of the draws.

    The bootstrap is sure that a population with no row in a sample has no share in it. Where the
    populations are well separated, this gives the mid-p interval of a binomial share.
    """
    n_samples, k = shares.shape[1:]
    sizes = cells.sizes + cells.known_counts(k)[:n_samples].sum(axis=1)
    counts = shares * rng.standard_gamma(sizes[:, None], (len(shares), n_samples, 1))
    counts += rng.standard_exponential(shares.shape) * (rng.random(shares.shape) < 0.5)
    return counts / counts.sum(axis=2, keepdims=True)
