"""What must not change a repaired fit, and what its verdict must say."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine

import histmix_bayes as hb
from benchmarks.intervals import departures

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")
ENDS = ["mean", "lower", "upper"]


def fit(data, k=2, seed=0, **options):
    return hb.fit(data, k, random_seed=seed, progressbar=False, **options)


def ratings(n, seed):
    """Five six-point items that follow one trait, with a heap at the lowest answer."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(n, 1)) + 0.9 * rng.normal(size=(n, 5))
    return pd.DataFrame(1 + np.digitize(scores, [-1, -0.2, 0.3, 1, 1.8])).add_prefix("item ")


@pytest.mark.parametrize("table", ["wine", "tests"])
def test_the_seed_the_order_of_columns_and_their_units_change_no_choice(table):
    rng = np.random.default_rng(0)
    frame, k = load_wine(as_frame=True).data, 3
    if table == "tests":
        frame, k = pd.DataFrame(departures.tests(4000, rng, 6, 0.7, 0.7, joined=2)), 2
    other = frame[rng.permutation(frame.columns)]
    other = other * 10.0 ** rng.integers(-3, 4, frame.shape[1]) + 7
    first, second = fit(frame, k), fit(other, k, seed=1, missing=[])
    assert first.check().excess == pytest.approx(second.check().excess) and not first.check().ok
    assert_allclose(first.repair.disputed, second.repair.disputed, atol=2e-3)
    assert second.histograms()["column"][0] == other.columns[0]
    assert second.check().columns == tuple(other.columns)
    one, two = first.summary(), second.summary()
    moves = (one[ENDS] - two[ENDS]).abs().max(axis=1) / (one["upper"] - one["lower"])
    assert moves.max() < 0.25


def test_rating_scales_are_ordered_categories():
    frame = ratings(3000, 0)
    result = fit(frame, 3, draws=100)
    assert not result.check().ok and result.setup.partition.names == list(frame)
    assert "`latent_classes`" in result.report()
    assert result.shares().min() > 0.1
    # No class is made of those who gave one answer to one item.
    assert result.histograms()["mean"].max() < 0.95


def test_a_range_says_what_it_is_and_how_often_it_held():
    result = fit(load_wine(as_frame=True).data, 3)
    assert f"the {result.repair.disputed.sum():.0%} of rows that other" in result.report()
    assert "not a credible interval" in result.report() and "random real tasks" in result.report()


def herds(rng, size, rho):
    def herd(prevalence):
        ill = rng.random((size, 1)) < prevalence
        scores = np.sqrt(rho) * rng.normal(size=(size, 1))
        scores = scores + np.sqrt(1 - rho) * rng.normal(size=(size, 3))
        return (scores > np.where(ill, -0.6, 1.3)).astype(int)

    return {name: herd(prevalence) for name, prevalence in enumerate(np.linspace(0.05, 0.8, 10))}


def test_samples_with_wide_intervals_are_named():
    result = hb.prevalence(herds(np.random.default_rng(0), 5, 0), random_seed=0)
    table = result.summary().xs("positive", level="population")
    wide = (table["upper"] - table["lower"] > 0.5).sum()
    assert wide and any(f"in {wide} of the samples" in note for note in result.notes)


def test_three_tests_in_several_samples_can_be_checked():
    rng = np.random.default_rng(0)
    independent, dependent = (
        [hb.prevalence(herds(rng, 400, rho), draws=100, random_seed=0) for _ in range(2)]
        for rho in (0, 0.5)
    )
    assert all(result.check().dependence.testable for result in independent + dependent)
    assert any(result.check().dependence.ok for result in independent)
    assert not any(result.check().dependence.ok for result in dependent)
    assert "Independence could not" not in independent[0].report()


def test_short_chains_that_agree_are_not_called_unconverged():
    rows = departures.normals(500, np.random.default_rng(0), 4, 4)
    results = [fit(rows, seed=seed, draws=190) for seed in range(6)]
    agreeing = [r for r in results if r.summary()["r_hat"].max() <= 1.01]
    assert agreeing and all("The chains agree, but are short" in r.notes[0] for r in agreeing)


def test_verified_rows_are_not_disputed():
    rng = np.random.default_rng(0)
    ill = rng.random(2000) < 0.25
    scores = 0.75 * rng.normal(size=(2000, 1)) + 0.66 * rng.normal(size=(2000, 5))
    tests = pd.DataFrame((np.where(ill, 1, -1.5)[:, None] + scores > 0).astype(int))
    status = np.where(tests[0] + tests[1] > 0, np.where(ill, "positive", "negative"), None)
    result = hb.prevalence(tests, labels=status, labels_in_shares=True, draws=100, random_seed=1)
    mean, lower, upper = result.summary().loc["positive", ENDS]
    assert result.repair.disputed is not None and upper - lower < 0.25
    assert mean == pytest.approx(ill.mean(), abs=0.04)


def test_a_weighted_table_counts_its_incomplete_individuals():
    rows = departures.normals(700, np.random.default_rng(0), 4, 2)
    rows[:130, 0] = np.nan
    weights = np.where(np.isnan(rows[:, 0]), 5.0, 1.0)
    assert fit(rows, survey_weights=weights, draws=50, repair=False).setup.n_incomplete == 130
