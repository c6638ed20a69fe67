"""The effective size and R-hat, against ArviZ's."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from histmix_bayes.gibbs.convergence import Convergence


@pytest.mark.parametrize("shape", [(4, 500), (2, 101), (3, 12)])
def test_the_diagnostics_are_arvizs(rng, shape):
    noise = rng.standard_t(3, (5, 8, *shape))
    series = np.array(
        [lfilter([1], [1, -r], e) for r, e in zip([-0.6, 0, 0.5, 0.9, 0.999], noise, strict=True)]
    )
    series[:, :2] = series[:, :2].round()  # ties, as rejected moves leave
    draws = series.transpose(2, 3, 0, 1)
    found, axes = Convergence.of(draws), {"chain_axis": 0, "draw_axis": 1}
    np.testing.assert_allclose(found.r_hat, array_stats.rhat(draws, **axes), rtol=1e-9)
    np.testing.assert_allclose(found.ess, array_stats.ess(draws, **axes), rtol=1e-9)


def test_a_lone_chain_that_drifts_has_not_converged(rng):
    draws = rng.normal(size=(1, 4000, 1))
    assert Convergence.of(draws).ok
    assert not Convergence.of(draws + np.linspace(0, 1, 4000)[:, None]).ok
