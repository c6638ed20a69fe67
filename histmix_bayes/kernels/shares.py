"""EM for the shares alone, where each population's likelihoods are known."""

import numpy as np

from histmix_bayes.kernels.layout import Floats

_STEPS = 20  # the result only starts another method, or weighs the rows


def expected_sizes(likelihoods: Floats, counts: Floats, prior: Floats | float) -> Floats:
    """Each population's expected count plus its `prior`, to which the shares are proportional.

    `likelihoods` ω is (..., cells, k), `counts` is (samples, cells), and the result is
    (..., samples, k). From equal shares, a step is aⱼ ← priorⱼ + Σₘ countsₘ aⱼ ωₘⱼ / Σₗ aₗ ωₘₗ.
    """
    sizes = np.ones((*likelihoods.shape[:-2], len(counts), likelihoods.shape[-1]))
    for _ in range(_STEPS):
        sizes = prior + sizes * (counts / (sizes @ likelihoods.mT) @ likelihoods)
    return sizes
