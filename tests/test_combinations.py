"""Random combinations of arguments: every public method gives a result, or a clear refusal.

A saved fit must give the same, and so must counts and the rows that they stand for.
`COMBINATIONS=0:200 pytest tests/test_combinations.py` tries a range of other draws.
"""

import inspect
import os
import traceback
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.tree import DecisionTreeClassifier

import histmix_bayes as hb

pytestmark = [
    pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning"),
    pytest.mark.filterwarnings("ignore::histmix_bayes.TableWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning:histmix_bayes"),
]

SEEDS = range(*map(int, os.environ.get("COMBINATIONS", "0:8").split(":")))
QUICK = {"draws": 150, "chains": 2, "random_seed": 0, "progressbar": False}
SAMPLES = [
    ["north", "south"],
    [3, 1, 2],
    list(pd.date_range("2020", "2020-07", 2, tz="Europe/Oslo")),
]
FORMULAS = ["age", ["age", "sex"], "scale(age) * sex", "bs(age, df=4) + C(`visit no`)"]
RATINGS = pd.CategoricalDtype(["never", "seldom", "often", "always"], ordered=True)


def one(rng, options):
    return options[rng.integers(len(options))]


def random_table(rng, n, kinds, classes, rho):
    """Rows of well-separated classes, with all that any argument could name beside them."""
    age = rng.integers(20, 80, n)
    chances = softmax(np.outer((age - 65) / 30, np.arange(len(classes))), axis=1)
    labels = (rng.random((n, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    noise = np.sqrt(1 - rho) * rng.normal(size=(n, len(kinds))) + rho**0.5 * rng.normal(size=(n, 1))
    scores = noise + 3 * ((labels[:, None] + np.arange(len(kinds)) * (len(classes) - 2)) % 3)
    makers = {
        "number": lambda score: score.round(1),
        "yes/no": lambda score: (score > 1.5).astype(int),
        "word": lambda score: np.where(score > 1.5, "pos", "neg"),
        "rating": lambda score: pd.Categorical.from_codes(
            np.digitize(score, [0, 1.5, 3.5]), dtype=RATINGS
        ),
    }
    columns = {f"x{c}": makers[kind](scores[:, c]) for c, kind in enumerate(kinds)}
    village = rng.integers(0, 24, n)
    return pd.DataFrame(columns).assign(
        status=np.array(classes, object)[labels],
        count=rng.integers(0, 4, n),
        age=age,
        sex=pd.Categorical(rng.choice(["m", "f"], n), ["m", "f"]),
        **{"visit no": rng.integers(1, 4, n)},
        weight=rng.uniform(1, 3, n).round(1) * (rng.random(n) > 0.03),
        village=village,
        region=village % 3,
        income=rng.normal(10 + 2 * labels).round(1),
    )


def random_case(rng):
    """A function, its table, and its other arguments."""

    def sometimes(chance):
        return rng.random() < chance

    function = one(rng, [hb.fit, hb.compare, hb.prevalence])
    tests = function is hb.prevalence
    classes = ["neg", "pos"] if tests else one(rng, [["well", "ill"], [0, 1], ["a", "b", "c"]])
    d, kinds = one(rng, [1, 2, 3, 4, 4, 5, 5, 6]), ["number", "yes/no", "word", "rating"]
    kinds = [one(rng, kinds)] * d if sometimes(0.5) else [one(rng, kinds) for _ in range(d)]
    names, rho = [f"x{c}" for c in range(d)], one(rng, [0, 0, 0.5])
    rows, options = random_table(rng, 300, kinds, classes, rho), {"columns": names}
    options |= {} if tests else {"k": len(classes)}
    if sometimes(0.3):
        rows[names] = rows[names].mask(rng.random((len(rows), d)) < 0.1)
        if kinds[0] == "number" and sometimes(0.5):
            rows["x0"], options["missing"] = (
                rows["x0"].fillna(-99),
                one(rng, [[-99], {"x0": [-99]}]),
            )
    if function is hb.compare or (tests and sometimes(0.4)):
        samples = one(rng, SAMPLES)
        rows["site"] = [samples[village % len(samples)] for village in rows["village"] // 3]
        options["by"] = "site"
        rows.loc[~rows["site"].duplicated(), "count"] = 1  # samples are in the order of first rows
    if sometimes(0.5):
        options["counts"] = "count"
    if sometimes(0.35 if d > 2 else 0.8):
        options |= {"labels": "status", "labels_in_shares": one(rng, [None, True, False])}
        if sometimes(0.5):
            rows["status"] = rows["status"].where(rng.random(len(rows)) < 0.3)
        else:
            options["labelled"] = random_table(rng, 150, kinds, classes, rho)
            options["labels_in_shares"] = one(rng, [None, None, False, True])
            rows = rows.drop(columns="status")
        if not tests and sometimes(0.25):
            options["classifier"] = DecisionTreeClassifier(max_depth=3)
    yes_no = [name for name, kind in zip(names, kinds, strict=True) if kind in ("yes/no", "word")]
    others = {
        "covariates": (0.3, one(rng, FORMULAS)),
        "survey_weights": (0.2, "weight"),
        "clusters": (0.2, "village"),
        "strata": (0.15, "region"),
        "bins": (0.25, one(rng, [3, 6, {"x0": 4}])),
        "tied": (0.2 * (len({*kinds}) == len(classes) - 1 == 1), one(rng, [True, [names[:2]]])),
        "blocks": (0.15 * (d > 3), [names[-2:]]),
        "repair": (0.3, False),
        "weight_prior": (0.2, one(rng, [2.0, (2, 3, 2)[: len(classes)]])),
        "scheme": (0.08 * (not tests), one(rng, ["D1", "V2"])),
        "bin_prior": (0.12 * (not tests), one(rng, [0.5, 2.0])),
        "sensitivity": (0.4 * tests, dict.fromkeys(yes_no[:2], (28, 2))),
        "specificity": (0.4 * tests, dict.fromkeys(yes_no[:2], one(rng, [(28, 2), 0.93]))),
        "cores": (0.2, 2),
    }
    options |= {name: value for name, (chance, value) in others.items() if sometimes(chance)}
    return function, rows, options


def calls(fit, rows):
    """Each public method's use, with those of what it returns."""
    first, samples = fit.populations[0], fit.setup.samples
    sample = samples[-1] if samples else None
    found = {
        "summary": lambda: [fit.summary(0.9, kind) for kind in (None, "corrected", "posterior")],
        "draws": fit.draws,
        "shares": fit.shares,
        "report": lambda: [fit.report(), fit._repr_html_(), fit.notes],
        "check": lambda: [repr(fit.check()), fit.check().ok],
        "ellipsoid": lambda: [repr(own := fit.ellipsoid(sample=sample)), own.plot()],
        "bvm": lambda: [(own := fit.bvm(sample=sample)).mean, own.cov, repr(own)],
        "information": lambda: [(own := fit.bvm()).information, own.table, own.plot_qq()],
        "plot_ellipsoids": lambda: fit.plot_ellipsoids(sample=sample),
        "methods": fit.methods,
        "linear_combinations": lambda: repr(fit.linear_combinations()),
        "histograms": lambda: fit.histograms().drop(columns=["left", "right"]),
        "profiles": fit.profiles,
        "plot_populations": lambda: fit.plot_populations(columns=[*fit.setup.categories][:1]),
        "rename": lambda: fit.rename({first: "renamed"}).report(),
        "predict_proba": lambda: fit.predict_proba(rows),
        "draw_labels": lambda: fit.draw_labels(rows, 2, random_seed=0),
        "accuracy": lambda: fit.accuracy(population=first, sample=sample),
        "roc": lambda: repr(fit.roc("x0", population=first)),
        "effects": fit.effects,
        "shares_at": lambda: fit.shares_at("age", sample=sample),
        "plot_profiles": fit.plot_profiles,
        "plot_priors": fit.plot_priors,
        "covariances": fit.covariances,
        "criteria": lambda: repr(fit.criteria()),
        "outcome": lambda: fit.outcome(rows, "income").summary()[["mean", "lower", "upper"]],
        "repair": lambda: [repr(fit.repair), fit.repair and fit.repair.plot()],
        "selection": lambda: repr(fit.selection),
    }
    found |= {name: getattr(fit, name) for name in OF_THE_CHAIN}
    found |= {name: partial(getattr(fit, name), rows) for name in OF_PATHS}
    if samples:
        found["difference"] = lambda: fit.difference(*samples[:2])
        found |= {"overall": fit.overall, "between": fit.between}
        found["exceeds"] = lambda: fit.exceeds(0.3)
        found["plot"] = lambda: fit.plot(samples[0])
    return found


# Only a fit from `hidden_markov` answers these: see tests/markov.
OF_THE_CHAIN = "transitions", "stationary", "durations", "shares_by_time", "realised", "plot_flows"
OF_PATHS = "decode", "plot_states"
NEED_ROWS = {"criteria", "outcome"}
NEED_THE_CLASSIFIER = {"predict_proba", "draw_labels", "outcome"}


def may_refuse(name, options):
    """Whether a method can lack what it needs, when it is given the fitted table."""
    if name in ("effects", "shares_at"):
        return "covariates" not in options
    if name == "between":  # only pooled samples have a distribution
        return bool(options.keys() & {"weight_prior", "clusters"})
    if name == "outcome":  # rows of `labelled` that count in the shares have none
        return bool("labelled" in options and options["labels_in_shares"])
    if name in ("linear_combinations", *OF_THE_CHAIN, *OF_PATHS):  # the first needs a repair
        return True
    return name in ("accuracy", "covariances", "roc", "plot_priors", "plot_profiles", "criteria")


class Refusal(str):
    """The message of an error that the package raised on purpose."""


def attempt(call):
    """The result or the refusal. A library's own error, even of the same type, fails the test."""
    try:
        return call()
    except (TypeError, ValueError) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        ours = Path(last.filename).is_relative_to(Path(hb.__file__).parent)
        if not (ours and last.line.startswith("raise ")):
            raise
        return Refusal(error)
    finally:
        plt.close("all")


def assert_sound(result, name):
    for part in result if isinstance(result, list) else [result]:
        if isinstance(part, np.ndarray) and part.dtype == float:
            assert np.isfinite(part).all(), name
        elif isinstance(part, pd.DataFrame) and "lower" in part:
            assert np.isfinite(part[["mean", "lower", "upper"]]).all(axis=None), name
            assert (part["lower"] <= part["upper"]).all(), name
    if name == "predict_proba":
        assert_allclose(result.sum(axis=1), 1)


def assert_same(first, second, name):
    assert type(first) is type(second), (name, first, second)
    if isinstance(first, list):
        for pair in zip(first, second, strict=True):
            assert_same(*pair, name)
    elif isinstance(first, pd.DataFrame):
        pd.testing.assert_frame_equal(first, second, obj=name)
    elif isinstance(first, np.ndarray) and first.dtype == float:
        assert_allclose(first, second, err_msg=name)
    elif isinstance(first, str | tuple | bool):
        assert first == second, name


def expanded(rows):
    return rows.loc[rows.index.repeat(rows["count"])].reset_index(drop=True)


def assert_as_the_expanded_rows(fit, function, rows, options):
    """Without a design or covariates the draws are the same. With them, the estimates agree."""
    options = {name: own for name, own in options.items() if name != "counts"}
    options |= {"labelled": expanded(options["labelled"])} if "labelled" in options else {}
    other = attempt(lambda: function(expanded(rows), **options, **QUICK))
    assert isinstance(other, Refusal) == isinstance(fit, Refusal), (fit, other)
    if isinstance(fit, Refusal):
        return
    assert fit.setup.n_individuals == other.setup.n_individuals
    if options.keys().isdisjoint(["covariates", "survey_weights", "clusters", "strata"]):
        ours, theirs = (each.summary()[["mean", "sd", "lower", "upper"]] for each in (fit, other))
        pd.testing.assert_frame_equal(ours, theirs, atol=1e-5)
        return
    tables = [[each.summary() for each in (fit, other)]]
    tables += [[each.effects() for each in (fit, other)]] if "covariates" in options else []
    for ours, theirs in tables:
        # Rounded weights and folds are drawn by row, which adds less than the sampling error.
        error = np.hypot(ours["sd"], theirs["sd"].loc[ours.index])
        assert (abs(ours["mean"] - theirs["mean"].loc[ours.index]) < 2 * error).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_combination(seed, tmp_path):
    function, rows, options = random_case(np.random.default_rng(seed))
    print(function.__name__, {n: "..." if n == "labelled" else own for n, own in options.items()})
    fit = attempt(lambda: function(rows, **options, **QUICK))
    if "counts" in options:
        assert_as_the_expanded_rows(fit, function, rows, options)
    if isinstance(fit, Refusal):
        pytest.skip(fit)
    assert fit.convergence[1].max() < 2, "The chains do not move."
    before = {name: attempt(call) for name, call in calls(fit, rows).items()}
    for name, result in before.items():
        assert not isinstance(result, Refusal) or may_refuse(name, options), (name, result)
        assert_sound(result, name)
    for data in (True, False):
        fit.save(tmp_path / "fit.nc", data=data)
        lacking = (set() if data else NEED_ROWS) | (
            NEED_THE_CLASSIFIER if "classifier" in options else set()
        )
        for name, call in calls(hb.load(tmp_path / "fit.nc"), rows).items():
            if not (isinstance(after := attempt(call), Refusal) and name in lacking):
                assert_same(before[name], after, name)


def test_every_public_method_is_among_the_calls():
    rows = random_table(np.random.default_rng(0), 200, ["yes/no"] * 4, [0, 1], 0)
    fit = hb.compare(rows, 2, by="sex", columns=["x0", "x1", "x2", "x3"], repair=False, **QUICK)
    members = vars(hb.Fit) | vars(hb.Comparison)
    public = {name for name, own in members.items() if inspect.isfunction(own) and name[0] != "_"}
    assert public - {"save"} <= calls(fit, rows).keys()
