"""A small, seeded version of the coverage study."""

import numpy as np
import pytest
from scipy.optimize import minimize

import histmix_bayes as hb
from benchmarks.coverage.cases import Case
from benchmarks.coverage.replicate import replicate
from benchmarks.scenarios import SCENARIOS
from histmix_bayes.kernels.correction import project_to_simplex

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
    assert (summary["lower"] < 0.3).all() and (summary["upper"] > 0.7).all()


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
