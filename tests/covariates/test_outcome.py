import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import histmix_bayes as hb
from benchmarks.covariates import bakk
from benchmarks.dependence.real import matched
from histmix_bayes.gibbs.options import SamplerOptions

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")

QUICK = {"repair": False, "draws": 300, "chains": 2, "random_seed": 0, "progressbar": False}


def within(table, truth):
    return bool((np.abs(table["mean"] - truth) < 4.5 * table["sd"]).all())


@pytest.fixture(scope="module")
def fitted(normals):
    frame, labels = normals(4000, gap=1.3)
    return frame, labels, hb.fit(frame, 2, **QUICK)


def test_uncertain_labels_bias_the_weighted_mean_but_not_the_outcome():
    items, y, labels = bakk.draw("outcome", 0.8, 3000, np.random.default_rng(0))
    fit = hb.fit(items, 3, **QUICK)
    members = fit.predict_proba(items).to_numpy()
    order = matched(members, labels)
    table = fit.outcome(items, y).summary().iloc[order]
    assert within(table, bakk.MEANS)
    assert not within(table.assign(mean=(y @ members / members.sum(axis=0))[order]), bakk.MEANS)


def test_skewed_numbers_with_gaps_keep_their_means_and_their_difference(fitted):
    frame, labels, fit = fitted
    rng = np.random.default_rng(1)
    y = np.where(rng.random(4000) < 0.2, np.nan, rng.lognormal(labels, 0.8))
    found, truth = fit.outcome(frame.assign(y=y), "y"), np.exp(np.arange(2) + 0.32)
    assert within(found.summary(), truth) and within(found.difference(1, 0), truth[1] - truth[0])
    assert found.plot().get_ylabel() == "mean of y"


def test_categories_get_probabilities(fitted):
    frame, labels, fit = fitted
    chances, rng = np.array([[0.1, 0.3, 0.6], [0.5, 0.3, 0.2]]), np.random.default_rng(1)
    y = np.array(["dead", "ill", "well"])[rng.multinomial(1, chances[labels]).argmax(axis=1)]
    found = fit.outcome(frame, y)
    assert found.summary().index[1] == (0, "ill") and within(found.summary(), chances.ravel())
    assert within(found.difference(1, 0), chances[1] - chances[0])
    assert len(found.plot().get_xticklabels()) == 3


def test_with_labels_as_good_as_known_it_is_each_groups_mean_and_standard_error(normals):
    frame, labels = normals(1500, gap=9)
    y = pd.Series(np.random.default_rng(1).gamma(1 + labels))
    table = hb.fit(frame, 2, **QUICK).outcome(frame, y).summary()
    assert (np.abs(table["mean"] - y.groupby(labels).mean()) < 0.3 * table["sd"]).all()
    assert_allclose(table["sd"], y.groupby(labels).sem(), rtol=0.12)


def test_an_outcome_that_goes_with_a_column_is_named_and_allowed_for(fitted):
    frame, labels, fit = fitted
    y = labels + (frame["x0"] - 1.3 * labels) * 0.6 + np.random.default_rng(1).normal(size=4000)
    with pytest.warns(hb.FitWarning, match="goes with 'x0'"):
        found = fit.outcome(frame, y)
    assert (
        found.difference(1, 0, 0.9999)["lower"].item()
        < 1
        < found.difference(1, 0, kind="corrected")["lower"].item()
    )


def test_other_rows_and_fitted_columns_are_refused(fitted):
    frame, labels, fit = fitted
    for other in (frame[::-1].reset_index(drop=True), frame[:100]):
        with pytest.raises(ValueError, match="the table that was fitted"):
            fit.outcome(other, labels[: len(other)])
    with pytest.raises(ValueError, match="one of the fitted columns"):
        fit.outcome(frame, "x0")


def test_a_fit_on_a_score_refuses_rows_in_another_order(normals):
    frame, labels = normals(900, d=2)
    new, old = frame[:600].assign(y=labels[:600]), frame[600:].assign(t=labels[600:])
    fit = hb.fit(new, columns=["x0", "x1"], labelled=old, labels="t", **QUICK)
    assert fit.setup.scored and within(fit.outcome(new, "y").summary().sort_index(), [0, 1])
    with pytest.raises(ValueError, match="same order"):
        fit.outcome(new[::-1], "y")


def test_a_population_that_skipped_the_question_gets_no_mean_of_its_own(fitted, rng):
    frame, labels, fit = fitted
    found = fit.outcome(frame, np.where(labels == 1, np.nan, rng.normal(size=4000)))
    widths = found.summary().eval("upper - lower")
    assert "Population 1 may have no value" in found.report() and widths[1] > 3 > 0.3 > widths[0]


def test_no_events_leave_room_for_a_rare_one(normals, rng):
    frame, labels = normals(1500, gap=6)
    found = hb.fit(frame, 2, **QUICK).outcome(frame, labels * (rng.random(1500) < 0.02))
    assert 1 < found.summary().loc[0, "upper"] * (labels == 0).sum() < 6  # 2.5 by Jeffreys's prior


def test_populations_that_the_columns_cannot_tell_apart_are_said_to_be_in_doubt(rng):
    items = rng.random((300, 5)) < 0.5
    y = 10 * (rng.random(300) < 0.5) + rng.normal(size=300)
    assert "in doubt which population" in hb.fit(items, 2, **QUICK).outcome(items, y).report()


def test_rows_whose_count_is_zero_change_nothing():
    items, y, _ = bakk.draw("outcome", 0.9, 600, np.random.default_rng(0))
    rows = pd.DataFrame(items).add_prefix("q").map(lambda v: f"level {v}")
    counted = rows.assign(y=np.where(y > 0, "high", "low")).value_counts().reset_index()
    padded = pd.concat([counted[:1].assign(count=0, q0="never", y="never"), counted])
    options = QUICK | {"counts": "count", "columns": list(rows)}
    plain, found = (hb.fit(t, 3, **options).outcome(t, "y").summary() for t in (counted, padded))
    assert found.index.equals(plain.index) and within(found, plain["mean"])
    with pytest.raises(ValueError, match="the table that was fitted"):
        hb.fit(padded, 3, **options).outcome(counted.iloc[[0, *range(len(counted))][::-1]], "y")


def test_the_chains_run_until_they_converge_or_say_that_they_did_not(fitted, monkeypatch):
    frame, labels, fit = fitted
    y = labels + np.random.default_rng(1).normal(size=len(frame))
    table = fit.outcome(frame, y).summary()
    assert (table["ess"] >= 1000).all() and (table["r_hat"] <= 1.01).all()
    monkeypatch.setattr("histmix_bayes.pipeline.outcome._OPTIONS", SamplerOptions(draws=20))
    with pytest.warns(hb.FitWarning, match="not converged"):
        fit.outcome(frame, y)
