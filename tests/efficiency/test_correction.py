"""A small, seeded version of the coverage study."""

import numpy as np
import pytest
from scipy.optimize import minimize

import histmix_bayes as hb
from benchmarks.coverage.cases import Case
from benchmarks.coverage.replicate import replicate
from benchmarks.scenarios import SCENARIOS
from histmix_bayes.efficiency import correction
from histmix_bayes.efficiency.correction import project_to_simplex
from histmix_bayes.efficiency.fisher import influence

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
    """Ten times the width that known labels would give; over seeds it is 20 to 40 times."""
    data = SCENARIOS["overlap"].sample(5000, random_seed=0)
    with pytest.warns(hb.FitWarning) as caught:
        summary = hb.fit(data, 2, bins, draws=500, random_seed=0).summary()
    assert any("not determined" in str(warning.message) for warning in caught)
    assert (summary["upper"] - summary["lower"] > 10 * 3.92 * np.sqrt(0.21 / 5000)).all()
    assert (abs(summary["mean"] - [0.7, 0.3]) < 4 * summary["sd"]).all()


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


def wide(seed, shifts, share=0.2):
    rng = np.random.default_rng(seed)
    small = rng.random(300) < share
    return rng.normal(size=(300, len(shifts))) + np.outer(small, shifts), small


@pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")
def test_many_weak_columns_do_not_shrink_a_small_population():
    """An estimate is about 0.025 from its sample's share. One fixed prior is far too low."""
    errors = []
    for seed in range(4):
        data, small = wide(seed, np.full(80, 0.5))
        fit = hb.fit(data, 2, 6, draws=100, chains=2, random_seed=seed)
        fixed = hb.estimate(data, 2, 6, estimator="posterior_mean", n_starts=6, draws=100)
        shares = fit.shares()[1], fit.shares("posterior")[1], fixed.theta[1]
        errors.append(np.subtract(shares, small.mean()))
    corrected, posterior, plain = np.mean(errors, axis=0)
    assert max(abs(corrected), abs(posterior)) < 4 * 0.025 / np.sqrt(4)
    assert plain < min(corrected, posterior) - 0.025


def test_the_learned_prior_comes_in_by_degrees_and_leaves_the_users_alone():
    data, _ = wide(0, np.r_[np.full(3, 2.5), np.zeros(13)])
    models = [hb.build_model(data[:, :d], 2, 6, weight_prior=3) for d in range(8, 17)]
    assert all((model.concentrations[0] == 3).all() for model in models)
    noise = np.array([np.log(model.concentrations[19:].mean()) for model in models])
    assert noise[0] == pytest.approx(np.log(0.75))
    assert np.diff(noise).max() < 0.5 * (noise[-1] - noise[0])
    assert (hb.build_model(data, 2, 6, bin_prior=2).concentrations[1:] == 2).all()


def test_pooled_cells_give_the_moments_of_the_whole_bayesian_bootstrap(normals, rng):
    """A Dirichlet mean has the rows' variance over n + 1, and their third moment likewise."""
    rows, labels = normals(3000, gap=3.0)
    model = hb.build_model(rows[(labels == 0) | (rng.random(3000) < 0.03)], 2, bins=5)
    cells, m = model.cells, 100_000
    psi = influence(cells, model.start, rng)
    values = psi.of(cells)[:, 1] * cells.n
    values -= cells.counts @ values / cells.n
    drawn = correction._errors(cells, psi, m, rng)[:, 1]
    assert len(cells.counts) > 3 * correction._DRAWN_CELLS
    for power, factor in ((1, 1), (2, 1 / (cells.n + 1)), (3, 2 / (cells.n + 1) / (cells.n + 2))):
        exact = factor * (cells.counts @ values**power) / cells.n
        assert abs((drawn**power).mean() - exact) < 5 * (drawn**power).std() / m**0.5
    assert (drawn**3).mean() > 10 * (drawn**3).std() / m**0.5
