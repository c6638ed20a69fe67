import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import histmix_bayes as hb
from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.cutting import cut
from histmix_bayes.goodness_of_fit.constants import SIMULATIONS
from histmix_bayes.goodness_of_fit.independence import check_fit
from histmix_bayes.kernels.pairs import pearson_sums
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.pipeline.mode import search
from histmix_bayes.reading.frames import read_table


def check(frame, seed=0, bins=6, counts=None, **grouping):
    rng, table = np.random.default_rng(seed), read_table(frame, counts=counts)
    binned = Binned.of(table, cut(table, bins, **grouping), 2)
    return check_fit(binned, search(binned, Prior(), rng)[0].start, rng)


def test_false_alarms_are_rare_and_simulation_stops_early(normals):
    checks = [check(normals(300, seed=seed)[0], seed) for seed in range(200)]
    assert sum(not c.ok for c in checks) <= 7  # 1.2%, and three standard errors
    assert np.median([c.n_simulations for c in checks]) < SIMULATIONS / 10
    assert all(c.dependent == [] for c in checks if c.ok)


def test_a_correlated_pair_is_named_first(normals):
    found = check(normals(1000, rho=0.5)[0])
    assert not found.ok
    assert found.dependent[0] == ("x0", "x1")
    assert "x0 and x1" in repr(found)


def test_dependence_without_correlation_is_seen(normals):
    frame, labels = normals(1000)
    noise = frame - 2 * labels[:, None]
    frame["x3"] = noise["x2"].abs() + 0.6 * noise["x3"] + 2 * labels
    assert check(frame).dependent[0] == ("x2", "x3")


def test_correlations_of_opposite_sign_do_not_cancel(normals):
    frame, labels = normals(1000, rho=0.4, gap=0.0)
    frame["x1"] *= np.where(labels, -1, 1)
    assert check(frame + 2 * labels[:, None]).dependent[0] == ("x0", "x1")


def test_weak_dependence_of_all_pairs_is_seen_in_many_rows(normals):
    assert not check(normals(30_000, rho=0.05, joined=4)[0]).ok


def test_a_block_is_excused_and_its_members_are_still_checked(normals):
    assert check(normals(2000, rho=0.6, d=5)[0], blocks=[["x0", "x1"]]).ok
    found = check(normals(2000, rho=0.6, d=5)[0], blocks=[["x1", "x2"]])
    assert found.dependent[0] == ("x0", "x1")


def test_values_missing_at_random_raise_no_alarm(normals):
    def alarm(seed):
        frame = normals(3000, seed=seed)[0]
        frame.loc[frame["x0"] > 1, "x1"] = np.nan
        frame.loc[frame["x0"] < -0.5, "x2"] = np.nan
        return not check(frame, seed).ok

    assert sum(alarm(seed) for seed in range(20)) <= 2


def test_a_wrong_tie_is_not_dependence(normals):
    frame = normals(2000)[0]
    assert check(frame.assign(x0=frame["x0"] + 0.7), tied=True).ok


def test_exact_counts_of_a_billion_pass_and_slightly_dependent_ones_fail():
    cells = np.indices((2,) * 5).reshape(5, -1).T
    exact = sum(
        share * np.where(cells, p, 1 - p).prod(axis=1) for share, p in [(0.3, 0.8), (0.7, 0.25)]
    )
    assert check(cells, counts=np.round(1e9 * exact).astype(int)).ok
    tilted = exact * np.where(cells[:, 0] == cells[:, 1], 1.002, 1)
    assert not check(cells, counts=np.round(1e9 * tilted).astype(int)).ok


def test_any_pair_of_a_wide_table_is_found(normals):
    frame = normals(400, rho=0.7, d=150, gap=0.5)[0]
    frame = frame[[*frame.columns[2:], "x0", "x1"]]
    assert check(frame, bins=4).dependent[0] == ("x0", "x1")


@pytest.mark.parametrize("names", [["$a_", "$b$", "c", "d"], [3, 2, 1, 0]])
def test_the_plot_names_the_columns_as_typed(normals, names):
    found = check(pd.DataFrame(normals(500, rho=0.6)[0].to_numpy(), columns=names))
    assert found.dependent[0] == (names[0], names[1])
    ax = found.plot(Figure().subplots())
    ax.figure.draw_without_rendering()
    assert [tick.get_text() for tick in ax.get_xticklabels()] == [str(n) for n in names[:-1]]


def test_columns_of_noise_raise_no_false_alarms():
    """The best optimum of such a table often fits the noise, and misses the populations."""
    alarms = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        data = rng.normal(size=(300, 63))
        data[:, :3] += 2.5 * (rng.random((300, 1)) < 0.2)
        with warnings.catch_warnings(action="ignore"):
            alarms += not hb.fit(data, 2, 6, draws=10, random_seed=seed).check().ok
    assert alarms <= stats.binom(6, 0.012).isf(1e-4)


@pytest.mark.parametrize("k", [2, 5])
def test_pearson_sums_are_those_of_each_rows_deviations(k, rng):
    firsts, n = np.array([0, 2, 5, 9]), 200
    groups = np.where(rng.random((n, 3)) < 0.2, -1, rng.integers(firsts[:-1], firsts[1:], (n, 3)))
    weights, chances = rng.random((n, k)), rng.random((9, k))
    found = pearson_sums(groups, firsts, weights, chances, 0.5)
    deviations = (groups[..., None] == np.arange(9)).any(axis=1)[..., None] - chances
    for a, b in ((0, 1), (0, 2), (1, 2)):
        x, y = slice(*firsts[a : a + 2]), slice(*firsts[b : b + 2])
        both = weights * (groups[:, [a, b]] >= 0).all(axis=1, keepdims=True)
        residual = np.einsum("ij,ixj,iyj->xy", both, deviations[:, x], deviations[:, y])
        mean = np.einsum("ij,xj,yj->xy", both, chances[x], chances[y])
        sums = (residual**2 / (mean + 0.5)).sum(), (mean / (mean + 0.5)).sum()
        assert found[:, a, b] == pytest.approx(sums)
