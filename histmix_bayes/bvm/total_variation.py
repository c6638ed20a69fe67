"""The total variation distance between draws and a Gaussian."""

import numpy as np
from scipy import stats

from histmix_bayes.bvm.constants import FLOOR_REPEATS, GAUSSIAN_DRAWS
from histmix_bayes.kernels.layout import Floats


def total_variation(draws: Floats, mean: Floats, cov: Floats, ess: float) -> tuple[float, float]:
    """The distance from (m, k) draws to a Gaussian, and that estimate's noise floor.

    The distance is the supremum over sets A of |P(A) − Q(A)|, and is attained on a level set of the
    density ratio. So it is the Kolmogorov–Smirnov distance between the laws of that ratio under P
    and under Q. An approximate ratio gives a lower bound. The noise floor is the mean estimate for
    `ess` independent draws of the Gaussian itself.
    """
    rng = np.random.default_rng(0)
    variances, axes = np.linalg.eigh(cov[:-1, :-1])
    white = (draws - mean)[:, :-1] @ axes / np.sqrt(np.maximum(variances, 1e-24))
    gaussian = rng.standard_normal((GAUSSIAN_DRAWS, white.shape[1]))
    shape = (int(np.clip(np.nan_to_num(ess), len(mean) + 2, len(draws))), white.shape[1])
    floor = [_distance(rng.standard_normal(shape), gaussian) for _ in range(FLOOR_REPEATS)]
    return _distance(white, gaussian), float(np.mean(floor))


def _distance(draws: Floats, gaussian: Floats) -> float:
    """From N(0, I). The draws' density is taken as a Gaussian with an Edgeworth term for skew."""
    centre = draws.mean(axis=0)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(draws.T)))
    whiten = axes / np.sqrt(np.maximum(variances, 1e-100))
    skew = (((draws - centre) @ whiten) ** 3).mean(axis=0)

    def log_ratio(points: Floats) -> Floats:
        z = (points - centre) @ whiten
        near = np.clip(z, -3, 3)
        return ((points**2 - z**2) / 2 + skew * near * (near**2 - 3) / 6).sum(axis=1)

    return float(stats.ks_2samp(log_ratio(draws), log_ratio(gaussian), method="asymp").statistic)
