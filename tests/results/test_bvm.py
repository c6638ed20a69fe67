import numpy as np
import pytest
from scipy import stats

import histmix_bayes as hb
from histmix_bayes.results.bvm import total_variation
from histmix_bayes.simulation import paper_simulation

EDGES = np.linspace(0, 1, 9)


def fit_of_counts(n):
    """Simulation 3 with the expected count in each cell, so that only the sampler is random."""
    truth = paper_simulation(3)
    omega = truth.bin_probabilities(EDGES).transpose(1, 0, 2)
    chances = np.einsum("j,ja,jb,jc->abc", truth.weights, *omega).ravel()
    counts = np.diff(np.round(n * chances.cumsum()), prepend=0)
    middles = (np.indices((8, 8, 8)).reshape(3, -1).T + 0.5) / 8
    return hb.fit(middles, 2, EDGES, counts=counts, bin_prior=1, draws=2500, random_seed=0)


@pytest.fixture(scope="module")
def fits():
    return {n: fit_of_counts(n) for n in (2000, 100_000, 10**8)}


def test_n_times_the_variance_approaches_the_bound(fits):
    bound = 0.916486
    gaps = [abs(n * f.draws("posterior")[:, 0].var() / bound - 1) for n, f in fits.items()]
    assert gaps[-1] < 4 * np.sqrt(2 / 4000) < gaps[0]  # squares have about 4,000 effective draws
    assert 10**8 * fits[10**8].bvm().cov[0, 0] == pytest.approx(bound, rel=1e-3)
    assert fits[10**8].bvm().mean == pytest.approx([0.7, 0.3], abs=1e-5)


def test_the_distance_falls_to_its_noise_floor(fits):
    small, medium, large = (fit.bvm() for fit in fits.values())
    assert small.tv_distance > medium.tv_distance > large.tv_distance
    assert large.tv_distance < 3 * large.tv_noise_floor < small.tv_distance


@pytest.mark.parametrize("k", [2, 4])
def test_distance_between_shifted_gaussians(k):
    rng = np.random.default_rng(0)
    draws = rng.standard_normal((20_000, k)) + 0.8 * np.eye(k)[0]
    distance, _ = total_variation(draws, np.zeros(k), np.eye(k), len(draws))
    assert distance == pytest.approx(2 * stats.norm.cdf(0.4) - 1, abs=4 * 0.005)
