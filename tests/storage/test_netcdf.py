import json
import subprocess
import sys
from dataclasses import fields, is_dataclass

import arviz as az
import h5py
import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.datasets import load_breast_cancer

import histmix_bayes as hb
from histmix_bayes.cross_validation.result import BinSelection

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")

RNG = np.random.default_rng(0)
SMALL = RNG.random(600) < 0.3
ROWS = pd.DataFrame(
    {
        "<b>x</b>": np.append(np.inf, RNG.normal(size=599) + 2 * SMALL[1:]),
        "$a_$": RNG.normal(size=600) + 3 * SMALL,
        "a/b": np.where(RNG.random(600) < 0.1 + 0.8 * SMALL, "rosé", "бел"),
        7: RNG.binomial(3, 0.3 + 0.4 * SMALL),
        ("pair", 1): RNG.random(600) < 0.2 + 0.5 * SMALL,
    }
)
ROWS.iloc[::9, 1] = np.nan
QUICK = {"draws": 100, "chains": 2}
CANCER = load_breast_cancer(as_frame=True).data.iloc[:, :10]
CASES = {
    "no seed": (ROWS, {"repair": False}),
    "blocks, counts and labels": (
        ROWS,
        {
            "bins": 4,
            "blocks": [["a/b", 7]],
            "counts": RNG.integers(0, 3, 600),
            "labels": np.where(np.arange(600) < 30, np.where(SMALL, "ill", "well"), None),
            "labels_in_shares": True,
            "weight_prior": 2.0,
            "random_seed": 0,
        },
    ),
    "tied": (hb.simulation.paper_simulation(2).sample(2000, 0), {"tied": True, "random_seed": 0}),
    "repaired": (CANCER, {"random_seed": 0}),
    "samples": (
        ROWS.assign(
            day=pd.to_datetime(["2020-01-01", "2020-07-01"] * 300).tz_localize("Europe/Oslo")
        ),
        {"by": "day", "bins": 4, "random_seed": 0},
    ),
}


@pytest.fixture(scope="module")
def fits():
    return {
        name: (hb.compare if "by" in options else hb.fit)(rows, 2, **QUICK, **options)
        for name, (rows, options) in CASES.items()
    }


@pytest.fixture
def path(fits, tmp_path):
    fits["no seed"].save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def assert_equal(first, second):
    if isinstance(first, BinSelection):  # whose table is completed on first use
        for name in ("best", "used", "table", "decided_by", "reason"):
            assert_equal(getattr(first, name), getattr(second, name))
    elif is_dataclass(first):
        assert type(first) is type(second)
        for field in fields(first):
            assert_equal(getattr(first, field.name), getattr(second, field.name))
    elif isinstance(first, dict):
        assert_equal(tuple(first.items()), tuple(second.items()))
    elif isinstance(first, tuple):
        for pair in zip(first, second, strict=True):
            assert_equal(*pair)
    elif isinstance(first, pd.DataFrame):
        assert_frame_equal(first, second)
    elif isinstance(first, np.ndarray):
        assert_array_equal(first, second, strict=True)
    else:
        assert first == second


@pytest.mark.parametrize("data", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_everything_is_restored(fits, tmp_path, case, data):
    fit, rows = fits[case], CASES[case][0]
    fit.save(tmp_path / "fit.nc", data=data)
    loaded = hb.load(tmp_path / "fit.nc")
    for name in ("setup", "selection", "dependence", "findings", "repair", "margins", "notes"):
        assert_equal(getattr(fit, name), getattr(loaded, name))
    for name in ("summary", "ellipsoid", "bvm", "histograms", "__repr__", "_repr_html_"):
        assert_equal(getattr(fit, name)(), getattr(loaded, name)())
    assert_equal(fit.predict_proba(rows), loaded.predict_proba(rows))
    if data:
        xr.testing.assert_identical(fit.idata, loaded.idata)
        for name in ("binned", "start", "concentrations"):
            assert_equal(
                getattr(fit.model.definition, name), getattr(loaded.model.definition, name)
            )


def test_the_repaired_case_was_repaired(fits):
    assert fits["repaired"].repair is not None


def test_the_restored_model_samples_the_same_draws(fits, path):
    options = {"draws": 20, "chains": 1, "random_seed": 0, "compute_convergence_checks": False}
    first, second = (pm.sample(model=f.model, **options) for f in (fits["no seed"], hb.load(path)))
    assert_array_equal(first["posterior"]["theta"], second["posterior"]["theta"])


def test_a_new_process_gives_the_same_summary_plot_and_predictions(fits, path, tmp_path):
    fit = fits["no seed"]
    ROWS.to_pickle(tmp_path / "rows.pkl")
    script = (
        "import histmix_bayes as hb, pandas as pd; fit = hb.load('fit.nc');"
        "fit.plot_populations()[0].figure.savefig('there.png');"
        "pd.to_pickle((fit.summary(), fit.predict_proba(pd.read_pickle('rows.pkl'))), 'out.pkl')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_equal((fit.summary(), fit.predict_proba(ROWS)), pd.read_pickle(tmp_path / "out.pkl"))
    fit.plot_populations()[0].figure.savefig(tmp_path / "here.png")
    plt.close()
    assert_array_equal(plt.imread(tmp_path / "here.png"), plt.imread(tmp_path / "there.png"))


def test_arviz_opens_the_file(fits, path):
    with az.from_netcdf(path) as idata:
        means = az.summary(idata, var_names="theta", round_to=6)["mean"]
        assert list(idata["posterior"]["column"].values[:3]) == ["<b>x</b>", "$a_$", "a/b"]
    assert means.to_numpy() == pytest.approx(fits["no seed"].shares("posterior"), abs=1e-5)


def test_a_shared_file_holds_nothing_for_each_row(fits, tmp_path):
    fits["tied"].save(tmp_path / "shared.nc", data=False)
    with xr.open_datatree(tmp_path / "shared.nc", engine="h5netcdf") as tree:
        assert not any("row" in node.dims or "cell" in node.dims for node in tree.subtree)
        assert not any(2000 in node.sizes.values() for node in tree.subtree)
    shared = hb.load(tmp_path / "shared.nc")
    assert shared.model is None
    shared.save(tmp_path / "again.nc")
    assert repr(hb.load(tmp_path / "again.nc")) == repr(fits["tied"])


def test_a_full_disk_is_an_error_that_leaves_the_old_file_whole(fits, path):
    resource = pytest.importorskip("resource")
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"fit\.nc"):
            fits["tied"].save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_read_only_file_is_not_replaced(fits, path):
    before = path.read_bytes()
    path.chmod(0o444)
    with pytest.raises(PermissionError, match=r"fit\.nc.*read-only"):
        fits["tied"].save(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("case", ["repaired", "samples"])
def test_a_fit_can_be_pickled_once_its_model_is_in_use(fits, tmp_path, case):
    fit = fits[case]
    start = fit.model.definition.start
    joblib.dump(fit, tmp_path / "fit.pkl")
    again = joblib.load(tmp_path / "fit.pkl")
    assert repr(again) == repr(fit)
    assert_array_equal(again.model.definition.start, start)


@pytest.mark.parametrize("part", [0, 0.001, 0.5, 0.999])
def test_a_truncated_file(path, part):
    path.write_bytes(path.read_bytes()[: int(part * path.stat().st_size)])
    with pytest.raises(ValueError, match="truncated"):
        hb.load(path)


def test_every_variable_has_a_checksum(path):
    whole = path.read_bytes()
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        names = [f"{node.path}/{name}" for node in tree.subtree for name in node.data_vars]
    assert {"/posterior/theta", "/histmix_bayes/model.concentrations"} < set(names)
    for name in names:
        path.write_bytes(whole)
        with h5py.File(path, "r+") as file:
            file[name][...] = file[name][...] == 0
        with pytest.raises(ValueError, match="damaged"):
            hb.load(path)


def test_one_changed_character_of_the_manifest(path):
    whole = path.read_bytes()
    assert whole.count(b'"all":600') == 1
    path.write_bytes(whole.replace(b'"all":600', b'"all":900'))
    with pytest.raises(ValueError, match="damaged"):
        hb.load(path)


def test_foreign_files(fits, tmp_path):
    fits["tied"].idata.to_netcdf(tmp_path / "arviz.nc")
    ROWS.to_csv(tmp_path / "rows.csv")
    for name in ("arviz.nc", "rows.csv"):
        with pytest.raises(ValueError, match="not a saved fit"):
            hb.load(tmp_path / name)
    with pytest.raises(FileNotFoundError):
        hb.load(tmp_path / "absent.nc")


def test_a_newer_file(path):
    with h5py.File(path, "r+") as file:
        file["histmix_bayes"].attrs["format"] = 4
    with pytest.raises(ValueError, match=r"format 4.*Upgrade"):
        hb.load(path)


def test_damage_anywhere_is_found_before_hdf5_reads_the_file(path, monkeypatch):
    whole = path.read_bytes()
    monkeypatch.setattr(xr, "open_datatree", lambda *_, **__: pytest.fail("HDF5 could hang."))
    for start in [0, 1024, *range(2048, len(whole), 4096), len(whole) - 512]:
        damaged = whole[:start] + bytes(512) + whole[start + 512 :]
        if damaged != whole:
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match="damaged: its bytes fail their checksum"):
                hb.load(path)


def test_the_manifest_is_valid_json_though_a_column_is_infinite(path):
    with h5py.File(path) as file:
        manifest = file["histmix_bayes"].attrs["manifest"]
    json.loads(manifest, parse_constant=lambda word: pytest.fail(f"{word} is not JSON."))
    assert hb.load(path).setup.partition.coordinates[0].edges[-1] == np.inf


def test_a_bin_number_beyond_its_histogram_never_reaches_the_kernels(path):
    fit = hb.load(path)
    fit.definition.binned.codes[0, 0] = 30_000
    fit.save(path)
    with pytest.raises(ValueError, match="codes do not suit"):
        hb.load(path)
