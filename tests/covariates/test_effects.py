"""Covariates, against logistic regression, integration over the prior, and their own formulas."""

import pickle

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.optimize import root
from scipy.special import expit, softmax

import histmix_bayes as hb

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")

QUICK = {"repair": False, "draws": 300, "chains": 2, "random_seed": 0, "progressbar": False}


def people(n, gap, seed=0):
    rng = np.random.default_rng(seed)
    age, group = rng.normal(50, 10, n), rng.choice(["north", "south"], n)
    ill = rng.random(n) < expit(-5.5 + 0.08 * age + 0.7 * (group == "south"))
    frame = pd.DataFrame(rng.normal(size=(n, 4)) + gap * ill[:, None], columns=list("abcd"))
    return frame.assign(age=age, group=group), ill


def within(table, truth):
    return bool((np.abs(table["mean"] - truth) < 4.5 * table["sd"]).all())


@pytest.fixture(scope="module")
def overlapping():
    frame, _ = people(3000, 1.5)
    return frame, hb.fit(frame, 2, covariates="age + group", **QUICK)


def test_a_fit_from_its_own_trace_has_the_shares_and_not_the_baseline():
    fit = hb.fit(people(600, 2.5)[0], 2, covariates="age + group", **QUICK)
    again = hb.Fit.from_idata(fit.model, fit.idata)
    assert_allclose(*(each.summary(kind="posterior")["mean"] for each in (again, fit)))


def test_with_labels_as_good_as_known_it_is_logistic_regression():
    frame, ill = people(2000, 8)
    effects = hb.fit(frame, 2, covariates="age + group", **QUICK).effects()
    assert effects.index.tolist() == [(1, "Intercept"), (1, "age"), (1, "group[T.south]")]
    terms = np.column_stack([np.ones(2000), frame["age"], frame["group"] == "south"])
    best = root(lambda beta: terms.T @ (ill - expit(terms @ beta)), np.zeros(3)).x
    chances = expit(terms @ best)
    errors = np.sqrt(np.diag(np.linalg.inv((terms.T * chances * (1 - chances)) @ terms)))
    assert (np.abs(effects["mean"] - best) < 0.3 * errors).all()
    assert_allclose(effects["sd"], errors, rtol=0.12)


@pytest.mark.parametrize("weights_only", [False, True])
def test_the_step_matches_integration_and_the_pymc_models_density(monkeypatch, weights_only):
    if weights_only:
        monkeypatch.setattr("histmix_bayes.kernels.regression_chain.MOST_HAMILTONIAN_ENTRIES", 0)
    rows = np.array([[0, 0, 0], [1, 1, 1], [1, 0, 1], [0, 0, 1], [1, 1, 0], [0, 0, 0], [1, 1, 1]])
    z, counts = np.array([0, 1, 1, 0, 0, 1, 1.0]), np.array([4, 3, 1, 1, 1, 1, 1])
    labels = [None] * 5 + ["a", "b"]
    options = {"counts": counts, "labels": labels, "labels_in_shares": True, "bin_prior": 1.0}
    frame = pd.DataFrame(rows).add_prefix("x").assign(z=z)
    fit = hb.fit(frame, 2, covariates="z", **options, **QUICK | {"draws": 4000})
    terms, known = (
        fit.definition.binned.covariates[:, 0],
        [*map(fit.populations.index, "ab")],
    )

    def log_density(baseline, beta, omega):
        weights = softmax(np.log(baseline)[:, None] + terms[:, None] * beta[:, None], axis=2)
        joint = weights * np.where(rows[:, None], omega[:, None], 1 - omega[:, None]).prod(axis=3)
        return np.log(
            np.hstack([joint[:, :5].sum(axis=2), joint[:, [5, 6], known]])
        ) @ counts, weights

    rng, m = np.random.default_rng(0), 300_000
    prior = rng.dirichlet([1, 1], m), rng.normal(0, 2, (m, 2)), rng.random((m, 2, 3))
    logs, weights = log_density(*prior)
    values = np.array([weights[..., 0] @ counts / 12, prior[1] @ [1, -1], prior[2][:, 0, 0]])
    truth, mass = values @ softmax(logs), softmax(logs)
    drawn = {name: own.values for name, own in fit.idata["posterior"].items()}
    ours = np.array(
        [drawn["theta"][..., 0], drawn["beta"][:, :, 0] @ [1, -1], drawn["omega"][..., 0, 0, 1]]
    )
    errors = np.hypot(array_stats.mcse(ours), np.sqrt((values - truth[:, None]) ** 2 @ mass**2))
    assert (np.abs(ours.mean(axis=(1, 2)) - truth) < 4.5 * errors).all()

    if not weights_only:
        logp = fit.model.compile_fn(fit.model.logp(), mode="FAST_COMPILE")
        points = [
            {name: drawn[name][0, d] for name in ("baseline", "omega", "beta")} for d in (0, 9)
        ]
        own = log_density(
            drawn["baseline"][0, [0, 9]],
            drawn["beta"][0, [0, 9], 0],
            drawn["omega"][0, [0, 9], ..., 1],
        )[0]
        own -= (drawn["beta"][0, [0, 9], 0] ** 2).sum(axis=1) / 8
        assert logp(points[1]) - logp(points[0]) == pytest.approx(own[1] - own[0])


def test_a_fit_with_covariates_is_whole(overlapping):
    frame, fit = overlapping
    assert within(fit.effects(), [-5.5, 0.08, 0.7]) and fit.check().direct.empty
    chances = expit(-5.5 + 0.08 * frame["age"] + 0.7 * (frame["group"] == "south"))
    assert within(fit.summary().iloc[1:], chances.mean())
    assert np.sqrt(fit.bvm().cov[1, 1]) == pytest.approx(
        fit.draws("posterior")[:, 1].std(), rel=0.25
    )
    assert_allclose(fit.effects(baseline=1)["mean"], -fit.effects()["mean"])
    assert fit.criteria()["n_parameters"] == fit.setup.layout.n_parameters(2) + 2


def test_shares_and_memberships_follow_the_covariates(overlapping):
    _, fit = overlapping
    grid = pd.DataFrame({"age": [30, 70], "group": "south"})
    shares = fit.shares_at(grid)
    assert within(shares.xs(1, level="population"), expit(-4.8 + 0.08 * grid["age"].to_numpy()))
    blank = grid.assign(**dict.fromkeys("abcd", np.nan))
    assert_allclose(fit.predict_proba(blank), shares["mean"].unstack(), atol=0.01)
    assert_allclose(fit.predict_proba(blank[list("abcd")]), [fit.shares()] * 2)
    assert fit.draw_labels(blank, 400, random_seed=0).mean(axis=1).diff().iloc[1] > 0.3
    assert fit.shares_at("age").plot().get_xlabel() == "age"
    assert fit.shares_at("group").plot().get_xlabel() == "group"
    with pytest.raises(ValueError, match="'east', which the fit has not seen"):
        fit.shares_at({"group": ["east"]})


@pytest.mark.parametrize("rows", [True, False])
def test_splines_and_factors_are_saved(tmp_path, rows):
    frame, _ = people(600, 3)
    frame["visit no"] = np.arange(600) % 3
    fit = hb.fit(
        frame, 2, covariates="bs(age, df=4) + C(`visit no`) * group + poly(np.log(age), 1)", **QUICK
    )
    fit.save(tmp_path / "fit.nc", data=rows)
    grid = {"age": [45, 55], "visit no": [2, 2]}
    for again in (hb.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert again.report() == fit.report()
        assert_frame_equal(again.shares_at(grid), fit.shares_at(grid))


def test_a_covariate_that_moves_a_column_is_found_and_allowed_for():
    frame, _ = people(5000, 1.5)
    frame["a"] += 0.7 * (frame["group"] == "south")
    fit = hb.fit(frame, 2, covariates="age + group", **QUICK | {"repair": True})
    assert fit.check().direct.iloc[0].tolist()[:2] == ["group", "a"] and not fit.check().ok
    own, spanned = (fit.effects(0.999, kind).iloc[2] for kind in ("corrected", None))
    assert spanned["lower"] < 0.7 and spanned["lower"] < own["lower"] - own["sd"]


def test_the_slopes_move_though_a_prior_has_spikes_at_zero():
    fit = hb.fit(people(600, 3)[0], 2, covariates="age + group", bin_prior=0.05, **QUICK)
    assert fit.convergence[0].min() > 100 and within(
        fit.effects(kind="posterior"), [-5.5, 0.08, 0.7]
    )


def test_perfect_separation_gives_a_finite_answer():
    frame, ill = people(300, 8)
    slope = hb.fit(
        frame.assign(z=ill * 1), 2, columns=list("abcd"), covariates="z", **QUICK
    ).effects()
    assert 3 < slope["lower"].iloc[1] < slope["upper"].iloc[1] < 40


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("gappy", "'gappy' is missing in 2 rows, first at position 3"),
        ("height", "no column 'height'"),
        ("np.log(age - 50)", "not finite"),
        ("age - 1", "keep its intercept"),
        ("ill ~ age", "must be a formula"),
        ("same", "does not vary"),
        ("I(open('x').read())", "calls"),
        ("I(age.real)", "more than arithmetic"),
    ],
)
def test_bad_covariates_are_refused(formula, cause):
    frame, _ = people(100, 3)
    frame = frame.assign(same=1, gappy=frame["age"].mask(frame.index.isin([3, 8])))
    with pytest.raises(ValueError, match=cause):
        hb.fit(frame, 2, columns=list("abcd"), covariates=formula)


def test_criteria_are_polcas_on_stouffer_and_tobys_table():
    counts = [20, 2, 9, 2, 6, 1, 4, 1, 38, 7, 24, 6, 25, 6, 23, 42]
    fit = hb.fit(np.indices([2] * 4).reshape(4, -1).T, 2, counts=counts, **QUICK)
    found = fit.criteria()
    published = {"loglik": -504.4677, "aic": 1026.935, "bic": 1057.313, "g2": 2.72, "df": 6}
    assert found[list(published)].to_dict() == pytest.approx(published, abs=0.002)
    assert_allclose(found.classification.sum(axis=1), 1)
    profiles = fit.profiles()
    assert_allclose(profiles.loc["share"].iloc[0], fit.shares())
    assert_allclose(profiles.loc[0].sum(), 1)


def test_whole_numbers_do_not_overflow_and_name_their_levels_plainly():
    frame = people(1000, 3)[0]
    frame = frame.assign(days=(100 * frame.age).astype(int), wave=[1, 2, 3, 4] * 250)
    formula = "I(days**6) + C(wave) + C(group, Sum)"
    table = hb.fit(frame, 2, columns=list("abcd"), covariates=formula, **QUICK).effects().loc[1]
    assert table.loc["I(days ** 6)", "lower"] > 0 and "C(wave)[T.2]" in table.index
