"""A small, seeded version of the coverage study."""

import warnings

import numpy as np
import pytest
from scipy.optimize import minimize

import histmix_bayes as hb
from benchmarks.coverage.cases import Case
from benchmarks.coverage.replicate import replicate
from benchmarks.scenarios import SCENARIOS
from histmix_bayes.efficiency.correction import project_to_simplex

RUNS = 40


def test_default_intervals_keep_their_level_and_uncorrected_ones_do_not():
    case = Case("test", "rare", SCENARIOS["rare"], 200, RUNS)
    rows = [replicate(case, run) for run in range(RUNS)]
    mean = {name: np.mean([row[name] for row in rows]) for name in rows[0]}
    least = 0.95 - 3 * np.sqrt(0.95 * 0.05 / RUNS)
    assert mean["covered"] > least and mean["ellipsoid"] > least
    assert mean["width"] < 1.5 * 3.92 * np.sqrt(mean["squared_error"])
    assert mean["posterior"] < least


@pytest.mark.parametrize("bins", ["auto", 12])
def test_overlapping_populations_get_wide_intervals_and_plain_words(bins):
    data = SCENARIOS["overlap"].sample(5000, random_seed=0)
    with pytest.warns(hb.FitWarning) as caught:
        summary = hb.fit(data, 2, bins, draws=500, random_seed=0).summary()
    assert any("not determined" in str(warning.message) for warning in caught)
    assert ((summary["lower"] < [0.7, 0.3]) & (summary["upper"] > [0.7, 0.3])).all()
    assert (summary["upper"] - summary["lower"] > 0.5).all()


def test_projection_finds_the_nearest_probability_vector():
    for point in np.random.default_rng(0).normal(0.3, 0.6, (10, 4)):
        nearest = minimize(
            lambda x, point=point: ((x - point) ** 2).sum(),
            np.full(4, 0.25),
            bounds=[(0, 1)] * 4,
            constraints={"type": "eq", "fun": lambda x: x.sum() - 1},
            tol=1e-12,
        )
        assert project_to_simplex(point) == pytest.approx(nearest.x, abs=1e-5)


def test_many_weak_columns_do_not_shrink_a_small_population():
    """The exact posterior is far too low. An estimate is about 0.025 from its sample's share."""
    errors = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        small = rng.random(300) < 0.2
        data = rng.normal(size=(300, 80)) + 0.5 * small[:, None]
        with warnings.catch_warnings(action="ignore"):
            fit = hb.fit(data, 2, 6, draws=100, random_seed=seed)
        errors.append([fit.shares(kind)[1] - small.mean() for kind in ("corrected", "posterior")])
    corrected, posterior = np.mean(errors, axis=0)
    assert abs(corrected) < 3 * 0.025 / np.sqrt(6) < -posterior
