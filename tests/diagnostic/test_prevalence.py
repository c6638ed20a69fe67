"""Codings, Hui–Walter designs, accuracy and ROC curves."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import histmix_bayes as hb
from benchmarks.intervals import departures
from benchmarks.prevalence import coverage, raters
from histmix_bayes.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")

QUICK = {"repair": False, "draws": 300, "random_seed": 0, "progressbar": False}
# Four in five are ill here, so the positive population is the larger.
TESTS = pd.DataFrame(1 - departures.tests(1500, np.random.default_rng(0), 4), columns=list("abcd"))


def within(table, truth, errors=4.5):
    return bool((np.abs(table["mean"] - truth) < errors * table["sd"]).all())


@pytest.mark.parametrize(
    ("no", "yes", "positive"),
    [
        (False, True, None),
        ("Neg", "POS", None),
        ("-", "+", None),
        ("not detected", "Detected", None),
        (2, 1, 1),
        ("sound", "carious", dict.fromkeys("abcd", "carious")),
        (1, 0, 0),
        (1, 0, [False]),
        (True, False, 0),
        (1, 0, "low"),
        ("low", "high", "high"),
    ],
)
def test_any_coding_names_the_positive_population(no, yes, positive):
    fit = hb.prevalence(TESTS.map(lambda x: yes if x else no), positive=positive, **QUICK)
    assert fit.populations == ("positive", "negative") and within(fit.summary(), [0.8, 0.2])
    assert within(fit.accuracy().loc["a"], [0.9, 0.8, 0.72 / 0.76, 0.16 / 0.24])


@pytest.mark.parametrize("values", [(1, 2), ("A", "B")])
def test_a_coding_that_is_not_plain_is_asked_about(values):
    with pytest.raises(ValueError, match=r"not plain what is positive in 'a'.*positive="):
        hb.prevalence(TESTS.map(lambda x: values[int(x)]))


def test_a_test_that_is_coded_backwards_is_named():
    assert "'d' read positive more" in hb.prevalence(TESTS.assign(d=1 - TESTS.d), **QUICK).report()


def test_positive_is_the_same_population_in_every_draw_of_a_vague_fit():
    fit = hb.prevalence(np.random.default_rng(0).random((40, 3)) < 0.5, **QUICK)
    omega = fit.idata["posterior"]["omega"].values[..., 1].reshape(-1, 2, 3)
    assert ((omega[:, 0] - omega[:, 1]).sum(axis=1) > 0).all()


def test_verified_rows_count_in_the_prevalence_and_name_the_populations():
    rng = np.random.default_rng(0)
    ill = rng.random(2000) < 0.2
    frame = pd.DataFrame(rng.random((2000, 3)) < np.where(ill, 0.85, 0.1)[:, None]).add_prefix("t")
    status = pd.Series(np.where(ill, "yes", "no")).where(frame.any(axis=1))
    assert within(hb.prevalence(frame, labels=status, **QUICK).summary(), [0.2, 0.8])


def test_mantoux_and_tine_give_hui_and_walters_estimates():
    table = {"mantoux": [1, 1, 0, 0] * 2, "tine": [1, 0, 1, 0] * 2, "place": [1] * 4 + [2] * 4}
    counts = [14, 4, 9, 528, 887, 31, 37, 367]
    fit = hb.prevalence(table, by="place", counts=counts, **QUICK | {"draws": None})
    assert within(fit.summary().xs("positive", level="population"), [0.0268, 0.7168], 0.5)
    rates = fit.accuracy().drop(["ppv", "npv"], level="measure")
    assert within(rates, [0.9661, 0.9933, 0.9688, 0.9841], 0.6)
    assert "in all samples could not be checked" in fit.report()


def test_samples_of_one_prevalence_leave_two_tests_wide_open():
    rng = np.random.default_rng(0)
    fit = hb.prevalence({name: departures.tests(2000, rng, 2) for name in "ab"}, **QUICK)
    shares = fit.summary().iloc[0]
    assert shares["upper"] - shares["lower"] > 0.25


@pytest.fixture(scope="module")
def mixed():
    frame = coverage.draw("mixed", 0, 4000, np.random.default_rng(0))[0]
    return frame, hb.prevalence(frame.assign(x=-frame["x"]), **QUICK)


def test_each_kind_of_test_has_its_measures_and_a_curve_on_its_own_scale(mixed):
    _, fit = mixed
    table = fit.accuracy().drop(["ppv", "npv"], level="measure")
    assert table.index[-2:].tolist() == [("grade", "auc"), ("x", "auc")]
    assert within(table, [coverage.truth(*key) for key in table.index])
    roc = fit.roc("x", 0.9999)
    assert roc.table["rule"].str.startswith("<").all()
    truth = stats.norm(2.4).sf(np.log(-roc.table["cutoff"]))
    held = (roc.table["sensitivity_lower"] - 0.003 < truth) & (
        truth < roc.table["sensitivity_upper"] + 0.003
    )
    assert held.all() and "AUC 0.9" in roc.plot().get_title()
    assert fit.roc("grade").table["cutoff"].tolist() == [1, 2, 3, 4]
    with pytest.raises(ValueError, match="not a graded test"):
        fit.roc("a")


@pytest.mark.parametrize(("bins", "n"), [(4, 20_000), (50, 1000)])
def test_neither_coarse_nor_fine_bins_bias_the_auc(bins, n):
    frame = coverage.draw("three continuous", 0, n, np.random.default_rng(0))[0]
    fit = hb.prevalence(frame, bins=bins, **QUICK)
    auc = fit.accuracy().loc["x", "auc"]
    assert abs(auc["mean"] - coverage.truth("x", "auc")) < 4 * auc["sd"] + 0.003
    assert bins == 4 or fit.accuracy(kind="posterior").loc["x", "auc"]["mean"] < auc["mean"] - 0.03


def test_the_prior_of_a_random_effects_model_does_not_bias_the_auc():
    frame = coverage.draw("mixed", 0.3, 2000, np.random.default_rng(0))[0]
    fit = hb.prevalence(frame, random_seed=0, progressbar=False)
    assert "rho" in fit.idata["posterior"]
    auc, exact = (fit.accuracy(kind=kind).loc["x", "auc"] for kind in ("corrected", "posterior"))
    assert abs(auc["mean"] - coverage.truth("x", "auc")) < 4 * auc["sd"]
    assert auc["mean"] > exact["mean"] + 0.5 * exact["sd"]


@pytest.mark.parametrize("rows", [True, False])
def test_a_saved_fit_keeps_its_tests(mixed, tmp_path, rows):
    frame, fit = mixed
    fit.save(tmp_path / "fit.nc", data=rows)
    again = hb.load(tmp_path / "fit.nc")
    assert again.report() == fit.report()
    assert_frame_equal(again.roc("x").table, fit.roc("x").table)
    assert_allclose(again.predict_proba(frame[:9]), fit.predict_proba(frame[:9]))


def test_hundreds_of_raters_who_each_see_few_items_pass_the_check():
    tables = (raters.independent_raters(600, 120, 0.05, np.random.default_rng(s)) for s in range(3))
    fits = [hb.fit(table, 2, **QUICK) for table in tables]
    assert sum(fit.check().ok for fit in fits) >= 2
    assert all(within(fit.summary(), [0.7, 0.3]) for fit in fits)


def test_the_command_takes_priors_and_codings(tmp_path, capsys):
    path = tmp_path / "tests.csv"
    path.write_text("stool,serology,n\n2,1,38\n2,0,2\n1,1,87\n1,0,35\n")
    priors = "--sensitivity stool=4.44,13.31 serology=21.96,5.49 --specificity stool=1"
    command = ["prevalence", str(path), "--counts", "n", *priors.split()]
    assert main(command) == 1 and "--positive stool=..." in capsys.readouterr().err
    assert main([*command, "--positive", "stool=2", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["summary"][0]["population"] == "positive"
    assert report["accuracy"][1]["lower"] == pytest.approx(1)


def test_a_positive_that_no_test_has_is_refused():
    with pytest.raises(ValueError, match="'yes', but no test has such a result"):
        hb.prevalence(TESTS, positive="yes")


def test_a_population_with_no_cases_is_not_given_a_prevalence():
    rows = np.random.default_rng(0).random((200, 3)) < 0.1
    assert hb.prevalence(rows, **QUICK).summary().loc["positive", "lower"] < 0.02


def two_tests(rng, n=3000):
    ill = rng.random(n) < 0.2
    results = rng.random((n, 2)) < np.where(ill[:, None], [0.9, 0.8], [0.05, 0.1])
    return pd.DataFrame(results, columns=["a", "b"]), pd.Series(ill * 1.0)


def test_where_only_positive_results_are_verified_independence_speaks_for_the_rest(rng):
    tests, ill = two_tests(rng)
    fit = hb.prevalence(tests, labels=ill.where(tests.a | tests.b), **QUICK)
    assert within(fit.summary(), [0.2, 0.8]) and fit.summary()["sd"].max() < 0.02


def test_labels_of_known_cases_are_not_taken_for_a_verified_sample(rng):
    tests, ill = two_tests(rng)
    with pytest.raises(ValueError, match=r"labelled rows are positive.*labels_in_shares"):
        hb.prevalence(tests, labels=ill.where((ill == 1) & (tests.index < 1000)))
