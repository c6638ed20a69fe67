"""Each kind of input that trips users, through the public functions."""

import numpy as np
import pandas as pd
import polars as pl
import pymc as pm
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.special import logsumexp

import histmix_bayes as hb
from histmix_bayes.kernels.em import run_em
from histmix_bayes.limits import MAX_BINS, MAX_POPULATIONS

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")

SIMULATION = hb.simulation.paper_simulation(3)
BASE = SIMULATION.sample(500, 1).set_axis(["a", "b", "c"], axis=1)
GAPPY = BASE.mask(np.random.default_rng(0).random(BASE.shape) < 0.2)
GAPPY.iloc[7] = np.nan


def fit(data, k=2, bins=6, **options):
    return hb.fit(data, k, bins, **{"draws": 250, "chains": 2, "random_seed": 0} | options)


def assert_same(first, second):
    assert_frame_equal(first.summary(), second.summary())


def answers(levels, n, seed=0):
    """Codes from 0; population 0, with weight 0.65, favours the low ones."""
    rng = np.random.default_rng(seed)
    chance = np.where(rng.random(n) < 0.65, 0.2, 0.8)
    return pd.DataFrame({f"q{c}": rng.binomial(m - 1, chance) for c, m in enumerate(levels)})


@pytest.fixture(scope="module")
def base():
    return fit(BASE)


@pytest.fixture(scope="module")
def gappy():
    return fit(GAPPY)


@pytest.mark.parametrize("spelling", [None, pd.NA])
def test_every_spelling_of_missing_gives_one_fit(gappy, spelling):
    assert_same(fit(GAPPY.astype(object).where(GAPPY.notna(), spelling)), gappy)


def test_missing_cells_are_integrated_out():
    best = hb.mle(GAPPY, 2, bins=4)
    assert best.omega.shape == (2, 3, 4)
    log_joint = np.tile(np.log(best.theta), (len(GAPPY), 1))
    for c, (name, edges) in enumerate(best.partition.edges.items()):
        seen = GAPPY[name].notna().to_numpy()
        bins = np.digitize(GAPPY[name][seen], edges[1:-1])
        log_joint[seen] += np.log(best.omega[:, c, bins].T + 1e-300)
    assert best.loglik == pytest.approx(logsumexp(log_joint, axis=1).sum())


def test_no_row_is_dropped_and_an_empty_one_is_predicted_as_the_weights(gappy):
    members = gappy.predict_proba(GAPPY)
    assert gappy.setup.n_individuals == len(members) == 500
    assert_allclose(members.iloc[7], gappy.summary()["mean"], atol=1e-9)


def test_values_missing_at_random_do_not_bias_the_shares():
    rows = SIMULATION.sample(20_000, 2).to_numpy(copy=True)
    rows[(rows[:, 0] > 0.5) & (np.arange(len(rows)) % 4 > 0), 1] = np.nan
    share = fit(rows).summary().iloc[0]
    assert abs(share["mean"] - 0.7) < 3.5 * share["sd"] < 0.06
    complete_rows = hb.mle(rows[~np.isnan(rows[:, 1])], 2)
    assert abs(complete_rows.theta[0] - 0.7) > 0.1


def test_output_is_aligned_with_a_shuffled_index(base):
    named = BASE.set_axis([f"row {i}" for i in range(500)])
    shuffled = named.sample(frac=1, random_state=0)
    members = fit(shuffled).predict_proba(shuffled)
    assert members.index.equals(shuffled.index)
    assert_frame_equal(members.loc[named.index], base.predict_proba(named))
    assert base.draw_labels(shuffled, 2).index.equals(shuffled.index)


def test_polars_frames_and_arrays_give_the_same_fit(base):
    assert_same(fit(pl.from_pandas(BASE)), base)
    assert_same(fit(BASE.to_numpy()), base)


def test_counts_give_the_answer_of_the_expanded_rows():
    rows = GAPPY.round(1)
    patterns = rows.value_counts(dropna=False).reset_index()
    patterns.loc[len(patterns)] = [-50.0, 50.0, 0.123, 0]
    counted, expanded = fit(patterns, bins="auto", counts="count"), fit(rows, bins="auto")
    for name, edges in expanded.setup.partition.edges.items():
        assert_array_equal(counted.setup.partition.edges[name], edges)
    assert_same(counted, expanded)
    assert_frame_equal(counted.selection.table, expanded.selection.table)
    assert counted.check().excess == expanded.check().excess
    assert hb.mle(patterns, 2, counts="count").bic == pytest.approx(hb.mle(rows, 2).bic)


@pytest.mark.parametrize("weight", [0.5, -1])
def test_survey_weights_are_refused(weight):
    with pytest.raises(ValueError, match="how many individuals each row stands for"):
        fit(BASE, counts=np.append(np.ones(499), weight))


def test_ragged_levels():
    rows = answers([4, 3, 2], 2000)
    best, ragged = hb.mle(rows, 2), fit(rows, bin_prior=1.0)
    assert best.n_parameters == 13
    omega = ragged.idata["posterior"]["omega"].values
    assert not omega[..., 1, 3:].any() and not omega[..., 2, 2:].any()
    assert_allclose(omega.sum(axis=-1), 1)
    padded = np.pad(best.omega, [(0, 0), (0, 0), (0, 3)])
    information = hb.efficient_information(best.theta, padded)
    assert best.cov[0, 0] == pytest.approx(1 / (2000 * information[0, 0]), rel=1e-3)


def test_the_coding_of_categories_does_not_change_the_fit():
    codes = answers([3, 3, 2, 2], 400)
    recoded = pd.DataFrame(
        {
            "q0": codes.q0.map({0: "never", 1: "at times", 2: "often"}),
            "q1": pd.Categorical(codes.q1.map({0: 30, 1: 10, 2: 20})),
            "q2": codes.q2 == 0,
            "q3": 7 * codes.q3 + 1,
        }
    )
    first, second = fit(codes, draws=1000), fit(recoded, draws=1000)
    error = first.summary()["sd"][0] / np.sqrt(200)  # generous for the corrected draws
    assert_allclose(second.shares(), first.shares(), atol=4 * error)
    # A membership has a posterior sd of at most 0.2 here, and averages some 200 effective draws.
    margin = 4.5 * 0.2 * np.sqrt(2 / 200)
    assert_allclose(second.predict_proba(recoded), first.predict_proba(codes), atol=margin)


def test_an_atom_gets_its_own_bin_and_the_bins_used_are_reported():
    tied = BASE.assign(a=BASE.a.where(BASE.a.rank() > 400, 0), b=np.ceil(5 * BASE.b))
    result = fit(tied, bins=8)
    edges, used = result.setup.partition.edges["a"], result.setup.partition.n_bins
    assert np.histogram(tied.a, edges)[0][0] == 400
    assert used["a"] == len(edges) - 1 < 8 and (used["b"], used["c"]) == (5, 8)
    assert f"a ({used['a']}), b (5), c (8)" in repr(result)


def test_useless_columns_have_no_influence_and_are_named(base):
    cluttered = BASE.assign(
        flat=1, void=None, id=range(500), day=pd.date_range("2020", periods=500), twin=BASE.a
    )
    with pytest.warns(hb.TableWarning) as caught:
        result = fit(cluttered)
    assert_same(result, base)
    for name in ["flat", "void", "id", "day", "twin"]:
        assert f"{name!r} is left out" in str(caught[0].message)
        assert f"{name} (it " in repr(result)
    with pytest.raises(ValueError, match="three usable columns"):
        fit(cluttered.drop(columns="b"))


def test_numbers_as_text(base):
    text = BASE.map(repr)
    assert_same(fit(text.assign(b=text.b.str.replace(".", ","))), base)
    with pytest.raises(ValueError, match=r"Column 'c'.*'<0\.1'"):
        fit(text.assign(c=text.c.where(BASE.c >= 0.1, "<0.1")))


def test_extremes_and_a_change_of_scale_give_the_same_fit():
    wild = BASE.assign(b=np.log(BASE.b), c=np.tan(np.pi * (BASE.c - 0.5)))
    wild.loc[BASE.a.nlargest(3).index, "a"] = [np.inf, 1e300, 1e299]
    wild.loc[BASE.a.idxmin(), "a"] = -np.inf
    assert_same(fit(wild, bins="auto", repair=False), fit(BASE, bins="auto", repair=False))


def test_new_rows():
    rows = BASE.assign(sex=np.where(answers([2], 500).q0, "f", "m"))
    result = fit(rows)
    new = rows.head(4).assign(a=[rows.a.min(), -9, rows.a.max(), np.inf], b=0.5, c=0.5, sex="f")
    members = result.predict_proba(new).to_numpy()
    assert_array_equal(members[[0, 2]], members[[1, 3]])
    assert members[0, 0] < members[2, 0]
    with pytest.raises(ValueError, match="'sex' holds the category 'x'"):
        result.predict_proba(new.assign(sex="x"))
    with pytest.raises(ValueError, match="no column 'b'"):
        result.predict_proba(new.drop(columns="b"))


def test_the_fitted_table_names_its_samples_as_it_did():
    options = {"by": "arm", "draws": 100, "chains": 2, "repair": False, "random_seed": 0}
    rows = BASE.assign(arm=["A ", "B"] * 250)
    result = hb.compare(rows, 2, 4, **options)
    trimmed = rows.assign(arm=rows.arm.str.strip())
    assert_frame_equal(result.predict_proba(rows), result.predict_proba(trimmed))
    days = pd.date_range("2024", periods=2, tz="Asia/Tokyo")
    timed = BASE.assign(arm=days[np.arange(500) % 2])
    in_time = hb.compare(timed, 2, 4, **options)
    assert_frame_equal(in_time.difference(*days), result.difference("A", "B"))
    assert_frame_equal(in_time.predict_proba(timed), result.predict_proba(rows))


def test_every_seed_finds_the_best_of_many_optima():
    # Like blood cells: a large type that drifts along all markers, and three small types.
    rng = np.random.default_rng(0)
    kinds = rng.choice(4, 6000, p=[0.6, 0.2, 0.1, 0.1])
    drift = 0.6 * rng.normal(size=(6000, 1)) * (kinds == 0)[:, None]
    cells = 5 * np.eye(4)[kinds] + rng.normal(size=(6000, 4)) + drift
    fits = [hb.mle(cells, 4, random_seed=seed) for seed in range(4)]
    logliks = [each.loglik for each in fits]
    assert np.ptp(logliks) < 1
    layout = fits[0].cells.layout
    starts = [layout.normalise(rng.gamma(1, size=(layout.n_rows, 4))) for _ in range(12)]
    reached = np.array([run_em(fits[0].cells, start).objective for start in starts])
    assert min(logliks) > reached.max() - 1 and (reached < min(logliks) - 10).sum() >= 3


@pytest.mark.parametrize(("n", "apart"), [(20, 2), (300, 0)], ids=["18 + 2", "one population"])
def test_a_tiny_population(n, apart):
    rows = np.random.default_rng(0).normal(size=(n, 3)) + 4 * (np.arange(n) < apart)[:, None]
    with pytest.warns(hb.FitWarning) as caught:
        result = hb.fit(rows, 2, random_seed=0)
    assert any("not determined" in str(warning.message) for warning in caught)
    assert "not determined" in repr(result)
    summary = result.summary()
    assert ((summary.lower >= 0) & (summary.upper <= 1)).all()
    assert (summary.upper - summary.lower > 0.25).all()
    assert np.isfinite(result.bvm().cov).all() and np.isfinite(result.ellipsoid().radius)


def test_not_identified():
    for columns in (["a"], ["a", "b"]):
        with pytest.raises(ValueError, match=r"three.*different shares fit the data equally well"):
            fit(BASE[columns])
    with pytest.raises(ValueError, match=r"11 parameters.*7 free cells"):
        fit(answers([2, 2, 2], 500), k=3)
    assert hb.mle(BASE.head(12), 2, bins=4).n_parameters > 12  # few rows are no reason


def test_chains_with_opposite_labels_agree():
    rows = np.random.default_rng(0).normal(size=(600, 3)) + 2.5 * (np.arange(600) % 2)[:, None]
    with hb.build_model(rows, 2, bins=4) as model:
        start = model.initial_point()
        mirrored = {name: value[::-1].copy() for name, value in start.items()}
        idata = pm.sample(500, chains=2, cores=1, initvals=[start, mirrored], random_seed=0)
    lowest_bin = idata["posterior"]["omega"].values[:, :, 0, 0, 0].mean(axis=1)
    assert np.ptp(lowest_bin) > 0.4  # the chains really are mirrored
    result = hb.Fit.from_idata(model, idata)
    summary = result.summary()
    assert (summary.r_hat < 1.02).all()
    assert ((summary.lower < 0.5) & (summary.upper > 0.5)).all()
    assert np.ptp(result.idata["posterior"]["omega"].values.mean(axis=1), axis=0).max() < 0.02


def test_many_rows_store_nothing_for_each_row():
    result = fit(SIMULATION.sample(10**6, 0), bins=8)
    assert result.idata.nbytes < 10**6
    share = result.summary().iloc[0]
    assert abs(share["mean"] - 0.7) < 4 * share["sd"] < 0.005


def test_many_columns_do_not_underflow():
    small = np.arange(200) < 60
    rows = np.random.default_rng(0).normal(size=(200, 1000)) + 0.7 * small[:, None]
    result = fit(rows, bins=4, draws=100)
    assert hb.mle(rows, 2, bins=4, n_starts=4).loglik / 200 < np.log(np.finfo(float).tiny)
    assert_allclose(result.shares(), [0.7, 0.3], atol=0.02)
    assert_allclose(result.predict_proba(rows)[1], small, atol=1e-6)


def test_sparse_priors_give_finite_draws():
    result = fit(BASE, bins=np.linspace(-1, 2, 19), bin_prior=0.01)
    assert np.isfinite(result.idata["posterior"]["omega"]).all()
    assert np.isfinite(result.summary()).all(axis=None)
    assert np.isfinite(result.predict_proba(BASE - 1)).all(axis=None)


def test_seeds(base):
    assert_same(fit(BASE), base)
    theta = base.idata["posterior"]["theta"].values
    assert not np.isin(theta[0], theta[1]).any()
    assert not np.isin(fit(BASE, random_seed=1).draws("posterior"), theta).any()


@pytest.mark.parametrize(
    "options",
    [{"k": MAX_POPULATIONS + 1}, {"bins": MAX_BINS + 1}, {"draws": 10**9}],
    ids=["k", "bins", "trace"],
)
def test_limits(options):
    with pytest.raises(ValueError, match="limit"):
        fit(BASE, **options)


def test_the_most_bins_are_accepted():
    best = hb.mle(SIMULATION.sample(3 * MAX_BINS, 0), 2, bins=MAX_BINS, n_starts=1)
    assert best.omega.shape == (2, 3, MAX_BINS)
