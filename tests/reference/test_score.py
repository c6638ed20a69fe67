"""Shares from a reference where the columns are dependent, or too few."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC

import histmix_bayes as hb


def is_near(fit, **shares):
    """Within 4 of the fit's own standard deviations, which must be small."""
    found = fit.summary(kind="corrected").loc[list(shares)]
    return ((found["mean"] - list(shares.values())).abs() < 4 * found["sd"]).all() and (
        found["sd"] < 0.08
    ).all()


@pytest.fixture(scope="module")
def tables(classes):
    return classes([900, 100], 0).drop(columns="type"), classes([150, 150], 1)


@pytest.fixture(scope="module")
def fit(quick, tables):
    return quick(tables[0], labelled=tables[1], labels="type")


def test_a_score_finds_the_share_that_independence_misses(quick, tables, fit):
    plain = quick(tables[0], labelled=tables[1], labels="type", repair=False)
    assert not is_near(plain, b=0.1) and any("depend on each other" in n for n in plain.notes)
    assert is_near(fit, b=0.1) and fit.setup.scored and not fit.check().ok
    assert "among the 1,000 unlabelled individuals" in repr(fit)
    assert fit.ellipsoid(0.9999).contains([0.9, 0.1])


def test_intervals_keep_their_level_with_few_labels(quick, classes):
    rng, held = np.random.default_rng(0), 0
    for seed in range(40):
        share = rng.uniform(0.1, 0.9)
        new = classes(rng.multinomial(600, [1 - share, share]), seed, 1.5).drop(columns="type")
        old = classes([15, 15], 100 + seed, 1.5)
        found = quick(new, labelled=old, labels="type", draws=150).summary().loc["b"]
        held += found["lower"] <= share <= found["upper"]
    assert held >= stats.binom(40, 0.93).ppf(1e-4)


def test_no_row_is_cut_by_a_classifier_that_saw_its_label(quick, classes):
    new, old = classes([300, 100], 0, gap=0), classes([100, 100], 1, gap=0)
    memoriser = KNeighborsClassifier(1)
    fit = quick(new.drop(columns="type"), labelled=old, labels="type", classifier=memoriser)
    binned = fit.model.definition.binned
    known = binned.labels >= 0
    right = np.array(list("ab"))[binned.codes[known, 0] // 3] == old["type"]
    assert right.mean() == pytest.approx(0.5, abs=5 * np.sqrt(0.25 / 200))


def test_a_reference_is_the_same_as_rows_below_in_any_order(quick, tables, fit):
    stacked = pd.concat(tables).sample(frac=1, random_state=0)
    assert quick(stacked, labels="type").draws() == pytest.approx(fit.draws(), abs=1e-6)


def test_counts_give_the_answer_of_the_expanded_rows(quick, tables):
    new, old = (table.round().clip(-1, 3) if "type" not in table else table for table in tables)
    old = old.assign(**{name: old[name].round().clip(-1, 3) for name in new})
    expanded = quick(new, labelled=old, labels="type")
    new, old = (table.value_counts().reset_index() for table in (new, old))
    counted = quick(new, labelled=old, labels="type", counts="count")
    assert counted.setup.scored
    assert counted.draws() == pytest.approx(expanded.draws(), abs=1e-6)


def test_histograms_are_on_the_users_columns(fit):
    table = fit.histograms(columns=["x0"]).query("population == 'b'")
    truth = np.diff(stats.norm(2).cdf(table["left"].to_numpy()[1:]), prepend=0, append=1)
    # The prior is worth two of the 150 rows.
    assert (abs(table["mean"] - truth) < 4.5 * np.sqrt(truth / 150) + 2 / 150).all()
    assert len(np.ravel(fit.plot_populations())) >= 4


def test_categories_gaps_infinities_and_three_classes(quick, classes):
    new, old = classes([500, 300, 200], 0, 3).drop(columns="type"), classes([150] * 3, 1, 3)
    for table in (new, old):
        table["x3"] = pd.cut(table["x3"], [-99, 1, 4, 99], labels=list("lmh")).astype(str)
    new = new.mask(np.random.default_rng(2).random(new.shape) < 0.3)
    new.loc[0, "x0"], new.loc[1] = -np.inf, np.nan
    fit = quick(new, labelled=old, labels="type")
    assert fit.setup.scored and is_near(fit, a=0.5, b=0.3, c=0.2)
    assert fit.predict_proba(new).loc[1].tolist() == pytest.approx(fit.shares(), abs=1e-6)


@pytest.mark.parametrize("columns", ["x0", ["x0", "x1"]])
def test_one_or_two_columns_are_enough(quick, tables, columns):
    fit = quick(tables[0][columns], labelled=tables[1], labels="type")
    assert is_near(fit, b=0.1) and fit.check().dependence is None


@pytest.mark.filterwarnings("ignore::histmix_bayes.TableWarning")
def test_probabilities_that_sum_to_one_are_taken(quick, classes):
    def probabilities(rows):
        odds = stats.norm.pdf(rows[["x0"]].to_numpy() - [0, 3, 6])
        return pd.DataFrame(odds / odds.sum(axis=1, keepdims=True), columns=list("pqr"))

    new, old = classes([500, 300, 200], 0, 3), classes([150] * 3, 1, 3)
    fit = quick(probabilities(new), labelled=probabilities(old), labels=old["type"])
    assert is_near(fit, a=0.5, b=0.3, c=0.2)


@pytest.mark.parametrize("classifier", [RandomForestClassifier(20), LinearSVC()])
def test_any_classifier_makes_the_score_and_a_seed_repeats(quick, tables, classifier, tmp_path):
    options = {"labelled": tables[1], "labels": "type", "classifier": classifier}
    fit, again = quick(tables[0], **options), quick(tables[0], **options)
    assert is_near(fit, b=0.1) and fit.summary().equals(again.summary())
    assert not hasattr(classifier, "classes_")
    assert fit.predict_proba(tables[0])["b"].mean() == pytest.approx(0.1, abs=0.1)
    with pytest.warns(hb.FitWarning, match="cannot predict"):
        fit.save(tmp_path / "fit.nc")
    loaded = hb.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(fit)
    with pytest.raises(ValueError, match="your own `classifier`"):
        loaded.predict_proba(tables[0])


def test_a_saved_score_predicts_alike(fit, tables, tmp_path):
    fit.save(tmp_path / "fit.nc", data=False)
    loaded = hb.load(tmp_path / "fit.nc")
    assert (repr(loaded), repr(loaded.check())) == (repr(fit), repr(fit.check()))
    assert loaded.predict_proba(tables[0]).equals(fit.predict_proba(tables[0]))


def test_independent_columns_get_the_full_model(quick, classes):
    new, old = classes([700, 300], 0, rho=0).drop(columns="type"), classes([15, 15], 1, rho=0)
    fit = quick(new, labelled=old, labels="type")
    assert fit.setup.scored == bool(fit.check().dependent) and is_near(fit, b=0.3)


def test_a_class_with_no_new_row_keeps_an_upper_limit(quick, classes):
    new, old = classes([50], 0, 9).drop(columns="type"), classes([500, 500], 1, 9)
    absent = quick(new, labelled=old, labels="type").summary(kind="corrected").loc["b"]
    assert absent["lower"] < 0.001 and 0.04 < absent["upper"] < 0.09  # mid-p gives 0.058


@pytest.mark.parametrize("where", ["reference", "one sample"])
def test_gaps_in_one_table_alone_do_not_bias_the_score(quick, classes, where):
    def rows(sizes, seed, gaps):
        table = classes(sizes, seed, 0.7)
        table["x0"] += 2.3 * (table["type"] == "b")
        return table.assign(
            x0=table["x0"].mask(np.random.default_rng(seed).random(len(table)) < gaps)
        )

    old = rows([600, 600], 0, 0.5 * (where == "reference"))
    samples = {
        "full": rows([1600, 400], 1, 0),
        "other": rows([1600, 400], 2, 0.6 * (where != "reference")),
    }
    samples = {name: table.drop(columns="type") for name, table in samples.items()}
    found = quick(samples, method=hb.compare, labelled=old, labels="type").summary(kind="corrected")
    found = found.xs("b", level="population")
    assert ((found["mean"] - 0.2).abs() < 4 * found["sd"]).all() and (found["sd"] < 0.06).all()


def test_arrays_a_class_named_minus_one_and_a_column_that_names_the_table(quick, classes):
    new, old = classes([100, 300, 600], 0, 4), classes([100] * 3, 1, 4)
    codes = old["type"].map({"a": -1, "b": 0, "c": 1}).to_numpy()
    flat = quick(new["x0"].to_numpy(), labelled=old["x0"].to_numpy(), labels=codes)
    assert flat.populations == (1, 0, -1)
    first = np.column_stack([codes, old["x0"]])
    assert quick(new[["x0"]].to_numpy(), labelled=first, labels=0).shares() == pytest.approx(
        flat.shares(), abs=0.01
    )
    with pytest.warns(hb.TableWarning, match="'year' is left out.*labels_in_shares=True"):
        dated = quick(new[["x0"]].assign(year=2024), labelled=old.assign(year=2023), labels=codes)
    assert dated.summary().equals(flat.summary())


@pytest.mark.parametrize(("k", "rho"), [(10, 0), (20, 0.5)])
def test_many_classes_in_a_row_are_counted(quick, k, rho):
    def rows(each, seed):
        rng, labels = np.random.default_rng(seed), np.repeat(np.arange(k), each)
        noise = rng.normal(size=(k * each, 4)) + 2 * rho * rng.normal(size=(k * each, 1))
        return noise + 8 * labels[:, None], labels

    old, labels = rows(15, 0)
    found = quick(rows(30, 1)[0], labelled=old, labels=labels, draws=100).summary(kind="corrected")
    assert (found["sd"] < 2 * np.sqrt(1 / k / (30 * k))).all()
    assert ((found["mean"] - 1 / k).abs() < 2 * found["sd"]).all()


@pytest.mark.parametrize("classifier", [MultinomialNB(), SVC(decision_function_shape="ovo")])
def test_classifiers_with_needs_of_their_own(quick, classes, classifier):
    new, old = classes([500, 300, 200], 0, 3), classes([150] * 3, 1, 3)
    for table in (new, old):
        table["x0"] = -table["x0"]
    fit = quick(new.drop(columns="type"), labelled=old, labels="type", classifier=classifier)
    assert is_near(fit, a=0.5, b=0.3, c=0.2)


def test_one_reference_serves_many_samples(quick, classes, tables):
    samples = {"low": classes([900, 100], 2), "high": classes([400, 600], 3)}
    samples = {name: rows.drop(columns="type") for name, rows in samples.items()}
    both = quick(samples, method=hb.compare, labelled=tables[1], labels="type")
    change = both.difference("high", "low", kind="corrected").loc["b"]
    assert both.setup.scored and abs(change["mean"] - 0.5) < 4 * change["sd"] < 0.25
    for name in ("reference", None):
        parts = [*(rows.assign(site=n) for n, rows in samples.items()), tables[1].assign(site=name)]
        stacked = quick(pd.concat(parts), method=hb.compare, by="site", labels="type")
        pd.testing.assert_frame_equal(stacked.summary(), both.summary())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda new, old: {"labels": None}, "`labels` must name"),
        (lambda new, old: {"labelled": old.drop(columns="x1")}, "In `labelled`.*no column 'x1'"),
        (lambda new, old: {"labelled": old.replace({"type": {"b": None}})}, "150 has no class"),
        (lambda new, old: {"data": new.assign(type="a")}, "Every row has a label"),
        (lambda new, old: {"classifier": "forest"}, "must be a scikit-learn classifier"),
        (lambda new, old: {"labels_in_shares": "no"}, "True or False"),
        (
            lambda new, old: {
                "data": new.assign(t=[0, 1] * 500),
                "labelled": old.assign(t=["y", "n"] * 150),
            },
            "'t' holds .* in the new rows, but .* in `labelled`",
        ),
        (lambda new, old: {"labelled": old[:150]}, "Give k"),
        (lambda new, old: {"data": new[["x0"]], "k": 3}, "every class has labelled rows"),
        (lambda new, old: {"labelled": old[149:], "classifier": LinearSVC()}, "3 or more rows"),
    ],
)
def test_refusals_name_the_cause(quick, tables, change, cause):
    options = {"data": tables[0], "labelled": tables[1], "labels": "type"} | change(*tables)
    with pytest.raises(ValueError, match=cause):
        quick(**options)


def test_an_outcome_follows_a_score_beside_a_design_and_counts_of_zero(quick, tables):
    rng = np.random.default_rng(0)
    beside = {
        "n": rng.integers(0, 3, 1000),
        "w": rng.uniform(1, 5, 1000),
        "y": rng.normal(size=1000),
    }
    new = tables[0].assign(x0=tables[0]["x0"].mask(rng.random(1000) < 0.3), **beside)
    options = {"labelled": tables[1].assign(n=1), "labels": "type", "columns": list(tables[0])}
    fit = quick(new, counts="n", survey_weights="w", **options)
    means = fit.outcome(new, "y").summary()
    assert fit.setup.scored and (means["mean"].abs() < 4.5 * means["sd"]).all()


def test_the_mean_share_of_like_samples_follows_each_draw_of_the_histograms(quick):
    """Given a cut posterior's histograms, it is centred on the likeliest share of all the rows."""
    rng = np.random.default_rng(0)

    def rows(n):
        labels = rng.integers(3, size=n)
        return pd.DataFrame({"x": np.rint(rng.normal(1.5 * labels)).clip(-1, 4), "type": labels})

    new, old = rows(12 * 3000).assign(sample=np.arange(12).repeat(3000)), rows(300)
    options = {"by": "sample", "columns": ["x"], "labelled": old, "labels": old["type"]}
    drawn = quick(new, method=hb.compare, repair=False, **options).idata["posterior"]
    shares = drawn["theta"].mean("group").values.reshape(-1, 3)
    omega = drawn["omega"].values.reshape(len(shares), 3, -1)
    frequencies = new["x"].value_counts(normalize=True).sort_index().to_numpy()
    likeliest = shares.copy()
    for _ in range(1000):  # EM
        likeliest *= np.einsum(
            "mjb,mb->mj", omega, frequencies / np.einsum("mj,mjb->mb", likeliest, omega)
        )
    line = stats.linregress(likeliest[:, 1], shares[:, 1])
    assert abs(line.slope - 1) < 4 * line.stderr
