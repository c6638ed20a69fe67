"""Stated priors, against closed forms, exact enumeration and published studies."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import betaln, comb, softmax

import histmix_bayes as hb
from benchmarks.intervals import departures

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")

EXACT = {"repair": False, "random_seed": 0, "progressbar": False}
# Joseph, Gyorkos and Coupal (1995): stool examination and serology for Strongyloides.
STOOLS = pd.DataFrame({"stool": [1, 1, 0, 0], "serology": [1, 0, 1, 0], "count": [38, 2, 87, 35]})
SENSITIVITY = {"stool": (4.44, 13.31), "serology": (21.96, 5.49)}
SPECIFICITY = {"stool": (71.25, 3.75), "serology": (4.1, 1.76)}


def errors(fit, table, truth):
    """In Monte Carlo standard errors, taking a third of the shares' effective draws for any."""
    return np.abs(table["mean"] - truth) / (table["sd"] / np.sqrt(fit.convergence[0].min() / 3))


@pytest.fixture(scope="module")
def strongyloides():
    priors = {"sensitivity": SENSITIVITY, "specificity": SPECIFICITY}
    return hb.prevalence(STOOLS, counts="count", draws=3000, **priors, **EXACT)


def test_two_tests_with_priors_match_enumeration_of_who_is_ill(strongyloides):
    counts, results = STOOLS["count"].to_numpy(), STOOLS[["stool", "serology"]].to_numpy()
    ill = np.array(list(itertools.product(*(range(n + 1) for n in counts))))
    well = counts - ill
    pairs = [(1 + ill.sum(axis=1), 1 + well.sum(axis=1))]
    for name, positive in zip(SENSITIVITY, results.T, strict=True):
        (a, b), (c, d) = SENSITIVITY[name], SPECIFICITY[name]
        pairs.append((a + ill @ positive, b + ill @ (1 - positive)))
        pairs.append((c + well @ (1 - positive), d + well @ positive))
    mass = softmax(np.log(comb(counts, ill)).sum(axis=1) + sum(betaln(*pair) for pair in pairs))
    truth = [mass @ (a / (a + b)) for a, b in pairs]
    accuracy = strongyloides.accuracy().drop(["ppv", "npv"], level="measure")
    table = pd.concat([strongyloides.summary().loc[["positive"]], accuracy])
    assert errors(strongyloides, table, truth).max() < 4.5


def test_the_verdict_says_how_far_the_shares_rest_on_the_priors(strongyloides):
    report = strongyloides.report()
    assert "Only your priors identify" in report and "could not be checked" in report
    assert "% of the weight" in report and "exact posterior" in report
    titles = [ax.get_title() for ax in strongyloides.plot_priors()]
    assert titles[:3] == ["prevalence", "sensitivity of stool", "specificity of stool"]


def test_fixed_values_alone_have_no_prior_to_plot():
    frame = pd.DataFrame({"t": [1, 0, 0, 0] * 25, "herd": [*"ab"] * 25 + [*"ba"] * 25})
    fit = hb.prevalence(frame, by="herd", sensitivity={"t": 0.8}, specificity={"t": 0.9}, **EXACT)
    with pytest.raises(ValueError, match="no prior to show"):
        fit.plot_priors()


def test_one_test_of_known_accuracy_gives_a_truncated_beta():
    frame = pd.DataFrame({"t": ["pos"] * 12 + ["neg"] * 88})
    fit = hb.prevalence(frame, sensitivity={"t": 0.8}, specificity={"t": 0.9}, **EXACT)
    apparent = stats.beta(13, 89).expect(lambda p: p, lb=0.1, ub=0.8, conditional=True)
    assert errors(fit, fit.summary().iloc[0], (apparent - 0.1) / 0.7) < 4.5
    fixed = fit.accuracy().iloc[:2][["lower", "upper"]]
    np.testing.assert_allclose(fixed, [[0.8, 0.8], [0.9, 0.9]], atol=1e-5)


def test_a_herd_in_which_every_test_was_negative_has_an_upper_limit():
    frame = pd.DataFrame({"t": np.zeros(50, int)})
    fit = hb.prevalence(frame, sensitivity={"t": 1.0}, specificity={"t": 1.0}, **EXACT)
    assert errors(fit, fit.summary().iloc[0], 1 / 52) < 4.5


def test_a_frozen_beta_is_its_pair_of_parameters(strongyloides):
    frozen = {name: stats.beta(a, b=b) for name, (a, b) in SENSITIVITY.items()}
    fit = hb.prevalence(
        STOOLS, counts="count", sensitivity=frozen, specificity=SPECIFICITY, **EXACT
    )
    np.testing.assert_array_equal(fit.model.concentrations, strongyloides.model.concentrations)


def test_the_correction_keeps_a_prior_on_the_shares_and_the_prior_keeps_its_order():
    rng = np.random.default_rng(0)
    ill = np.arange(200) < 40
    fit = hb.fit(
        rng.normal(size=(200, 5)) + 6 * ill[:, None], 2, weight_prior=(60, 140), draws=4000, **EXACT
    )
    share = fit.summary().iloc[0]
    assert share["mean"] == pytest.approx(100 / 400, abs=0.25 * share["sd"] + 1 / 400)
    assert share["sd"] == pytest.approx(stats.beta(100, 300).std(), rel=0.15)
    # The prior is worth 200 rows beside 200 of known population, so it has half of the weight.
    # That is a ratio of variances, whose relative error is about √(2 / effective draws).
    part = int(re.search(r"about (\d+)% of the weight", fit.report())[1]) / 100
    assert part == pytest.approx(0.5, abs=0.005 + 4.5 * 0.5 * np.sqrt(2 / fit.convergence[0].min()))


def test_a_fixed_specificity_holds_beside_continuous_tests():
    rng = np.random.default_rng(0)
    ill = rng.random(800) < 0.7
    frame = pd.DataFrame(rng.normal(size=(800, 2)) + 2 * ill[:, None], columns=["x", "y"])
    frame["culture"] = ill & (rng.random(800) < 0.5)
    fit = hb.prevalence(frame, specificity={"culture": 1.0}, **EXACT)
    assert fit.accuracy().loc[("culture", "specificity"), "lower"] > 1 - 1e-6
    assert abs(fit.shares()[0] - 0.7) < 4.5 * fit.summary()["sd"].iloc[0]


def test_a_general_bin_prior_is_the_models_own():
    rows = np.array([[9.0, 1], [1, 3]])
    model = hb.build_model(
        departures.tests(200, np.random.default_rng(0), 3), 2, bin_prior={1: rows}
    )
    np.testing.assert_array_equal(model.concentrations[3:5], rows.T)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "not identified|three usable"),
        ({"sensitivity": {"stool": (4, 13)}}, "even with these priors"),
        ({"sensitivity": {"stool": 95}}, "sensitivity of 'stool' must be"),
        ({"sensitivity": {"stool": stats.norm(0.9, 0.1)}}, "sensitivity of 'stool' must be"),
        ({"sensitivity": {"blood": 0.9}}, "names 'blood'"),
        ({"sensitivity": (9, 1)}, "must map tests"),
        ({"specificity": SPECIFICITY, "weight_prior": (1, 2, 3)}, "weight_prior must be 2"),
    ],
)
def test_bad_or_too_few_priors_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        hb.prevalence(STOOLS, counts="count", **arguments)


def yes_no(rng, n=2000, right=(0.9, 0.9, 0.85, 0.8)):
    ill = rng.random((n, 1)) < 0.2
    return pd.DataFrame(ill == (rng.random((n, len(right))) < right), columns=list("abcd")) * 1.0


BRIEF = {"draws": 300, "random_seed": 0, "progressbar": False}


@pytest.mark.parametrize("name", ["a", "b"])
def test_the_prior_of_a_tied_test_holds_for_both(rng, name):
    fit = hb.prevalence(yes_no(rng), tied=[["a", "b"]], specificity={name: 0.91}, **BRIEF)
    table = fit.accuracy().xs("specificity", level="measure").loc[["a", "b"], ["lower", "upper"]]
    assert_allclose(table, 0.91, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tied": [["a", "b"]], "sensitivity": {"a": (9, 1), "b": (8, 2)}}, "has another prior"),
        ({"tied": [["a", "b"]], "positive": {"b": 0}}, "Code them alike"),
        ({"sensitivity": {"a": (0.85, 0.95)}}, "like an interval"),
        ({"specificity": {"a": [0.9, 20]}}, r"worth 20 results, write \(18, 2\)"),
        ({"specificity": {"a": np.array([1, 0.9])}}, "a mode of 1, 95% sure to be above 0.9"),
        ({"weight_prior": (0.1, 0.3)}, "prevalence.*a mode of 0.1, 95% sure to be below 0.3"),
    ],
)
def test_priors_that_cannot_be_meant_are_refused(rng, options, message):
    with pytest.raises(ValueError, match=message):
        hb.prevalence(yes_no(rng), **options, **BRIEF)


def test_a_mode_and_a_limit_are_refused_with_the_beta_that_they_imply(rng):
    with pytest.raises(ValueError, match=r"scipy.stats.beta\(0.9, 0.6\)") as raised:
        hb.prevalence(yes_no(rng), sensitivity={"a": (0.9, 0.6)})
    a, b = map(float, re.search(r"write \((.*?), (.*?)\)", str(raised.value)).groups())
    assert [(a - 1) / (a + b - 2), stats.beta(a, b).cdf(0.6)] == pytest.approx(
        [0.9, 0.05], abs=1e-3
    )


def test_jeffreys_prior_and_a_frozen_u_shape_are_taken(rng):
    priors = {"a": (0.5, 0.5), "b": stats.beta(0.9, 0.6), "c": (20.5, 0.5)}
    fit = hb.prevalence(yes_no(rng), sensitivity=priors, repair=False, **BRIEF)
    assert {0.5, 0.6, 0.9, 20.5} <= set(fit.model.concentrations[:, 0])


def test_a_prior_may_stand_beside_a_block_of_other_tests(rng):
    fit = hb.prevalence(yes_no(rng), blocks=[["a", "b"]], sensitivity={"c": 0.85}, **BRIEF)
    assert_allclose(fit.accuracy().loc[("c", "sensitivity"), ["lower", "upper"]], 0.85, atol=1e-4)


@pytest.mark.parametrize(("specificity", "conflicts"), [(0.9, False), (0.6, True)])
def test_a_prior_that_the_rows_refute_is_reported(rng, specificity, conflicts):
    fit = hb.prevalence(
        yes_no(rng)[["a"]], specificity={"a": specificity}, sensitivity={"a": (90, 10)}, **BRIEF
    )
    assert ("priors conflict" in fit.report()) == conflicts


@pytest.mark.parametrize("options", [{}, {"sensitivity": {"c": (2, 1)}}])
def test_neither_a_gap_nor_a_weak_prior_hides_a_near_copy(rng, options):
    tests = yes_no(rng)[["a", "c", "d"]]
    tests["d"] = tests.d.where(rng.random(len(tests)) < 0.05, tests.a).where(tests.index > 0)
    fit = hb.prevalence(tests, **options, **BRIEF)
    assert "dependence of the closest pair (a & d)" in fit.repair.candidates.index.get_level_values(
        0
    )


@pytest.mark.parametrize(
    ("mode", "limit"), [(0.9, 0.6), (0.95, 0.9), (0.998, 0.99), (1, 0.9), (0, 0.02), (0.05, 0.04)]
)
def test_a_beta_prior_has_the_mode_and_the_limit(mode, limit):
    a, b = hb.beta_prior(mode, **{"above" if limit < mode else "below": limit})
    assert (a - 1) / (a + b - 2) == pytest.approx(mode)
    assert stats.beta.ppf(0.05 if limit < mode else 0.95, a, b) == pytest.approx(limit)


def test_a_beta_prior_is_that_of_epi_betabuster_and_is_accepted(rng):
    prior = hb.beta_prior(0.9, above=0.75, prob=0.8)
    assert_allclose(prior, (9.875, 1.986), atol=2e-3)  # the example in epiR's manual
    priors = {"sensitivity": {"a": prior}, "specificity": {"a": hb.beta_prior(1, above=0.9)}}
    fit = hb.prevalence(yes_no(rng), weight_prior=hb.beta_prior(0, below=0.5), **priors, **BRIEF)
    assert set(prior) <= set(fit.model.concentrations[:, 0])


@pytest.mark.parametrize(
    ("mode", "options", "message"),
    [
        (0.9, {}, "one limit"),
        (90, {"above": 60}, "proportions"),
        (0.5, {"above": 0.6}, "must itself be above"),
        (0.9, {"above": 0.02}, "No Beta"),
    ],
)
def test_a_belief_that_no_beta_has_is_refused(mode, options, message):
    with pytest.raises(ValueError, match=message):
        hb.beta_prior(mode, **options)
