import itertools

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key
from scipy import stats

import histmix_bayes as hb
from histmix_bayes.model import row_logp

LEVELS = (2, 3, 3)
CELLS = np.array(list(itertools.product(*map(range, LEVELS))))
WEIGHTS = np.array([0.3, 0.7])
OMEGA = np.array(
    [
        [[0.9, 0.1, 0.0], [0.6, 0.4, 0.0], [0.2, 0.3, 0.5]],
        [[0.2, 0.8, 0.0], [0.1, 0.2, 0.7], [0.0, 0.9, 0.1]],
    ]
)


@pytest.fixture(autouse=True)
def no_compilation():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def chance(row, weights=WEIGHTS, omega=OMEGA):
    """Sums over populations, and over every cell that agrees with the row's known values."""
    cells = [cell for cell in CELLS if ((cell == row) | (np.array(row) < 0)).all()]
    return sum(w * own[range(3), cell].prod() for cell in cells for w, own in zip(weights, omega))  # noqa: B905


def logp(value, weights=WEIGHTS, omega=OMEGA, counts=1.0):
    return pm.logp(hb.HistogramMixture.dist(weights, omega, counts), np.asarray(value)).eval()


def test_logp_is_the_brute_force_sum_with_every_pattern_of_gaps():
    rows = list(itertools.product(*(range(-1, n) for n in LEVELS)))
    np.testing.assert_allclose(np.exp(logp(rows)), [chance(row) for row in rows], atol=1e-14)
    assert np.exp(logp(CELLS)).sum() == pytest.approx(1)


def test_weights_and_counts_may_differ_by_row_and_broadcast():
    rng = np.random.default_rng(0)
    weights, counts = rng.dirichlet([1, 1], len(CELLS)), rng.integers(0, 4, len(CELLS))
    possible = np.array([chance(*pair) for pair in zip(CELLS, weights, strict=True)])
    expected = counts * np.log(np.where(counts > 0, possible, 1) + 1e-300)
    expected[(possible == 0) & (counts > 0)] = -np.inf
    np.testing.assert_allclose(logp(CELLS, weights, counts=counts), expected)
    for one_row in (CELLS[1], CELLS[1:2]):
        np.testing.assert_allclose(
            np.exp(logp(one_row, weights)), [chance(CELLS[1], w) for w in weights]
        )
    np.testing.assert_allclose(logp(CELLS.reshape(2, 9, 3)), logp(CELLS).reshape(2, 9))
    assert logp(CELLS[1]).shape == ()


def test_impossible_values_and_parameters_have_no_probability():
    assert (logp([[2, 0, 0], [0, 3, 0], [0, 2, 0]]) == -np.inf).all()
    assert logp([[0, 0, 0]], pytensor.shared(2 * WEIGHTS)) == -np.inf
    assert logp([[0, 0, 0]], pytensor.shared(np.array([1.2, -0.2]))) == -np.inf
    assert logp([[0, 0, 0]], omega=pytensor.shared(2 * OMEGA)) == -np.inf


def test_very_wide_rows_do_not_underflow_even_in_an_unlikely_population():
    omega = np.repeat([[[0.9, 0.1]], [[0.1, 0.9]]], 3000, axis=1)
    rows = np.array([[0] * 3000, [0, 1] * 1500, [0] * 3000])
    weights = np.array([WEIGHTS, WEIGHTS, [0, 1]])
    expected = [np.log(0.3) + 3000 * np.log(0.9), 1500 * np.log(0.09), 3000 * np.log(0.1)]
    np.testing.assert_allclose(logp(rows, weights, omega), expected)


@pytest.mark.parametrize(("mode", "n_weights"), [("FAST_COMPILE", 1), ("NUMBA", 4)])
def test_the_gradient_is_that_of_the_brute_force_sum(mode, n_weights):
    rng = np.random.default_rng(1)
    rows, counts = np.array([[0, 1, 2], [1, -1, 0], [-1, 2, 1], [0, 0, -1]]), np.arange(1.0, 5)
    weights = rng.dirichlet([2, 2], n_weights)
    omega = OMEGA + 0.1 * (np.arange(3) < np.array(LEVELS)[:, None])
    omega /= omega.sum(axis=2, keepdims=True)
    inputs = [pt.dmatrix(), pt.dtensor3()]
    total = pm.logp(hb.HistogramMixture.dist(*inputs, counts), rows).sum()
    gradients = pytensor.function(inputs, pt.grad(total, inputs), mode=mode)(weights, omega)

    def along(step, directions):
        own = np.broadcast_to(weights + step * directions[0], (4, 2))
        moved = omega + step * directions[1]
        return counts @ np.log([chance(*pair, moved) for pair in zip(rows, own, strict=True)])

    for _ in range(5):
        other = omega * rng.exponential(size=omega.shape)
        other /= other.sum(axis=2, keepdims=True)
        directions = rng.dirichlet([1, 1], n_weights) - weights, other - omega
        slope = sum((g * d).sum() for g, d in zip(gradients, directions, strict=True))
        assert slope == pytest.approx((along(1e-6, directions) - along(-1e-6, directions)) / 2e-6)


def test_random_rows_follow_each_rows_own_mixture():
    weights = np.array([WEIGHTS, [1.0, 0.0]])
    draws = pm.draw(hb.HistogramMixture.dist(weights, OMEGA, size=(20_000, 2)), random_seed=0)
    assert (draws % 1 == 0).all()
    assert draws.shape == (20_000, 2, 3)
    for own, rows in zip(weights, draws.swapaxes(0, 1), strict=True):
        seen = np.bincount(np.ravel_multi_index(rows.T.astype(int), LEVELS), minlength=len(CELLS))
        expected = 20_000 * np.array([chance(cell, own) for cell in CELLS])
        assert not seen[expected == 0].any()
        assert stats.chisquare(seen[expected > 0], expected[expected > 0]).pvalue > 1e-5
    assert pm.draw(hb.HistogramMixture.dist(weights, OMEGA)).shape == (2, 3)
    assert pm.draw(hb.HistogramMixture.dist(WEIGHTS, OMEGA)).shape == (3,)


@pytest.mark.parametrize(
    "observed",
    [
        [[0, -1, 1], [1, 1, -7]],
        pd.DataFrame([[0, np.nan, 1], [1, 1, np.nan]]),
        pd.DataFrame([[0, None, 1], [1, 1, None]], dtype="Int64"),
        np.ma.masked_equal([[0, 9, 1], [1, 1, 9]], 9),
    ],
)
def test_missing_observations_are_integrated_out_and_not_imputed(observed):
    with pm.Model() as model:
        hb.HistogramMixture("bins", WEIGHTS, OMEGA, observed=observed)
    assert not model.free_RVs
    assert np.exp(model.logp().eval()) == pytest.approx(chance([0, -1, 1]) * chance([1, 1, -1]))


@pytest.mark.parametrize(
    ("arguments", "observed", "message"),
    [
        ((WEIGHTS, OMEGA), [[0.5, 1, 1]], "bin numbers"),
        ((WEIGHTS, OMEGA), [[65536, 1, 1]], "bin numbers"),
        (([0.3, 0.3], OMEGA), CELLS, "weights must be non-negative"),
        ((WEIGHTS, OMEGA.swapaxes(1, 2)), CELLS, "omega must be non-negative"),
        (([0.3, 0.3, 0.4], OMEGA), CELLS, "3 populations"),
        ((WEIGHTS, OMEGA[0]), CELLS, "k, columns, bins"),
        ((WEIGHTS, OMEGA, -1), CELLS, "counts"),
    ],
)
def test_bad_arguments_are_refused(arguments, observed, message):
    with pm.Model(), pytest.raises(ValueError, match=message):
        hb.HistogramMixture("bins", *arguments, observed=observed)


@pytest.mark.parametrize("wrap", [list, np.array, pd.DataFrame, pt.as_tensor, pytensor.shared])
def test_logp_takes_nan_as_missing_and_refuses_measurements(wrap):
    def of(row):
        return pm.logp(hb.HistogramMixture.dist(WEIGHTS, OMEGA), wrap(np.array([row]))).eval()

    assert np.exp(of([0, np.nan, 1])) == pytest.approx(chance([0, -1, 1]))
    assert of([0, 2.0**32, 1]) == of([0, np.inf, 1]) == -np.inf
    for measurement in (0.5, -0.5):
        with pytest.raises(ValueError, match="bin numbers"):
            of([0, measurement, 1])


@pytest.mark.parametrize("mode", ["FAST_COMPILE", "NUMBA"])
def test_measurements_in_a_data_container_are_refused_whenever_they_are_set(mode):
    with pm.Model() as model:
        with pytest.raises(ValueError, match="bin numbers"):
            hb.HistogramMixture("raw", WEIGHTS, OMEGA, observed=pm.Data("x", [[0.5, 1, 1]]))
        rows = pm.Data("rows", [[0.0, -1, 1]])
        assert hb.HistogramMixture("bins", WEIGHTS, OMEGA, observed=rows).dtype == "int32"
        total = model.compile_logp(mode=mode)
        assert np.exp(total({})) == pytest.approx(chance([0, -1, 1]))
        pm.set_data({"rows": [[0.5, 1, 1]]})
        with pytest.raises(ValueError, match="bin numbers"):
            total({})


def test_pytensors_cache_key_follows_the_source(monkeypatch, tmp_path):
    node = pm.logp(hb.HistogramMixture.dist(WEIGHTS, OMEGA), CELLS).owner
    before = numba_funcify_and_cache_key(row_logp.RowLogp(), node)[1]
    (tmp_path / "newer.py").write_text("another version")
    monkeypatch.setattr(row_logp, "__file__", tmp_path / "newer.py")
    assert numba_funcify_and_cache_key(row_logp.RowLogp(), node)[1] != before


def test_shapes_that_disagree_at_run_time_are_refused():
    with pytest.raises(ValueError, match="shapes disagree"):
        logp(CELLS, pytensor.shared(np.full((5, 2), 0.5)))


def test_bin_data_gives_a_model_that_starts_at_the_mode_with_ragged_and_tied_columns():
    data = hb.simulation.paper_simulation(1).sample(400, 0)
    data["high"] = np.where(np.arange(400) % 3 > 0, "yes", "no")
    data.loc[5, "x1"] = np.nan
    binned = hb.bin_data(data, 2, bins=4, tied=["x0", "x1"])
    assert binned.codes.shape == (400, 4)
    assert binned.codes[5, 1] == -1
    inner = binned.partition.edges["x2"][1:-1]
    assert (binned.codes[:, 2] == np.digitize(data["x2"], inner)).all()
    assert binned.theta == pytest.approx([0.7, 0.3], abs=0.06)
    with pm.Model() as model:
        omega = binned.add_histograms()
    value = model.replace_rvs_by_values([omega])[0]
    start = model.compile_fn(value, mode="FAST_COMPILE")(model.initial_point())
    np.testing.assert_allclose(start, binned.omega)
    assert (start[:, 0] == start[:, 1]).all()
    assert not start[:, 3, 2:].any()
