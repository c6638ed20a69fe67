import warnings

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import histmix_bayes as hb
from benchmarks.compare import draw
from benchmarks.scenarios import SCENARIOS
from histmix_bayes.goodness_of_fit.shifts import shift_strength
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Layout
from histmix_bayes.kernels.simulate import draw_codes, draw_labels

TRUTH = {"before": [0.5, 0.3, 0.2], "after": [0.6, 0.4, 0.0], "small": [0.2, 0.3, 0.5]}
FOUR = ["mean", "sd", "lower", "upper"]


def sample(scenario, n, shares, seed):
    return draw(SCENARIOS[scenario], n, shares, np.random.default_rng(seed))[0]


def holds(table, truth):
    return bool(((table["lower"] <= truth) & (truth <= table["upper"])).all())


@pytest.fixture(scope="module")
def result():
    sizes = {"before": 1500, "after": 1000, "small": 50}
    samples = {name: sample("k3", sizes[name], TRUTH[name], s) for s, name in enumerate(TRUTH)}
    samples["after"] = samples["after"].iloc[:, ::-1]
    samples["before"].iloc[::7, 1] = np.nan
    with warnings.catch_warnings(action="error", category=UserWarning):
        return hb.compare(samples, 3, random_seed=0)


def test_shares_and_differences_hold_the_truth(result):
    summary, change = result.summary(0.999), result.difference("after", "before", 0.999)
    assert summary.index.tolist() == [(name, j) for name in TRUTH for j in range(3)]
    assert (summary.index.names, change.index.name) == (["sample", "population"], "population")
    assert list(summary) == [*FOUR, "ess", "r_hat"] and list(change) == FOUR
    assert holds(summary, np.ravel(list(TRUTH.values())))
    assert holds(change, np.subtract(TRUTH["after"], TRUTH["before"]))
    np.testing.assert_allclose(
        change["mean"], (summary.loc["after"] - summary.loc["before"])["mean"]
    )
    assert result.check().ok
    assert (result.kind, result.notes) == ("corrected", ())


def test_a_small_sample_is_nearly_as_precise_as_with_known_labels(result):
    small = result.summary().loc["small"]
    binomial = np.sqrt(small["mean"] * (1 - small["mean"]) / 50)
    assert (small["sd"] / binomial).between(0.85, 1.25).all()


def test_the_draws_suit_arviz_and_are_in_the_tables_order(result):
    exact = az.summary(result.idata, var_names=["theta"], round_to=4)
    np.testing.assert_allclose(exact["mean"], result.summary()["mean"], atol=0.02)
    np.testing.assert_allclose(exact["mean"], result.summary(kind="posterior")["mean"], atol=1e-3)


def test_the_plot_shows_the_tables_numbers(result):
    means = result.plot().get_legend_handles_labels()[0][2].get_ydata()
    np.testing.assert_allclose(means, result.summary()["mean"].xs(2, level="population"))
    change = result.plot("before").get_legend_handles_labels()[0][0].get_ydata()
    assert change[0] == pytest.approx(result.difference("after", "before").loc[0, "mean"])


def test_an_unknown_sample_or_kind_is_refused(result):
    with pytest.raises(ValueError, match="no sample 'later'"):
        result.difference("later", "before")
    with pytest.raises(ValueError, match="kind must be"):
        result.summary(kind="plain")


def test_a_population_with_no_row_in_a_sample_gets_the_mid_p_interval():
    samples = {"all": sample("p1", 1000, [0.3, 0.7], 0), "none": sample("p1", 50, [0, 1], 1)}
    absent = hb.compare(samples, 2, random_seed=0).summary().loc["none", 1]
    assert absent["lower"] == pytest.approx(0, abs=1e-3)
    assert absent["upper"] == pytest.approx(stats.beta(1, 50).ppf(0.95), abs=0.01)


def test_counts_give_the_answer_of_the_expanded_rows():
    rows = {s: sample("binary", 400, [share, 1 - share], s) for s, share in enumerate([0.2, 0.5])}
    counted = {s: frame.value_counts().reset_index() for s, frame in rows.items()}
    pd.testing.assert_frame_equal(
        hb.compare(rows, 2, random_seed=0).summary(),
        hb.compare(counted, 2, counts="count", random_seed=0).summary(),
    )


def test_a_shift_is_located_and_does_not_pass_for_a_change_of_shares():
    samples = {name: sample("equal", 3000, [0.3, 0.7], s) for s, name in enumerate("abc")}
    samples["b"]["x1"] += 0.8
    with pytest.warns(hb.FitWarning, match="column 'x1', between sample 'b'"):
        shifted = hb.compare(samples, 2, bins=8, random_seed=0)
    assert not shifted.check().ok
    assert shifted.check().shifts.table.loc[0, ["sample", "column"]].tolist() == ["b", "x1"]
    assert not holds(shifted.difference("b", "a", kind="corrected"), 0)
    assert holds(shifted.difference("b", "a", 0.9999), 0)


def test_a_category_spelt_differently_does_not_turn_the_samples_into_populations():
    samples = {
        name: sample("scale", 500, [0.35, 0.65], seed).assign(kind=[spelling, "no"] * 250)
        for seed, (name, spelling) in enumerate({"a": "yes", "b": "y"}.items())
    }
    with pytest.warns(hb.FitWarning, match="column 'kind'"):
        change = hb.compare(samples, 2, bins=5, random_seed=0).difference("b", "a")
    assert holds(change, 0)
    assert change["mean"].abs().max() < 0.1


def test_dependent_columns_are_repaired_or_else_reported():
    rng, samples = np.random.default_rng(0), {}
    for name, share in (("a", 0.2), ("b", 0.4)):
        noise = rng.multivariate_normal(np.zeros(4), 0.6 * np.eye(4) + 0.4, 2000)
        samples[name] = noise + np.outer(np.arange(2000) < 2000 * share, [3, 3, 0, 0])
    with pytest.warns(hb.FitWarning) as notes:
        plain = hb.compare(samples, 2, repair=False, random_seed=0)
    assert any("depend on each other" in str(note.message) for note in notes)
    assert not holds(plain.summary(), [0.8, 0.2, 0.6, 0.4])
    with warnings.catch_warnings(action="ignore", category=hb.FitWarning):
        repaired = hb.compare(samples, 2, random_seed=0)
    change = repaired.difference("b", "a")
    assert change.attrs["kind"] == "sensitivity"
    assert holds(repaired.summary(), [0.8, 0.2, 0.6, 0.4])
    assert holds(change, np.array([-0.2, 0.2]))
    assert change["mean"].tolist() == pytest.approx([-0.2, 0.2], abs=0.03)


@pytest.mark.parametrize(
    ("scenario", "shares", "message"),
    [
        ("overlap", ([0.3, 0.7], [0.4, 0.6]), "not determined"),
        ("p1", ([1, 0], [0, 1]), "no population in common"),
    ],
)
def test_weights_that_the_data_cannot_settle_are_reported(scenario, shares, message):
    samples = {s: sample(scenario, 300, own, s) for s, own in enumerate(shares)}
    with pytest.warns(hb.FitWarning) as notes:
        hb.compare(samples, 2, bins=4, draws=300, random_seed=0)
    assert any(message in str(note.message) for note in notes)


def test_the_shift_check_keeps_its_level_and_sees_a_change_of_spread():
    rng, layout = np.random.default_rng(0), Layout((4,) * 4, (0, 1, 2, 3), 3)
    omega = np.repeat([[[0.5, 0.3, 0.15, 0.05]], [[0.05, 0.15, 0.3, 0.5]]], 4, axis=1)
    state = layout.join(np.array([[0.3, 0.7], [0.0, 1.0], [0.6, 0.4]]), omega)
    samples = np.repeat(np.arange(3), [5000, 300, 50])
    alarms = 0
    for _ in range(150):
        labels = draw_labels(state[samples], rng)
        codes = draw_codes(Cells.count(layout, np.zeros((1, 4), int)), state, samples, labels, rng)
        codes[(codes[:, 0] == 0) & (samples == 1), 1] = -1
        alarms += shift_strength(Cells.count(layout, codes, samples=samples), state, rng).max() > 1
    assert alarms <= stats.binom(150, 0.01).ppf(0.999)

    changed = (samples == 1) & (labels == 1)
    codes[changed, 2] = rng.choice(4, changed.sum(), p=[0.2, 0.05, 0.1, 0.65])
    strength = shift_strength(Cells.count(layout, codes, samples=samples), state, rng)
    assert strength[1, 1, 2] == strength.max() > 1


def test_a_comparison_predicts_with_each_samples_own_shares(result):
    blank = pd.DataFrame([dict.fromkeys(result.setup.categories)])
    for name in TRUTH:
        expected = result.summary().loc[name, "mean"]
        np.testing.assert_allclose(result.predict_proba(blank, sample=name).iloc[0], expected)
        np.testing.assert_allclose(result.ellipsoid(sample=name).center, expected)
    overall = [1500, 1000, 50] @ result.shares() / 2550
    np.testing.assert_allclose(result.predict_proba(blank).iloc[0], overall)
    np.testing.assert_allclose(result.ellipsoid().center, overall)


def test_each_samples_gaussian_is_near_its_posterior(result):
    gaussian, exact = result.bvm(sample="before"), result.summary(kind="posterior").loc["before"]
    assert (abs(gaussian.mean - exact["mean"]) < exact["sd"]).all()
    np.testing.assert_allclose(np.sqrt(np.diag(gaussian.cov)), exact["sd"], rtol=0.15)


def test_one_frame_with_by_and_labels_gives_what_a_mapping_does():
    rng, frames = np.random.default_rng(0), {}
    for name, share in (("A1", 0.2), ("<B2>", 0.6)):
        rows, labels = draw(SCENARIOS["equal"], 500, [share, 1 - share], rng)
        frames[name] = rows.assign(type=pd.Series(np.array(["x", "y"])[labels][:30]))
    long = pd.concat(frames, names=["well", None]).reset_index("well").reset_index(drop=True)
    options = {"labels": "type", "bins": 6, "random_seed": 0}
    both = hb.compare(long, 2, by="well", **options)
    pd.testing.assert_frame_equal(both.summary(), hb.compare(frames, 2, **options).summary())
    assert holds(both.summary(0.9999).xs("x", level="population"), [0.2, 0.6])
    assert "&lt;B2&gt; minus those in A1" in both._repr_html_() and "2 samples" in repr(both)
    own = both.predict_proba(frames["<B2>"], sample="<B2>").to_numpy()
    np.testing.assert_allclose(both.predict_proba(long).tail(500), own)
    renamed = both.rename({"x": "rare"})
    assert "rare" in renamed.difference("<B2>", "A1").index
    assert "population rare" in renamed.plot().get_legend_handles_labels()[1]
