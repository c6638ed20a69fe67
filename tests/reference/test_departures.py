"""Labelled rows that are unlike the rest: moved, incomplete, verified by a rule, or too few."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import histmix_bayes as hb
from histmix_bayes.reading.frames import read_table
from histmix_bayes.reference.verification import verified_by


def holds(fit, name, share, prob=0.999):
    found = fit.summary(prob).loc[name]
    return found["lower"] <= share <= found["upper"]


def screened(n, rho=0.0, seed=0):
    """Four tests of sensitivity 0.8 and specificity 0.9, and each row's class; 22% are ill."""
    rng = np.random.default_rng(seed)
    ill = rng.random(n) < 0.22
    scores = np.sqrt(rho) * rng.normal(size=(n, 1)) + np.sqrt(1 - rho) * rng.normal(size=(n, 4))
    tests = pd.DataFrame(scores < stats.norm.ppf(np.where(ill, 0.8, 0.1))[:, None])
    return tests.astype(int).add_prefix("t"), pd.Series(np.where(ill, "ill", "well")), rng


@pytest.mark.parametrize("rho", [0, 0.5])
def test_labelled_rows_that_lie_further_out_are_reported_and_spanned(quick, classes, rho):
    new, old = (
        classes([2400, 600], 0, 1.2 + 2 * rho, rho),
        classes([200, 200], 1, 1.9 + 3 * rho, rho),
    )
    fit = quick(new.drop(columns="type"), labelled=old, labels="type")
    assert fit.kind == "sensitivity" and holds(fit, "b", 0.2) and not fit.check().ok
    assert fit.check().shifts.table.loc[0, "population"] == "b"
    assert any("classes are not the same" in note for note in fit.notes)


@pytest.mark.parametrize("rho", [0, 0.5])
def test_the_check_of_the_classes_keeps_its_level(quick, classes, rho):
    alarms = 0
    for seed in range(15):
        new, old = classes([450, 50], seed, rho=rho), classes([20, 60], 50 + seed, rho=rho)
        fit = quick(new.drop(columns="type"), labelled=old, labels="type", draws=50)
        alarms += not fit.check().shifts.ok
    assert alarms <= stats.binom(15, 0.01).isf(1e-4)


def test_a_new_class_widens_the_range_or_gets_a_share_of_its_own(quick, classes):
    new, old = classes([500, 300, 200], 0, 3).drop(columns="type"), classes([150, 150], 1, 3)
    new.loc[800:, "x0"] = -new["x0"]
    short, whole = (quick(new, k, labelled=old, labels="type") for k in (2, 3))
    assert not short.setup.labels_in_shares and not short.check().shifts.ok
    assert holds(short, "b", 0.3) and holds(short, "a", 0.5)
    assert holds(whole, "other 1", 0.2) and whole.summary().loc["other 1", "lower"] > 0.1


def test_a_lone_column_that_has_shifted_is_spanned(quick, classes):
    new, old = classes([1600, 400], 0)[["x0"]] + 0.7, classes([400, 200], 1)
    assert holds(quick(new, labelled=old, labels="type"), "b", 0.2)


def test_only_the_sample_that_moved_is_widened(quick, classes):
    same, moved = (classes([700, 300], seed).drop(columns="type") for seed in (0, 1))
    samples = {"same": same, "moved": moved.assign(x2=moved["x2"] + 1.5)}
    both = quick(samples, method=hb.compare, labelled=classes([200, 200], 2), labels="type")
    assert both.check().shifts.table.loc[0, ["sample", "column"]].tolist() == ["moved", "x2"]
    growth = (both.summary()["sd"] / both.summary(kind="corrected")["sd"]).groupby("sample").max()
    assert growth["moved"] > growth["same"] and holds(both, ("moved", "b"), 0.3)


RULES = {
    "a positive screen": lambda tests, rng: tests["t0"] == 1,
    "and a tenth of the rest": lambda tests, rng: (tests["t0"] == 1) | (rng.random(3000) < 0.1),
    "any positive": lambda tests, rng: tests.any(axis=1),
}


@pytest.mark.parametrize("rule", RULES)
def test_rows_verified_for_their_values_give_the_overall_share(quick, rule):
    tests, truth, rng = screened(3000)
    labels = truth.where(RULES[rule](tests, rng))
    fit = quick(tests, labels=labels)
    found = fit.summary(kind="corrected").loc["ill"]
    assert abs(found["mean"] - 0.22) < 4 * found["sd"] < 0.1
    assert "among all 3,000 individuals" in repr(fit)
    assert any("because of their values in 't" in note for note in fit.notes)
    assert quick(tests, labels=labels, labels_in_shares=True).summary().equals(fit.summary())
    refused = quick(tests, labels=labels, labels_in_shares=False)
    assert any("labels_in_shares=True" in note for note in refused.notes)


def test_with_dependent_tests_the_share_is_that_of_the_weighted_verified_rows(quick, tmp_path):
    tests, truth, rng = screened(20_000, rho=0.7)
    positive = tests["t0"] == 1
    labels = truth.where(positive | (rng.random(len(tests)) < 0.2))
    fit = quick(tests, labels=labels)
    found = fit.summary().loc["ill"]
    weighted = (labels.dropna() == "ill").groupby(positive).mean() @ positive.value_counts(True)
    assert fit.setup.scored and abs(found["mean"] - weighted) < 3 * found["sd"] < 0.02
    fit.save(tmp_path / "fit.nc")
    assert hb.load(tmp_path / "fit.nc").predict_proba(tests).equals(fit.predict_proba(tests))


@pytest.mark.parametrize("two_phase", [False, True])
def test_labels_show_the_dependence_that_three_tests_hide(quick, two_phase):
    tests, truth, rng = screened(10_000, rho=0.5)
    known = rng.random(len(tests)) < 0.15 + two_phase * tests["t0"]
    fit = quick(tests.drop(columns="t3"), labels=truth.where(known), labels_in_shares=two_phase)
    assert fit.setup.scored and fit.check().dependent and holds(fit, "ill", 0.22, 0.9999)


@pytest.mark.parametrize("kind", ["at random", "by class", "another batch", "another scale"])
def test_other_ways_to_pick_rows_are_not_taken_for_a_rule(classes, kind):
    new, old = (
        classes([900, 100], 0, 4),
        classes([150, 150] if "class" in kind else [270, 30], 1, 4),
    )
    old.iloc[:, :4] += {"another batch": 1.5, "another scale": 0.4}.get(kind, 0)
    if kind == "another scale":  # no labelled value is then ever seen in a new row
        new, old = new.round(), old.assign(**old.iloc[:, :4].round() + 0.4)
    table = read_table(pd.concat([new.drop(columns="type"), old]), labels="type", missing=[])
    assert verified_by(table, np.random.default_rng(0)) == ()


def test_one_label_that_looks_like_neither_class_leaves_both_names_open(quick, classes):
    rows = classes([700, 300], 0, rho=0).assign(type=None)
    rows.loc[999] = [1.13, 0.87, 1.21, 0.79, "b"]
    fit = quick(rows, 2, labels="type")
    assert holds(fit, "b", 0.3, 0.99) and holds(fit, "b", 0.7, 0.99)
    assert any("which population has which name" in note for note in fit.notes)

    rows.loc[995:, "type"], rows.iloc[995:, :4] = "b", rows.iloc[995:, :4] + 1
    assert "names in doubt" not in quick(rows, 2, labels="type").findings
