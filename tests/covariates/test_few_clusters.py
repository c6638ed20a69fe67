"""Samples of two or three clusters, against t tests on the clusters' true shares.

The populations lie so far apart that their labels are as good as known.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import histmix_bayes as hb
from benchmarks.correction.clusters import ARMS, COLUMNS, wells
from histmix_bayes.reading.survey import Survey

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")

QUICK = {"repair": False, "draws": 100, "chains": 2, "random_seed": 0, "progressbar": False}
QUICK |= {"columns": COLUMNS, "clusters": "well", "bins": {c: [-9, -1, 10, 29] for c in COLUMNS}}


def arms(n_wells, spread=0.02):
    """Rows, and the (arms, wells) shares. Wells lie evenly within `spread` of 0.35."""
    frame, _ = wells(n_wells, np.random.default_rng(0), gap=0, size=500)
    shares = np.tile(0.35 + np.linspace(-spread, spread, n_wells), (ARMS, 1))
    small = np.arange(len(frame)) % 500 < np.rint(500 * shares.ravel())[frame["well"]]
    frame[COLUMNS] += 20 * small[:, None]
    return frame.assign(y=small * (10 + frame["well"] % n_wells)), shares


def half_width(table):
    return np.mean(table["upper"] - table["lower"]) / 2


@pytest.mark.parametrize("strata", [None, "arm"])
@pytest.mark.parametrize("n_wells", [2, 3])
def test_each_arm_and_each_difference_has_its_own_t_interval(n_wells, strata):
    frame, shares = arms(n_wells)
    fit, error = hb.compare(frame, 2, by="arm", strata=strata, **QUICK), stats.sem(shares[0])
    assert_allclose(fit.shares()[:, 1], 0.35, atol=0.002)
    # A quantile of 4,000 draws of t with one degree of freedom has a standard error of 7%.
    own, pooled = stats.t(n_wells - 1).ppf(0.975), stats.t(2 * n_wells - 2).ppf(0.975)
    assert half_width(fit.summary()) == pytest.approx(own * error, rel=0.15)
    differences = [half_width(fit.difference(a, a + 1)) for a in range(0, ARMS, 2)]
    assert np.mean(differences) == pytest.approx(pooled * error * 2**0.5, rel=0.12)


@pytest.mark.parametrize("strata", [None, "arm"])
def test_zero_weights_leave_only_the_clusters_that_have_weight(strata):
    frame, shares = arms(3)
    fit = hb.fit(frame, 2, survey_weights=(frame["arm"] == 0) * 1, strata=strata, **QUICK)
    t = stats.t(2).ppf(0.975)
    assert half_width(fit.summary()) == pytest.approx(t * stats.sem(shares[0]), rel=0.2)
    means = fit.outcome(frame.assign(y=frame["y"] + frame["x0"] % 0.01 + 10), "y").summary(0.8)
    assert half_width(means[1:]) == pytest.approx(stats.t(2).ppf(0.9) / 3**0.5, rel=0.2)


def test_an_arm_as_a_covariate_has_the_degrees_of_freedom_of_a_difference():
    frame, shares = arms(3, spread=0.1)  # well beyond the posterior's, which adds to the residuals
    effects = hb.fit(frame[frame["arm"] < 4], 2, covariates="C(arm)", **QUICK).effects().iloc[1:]
    error = stats.sem(shares[0]) * 2**0.5 / (0.35 * 0.65)
    assert half_width(effects) == pytest.approx(stats.t(4).ppf(0.975) * error, rel=0.15)


def test_a_sample_in_one_cluster_is_refused():
    frame, _ = arms(2)
    with pytest.raises(ValueError, match="Sample 0 is all in one cluster"):
        hb.compare(frame[frame["well"] > 0], 2, by="arm", **QUICK)


def test_a_lone_unit_is_counted_once():
    """The pair adds 2 (1² + 1²), and the lone unit its squared distance from the mean of 0."""
    survey = Survey(np.ones(3), np.arange(3), np.array([0, 0, 1]), np.ones(3))
    values = np.array([[-3.0], [-1.0], [4.0]])
    assert survey.covariance(values).item() == pytest.approx(4 + 16)
    assert survey.covariance(values, survey.leverages(np.ones((3, 1)))).item() == pytest.approx(20)
