"""Samples that draw their shares from one learned distribution."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import histmix_bayes as hb

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")
QUICK = {"draws": 250, "random_seed": 0, "progressbar": False}
SENSITIVITY, SPECIFICITY = np.array([0.75, 0.8, 0.85, 0.7]), np.array([0.97, 0.98, 0.95, 0.99])


def herds(prevalences, size, rng):
    herd = np.arange(len(prevalences)).repeat(size)
    ill = rng.random(len(herd)) < prevalences[herd]
    positive = rng.random((len(herd), 4)) < np.where(ill[:, None], SENSITIVITY, 1 - SPECIFICITY)
    return pd.DataFrame(positive, columns=[*"abcd"]).assign(herd=herd), ill


def positives(table):
    return table.xs("positive", level="population")


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    truth = rng.beta(2, 5, 100) * (np.arange(100) % 2)
    table = herds(truth, 12, rng)[0]
    return truth, table, hb.prevalence(table, by="herd", **QUICK)


def test_pooling_removes_the_bias_that_flat_priors_add_up_to(study):
    truth, table, fit = study
    flat = hb.prevalence(table, by="herd", weight_prior=1.0, repair=False, **QUICK)
    found = fit.overall(kind="corrected").loc["positive"]
    assert abs(found["mean"] - truth.mean()) < 4 * found["sd"] < 0.08
    assert flat.overall(kind="posterior")["mean"].iloc[0] > found["mean"] + 3 * found["sd"]
    errors = [np.sqrt(((each.shares()[:, 0] - truth) ** 2).mean()) for each in (fit, flat)]
    assert errors[0] < 0.95 * errors[1]
    accuracy = fit.accuracy(kind="corrected").xs("sensitivity", level="measure")
    assert (np.abs(accuracy["mean"] - SENSITIVITY) < 4 * accuracy["sd"]).all()


def test_the_correction_keeps_the_pooling_and_a_free_herd_reaches_zero(study):
    truth, _, fit = study
    exact, corrected = (positives(fit.summary(kind=kind)) for kind in ("posterior", "corrected"))
    assert np.abs(corrected["mean"] - exact["mean"]).max() < 0.5 * exact["sd"].max()
    assert (corrected["lower"][truth == 0] == 0).mean() > 0.8
    assert np.allclose(fit.draws().sum(axis=2), 1)


def test_each_herds_range_encloses_its_interval(rng):
    table = herds(rng.beta(1, 3, 150), 4, rng)[0].drop(columns="d")
    fit = hb.prevalence(table, by="herd", **QUICK)
    assert fit.kind == "sensitivity"
    wide, narrow = fit.summary(), fit.summary(kind="corrected")
    assert (wide["lower"] <= narrow["lower"] + 0.005).all()
    assert (wide["upper"] >= narrow["upper"] - 0.005).all()


def test_between_has_the_dirichlets_moments(study):
    truth, _, fit = study
    a, b = fit.idata["posterior"]["alpha"].values.reshape(-1, 2).T
    found = fit.between(kind="posterior").loc["positive"]
    variances = a * b / (a + b) ** 2 / (a + b + 1)
    assert found["mean"]["average"] == pytest.approx((a / (a + b)).mean())
    assert found["mean"]["spread"] == pytest.approx(np.sqrt(variances).mean())
    predictive = np.sqrt(variances.mean() + (a / (a + b)).var())
    assert found["sd"]["new sample"] == pytest.approx(predictive, rel=0.2)
    reported = fit.between().loc["positive"]
    assert (abs(reported["mean"] - [truth.mean(), truth.std(), 0]) < 4 * reported["sd"])[:2].all()
    with pytest.raises(ValueError, match="without `weight_prior`"):
        hb.prevalence(study[1][:240], by="herd", weight_prior=1, repair=False, **QUICK).between()


def test_exceeds_agrees_with_the_intervals(study):
    fit = study[2]
    chances, table = fit.exceeds(0.05), positives(fit.summary(prob=0.9))
    assert chances.shape == (100, 2)
    assert (chances["positive"][table["lower"] > 0.05] >= 0.949).all()
    assert (chances["positive"][table["lower"] < 0.05] <= 0.951).all()
    with pytest.raises(ValueError, match="from 0 to 1"):
        fit.exceeds(5)


def test_a_prevalence_is_shown_once_and_its_forest_plot_is_sorted(study):
    fit = study[2]
    for text in (repr(fit.summary()), repr(fit.between()), fit.summary()._repr_html_()):
        assert "positive" in text and "negative" not in text
    assert "Between samples" in fit.report() and "negative  " not in fit.report()
    assert "negative" in repr(fit.summary().iloc[1::2])
    (points,) = fit.plot(ax=Figure().subplots()).get_legend_handles_labels()[0]
    assert np.array_equal(points.get_xdata(), np.sort(fit.shares()[:, 0])[::-1])


def test_a_saved_fit_has_the_same_tables(study, tmp_path):
    fit = study[2].rename(["ill", "well"])
    for data in (True, False):
        fit.save(tmp_path / "herds.nc", data=data)
        loaded = hb.load(tmp_path / "herds.nc")
        assert loaded.between().equals(fit.between()) and loaded.report() == fit.report()
    assert "one Dirichlet(α) distribution" in loaded.methods()


def test_a_few_large_samples_hardly_change(rng):
    table = herds(np.array([0.1, 0.3, 0.35]), 2000, rng)[0]
    learned, flat = (
        hb.prevalence(table, by="herd", weight_prior=prior, repair=False, random_seed=0).summary()
        for prior in (None, 1.0)
    )
    ends = ["mean", "lower", "upper"]
    assert (np.abs(learned[ends] - flat[ends]).max(axis=1) < 0.4 * flat["sd"]).all()


def test_a_covariate_of_the_herds_has_the_error_of_so_few_herds(rng):
    size = rng.normal(size=210)
    truth = 1 / (1 + np.exp(1.5 - 0.8 * size - rng.normal(0, 0.7, 210)))
    table = herds(truth, 6, rng)[0]
    fit = hb.prevalence(
        table.assign(size=size[table["herd"]]),
        by="herd",
        covariates="size",
        **QUICK | {"draws": 100},
    )
    slope = fit.effects(kind="corrected").loc[("positive", "size")]
    assert abs(slope["mean"] - 0.8) < 4 * slope["sd"] < 0.8
    found = fit.overall(kind="corrected").loc["positive"]
    assert abs(found["mean"] - truth.mean()) < 4 * found["sd"] < 0.1


@pytest.mark.parametrize("known", ["nothing", "labels", "a reference", "a design"])
def test_three_populations_in_many_samples(rng, known):
    truth = rng.dirichlet([3, 2, 1], 30)
    site = np.arange(30).repeat(20)
    label = (rng.random((600, 1)) > truth[site].cumsum(axis=1)).sum(axis=1)
    table = pd.DataFrame(rng.normal(size=(600, 3)) + 2.5 * label[:, None], columns=[*"xyz"])
    classes = np.arange(3).repeat(100)
    reference = pd.DataFrame({"x": rng.normal(size=300) + 2.5 * classes, "class": classes})
    options = {
        "nothing": {},
        "labels": {"labels": np.where(np.arange(600) % 5, np.nan, label), "labels_in_shares": True},
        "a reference": {"labelled": reference, "labels": "class", "columns": ["x"]},
        "a design": {"survey_weights": rng.uniform(1, 2, 600)},
    }[known]
    fit = hb.compare(table, 3, by=site, **options, **QUICK | {"draws": 100})
    found = fit.overall(kind="corrected")
    assert (np.abs(found["mean"] - truth.mean(axis=0)) < 4 * found["sd"]).all()
    assert (found["sd"] < 0.08).all()
    each = fit.summary()
    assert ((each["lower"] <= truth.ravel()) & (truth.ravel() <= each["upper"])).mean() > 0.8


def test_a_sample_whose_populations_moved_gets_the_range_of_a_fit_to_it_alone(rng):
    site = np.arange(25).repeat(120)
    values = (
        rng.normal(size=(3000, 4))
        + 2.5 * (rng.random((3000, 1)) < 0.3)
        + 1.2 * (site == 7)[:, None]
    )
    fit = hb.compare(values, 2, 6, by=site, **QUICK)
    assert 7 in fit.check().shifts.table["sample"].tolist()
    moved, alone = fit.summary().loc[(7, 1)], fit.summary(kind="corrected").loc[(7, 1)]
    assert moved["lower"] < alone["lower"] - alone["sd"]


def test_one_huge_sample_leaves_the_tiny_ones_pooled(rng):
    table = pd.concat([herds(np.full(40, 0.2), 4, rng)[0], herds(np.full(1, 0.2), 20_000, rng)[0]])
    fit = hb.prevalence(table, by="herd", repair=False, **QUICK)
    exact, corrected = (fit.summary(kind=kind)["sd"].mean() for kind in ("posterior", "corrected"))
    assert corrected == pytest.approx(exact, rel=0.2)


def test_priors_conflict_with_many_herds_only_if_they_are_wrong(rng):
    def conflicts(specificity):
        table, priors = herds(np.zeros(30), 25, rng)[0], dict.fromkeys("abc", (80, 20))
        options = {"sensitivity": priors, "specificity": specificity, "repair": False, **QUICK}
        return "prior conflict" in hb.prevalence(table, by="herd", **options).findings

    assert sum(conflicts({"a": (97, 3), "c": (95, 5)}) for _ in range(4)) == 0
    assert conflicts({"a": (600, 400)})
