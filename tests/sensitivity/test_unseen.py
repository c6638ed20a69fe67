"""Departures that a check can miss, and tables that have no answer."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import histmix_bayes as hb
from benchmarks.intervals import departures

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")


def fitted(draw, n, seed=0, repair=True, **options):
    data = draw(n, np.random.default_rng(seed), **options)
    call = hb.compare if isinstance(data, dict) else hb.fit
    return call(data, 2, repair=repair, draws=300, random_seed=seed, progressbar=False)


def ends(fit, kind=None):
    table = fit.difference("b", "a", kind=kind) if fit.setup.samples else fit.summary(kind=kind)
    return table[["lower", "upper"]].iloc[1].to_numpy()


def test_the_range_holds_what_the_models_own_interval_misses():
    cases = [
        (departures.tests, 2500, {"d": 4, "ill": 0.6, "specificity": 0.95}, 0.2),
        (departures.copied, 5000, {}, 0.2),
        (departures.shifted, 1000, {"shift": 0.3}, 0),
        (departures.with_missing, 2000, {"rule": "value"}, 0.3),
        (departures.with_junk, 1000, {}, 0.3),
    ]
    held = np.zeros((len(cases), 2))
    for c, (draw, n, options, truth) in enumerate(cases):
        fits = [fitted(draw, n, seed, **options) for seed in range(8)]
        for fit in fits:
            held[c] += [low <= truth <= high for low, high in (ends(fit), ends(fit, "corrected"))]
        assert sum("No problem was found" in fit.report() for fit in fits) <= 3
        assert fitted(draw, n, repair=False, **options).kind == "corrected"
    # At a coverage of 93%, fewer than 32 in 40, or than 4 in any 8, has a chance of .002.
    assert held[:, 0].sum() >= 32 and held[:, 0].min() >= 4 and held[:, 1].sum() <= 10


@pytest.mark.parametrize(
    ("draw", "options"),
    [
        (departures.tests, {"d": 6}),
        (departures.poisson_counts, {}),
        (departures.rating_scales, {}),
        (departures.shifted, {"shift": 0}),
        (departures.with_missing, {"rule": "chance"}),
        (departures.with_missing, {"rule": "first column"}),
    ],
)
def test_a_true_model_is_hardly_widened(draw, options):
    fits = [fitted(draw, 2500, seed, **options) for seed in range(3)]
    assert np.median([np.ptp(ends(fit)) / np.ptp(ends(fit, "corrected")) for fit in fits]) < 1.5


@pytest.mark.parametrize("d", [3, 5])
def test_columns_never_seen_three_together_are_refused(d):
    with pytest.raises(ValueError, match=r"not identified.*observed together.*has 2 values"):
        fitted(departures.two_of, 1500, d=d)


def test_whole_rows_labels_or_samples_make_up_for_pairs():
    rng = np.random.default_rng(0)
    pairs, options = departures.two_of(1500, rng, 3), {"draws": 100, "repair": False}
    whole = np.vstack([pairs, departures.tests(300, rng, 3)])
    labels = np.where(np.arange(1500) < 60, np.nanmean(pairs, axis=1) > 0, np.nan)
    two = {"a": pairs, "b": np.repeat(pairs, 1 + 3 * (np.nansum(pairs, axis=1) == 2), axis=0)}
    fits = hb.fit(whole, 2, **options), hb.fit(pairs, labels=labels, **options)
    assert all(fit.shares().min() > 0.05 for fit in (*fits, hb.compare(two, 2, **options)))


def test_a_sample_that_shares_no_column_with_the_identified_ones_is_refused():
    rng = np.random.default_rng(0)
    first, second = departures.tests(500, rng, 5), departures.tests(500, rng, 5)
    first[:, 3:] = second[:, :3] = np.nan
    with pytest.raises(ValueError, match="not identified"):
        hb.compare({"a": first, "b": second}, 2)


def test_three_tests_cannot_be_checked_and_the_verdict_says_so():
    fit = fitted(departures.tests, 1000, d=3, repair=False)
    assert not fit.check().testable and "could not be checked" in repr(fit.check())
    assert "could not be checked" in fit.report() and "was found" not in fit.report()


def test_one_trait_is_told_from_two_populations():
    traits = [fitted(departures.one_trait, 1500, seed, repair=False) for seed in range(3)]
    assert sum("One continuous trait" in fit.report() for fit in traits) >= 2
    assert "one trait" not in fitted(departures.tests, 1500, d=5, repair=False).findings


def test_one_population_more_is_named_with_its_shares():
    fits = (fitted(departures.with_junk, 3000, seed) for seed in range(3))
    fit = next(fit for fit in fits if fit.repair.one_more)
    assert fit.repair.one_more == pytest.approx([0.68, 0.29, 0.03], abs=0.12)
    assert "Consider k=3" in fit.report()


def test_another_split_is_named_with_its_columns():
    fit = fitted(departures.two_splits, 1500)
    assert fit.repair.other_columns == (0, 1, 2)
    assert any(f"rests most on {a}, {b}." in fit.report() for a, b in ((3, 4), (4, 3)))
    assert "another question" in fit.report() and "another split" not in fit.repair.names


def test_a_random_effect_leads_and_the_fit_is_whole(tmp_path):
    rng = np.random.default_rng(0)
    ill = rng.random((4000, 1)) < 0.3
    scores = np.sqrt(0.4) * rng.normal(size=(4000, 1)) + np.sqrt(0.6) * rng.normal(size=(4000, 6))
    words = np.array(["never", "sometimes", "often"])  # which do not sort in their order
    frame = pd.DataFrame(words[np.digitize(scores + 2.5 * ill, [0.7, 1.8])])
    fit = hb.fit(frame, 2, draws=200, chains=2, random_seed=0, progressbar=False)
    assert fit.repair.leading == "a random effect" and "rho" in fit.model.named_vars
    rho, own = fit.idata["posterior"]["rho"], fit.summary(kind="corrected").iloc[1]
    assert abs(rho.mean() - 0.4) < 4.5 * rho.std() and abs(own["mean"] - 0.3) < 4.5 * own["sd"]
    assert np.sqrt(fit.bvm().cov[1, 1]) == pytest.approx(own["sd"], rel=0.4)
    members = fit.predict_proba(frame)[1]
    middling = members.between(0.05, 0.95)
    error = np.sqrt(0.25 / middling.sum()) + own["sd"] / middling.mean()
    assert abs((members - ill[:, 0])[middling].mean()) < 4.5 * error

    fit.save(tmp_path / "fit.nc")
    for again in (hb.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert again.report() == fit.report() and "rho" in again.model.named_vars
        assert_allclose(again.predict_proba(frame)[1], members)


def test_a_sample_that_lacks_a_population_is_not_fitted_alone_for_a_harmless_shift():
    rng, widening = np.random.default_rng(0), []
    for _ in range(6):
        labels = {"a": rng.choice(3, 2000), "b": rng.choice(2, 400)}
        means = 3.0 * ((np.arange(3)[:, None] + np.arange(4)) % 3)
        data = {name: means[z] + rng.normal(size=(len(z), 4)) for name, z in labels.items()}
        data["b"] += 0.04
        fit = hb.compare(data, 3, draws=100, random_seed=0, progressbar=False)
        widening.append((fit.summary()["sd"] / fit.summary(kind="corrected")["sd"]).max())
    assert sorted(widening)[-2] < 2  # one may fail the check of shifts
