"""Memberships, label draws, histograms, their plot and the display."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats

import histmix_bayes as hb

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")

RNG = np.random.default_rng(0)
N = 1500
SMALL = RNG.random(N) < 0.3
ROWS = pd.DataFrame(
    {
        "<b>x</b>": 100 + RNG.normal(size=N) + 2 * SMALL,
        "$a_$": RNG.exponential(1 + 3 * SMALL) * (RNG.random(N) < 0.3),
        "a/b": RNG.binomial(3, 0.3 + 0.4 * SMALL),
        "test": np.where(RNG.random(N) < 0.1 + 0.8 * SMALL, "$p_$", "negative"),
    }
)
QUICK = {"draws": 300, "chains": 2, "random_seed": 0}


@pytest.fixture(scope="module")
def fit():
    return hb.fit(ROWS, 2, bins=6, **QUICK)


@pytest.fixture(scope="module")
def dependent_rows():
    rng = np.random.default_rng(1)
    noise = rng.normal(size=(N, 4)) + rng.normal(size=(N, 1))
    return pd.DataFrame(noise + np.outer(SMALL, [4, -4, 3, 0]), columns=list("wxyz"))


@pytest.fixture(scope="module")
def repaired(dependent_rows):
    result = hb.fit(dependent_rows, 2, **QUICK)
    assert result.repair is not None
    return result


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_memberships_follow_bayes_rule(fit):
    posterior, edges = fit.idata["posterior"], fit.setup.partition.edges
    joint = posterior["theta"].values[..., None]
    for c, name in enumerate(ROWS):
        column = ROWS[name][:50]
        bins = np.digitize(column, edges[name][1:-1]) if name in edges else 1 * (column != "$p_$")
        joint = joint * posterior["omega"].values[..., c, bins]
    exact = (joint / joint.sum(axis=2, keepdims=True)).mean(axis=(0, 1)).T
    assert_allclose(fit.predict_proba(ROWS[:50], kind="posterior"), exact, atol=0.01)


def test_a_row_is_predicted_alike_in_any_company(fit):
    many = pd.concat([ROWS] * 200)  # more than one chunk
    members = fit.predict_proba(many[ROWS.columns[::-1]].assign(other=1))
    assert_frame_equal(members.tail(1), fit.predict_proba(ROWS.tail(1)))
    assert fit.predict_proba(ROWS.head(0)).shape == (0, 2)


def test_label_draws_match_the_memberships_and_share_their_parameters(fit):
    labels, members = fit.draw_labels(ROWS, 400, random_seed=0), fit.predict_proba(ROWS)[1]
    assert labels.shape == (N, 400)
    variances = members * (1 - members)
    assert (abs(labels.mean(axis=1) - members) < 5 * np.sqrt(variances / 400) + 0.01).all()
    assert labels.sum().var() > 1.5 * variances.sum()  # independent labels would give 1
    assert_frame_equal(labels, fit.draw_labels(ROWS, 400, random_seed=0))
    with pytest.raises(ValueError, match="limit"):
        fit.draw_labels(ROWS, 10**8)


def test_labels_name_every_output():
    known = np.where(np.arange(N) < 40, np.where(SMALL, "ill", "well"), None)
    named = hb.fit(ROWS, 2, bins=6, labels=known, **QUICK)
    assert list(named.predict_proba(ROWS)) == ["well", "ill"]
    assert ((named.draw_labels(ROWS, 1, random_seed=0)[0] == "ill") == SMALL).mean() > 0.85
    assert set(named.histograms()["population"]) == {"well", "ill"}
    assert "Another 40 are labelled" in repr(named)


def test_the_histogram_table_holds_the_posterior_and_the_truth(fit):
    table = fit.histograms(prob=0.9, kind="posterior")
    assert len(table) == 2 * sum(fit.setup.partition.n_bins.values())
    assert_allclose(table.groupby(["column", "population"])["mean"].sum(), 1)
    row = table.set_index(["column", "population", "label"]).loc["test", 1, "$p_$"]
    draws = fit.idata["posterior"]["omega"].sel(population=1, column="test", bin=0)
    assert_allclose(row[["lower", "upper"]].astype(float), np.quantile(draws, [0.05, 0.95]))
    normal = fit.histograms(columns=["<b>x</b>"])
    law = stats.norm(100 + 2 * normal["population"])
    truth = law.cdf(normal["right"]) - law.cdf(normal["left"])
    assert (abs(normal["mean"] - truth) < 4 * normal["sd"]).all()
    with pytest.raises(ValueError, match="columns must be among"):
        fit.histograms(columns=["nothing"])


def test_a_block_is_shown_as_its_columns():
    blocked = hb.fit(ROWS, 2, bins=4, blocks=[["a/b", "test"]], **QUICK)
    positive = blocked.histograms(columns=["test"]).query("label == '$p_$'")
    assert (abs(positive["mean"] - [0.1, 0.9]) < 4 * positive["sd"]).all()
    assert np.mean((blocked.predict_proba(ROWS)[1] > 0.5) == SMALL) > 0.9


def test_after_a_repair_results_are_on_the_users_columns(repaired, dependent_rows):
    table = repaired.histograms()
    assert list(table["column"].unique()) == list("wxyz")
    own = table.query("column == 'w' and population == 1")
    truth = np.histogram(dependent_rows.w[SMALL], [*own["left"], np.inf])[0] / SMALL.sum()
    assert_allclose(own["mean"], truth, atol=0.04)
    empty = repaired.predict_proba([4 * [None]])
    assert_allclose(empty.iloc[0], repaired.summary()["mean"], atol=1e-6)
    assert "sensitivity range" in repr(repaired) and repaired.repair.leading in repr(repaired)


def test_the_plot_is_on_the_datas_scale_and_keeps_text_as_typed(fit):
    axes = fit.plot_populations()
    axes[0].figure.savefig(io.BytesIO())  # "$a_$" would fail as mathematics
    assert [ax.get_xlabel() for ax in axes] == list(ROWS)
    assert [label.get_text() for label in axes[3].get_xticklabels()] == ["$p_$", "negative"]
    band, line = (patch.get_data() for patch in axes[0].patches[:2])
    own = fit.histograms(columns=["<b>x</b>"]).query("population == 0")
    assert_array_equal(line.edges[1:-1], own["left"][1:])
    widths = own["right"] - own["left"]
    assert_allclose(line.values * widths, own["mean"])
    assert_allclose([band.baseline * widths, band.values * widths], own[["lower", "upper"]].T)
    assert axes[1].get_ylim()[1] < 1  # the heap of zeros does not flatten the rest


def test_a_wide_table_with_infinite_values_is_plotted_in_part():
    rows = np.random.default_rng(2).normal(size=(N, 15)) + np.outer(SMALL, np.arange(15) > 2)
    rows[:3, 14], rows[:500, 13] = [np.inf, -1e300, -np.inf], np.inf
    axes = hb.fit(rows, 2, bins=4, **QUICK).plot_populations()
    axes[0].figure.savefig(io.BytesIO())
    assert {ax.get_xlabel() for ax in axes} == {str(c) for c in range(3, 15)}
    assert max(abs(limit) for ax in axes for limit in ax.get_xlim()) < 10


def test_the_display_escapes_names_and_says_whether_to_trust_the_fit(fit, dependent_rows):
    html = fit._repr_html_()
    assert "&lt;b&gt;x&lt;/b&gt;" in html and "<b>x</b>" not in html
    assert "<b>x</b>" in repr(fit) and "1,500 individuals" in html and f"95% {fit.kind}" in html
    hasty = hb.fit(ROWS, 2, bins=6, draws=20, random_seed=0)._repr_html_()
    assert "Read with care" in hasty and "not converged" in hasty
    assert "No problem was found" in repr(hb.fit(ROWS, 2, bins=6, repair=False, random_seed=0))
    unrepaired = hb.fit(dependent_rows, 2, repair=False, random_seed=0)
    assert "Read with care" in repr(unrepaired) and "depend on each other" in repr(unrepaired)


def test_a_partly_observed_block_still_tells_the_population():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(600, 5)) + 3 * (rng.random((600, 1)) < 0.3)
    fit = hb.fit(data, 2, 4, blocks=[[1, 2]], random_seed=0)
    members = fit.predict_proba([[np.nan, 5, np.nan, np.nan, np.nan], [np.nan] * 5])
    assert members.iloc[0, 1] > (1 + fit.shares()[1]) / 2  # a row that said nothing gets the share
    assert members.iloc[1].to_numpy() == pytest.approx(fit.shares())
