"""A small, seeded version of the coverage study."""

import numpy as np
import pytest
from scipy.optimize import minimize

import histmix_bayes as hb
from benchmarks.scenarios import SCENARIOS
from histmix_bayes.fisher.bootstrap import BayesianBootstrap
from histmix_bayes.fisher.constants import SKEWED_CELLS
from histmix_bayes.fisher.correction import one_step_draws, project_to_simplex
from histmix_bayes.fisher.functionals import Expansion, Shares
from histmix_bayes.fisher.influence import influence
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Layout

SAMPLES, ROWS = 100, 400


@pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")
def test_intervals_hold_their_levels_and_are_no_wider_than_that_needs():
    """800 intervals: each sample of a comparison is a trial of its own, at next to no cost.

    The standard error at 95% is 0.8 points, so 91% fails; at 50% it is 1.8, so intervals a fifth
    too wide or too narrow fail.
    """
    covered = {0.5: [], 0.95: []}
    for seed in range(8):
        rng = np.random.default_rng(seed)
        truth, sample = rng.uniform(0.1, 0.5, SAMPLES), np.arange(SAMPLES).repeat(ROWS)
        small = rng.random(len(sample)) < truth[sample]
        items = rng.random((len(sample), 5)) < np.where(small, 0.8, 0.2)[:, None]
        options = {"repair": False, "draws": 250, "progressbar": False}
        fit = hb.compare(items, 2, by=sample, random_seed=rng, **options)
        for prob, hits in covered.items():
            table = fit.summary(prob).xs(1, level="population")
            hits.extend((table["lower"] <= truth) & (truth <= table["upper"]))
    for prob, hits in covered.items():
        assert np.mean(hits) == pytest.approx(prob, abs=4 * np.sqrt(prob * (1 - prob) / len(hits)))


@pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")
def test_the_correction_removes_a_bias_that_ruins_the_exact_posterior():
    """A share of 0.05 in 1,000 rows, on bins that are too fine for it.

    Errors are taken from each sample's own share, in standard deviations, so their mean over the
    runs has a standard error below 1 / √runs.
    """
    errors, runs = {"corrected": [], "posterior": []}, 30
    for seed in range(runs):
        data, labels = SCENARIOS["rare"].sample_with_labels(1000, np.random.default_rng(seed))
        options = {"repair": False, "draws": 100, "chains": 2, "progressbar": False}
        fit = hb.fit(data, 2, 12, random_seed=seed, **options)
        for kind, found in errors.items():
            mean, sd = fit.summary(kind=kind).iloc[1, :2]
            found.append((mean - np.mean(labels == 0)) / sd)
    assert abs(np.mean(errors["corrected"])) < 3 / np.sqrt(runs) < abs(np.mean(errors["posterior"]))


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
    cells, m = model.definition.binned.cells, 100_000
    psi = influence(cells, model.definition.start, rng)
    design = BayesianBootstrap(cells)
    values = psi.of(design.rows)[:, 1] * cells.n
    values -= cells.counts @ values / cells.n
    drawn = design.step(psi, m, rng).errors[:, 1]
    assert len(cells.counts) > 3 * SKEWED_CELLS
    for power, factor in ((1, 1), (2, 1 / (cells.n + 1)), (3, 2 / (cells.n + 1) / (cells.n + 2))):
        exact = factor * (cells.counts @ values**power) / cells.n
        assert abs((drawn**power).mean() - exact) < 5 * (drawn**power).std() / m**0.5
    assert (drawn**3).mean() > 10 * (drawn**3).std() / m**0.5


@pytest.mark.parametrize("strength", [0, 50])
def test_the_step_removes_a_prior_unless_it_is_given_as_pseudo_counts(strength, rng):
    """Where every label is plain, one step from anywhere gives the shares of all the counts."""
    layout, counts = Layout((2, 2, 2), (0, 1, 2), 2), np.array([[10.0, 90], [40, 20]])
    codes, samples = np.array([[0] * 3, [1] * 3] * 2, np.int16), np.array([0, 0, 1, 1], np.int16)
    cells = Cells.count(layout, codes, counts.ravel(), samples)
    state = layout.normalise(np.vstack([np.ones((2, 2)), *[np.eye(2) + 1e-9] * 3]))
    pseudo_counts = strength * np.array([0.8, 0.2])
    expansion = Expansion(Shares(layout), state[None], pseudo_counts)
    draws, _ = one_step_draws(BayesianBootstrap(cells), expansion, rng)
    totals = counts + pseudo_counts
    errors = draws.mean(axis=0) - totals / totals.sum(axis=1, keepdims=True)
    assert (np.abs(errors) < 5 * draws.std(axis=0) / np.sqrt(len(draws))).all()
