"""A user's classifier gets the user's own labels and columns, as in scikit-learn."""

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import histmix_bayes as hb

NUMBERS = ["x0", "x1", "x2", "x3"]


@pytest.fixture(scope="module")
def tables(classes):
    """New rows, a reference and a training set, far from the standard scale."""
    made = [
        classes(sizes, seed, 3) for seed, sizes in enumerate([[800, 200], [150] * 2, [200] * 2])
    ]
    for table in made:
        table["colour"] = np.where(table["x3"] > 1.5, "red", "blue")
        table[NUMBERS] += 20
        table["type"] = table["type"].map({"a": "well", "b": "ill"})
    return made[0].drop(columns="type"), *made[1:]


def assert_scored_well(fit, rows):
    """A score that tells nothing would give an interval several times as wide."""
    ill = fit.summary(kind="corrected").loc["ill"]
    assert abs(ill["mean"] - 0.2) < 4.5 * ill["sd"] and ill["sd"] < 0.035
    assert ((fit.predict_proba(rows)["ill"] > 0.5) == (np.arange(1000) >= 800)).mean() > 0.85


def by_name():
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((numbers, ["x0", "x1"]), (OneHotEncoder(), ["colour"]))
    return make_pipeline(columns, LogisticRegression(class_weight={"ill": 2}))


@pytest.mark.parametrize(
    "classifier",
    [
        by_name(),
        LogisticRegression(class_weight={"ill": 2}),  # which takes neither text nor NaN
        LinearSVC(class_weight={"well": 2}),
        HistGradientBoostingClassifier(max_iter=20, categorical_features=["colour"]),
    ],
)
def test_labels_and_columns_are_found_by_name(quick, tables, classifier):
    new, old, _ = tables
    new = new.assign(x0=new["x0"].mask(new.index % 50 == 7))
    fit = quick(new, labelled=old, labels="type", classifier=classifier)
    assert_scored_well(fit, new)
    assert fit.predict_proba(new[:2].assign(x1=np.nan, x2=np.inf)).notna().all(axis=None)


@pytest.mark.parametrize("columns", [NUMBERS, NUMBERS[:0:-1]])
def test_a_frozen_classifier_gets_the_columns_that_it_was_fitted_on(quick, tables, columns):
    new, old, training = tables
    frozen = FrozenEstimator(LogisticRegression().fit(training[columns], training["type"]))
    fit = quick(new, labelled=old, labels="type", classifier=frozen)
    assert_scored_well(fit, new)


def test_a_frozen_classifier_of_an_array_may_know_more_classes(quick, tables):
    new, old, training = tables
    labels = training["type"].mask(training.index % 20 == 0, "doubtful")
    frozen = FrozenEstimator(LogisticRegression().fit(training[NUMBERS].to_numpy(), labels))
    fit = quick(new[NUMBERS], labelled=old, labels="type", classifier=frozen)
    assert_scored_well(fit, new)
    binned = fit.model.definition.binned
    likeliest = binned.codes[binned.labels >= 0, 0] // 3
    assert (np.array(["ill", "well"])[likeliest] == old["type"]).mean() > 0.85


def test_a_classifier_that_does_not_suit_the_table_is_refused_with_the_cause(quick, tables):
    new, old, training = tables
    other_classes = LogisticRegression().fit(training[NUMBERS], training["type"] == "ill")
    other_columns = LogisticRegression().fit(training[NUMBERS].add_prefix("_"), training["type"])
    for classifier, cause in [
        (FrozenEstimator(other_classes), "its classes are False, True"),
        (FrozenEstimator(other_columns), "was fitted on '_x0'"),
        (by_name(), "`classifier` fails on the columns"),
    ]:
        with pytest.raises(ValueError, match=cause):
            quick(new[NUMBERS], labelled=old, labels="type", classifier=classifier)


def test_a_predicted_class_alone_is_not_said_to_have_no_problem(rng):
    labels = rng.integers(2, size=600)
    predicted = np.where((labels == 1) ^ (rng.random(600) < 0.1), "yes", "no")[:, None]
    options = {"repair": False, "draws": 500, "random_seed": 0, "progressbar": False}
    fit = hb.fit(predicted[200:], labelled=predicted[:200], labels=labels[:200], **options)
    assert "No problem was found" not in fit.report() and "could not be checked" in fit.report()
