"""The Gaussian and its comparison, against closed forms."""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import histmix_bayes as hb
from benchmarks.scenarios import SCENARIOS
from histmix_bayes.bvm.comparison import BernsteinVonMises
from histmix_bayes.bvm.total_variation import total_variation
from histmix_bayes.tables.ellipsoid import Ellipsoid

QUIET = {"random_seed": 0, "progressbar": False}
MEAN = np.array([0.5, 0.3, 0.2])
COV = (np.diag(MEAN) - np.outer(MEAN, MEAN)) / 1000


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def fit():
    return hb.fit(SCENARIOS["k3"].sample(3000, random_seed=1), 3, 6, **QUIET)


def comparison(shift=0.0, ratio=1.0, mean=MEAN):
    """Draws that lie `shift` standard errors from the Gaussian, and are `ratio` times as wide."""
    centre = mean + shift * COV[0] / np.sqrt(COV[0, 0])
    draws = np.random.default_rng(0).multivariate_normal(centre, ratio**2 * COV, 20_000)
    regions = [Ellipsoid.around(draws, 0.95, k, (0, 1, 2)) for k in ("posterior", "corrected")]
    distance = total_variation(draws, mean, COV, len(draws))
    return BernsteinVonMises(mean, COV, *distance, "bins", *regions, 1000, 96, "")


def test_information_is_that_of_one_row_at_the_maximum(fit):
    best = hb.mle(SCENARIOS["k3"].sample(3000, random_seed=1), 3, 6)
    assert_allclose(fit.bvm().information, hb.efficient_information(best.theta, best.omega), 0.01)
    assert_allclose(comparison().information, np.diag(1 / MEAN[:2]) + 1 / MEAN[2])


@pytest.mark.parametrize("prob", [0.5, 0.8, 0.95])
def test_the_gaussians_ellipsoid_holds_its_level(prob):
    limit = comparison()
    held = limit.ellipsoid(prob).contains(limit.posterior.draws).mean()
    assert abs(held - prob) < 5 * np.sqrt(prob * (1 - prob) / 20_000)


@pytest.mark.parametrize(
    ("shift", "ratio", "words"),
    [(0, 1, "is good"), (1.5, 1, "prior's mass"), (0, 1.6, "times as wide")],
)
def test_the_distance_is_split_into_a_shift_and_a_ratio(shift, ratio, words):
    limit = comparison(shift, ratio)
    assert_allclose(limit.table.loc["posterior"], [shift, ratio], atol=0.06)
    assert words in limit.verdict


def test_a_share_near_zero_is_named_as_the_cause():
    assert "of 0" in comparison(1.5, mean=np.array([0.6, 0.39, 0.01])).verdict


def test_a_failed_check_is_named_even_where_the_gaussian_fits(fit):
    failed = replace(fit, dependence=replace(fit.dependence, excess=2.0))
    assert "failed the check" in failed.bvm().verdict


def test_the_quantile_plot_has_the_slope_of_the_ratio():
    x, y = comparison(ratio=1.6).plot_qq().lines[1].get_data()
    assert_allclose(x[50], stats.chi(2).ppf(0.505))
    assert_allclose(y[10:90] / x[10:90], 1.6, rtol=0.06)


def test_each_level_is_drawn_at_its_own_radius(fit):
    ax = fit.plot_ellipsoids(prob=[0.95, 0.5])
    outer, inner = (np.ptp(line.get_xdata()) for line in ax.lines if len(line.get_xdata()) == 200)
    assert inner / outer == pytest.approx(fit.ellipsoid(0.5).radius / fit.ellipsoid().radius)
    assert ax.get_legend_handles_labels()[1] == ["50%, 95% corrected"]
    assert len(fit.bvm().plot(prob=[0.5, 0.95]).get_legend().get_texts()) == 3
    for wrong in ([], [0.5, 95], "0.5"):
        with pytest.raises(ValueError, match="prob must"):
            fit.plot_ellipsoids(prob=wrong)


@pytest.mark.parametrize("k", [3, 10])
def test_a_rare_share_fills_its_own_axis(k):
    draws = np.random.default_rng(0).dirichlet([3000] * (k - 1) + [10], 1000)
    axes = Ellipsoid.around(draws, 0.95, "corrected", tuple(range(k))).plot(prob=[0.5, 0.95])
    ax = np.ravel(axes)[-1]
    assert np.ptp(ax.get_ylim()) < 10 * draws[:, -1].std()
    assert len([y for y in ax.get_yticks() if ax.get_ylim()[0] <= y <= ax.get_ylim()[1]]) >= 2


def test_the_distance_falls_on_growing_subsamples():
    data = SCENARIOS["d6"].sample(12_000, random_seed=0)
    found = hb.bvm_convergence(data, 2, [12_000, 150], bins=8, **QUIET)
    assert found.table.index.tolist() == [fit.setup.n_individuals for fit in found.fits]
    assert found.table.loc[12_000, "tv_distance"] < found.table.loc[150, "tv_distance"]
    assert found.plot().get_xscale() == "log"
    with pytest.raises(ValueError, match="the table has 12,000"):
        hb.bvm_convergence(data, 2, [200, 20_000])


@pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")
@pytest.mark.parametrize("named", [True, False])
def test_subsamples_are_nested_and_count_individuals(named):
    cells = SCENARIOS["binary"].sample(3000, random_seed=0).value_counts().reset_index()
    counts = "count" if named else cells.pop("count").to_numpy()
    options = {"counts": counts, "repair": False, "draws": 50} | QUIET
    small, large = hb.bvm_convergence(cells, 2, [300, 330], **options).fits
    tables = [fit.definition.binned.cells for fit in (small, large)]
    small, large = (pd.Series(own.counts, [*map(str, own.codes)]) for own in tables)
    assert (small.sum(), large.sum()) == (300, 330)
    assert (large.sub(small, fill_value=0) >= 0).all()
