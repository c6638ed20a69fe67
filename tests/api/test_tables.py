"""What a fit's tables and checks say of themselves."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import histmix_bayes as hb

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")

QUICK = {"repair": False, "draws": 100, "chains": 2, "random_seed": 0, "progressbar": False}


@pytest.fixture(scope="module")
def compared(normals):
    frame, labels = normals(600)
    frame = frame.assign(arm=["a", "b"] * 300, age=np.arange(600) % 7, y=labels + frame.index % 3)
    return frame, hb.compare(frame, 2, by="arm", columns=list(frame)[:4], covariates="age", **QUICK)


def test_a_table_is_a_method_that_can_be_sent_to_another_process(compared):
    fit = compared[1]
    # A method is pickled by its function's name.
    methods = {name: m for cls in (hb.Fit, hb.Comparison) for name, m in vars(cls).items()}
    for name, method in methods.items():
        if callable(method) and not name.startswith("_"):
            assert method.__name__ == name and method.__doc__
    assert pickle.loads(pickle.dumps(fit.summary))().equals(fit.summary())


def test_a_range_that_was_not_computed_is_headed_by_the_kind_that_is_given(compared):
    (frame, fit), asked = compared, {"kind": "sensitivity"}
    outcome = fit.outcome(frame, "y")
    tables = [
        fit.summary(**asked),
        fit.difference("a", "b", **asked),
        fit.histograms(**asked),
        fit.accuracy(population=0, **asked),
        fit.roc("x0", population=0, **asked).table,
        fit.effects(**asked),
        fit.shares_at("age", **asked),
        fit.predict_proba(frame, **asked),
        fit.draw_labels(frame, 2, **asked),
    ]
    assert {table.attrs["kind"] for table in tables} == {"corrected"}
    assert outcome.summary(**asked).attrs["kind"] == outcome.kind
    assert fit.ellipsoid(**asked).kind == "corrected" and "sampling_lower" not in tables[0]
    assert "corrected" in fit.plot(**asked).get_title()


def test_a_comparisons_summary_has_each_samples_convergence(compared):
    import arviz_stats as az

    fit = compared[1]
    ess = az.ess(fit.idata, var_names="theta")["theta"].values.ravel()
    assert fit.summary()["ess"].tolist() == pytest.approx(ess) and "r_hat" in fit.summary()


def test_criteria_are_given_only_on_bins_that_other_fits_share(normals):
    frame = normals(400)[0]
    with pytest.warns(hb.FitWarning, match="select_k") as caught:
        found = hb.fit(frame, 2, **QUICK).criteria()
    assert {w.filename for w in caught if w.category is hb.FitWarning} == {__file__}
    assert found[["loglik", "aic", "bic"]].isna().all() and "select_k" in repr(found)
    selection = hb.select_k(frame, [2], random_seed=0, progressbar=False)
    found = hb.fit(frame, 2, selection.partition, **QUICK).criteria()
    assert found["bic"] == pytest.approx(selection.table["bic"][2], abs=1)
    assert found["df"] == 400 - (1 + 2 * 4 * 5)  # fewer rows than the 6⁴ − 1 free cells


def test_a_fit_with_nothing_to_test_has_a_check_that_says_so(normals):
    priors = {"sensitivity": {"pcr": (90, 10)}, "specificity": {"pcr": (95, 5)}}
    one_test = hb.prevalence({"pcr": np.arange(200) < 60}, **priors, **QUICK)
    frame, labels = normals(400)
    known = pd.Series(labels).where(frame.index < 150)
    scored = hb.fit(
        frame, labels=known, labels_in_shares=True, classifier=LogisticRegression(), **QUICK
    )
    for fit, reason in ((one_test, "one column"), (scored, "score")):
        check = fit.check()
        assert check.ok and not check.testable and check.table.empty and reason in repr(check)


def test_estimate_searches_from_as_many_starts_as_mle(normals):
    frame = normals(200)[0]
    assert repr(hb.estimate(frame, 2, 4, estimator="mle")) == repr(hb.mle(frame, 2, 4))
