"""Dependent pairs with priors, against numerical integration of Dendukuri and Joseph's model."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

import histmix_bayes as hb
from histmix_bayes.gibbs.convergence import Convergence
from histmix_bayes.gibbs.variables import to_variables

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")

QUIET = {"counts": "count", "blocks": [("a", "b")], "random_seed": 0, "progressbar": False}
# Joseph, Gyorkos and Coupal (1995): stool examination (a) and serology (b) for Strongyloides.
STOOLS = pd.DataFrame({"a": [1, 1, 0, 0], "b": [1, 0, 1, 0], "count": [38, 2, 87, 35]})
THEIRS = {
    "sensitivity": {"a": (4.44, 13.31), "b": (21.96, 5.49)},
    "specificity": {"a": (71.25, 3.75), "b": (4.1, 1.76)},
}
UNEQUAL = {"sensitivity": {"a": (600, 1400), "b": (3, 1)}, "specificity": {"a": (950, 50)}}
FIXED = {"sensitivity": {"a": 0.3, "b": (8, 2)}, "specificity": {"a": 1.0, "b": 0.7}}
ONE_TEST = {"sensitivity": {"b": (18, 2)}, "specificity": {"b": (14, 6)}}


def joint(x, y, one, other, covariance):
    """P(a = x, b = y) in a population where the tests are positive at these rates."""
    independent = np.where(x, one, 1 - one) * np.where(y, other, 1 - other)
    return np.maximum(independent + np.where(x == y, covariance, -covariance), 1e-300)


def integrated(table, priors, rng, size=400_000):
    """Posterior means and their standard errors, by weighting draws from the prior."""

    def drawn(measure, test):
        prior = priors[measure].get(test, (1, 1))
        return rng.beta(*prior, size) if isinstance(prior, tuple) else np.full(size, prior)

    def covariance(one, other):
        lower = -np.minimum(one * other, (1 - one) * (1 - other))
        return lower + rng.random(size) * (np.minimum(one, other) - one * other - lower)

    se, sp = ([drawn(measure, test) for test in "ab"] for measure in priors)
    prevalence, among_ill, among_well = rng.random(size), covariance(*se), covariance(*sp)
    logs = np.where(sum(se) + sum(sp) > 2, 0, -np.inf)  # the Youden indices sum to more than 0
    for x, y, status, count in table.reindex(columns=["a", "b", "status", "count"]).to_numpy():
        ill = prevalence * joint(x, y, *se, among_ill)
        well = (1 - prevalence) * joint(1 - x, 1 - y, *sp, among_well)
        logs = logs + count * np.log(ill * (status != 0) + well * (status != 1))
    values, weights = np.array([prevalence, *se, *sp, among_ill, among_well]), softmax(logs)
    values = np.vstack([values, values**2])
    means = values @ weights
    return means, np.sqrt((values - means[:, None]) ** 2 @ weights**2)


def sampled(fit):
    """The same from a fit's chains, whose block has the cells 00, 01, 10 and 11."""
    drawn = fit.idata["posterior"]
    ill, well = np.moveaxis(drawn["omega"].values[:, :, :, 0], (2, 3), (0, 1))
    se, sp = [ill[2] + ill[3], ill[1] + ill[3]], [well[0] + well[1], well[0] + well[2]]
    covariances = [ill[3] - se[0] * se[1], well[0] - sp[0] * sp[1]]
    values = np.stack([drawn["theta"].values[..., 0], *se, *sp, *covariances], axis=2)
    values = np.dstack([values, values**2])
    return values.mean(axis=(0, 1)), values.std(axis=(0, 1)) / np.sqrt(Convergence.of(values).ess)


VERIFIED = pd.concat([STOOLS, STOOLS.assign(status=[1, 1, 1, 0], count=[3, 1, 4, 3])])
CASES = {
    "Strongyloides": (STOOLS, THEIRS),
    "priors of very different strengths": (STOOLS, UNEQUAL),
    "fixed values": (STOOLS, FIXED),
    "priors on one test": (STOOLS, ONE_TEST),
    "a cell that no row has": (STOOLS.drop(index=1), THEIRS),
    "verified rows": (VERIFIED, THEIRS),
}


@pytest.mark.parametrize(("table", "priors"), CASES.values(), ids=CASES)
def test_two_tests_in_one_sample_match_numerical_integration(table, priors, rng):
    labels = "status" if "status" in table else None
    fit = hb.prevalence(table, labels=labels, draws=1500, **priors, **QUIET)
    (ours, error), (truth, their_error) = sampled(fit), integrated(table, priors, rng)
    assert (np.abs(ours - truth) < 5 * np.hypot(error, their_error) + 1e-5).all()
    accuracy = fit.accuracy(kind="posterior")["mean"].unstack()[list(priors)].T.to_numpy()
    covariances = fit.covariances(kind="posterior")["mean"]
    assert_allclose([*accuracy.ravel(), *covariances], ours[1:7], atol=1e-5)
    assert not fit.is_corrected


@pytest.fixture(scope="module")
def strongyloides():
    return hb.prevalence(STOOLS, **THEIRS, **QUIET)


def test_the_pymc_model_has_the_users_betas_and_a_uniform_covariance(strongyloides):
    model, definition = strongyloides.model, strongyloides.definition
    ill = pm.draw(model["omega"], 2000, random_seed=0, mode="FAST_COMPILE")[:, 0, 0]
    for test, cells in {"a": [2, 3], "b": [1, 3]}.items():
        beta = stats.beta(*THEIRS["sensitivity"][test])
        assert stats.kstest(ill[:, cells].sum(axis=1), beta.cdf).pvalue > 1e-5

    point, expected = to_variables(definition.entries, definition.start), 0
    for measure, (_, p01, p10, both) in zip(
        THEIRS, [point["omega"][0, 0], point["omega"][1, 0, ::-1]], strict=True
    ):
        one, other = p10 + both, p01 + both
        expected += stats.beta.logpdf(one, *THEIRS[measure]["a"])
        expected += stats.beta.logpdf(other, *THEIRS[measure]["b"])
        expected -= np.log(min(one, other) - max(one + other - 1, 0))
    logp = model.compile_logp([model["omega"]], jacobian=False, mode="FAST_COMPILE")
    assert logp(point) == pytest.approx(expected)


def test_the_fit_tells_of_the_users_priors_and_not_of_their_stand_in(strongyloides, tmp_path):
    strongyloides.save(tmp_path / "fit.nc", data=False)
    fit = hb.load(tmp_path / "fit.nc")
    assert fit.covariances().equals(strongyloides.covariances())
    assert "Only your priors identify" in fit.report()
    for text in ("Dendukuri, N.", "sensitivity of a, Beta(4.44, 13.31)", "uniform prior between"):
        assert text in fit.methods()
    panels = {ax.get_title(): ax for ax in fit.plot_priors()}
    for measure, priors in THEIRS.items():
        for test, prior in priors.items():
            places, heights = panels[f"{measure} of {test}"].lines[0].get_data()
            assert_allclose(heights, stats.beta.pdf(places, *prior))


def test_the_coding_of_a_test_changes_nothing(strongyloides):
    recoded = STOOLS.assign(b=STOOLS["b"].map({1: "abnormal", 0: "normal"}))[["b", "a", "count"]]
    fit = hb.prevalence(recoded, **THEIRS, **QUIET)
    ours, theirs = (pd.concat([f.summary(), f.covariances()]) for f in (fit, strongyloides))
    assert (np.abs(ours["mean"].values - theirs["mean"].values) < 0.35 * theirs["sd"]).all()


def rows(prevalences, n, rng):
    """a and b have the covariances 0.08 and 0.03, and c and d are independent of all."""
    ill = rng.random(n * len(prevalences)) < np.repeat(prevalences, n)
    tables = [[0.84, 0.06, 0.06, 0.04], [0.14, 0.16, 0.06, 0.64]]
    well_cell, ill_cell = (rng.choice(4, len(ill), p=table) for table in tables)
    a, b = np.divmod(np.where(ill, ill_cell, well_cell), 2)
    c, d = (rng.random((2, len(ill))) < np.where(ill, 0.85, 0.05)).astype(int)
    herd = np.arange(len(prevalences)).repeat(n)
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "herd": herd, "count": 1})


@pytest.mark.parametrize("priors", [{}, {"sensitivity": {"a": (14, 6)}}], ids=["none", "one"])
@pytest.mark.parametrize(("herds", "n"), [(2, 1500), (100, 20)])
def test_covariances_are_recovered_in_few_samples_and_in_many(priors, herds, n, rng):
    tests = rows(np.linspace(0.05, 0.7, herds), n, rng)
    fit = hb.prevalence(tests, by="herd", repair=False, **priors, **QUIET)
    table = fit.covariances()
    assert table.index.tolist() == [("a", "b", "positive"), ("a", "b", "negative")]
    assert (np.abs(table["mean"] - [0.08, 0.03]) < 4.5 * table["sd"]).all()
    assert (table["lower"] > 0).all()


def test_a_block_of_three_has_a_covariance_for_each_two(rng):
    tests = rows([0.1, 0.6], 1500, rng)
    options = QUIET | {"blocks": [("a", "b", "c")], "repair": False}
    table = hb.prevalence(tests, by="herd", **options).covariances()
    assert (np.abs(table["mean"] - [0.08, 0.03, 0, 0, 0, 0]) < 4.5 * table["sd"]).all()


@pytest.mark.parametrize(("herds", "n"), [(1, 600), (2, 300), (60, 10)])
def test_a_fixed_value_stays_fixed_in_the_default_intervals(herds, n, rng):
    tests = rows(np.linspace(0.3, 0.7, herds), n, rng).drop(columns=["herd"] * (herds == 1))
    fit = hb.prevalence(tests, by="herd" if herds > 1 else None, sensitivity={"a": 0.7}, **QUIET)
    assert_allclose(fit.accuracy().loc[("a", "sensitivity"), ["lower", "upper"]], 0.7, atol=1e-4)
    assert "taken as exact" in fit.report()


@pytest.mark.parametrize(("specificity", "conflicts"), [((900, 100), False), ((600, 400), True)])
def test_a_prior_that_the_rows_refute_is_reported(specificity, conflicts, rng):
    tests = rows([0.3], 2000, rng).drop(columns="herd")
    priors = {"specificity": {"a": (900, 100), "b": specificity}}
    assert (
        "priors conflict" in hb.prevalence(tests, repair=False, **priors, **QUIET).report()
    ) == conflicts


def test_a_reference_and_an_outcome_keep_the_pairs_prior(rng):
    reference = STOOLS.assign(status=[1, 1, 0, 0], count=5)
    fit = hb.prevalence(STOOLS, labelled=reference, labels="status", **FIXED, **QUIET)
    assert_allclose(fit.accuracy().loc[("a", "sensitivity"), ["lower", "upper"]], 0.3, atol=1e-4)
    tests = rows([0.4], 1000, rng).assign(age=lambda t: t["c"] + rng.normal(size=len(t)))
    priors = {"sensitivity": {"a": 0.7, "b": 0.8}, "specificity": {"a": 0.9, "b": 0.9}}
    fit = hb.prevalence(tests, columns=["a", "b"], **priors, **QUIET)
    means = fit.outcome(tests, "age").summary()
    assert (np.abs(means["mean"] - [0.85, 0.05]) < 4.5 * means["sd"]).all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"blocks": [("a", "b", "c")]}, "'a', 'b', 'c' has a prior.*just two tests"),
        ({"b": lambda t: t["b"] + t["c"]}, {}, "two results each"),
        ({"b": lambda t: t["b"].where(t["a"] == 1)}, {}, "run only after the other"),
        ({"age": lambda t: t.index % 9}, {"covariates": "age"}, "cannot have `covariates`"),
    ],
)
def test_what_the_model_does_not_cover_is_refused(change, options, message, rng):
    tests = rows([0.4], 300, rng).drop(columns="herd").assign(**change)
    with pytest.raises(ValueError, match=message):
        hb.prevalence(tests, sensitivity={"a": (7, 3)}, **QUIET | options)


def test_covariances_need_a_block(rng):
    tests = rows([0.4], 300, rng).drop(columns="herd")
    with pytest.raises(ValueError, match="no block with two yes/no tests"):
        hb.prevalence(tests, repair=False, draws=50, **QUIET | {"blocks": None}).covariances()
