"""`hidden_markov` through its public names."""

import inspect
import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose

import histmix_bayes as hb
from benchmarks.markov import tasks
from histmix_bayes.cli.main import main

pytestmark = [
    pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning:histmix_bayes"),
]

QUICK = {"draws": 250, "chains": 2, "random_seed": 0, "progressbar": False}
PANEL = {"sequence": "id", "time": "wave"}
ENDS = ["mean", "sd", "lower", "upper"]


def assert_near(table, truth):
    assert (np.abs(table["mean"] - np.ravel(truth)) < 4.5 * table["sd"]).all(), table


def in_true_order(fit, task):
    """Of two states."""
    return fit.reordered([0, 1] if (fit.decode(task.rows) == task.states).mean() > 0.5 else [1, 0])


@pytest.fixture(scope="module")
def series():
    task = tasks.series("skewed", 2000, np.random.default_rng(0))
    return task, in_true_order(hb.hidden_markov(task.rows, 2, **QUICK), task)


@pytest.fixture(scope="module")
def waves():
    """A panel whose second transition differs from its first, with a range."""
    rng = np.random.default_rng(0)
    first = rng.random(1500) < 0.2
    second = first ^ (rng.random(1500) < 0.1)
    states = np.column_stack([first, second, second | (rng.random(1500) < 0.4)]).ravel()
    rows = pd.DataFrame(tasks.items(states, rng))
    rows["id"], rows["wave"] = np.arange(4500) // 3, ["T1", "T2", "T5"] * 1500
    task = tasks.Task(rows.sample(frac=1, random_state=0), states, PANEL)
    task = task._replace(states=states[task.rows.index].astype(int))
    return task, in_true_order(
        hb.hidden_markov(task.rows, 2, **PANEL, homogeneous=False, **QUICK), task
    )


@pytest.fixture(scope="module")
def misfit():
    task = tasks.departure("autocorrelation of 0.7", 2000, np.random.default_rng(0))
    return task, in_true_order(hb.hidden_markov(task.rows, 2, **QUICK), task)


def test_one_skewed_column_gives_the_chain(series):
    task, fit = series
    assert_near(fit.transitions(), tasks.USUAL)
    assert_near(fit.stationary(), [2 / 3, 1 / 3])
    assert_near(fit.summary(), [2 / 3, 1 / 3])
    assert_near(fit.durations(), [10, 5])
    assert_near(fit.realised(), np.bincount(task.states) / 2000)
    assert fit.transitions()["sd"].max() < 0.07
    assert fit.transitions().index.names == ["from", "to"]
    assert fit.realised()["sd"].max() < fit.summary()["sd"].max()
    assert (fit.decode(task.rows) == task.states).mean() > 0.78
    assert_allclose(
        fit.predict_proba(task.rows).mean(), fit.realised(kind="posterior")["mean"], atol=0.015
    )
    assert fit.selection.decided_by == "heldout"


def test_each_wave_has_its_own_transitions(waves):
    _, fit = waves
    assert_near(fit.transitions(), [[0.9, 0.1], [0.1, 0.9], [0.6, 0.4], [0.004, 0.996]])
    by_time = fit.shares_by_time(kind="posterior")
    assert_near(by_time, [0.8, 0.2, 0.74, 0.26, 0.444, 0.556])
    assert by_time.index.unique("time").tolist() == ["T1", "T2", "T5"]
    assert_allclose(by_time["mean"].groupby("population").mean(), fit.shares("posterior"))
    assert fit.transitions().index[-1] == ("T5", 1, 1)
    with pytest.raises(ValueError, match="no stationary shares"):
        fit.stationary()


def test_the_gaussian_of_the_transitions_is_near_the_posterior(waves):
    _, fit = waves
    limit, exact = fit.bvm(after=("T5", 0)), fit.transitions(kind="posterior")
    assert limit.tv_distance < 0.3
    assert_allclose(limit.mean, limit.transitions.loc["T5", 0]["mean"])
    assert_allclose(limit.transitions["sd"][:6], exact["sd"][:6], rtol=0.3)
    assert_allclose(np.sqrt(np.diag(fit.bvm().cov)), fit.summary(kind="posterior")["sd"], rtol=0.3)


def test_the_order_of_rows_skipped_times_and_counts_change_nothing(rng):
    rows = tasks.panel("three items, four waves", 300, rng).rows
    items = ["item0", "item1", "item2"]
    rows[items] = (
        rows[items]
        .astype(float)
        .mask(np.outer((rows["wave"] == 1) & (rows["id"] % 3 == 0), [True] * 3))
    )
    doubled = pd.concat([rows, rows.assign(id=rows["id"] + 300)])
    fits = [
        hb.hidden_markov(doubled.sample(frac=1, random_state=0), 2, **PANEL, **QUICK),
        hb.hidden_markov(doubled.dropna(), 2, **PANEL, **QUICK),
        hb.hidden_markov(rows.assign(n=2), 2, counts="n", **PANEL, **QUICK),
    ]
    for fit in fits[1:]:
        assert_allclose(fit.transitions(kind="posterior"), fits[0].transitions(kind="posterior"))
        assert_allclose(fit.transitions()[ENDS[:2]], fits[0].transitions()[ENDS[:2]], atol=0.01)


def test_renaming_and_reordering_reach_both_axes(series):
    task, fit = series
    other = fit.rename(["low", "high"]).reordered([1, 0])
    assert (
        other.transitions()
        .loc["low", "high"]
        .equals(fit.transitions().loc[0, 1].rename(("low", "high")))
    )
    stored = other.idata["posterior"]["transition"].sel(from_population="low", population="high")
    assert stored.mean() == pytest.approx(fit.transitions(kind="posterior").loc[(0, 1), "mean"])
    assert (other.decode(task.rows) == fit.decode(task.rows).map({0: "low", 1: "high"})).all()
    assert other.bvm(after="low").mean == pytest.approx(fit.bvm(after=0).mean[::-1], abs=1e-3)


def test_relabelling_undoes_any_order_of_the_states(rng):
    model = hb.build_model(tasks.series("three lognormal states", 300, rng).rows, 3, time=True)
    start = model.definition.parameters(model.definition.start)
    orders = [[0, 1, 2], [1, 2, 0], [2, 1, 0]]
    draws = np.array([np.vstack([start[:-3], start[-3:][order]])[:, order] for order in orders])
    model.definition.relabel(draws)
    assert_allclose(draws, [start] * 3)


@pytest.mark.parametrize(
    ("name", "check"),
    [("regular stays", "stays"), ("columns correlated at 0.5", "dependent columns")],
)
def test_a_departure_is_found_and_named(name, check, rng):
    fit = hb.hidden_markov(tasks.departure(name, 6000, rng).rows, 2, 8, repair=False, **QUICK)
    assert check in set(fit.check().table["check"])
    assert fit.kind == "corrected"
    assert any("The checks found" in note for note in fit.notes)


def test_true_models_pass_the_checks_and_changing_transitions_do_not(waves, rng):
    rows = [tasks.panel("three items, four waves", 300, rng).rows for _ in range(4)]
    fits = [hb.hidden_markov(each, 2, **PANEL, **QUICK) for each in rows]
    assert sum(fit.check().ok and fit.kind == "corrected" for fit in fits) >= 3
    pooled = waves[0].rows.replace({"wave": {"T5": "T3"}})
    assert "trend" in set(hb.hidden_markov(pooled, 2, **PANEL, **QUICK).check().table["check"])


def test_a_failed_check_gives_a_range_around_every_interval(misfit):
    task, fit = misfit
    assert fit.check().table["check"][0] == "autocorrelation"
    for table in (
        fit.summary(),
        fit.transitions(),
        fit.stationary(),
        fit.durations(),
        fit.realised(),
    ):
        assert table.attrs["kind"] == "sensitivity"
        assert (table["lower"] < table["sampling_lower"]).all()
        assert (table["upper"] > table["sampling_upper"]).all()
    assert_near(fit.realised(), np.bincount(task.states) / 2000)
    assert_allclose(fit.stationary()[ENDS], fit.summary()[ENDS], atol=0.04)


def test_a_short_series_that_fails_a_check_has_a_range_too(rng):
    rows = np.sin(np.arange(120) / 8) + 0.1 * rng.normal(size=120)
    table = hb.hidden_markov(rows, 2, 6, **QUICK).transitions()
    assert (
        table["upper"] - table["lower"] > table["sampling_upper"] - table["sampling_lower"]
    ).all()


def test_random_labels_give_the_realised_shares_of_a_wrong_model(rng):
    """The columns follow another chain than the labels do."""
    task, truth = tasks.series("normal", 2000, rng), np.arange(2000) % 400 < 40
    names = pd.Series(np.where(truth, "rare", "usual"))
    labels = names.where(rng.permutation(2000) < 300)
    fit = hb.hidden_markov(task.rows, labels=labels, **QUICK)
    assert fit.populations == ("usual", "rare")
    assert_near(fit.realised(), [0.9, 0.1])
    assert fit.realised()["sd"].max() < 0.03
    assert "taken to be a random sample" in fit.report()
    declared = hb.hidden_markov(task.rows, labels=labels, labels_in_shares=True, **QUICK)
    assert_near(declared.summary(), [0.9, 0.1])
    assert abs(declared.shares()[1] - 0.1) < 0.1
    denied = hb.hidden_markov(task.rows, labels=labels, labels_in_shares=False, **QUICK)
    assert "not taken for a random sample" in denied.report()
    in_runs = hb.hidden_markov(task.rows, labels=names.where(names.index < 300), **QUICK)
    assert "not taken for a random sample" in in_runs.report()


@pytest.mark.parametrize(
    ("chances", "length"),
    [([0, 0.5], 1), ([0.02, 0.4], 1), ([0.05, 0.6], 100)],
    ids=["one state", "mostly one state", "episodes"],
)
def test_labels_that_are_picked_for_their_state_bias_nothing(chances, length, rng):
    task = tasks.series("normal", 4000, rng)
    picked = rng.random(4000 // length).repeat(length) < np.take(chances, task.states)
    labels = pd.Series(np.array(["low", "high"])[task.states]).where(picked)
    fit = hb.hidden_markov(task.rows, 2, 8, labels=labels, repair=False, **QUICK)
    fit = fit.reordered([1, 0] if fit.populations[0] == "high" else [0, 1])
    assert "not taken for a random sample" in fit.report()
    assert "among all 4,000" in fit.report()
    assert_near(fit.realised(), np.bincount(task.states) / 4000)
    assert_near(fit.summary(), [2 / 3, 1 / 3])
    assert_near(fit.stationary(), [2 / 3, 1 / 3])
    assert_near(fit.transitions(), tasks.USUAL)
    assert fit.realised()["sd"].max() < 0.025


def test_labels_identify_one_column_at_two_waves(rng):
    states = tasks.paths(tasks.USUAL, 2000, 2, rng, [0.5, 0.5]).ravel()
    rows = pd.DataFrame({"x": tasks.normal(states, rng), "id": np.arange(4000) // 2})
    labels = pd.Series(states).where(rng.random(4000) < 0.1 + 0.3 * states)
    fit = hb.hidden_markov(rows, sequence="id", labels=labels, repair=False, **QUICK)
    assert_near(fit.transitions().sort_index(key=lambda level: level.astype(int)), tasks.USUAL)
    assert fit.transitions()["sd"].max() < 0.06


def test_the_work_is_planned_for_the_moves_that_are_made(rng):
    """Clear states need a sweep for a draw, and rows with no memory a long Hamiltonian path."""
    clear = 10 * tasks.series("normal", 1000, rng).states + rng.normal(size=1000)
    costs = [hb.build_model(x, 2, time=True).definition.cost for x in (clear, rng.random(1000))]
    assert costs[1] > 4 * costs[0]


def test_one_labelled_wave_is_no_random_sample(rng):
    task = tasks.panel("one skewed column, four waves", 200, rng)
    first = task.rows["wave"] == task.rows["wave"].min()
    fit = hb.hidden_markov(task.rows, labels=pd.Series(task.states).where(first), **PANEL, **QUICK)
    assert "not taken for a random sample" in fit.report()


def test_rows_with_no_memory_are_pointed_out(series, rng):
    fits = [hb.hidden_markov(rng.normal(size=400), 2, **QUICK) for _ in range(3)]
    assert sum("No dependence between successive rows" in fit.report() for fit in fits) >= 2
    assert "successive rows" not in series[1].report()


def test_times_given_as_arrays_serve_the_fitted_rows_only(rng):
    rows = tasks.panel("one skewed column, four waves", 200, rng).rows.sample(
        frac=1, random_state=0
    )
    by_name = hb.hidden_markov(rows, 2, **PANEL, **QUICK)
    by_array = hb.hidden_markov(rows["x"], 2, sequence=rows["id"], time=rows["wave"], **QUICK)
    assert by_array.decode(rows["x"]).equals(by_name.decode(rows))
    with pytest.raises(ValueError, match="as an array"):
        by_array.decode(rows["x"][:20])


def test_select_k_finds_the_number_of_states(rng):
    rows = tasks.series("three lognormal states", 2000, rng).rows
    found = hb.select_k(rows, range(1, 5), time=True, random_seed=0, progressbar=False)
    assert found.best >= found.table["bic"].idxmin() == 3
    fit = hb.hidden_markov(rows, 3, found.partition, **QUICK)
    assert_allclose(
        fit.criteria()[["loglik", "bic"]],
        found.table.loc[3, ["loglik", "bic"]].astype(float),
        atol=0.1,
    )
    assert "Recommended" in repr(found)
    assert "rank bound" not in repr(found)
    found.plot()


@pytest.mark.parametrize("in_shares", [False, True])
def test_the_pymc_model_has_the_likelihood_and_its_gradient(in_shares, rng):
    rows = tasks.panel("three items, four waves", 30, rng).rows.drop(index=[0, 6])
    labels = pd.Series([0, 1, 1], rows.index[:3])
    options = PANEL | {"homogeneous": False, "counts": 1 + rows["id"] % 2, "labels": labels}
    model = hb.build_model(rows, 2, sampler="nuts", labels_in_shares=in_shares, **options)
    definition, markov = model.definition, model.definition.label_model
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        assert model.compile_logp(model.observed_RVs)(model.initial_point()) == pytest.approx(
            markov.likelihood(definition.binned).expect(markov.mode(definition))[0]
        )
        point = {name: value + 0.3 for name, value in model.initial_point().items()}
        logp, gradient = model.compile_logp(), model.compile_dlogp()(point)
        steps = {v.name: 1e-6 * rng.normal(size=point[v.name].shape) for v in model.value_vars}
        change = logp({name: point[name] + steps[name] for name in point}) - logp(point)
    assert change == pytest.approx(
        gradient @ np.concatenate([*map(np.ravel, steps.values())]), 1e-3
    )


def test_a_model_that_the_user_samples_gives_a_fit(series):
    task, fit = series
    with hb.build_model(task.rows, 2, fit.setup.partition, time=True) as model:
        trace = pm.sample(
            200, chains=2, cores=1, random_seed=0, quiet=True, compute_convergence_checks=False
        )
    sampled = in_true_order(hb.Fit.from_idata(model, trace), task)
    assert_near(sampled.transitions(), fit.transitions()["mean"])
    assert sampled.check().testable


def calls(fit, rows):
    column, first = next(iter(fit.setup.categories)), fit.populations[0]
    tables = "summary draws shares report methods transitions stationary durations realised"
    tables += " shares_by_time histograms profiles criteria effects linear_combinations covariances"
    plots = "plot_ellipsoids plot_populations plot_profiles plot_priors plot_flows"
    return {name: getattr(fit, name) for name in f"{tables} {plots}".split()} | {
        **{
            name: lambda name=name: repr(getattr(fit, name)())
            for name in ("check", "ellipsoid", "bvm")
        },
        **{
            name: lambda name=name: getattr(fit, name)(rows)
            for name in ("decode", "predict_proba", "plot_states")
        },
        "draw_labels": lambda: fit.draw_labels(rows, 2, random_seed=0),
        "accuracy": lambda: fit.accuracy(population=first),
        "roc": lambda: repr(fit.roc(column, population=first)),
        "rename": lambda: fit.rename({first: "<b>"})._repr_html_(),
        "shares_at": lambda: fit.shares_at(column),
        "outcome": lambda: fit.outcome(rows, np.arange(len(rows))),
        "selection": lambda: [repr(fit.selection), fit.selection.plot()][0],
    }


def attempt(call):
    """The result as text, or None for a refusal."""
    try:
        return str(call())
    except ValueError:
        return None
    finally:
        plt.close("all")


NEVER = {"effects", "shares_at", "outcome", "linear_combinations", "plot_priors", "covariances"}


@pytest.mark.parametrize(
    ("name", "refused"), [("misfit", {"plot_flows"}), ("waves", {"stationary", "durations", "roc"})]
)
def test_every_method_answers_or_refuses_and_a_saved_fit_does_the_same(
    name, refused, request, tmp_path
):
    task, fit = request.getfixturevalue(name)
    found = {name: attempt(call) for name, call in calls(fit, task.rows).items()}
    public = {
        name for name, each in vars(hb.Fit).items() if inspect.isfunction(each) and name[0] != "_"
    }
    assert public - {"save"} <= found.keys()
    assert {name for name, text in found.items() if text is None} == NEVER | refused
    fit.save(tmp_path / "fit.nc")
    assert hb.load(tmp_path / "fit.nc").criteria().equals(fit.criteria())
    fit.save(tmp_path / "fit.nc", data=False)
    for name, call in calls(hb.load(tmp_path / "fit.nc"), task.rows).items():
        assert name == "criteria" or name.startswith("plot") or attempt(call) == found[name], name


def test_a_fit_of_independent_rows_has_no_transitions(normals):
    with pytest.raises(ValueError, match="from `hidden_markov`"):
        hb.fit(normals(200)[0], 2, 4, repair=False, **QUICK).transitions()


def test_the_command(rng, tmp_path, capsys):
    rows, file = tasks.panel("three items, four waves", 200, rng).rows, tmp_path / "rows.csv"
    rows.to_csv(file, index=False)
    outputs = ["--plots", tmp_path, "--memberships", tmp_path / "p.csv", "--json"]
    main(
        [
            *map(
                str,
                ["hidden-markov", file, "-k", 2, "--sequence", "id", "--time", "wave", *outputs],
            )
        ]
    )
    printed = json.loads(capsys.readouterr().out)
    assert_allclose(
        pd.DataFrame(printed["transitions"])["mean"],
        hb.hidden_markov(rows, 2, **PANEL, random_seed=0).transitions()["mean"],
    )
    assert len(printed["shares_by_time"]) == 8
    assert (tmp_path / "states.png").exists()
    assert len(pd.read_csv(tmp_path / "p.csv")) == 800

    series = tasks.series("normal", 300, rng).rows.mask(np.arange(300)[:, None] == 7)
    series.to_csv(file, index=False)
    main([*map(str, ["hidden-markov", file, "-k", 2, "--memberships", tmp_path / "p.csv"])])
    assert "Durations:" in capsys.readouterr().out
    assert len(pd.read_csv(tmp_path / "p.csv")) == 300
