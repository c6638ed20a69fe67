import itertools

import numpy as np
import pytest

from histmix_bayes.kernels import spectral
from histmix_bayes.kernels.spectral import SpectralError, spectral_estimate


def random_model(levels, k, rng):
    omega = np.zeros((k, len(levels), max(levels)))
    for column, size in enumerate(levels):
        omega[:, column, :size] = rng.dirichlet(np.ones(size), k)
    return np.arange(1, k + 1) / (k * (k + 1) / 2), omega


def population(theta, omega, levels, missing=0.0):
    """Every cell with its probability; each value goes missing independently."""
    codes = np.array(list(itertools.product(*(range(-(missing > 0), size) for size in levels))))
    factors = omega[:, np.arange(len(levels)), codes]
    factors = np.where(codes < 0, missing, (1 - missing) * factors)
    return codes.astype(np.int16), theta @ factors.prod(axis=2)


@pytest.mark.parametrize("missing", [0.0, 0.2])
@pytest.mark.parametrize(
    ("levels", "k"),
    [
        ([2, 2, 2], 2),
        ([4, 4, 4], 3),
        ([2, 5, 7], 4),
        ([2] * 5, 3),
        ([2] * 7, 4),
        ([3, 4, 2, 5, 3, 3], 5),
        ([30, 25, 20], 3),
    ],
)
def test_is_exact_on_population_moments(levels, k, missing):
    rng = np.random.default_rng(0)
    theta, omega = random_model(levels, k, rng)
    found, histograms = spectral_estimate(
        *population(theta, omega, levels, missing), levels, k, rng
    )
    order = np.argsort(found)
    np.testing.assert_allclose(found[order], theta, atol=1e-7)
    np.testing.assert_allclose(histograms[order], omega, atol=1e-7)


def test_a_table_past_the_limit_is_sampled_by_its_counts(monkeypatch):
    rng = np.random.default_rng(1)
    levels = [3] * 9
    theta, omega = random_model(levels, 2, rng)
    monkeypatch.setattr(spectral, "MAX_ENTRIES", 9 * 10_000)
    found, _ = spectral_estimate(*population(theta, omega, levels), levels, 2, rng)
    assert 1e-6 < abs(found.min() - theta[0]) < 0.03


def test_says_why_it_does_not_exist():
    rng = np.random.default_rng(2)
    levels = [4, 4, 4]
    theta, omega = random_model(levels, 2, rng)
    cells = population(theta, omega, levels)
    with pytest.raises(SpectralError, match="rank 2, less than k = 3"):
        spectral_estimate(*cells, levels, 3, rng)
    with pytest.raises(SpectralError, match="three views"):
        spectral_estimate(*cells, levels, 5, rng)
    with pytest.raises(SpectralError, match="not positive"):
        spectral_estimate(*population(np.array([1.0001, -0.0001]), omega, levels), levels, 2, rng)
    omega[1, 2] = omega[0, 2]
    with pytest.raises(SpectralError, match="repeated eigenvalues"):
        spectral_estimate(*population(theta, omega, levels), levels, 2, rng)
