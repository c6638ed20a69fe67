"""Chains that go on until they have converged, and the padded `omega` of their trace."""

import pickle
import tracemalloc

import numpy as np
import pytest

import histmix_bayes as hb
from histmix_bayes.gibbs.convergence import Convergence
from histmix_bayes.gibbs.step import ThreadedGibbs
from histmix_bayes.storage import netcdf


def test_chains_that_go_on_keep_their_draws_and_the_size_of_the_trace(normals, monkeypatch):
    sample, traces, verdicts = ThreadedGibbs.sample, [], iter([False, True])

    def recorded(*arguments):
        trace = sample(*arguments)
        traces.append(trace["posterior"]["omega"].values)
        return trace

    monkeypatch.setattr(ThreadedGibbs, "sample", recorded)
    monkeypatch.setattr(Convergence, "ok", property(lambda _: next(verdicts, True)))
    hb.fit(normals(500)[0], 2, 4, repair=False, random_seed=0)
    first, second = traces
    assert first.shape == second.shape
    assert np.array_equal(second[:, :250], first[:, 1::2])
    assert not np.isin(second[:, 250:, 0, 0, 0], first[..., 0, 0, 0]).all(axis=1).any()


@pytest.mark.parametrize("show", [True, False])
def test_chains_that_go_on_show_one_bar_and_nothing_else(normals, monkeypatch, capfd, caplog, show):
    verdicts = iter([False, False, True])
    monkeypatch.setattr(Convergence, "ok", property(lambda _: next(verdicts, True)))
    monkeypatch.setattr("histmix_bayes.progress._PATIENCE_SECONDS", 0)
    hb.fit(normals(500)[0], 2, 4, repair=False, random_seed=0, progressbar=show)
    printed = "".join(capfd.readouterr()) + caplog.text
    assert printed.count("Sampling") == show and "Gibbs" not in printed and "tune" not in printed
    assert show or not printed


@pytest.fixture(scope="module")
def ragged(normals):
    rows = normals(1500, d=12)[0]
    rng = np.random.default_rng(1)  # equally frequent places would pass for an identifier
    places = rng.permutation([*range(300), *rng.geometric(0.01, 1200) % 300])
    return rows.assign(place=[f"p{n}" for n in places])


@pytest.fixture(scope="module")
def fit(ragged):
    return hb.fit(ragged, 2, 3, draws=50, repair=False, random_seed=0)


@pytest.mark.parametrize(
    "where",
    [
        {},
        {"column": 12, "draw": 3},
        {"bin": [5, 0, 2], "population": [1, 0]},
        {"bin": slice(9, 1, -2)},
    ],
)
def test_any_part_of_omega_has_the_histograms_and_zeros(fit, where):
    posterior = fit.idata["posterior"]
    whole = np.zeros((4, 50, 2, 13, 300))
    whole[..., :12, :3], whole[..., 12:, :] = posterior["omega_3"], posterior["omega_300"]
    expected = posterior["omega"].copy(data=whole).isel(where)
    assert expected.equals(posterior["omega"].copy().isel(where))
    assert expected.equals(pickle.loads(pickle.dumps(posterior["omega"])).isel(where))


def test_a_fit_does_not_hold_the_padding(ragged, fit):
    tracemalloc.start()
    kept = hb.fit(ragged, 2, 3, draws=500, repair=False, random_seed=0).reordered([1, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < kept.idata["posterior"]["omega"].nbytes


def test_a_file_without_the_padding_gives_the_same_omega(fit, tmp_path, monkeypatch):
    fit.save(tmp_path / "padded.nc")
    monkeypatch.setattr(netcdf, "_MOST_PADDED_BYTES", 0)
    fit.save(tmp_path / "bare.nc")
    omega = fit.idata["posterior"]["omega"]
    padded, bare = ((tmp_path / name).stat().st_size for name in ("padded.nc", "bare.nc"))
    assert padded - bare > 0.99 * omega.nbytes
    assert hb.load(tmp_path / "bare.nc").idata["posterior"]["omega"].equals(omega)


def test_too_many_columns_are_refused(rng):
    with pytest.raises(ValueError, match="10,001 columns are past the limit of 10,000"):
        hb.fit(rng.normal(size=(30, 10_001)), 2)


def test_a_copy_of_omega_can_be_written_to(fit):
    omega = fit.idata["posterior"]["omega"]
    copy = omega.copy()
    copy.values[...] = 7
    assert copy.mean() == 7 and omega.max() <= 1


def test_the_chains_stop_on_the_shares_that_the_verdict_judges(normals, rng, monkeypatch):
    convergence, watched = Convergence.of, []
    monkeypatch.setattr(Convergence, "of", lambda x: watched.append(x) or convergence(x))
    rows = normals(400)[0].assign(age=rng.normal(size=400))
    fit = hb.fit(rows, 2, 4, covariates="age", repair=False, random_seed=0)
    last = next(draws for draws in reversed(watched) if draws.shape[2] > 1)  # with the slopes
    assert np.array_equal(np.sort(last[:, :, 0]), np.sort(fit.idata["posterior"]["theta"]))
