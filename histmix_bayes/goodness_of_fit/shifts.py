"""Whether each population has the same histograms in all samples, calibrated by simulation."""

from dataclasses import replace

import numpy as np

from histmix_bayes.goodness_of_fit.chance import chance_limits
from histmix_bayes.goodness_of_fit.constants import SMOOTHING
from histmix_bayes.goodness_of_fit.residuals import normal_deviate
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.responsibilities import responsibilities

_SIMULATED_ROWS = 20_000  # in all; a sample's part is kept between the two sizes below
_SIMULATED_SAMPLE = (200, 2000)


def shift_strength(
    cells: Cells, state: Floats, rng: np.random.Generator, design_effect: float = 1.0
) -> Floats:
    """(samples, k, columns): `Shifts.strength`, from a state near the best fit.

    The statistics' law hardly depends on the number of rows, so large samples are compared with
    smaller simulated ones.
    """
    n_samples, sizes = cells.layout.n_samples, cells.sizes
    fewer = np.minimum(sizes, np.clip(_SIMULATED_ROWS // n_samples, *_SIMULATED_SAMPLE))
    state = run_em(cells, state, SMOOTHING, 1e-2, 30).state
    scale = sizes * (1 - sizes / sizes.sum()) / (fewer * (1 - fewer / fewer.sum()))
    effective = replace(cells, counts=cells.counts / design_effect)
    observed = shift_deviates(effective, state, scale / design_effect)

    def extremes(table: Cells, refit: Floats) -> Floats:
        return shift_deviates(table, refit, np.ones(n_samples)).max(axis=(1, 2, 3))

    largest = observed.max(axis=(1, 2, 3))
    limits, _ = chance_limits(largest, extremes, cells, state, fewer, SMOOTHING, rng)
    return np.maximum((observed / limits[:, None, None, None]).max(axis=0), 0)


def shift_deviates(cells: Cells, state: Floats, floors: Floats) -> Floats:
    """(2, samples, k, columns): a sample's histogram against the others', as normal deviates.

    The first compares mean ranks, and the second is Pearson's statistic, which sees any change of
    shape. A sample's floor is added to its variances, so that nearly empty bins cannot dominate.
    """
    layout, k, floors = cells.layout, state.shape[1], floors[:, None, None]
    weights = responsibilities(cells, state)[0].T * cells.counts
    result = np.empty((2, layout.n_samples, k, len(layout.column_levels)))
    for c, n_bins in enumerate(layout.column_levels):
        slots = cells.samples.astype(np.intp) * (n_bins + 1) + cells.codes[:, c] + 1
        counts = np.stack([np.bincount(slots, w, layout.n_samples * (n_bins + 1)) for w in weights])
        counts = counts.reshape(k, layout.n_samples, -1).swapaxes(0, 1)[..., 1:]
        in_sample = counts.sum(axis=2, keepdims=True)
        in_all = in_sample.sum(axis=0) + 1e-12
        common = counts.sum(axis=0) / in_all
        excess, size = counts - in_sample * common, in_sample * (1 - in_sample / in_all)

        ranks = common.cumsum(axis=1) - common / 2 - 0.5
        spread = size * (common * ranks**2).sum(axis=1, keepdims=True) + floors / 12
        result[0, ..., c] = np.abs((excess * ranks / np.sqrt(spread)).sum(axis=2))

        variances = size * common + floors
        freedom = np.maximum((size * common * (1 - common) / variances).sum(axis=2), 0.5)
        result[1, ..., c] = normal_deviate((excess**2 / variances).sum(axis=2), freedom)
    return result
