"""Dependent items, whose best-fitting model is known because every cell's probability is.

The truth is the sandwich H⁻¹ K H⁻¹ / n, worked out here by finite differences of a likelihood that
shares no code with the package. The table has each cell's expected count, so only the sampler's
error remains: about 5% of a standard deviation.
"""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit

import histmix_bayes as hb

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")

D, N, TOLERANCE = 8, 10_000, 0.2
PATTERNS = np.array(list(product([0, 1], repeat=D)))
ITEMS = list("abcdefgh")
OPTIONS = {"repair": False, "random_seed": 0, "progressbar": False, "columns": ITEMS}


def chances(shares, rates):
    return shares @ np.where(PATTERNS, rates[:, None], 1 - rates[:, None]).prod(axis=2)


def cell_logs(p):
    """`p` is the first population's share, and then each population's rates."""
    return np.log(chances(np.array([p[0], 1 - p[0]]), p[1:].reshape(2, D)))


def limits(truth):
    """The sandwich's and the model's standard deviations of `p` at the best fit, and that fit."""
    start = np.r_[0.6, np.repeat([0.2, 0.7], D)]
    best = minimize(
        lambda p: -truth @ cell_logs(p), start, bounds=[(0.01, 0.99)] * len(start), tol=1e-14
    ).x

    def scores(p):
        return approx_fprime(p, cell_logs, 1e-6)

    inverse = np.linalg.inv(approx_fprime(best, lambda p: -truth @ scores(p), 1e-5))
    spread = (scores(best).T * truth) @ scores(best)
    sandwich, model = inverse @ spread @ inverse, np.linalg.inv(spread)
    return np.sqrt(np.diag(sandwich) / N), np.sqrt(np.diag(model) / N), best


def counted(truth):
    return pd.DataFrame(PATTERNS, columns=ITEMS).assign(n=np.rint(N * truth))


@pytest.fixture(scope="module")
def trait():
    """Items of a trait with three levels, which two classes can only describe."""
    levels = np.array([[-2.0], [0], [2]])
    truth = chances(np.array([0.25, 0.5, 0.25]), expit(levels - np.linspace(0, 1, D)))
    sandwich, model, best = limits(truth)
    assert sandwich[0] > 1.4 * model[0]
    return counted(truth), sandwich, best


def test_shares_and_histograms_have_the_sandwichs_spread(trait):
    table, sds, best = trait
    fit = hb.fit(table, 2, counts="n", **OPTIONS)
    rates = fit.histograms().query("bin == 1").sort_values("population", kind="stable")
    found = pd.concat([fit.summary()[:1], rates])
    assert (np.abs(found["mean"] - best) < sds / 2).all()
    assert found["sd"].tolist() == pytest.approx(sds, rel=TOLERANCE)
    assert np.mean(found["sd"] / sds) == pytest.approx(1, abs=TOLERANCE / 3)


def test_a_true_model_is_not_widened():
    truth = chances(np.array([0.6, 0.4]), np.repeat([[0.25], [0.7]], D, axis=1))
    fit = hb.fit(counted(truth), 2, counts="n", **OPTIONS)
    assert fit.summary()["sd"][0] == pytest.approx(limits(truth)[1][0], rel=0.15)


def test_a_difference_does_not_get_the_doubt_that_its_samples_share(trait):
    """Two equal samples are moved together by the histograms, which leaves their difference."""
    table, sds, best = trait
    halves = pd.concat([table.assign(n=table["n"] // 2, half=half) for half in "xy"])
    fit = hb.compare(halves, 2, by="half", counts="n", **OPTIONS)
    score = (cell_logs(best + 1e-6 * np.eye(len(best))[0]) - cell_logs(best)) / 1e-6
    error = 2 / np.sqrt(table["n"] @ score**2)
    assert fit.difference("x", "y")["sd"][0] == pytest.approx(error, rel=0.15)
    assert fit.ellipsoid().draws[:, 0].std() == pytest.approx(sds[0], rel=TOLERANCE)


def test_the_sandwichs_noise_does_not_widen_a_wide_tables_intervals():
    """Every label is certain, so the shares are multinomial. A short run makes the noise large."""
    labels = np.arange(80) % 4
    rng = np.random.default_rng(0)
    data = rng.normal(size=(80, 150)) + 3 * rng.normal(size=(4, 150))[labels]
    fit = hb.fit(data, 4, bins=8, draws=50, repair=False, random_seed=0, progressbar=False)
    assert fit.summary()["sd"].max() < (1 + TOLERANCE) * np.sqrt(0.25 * 0.75 / 80)


def test_a_design_multiplies_the_sandwich(trait):
    """Each individual is recorded twice, which must change nothing."""
    table, sds, _ = trait
    twice = table.assign(n=table["n"].astype(int)).pipe(lambda t: t.loc[t.index.repeat(2 * t["n"])])
    fit = hb.fit(twice, 2, clusters=np.arange(len(twice)) // 2, **OPTIONS)
    assert fit.summary()["sd"][0] == pytest.approx(sds[0], rel=TOLERANCE)


def test_the_intercept_of_a_regression_has_the_sandwichs_spread(trait):
    table, sds, best = trait
    halves = pd.concat([table.assign(n=table["n"] // 2, z=z) for z in (-1, 1)])
    fit = hb.fit(halves, 2, counts="n", covariates="z", **OPTIONS)
    error = sds[0] / (best[0] * (1 - best[0]))
    assert fit.effects()["sd"].iloc[0] == pytest.approx(error, rel=TOLERANCE)
