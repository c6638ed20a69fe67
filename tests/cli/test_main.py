import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import histmix_bayes as hb
from histmix_bayes.cli.main import main

RNG = np.random.default_rng(0)
SMALL = RNG.random(300) < 0.3
ROWS = pd.DataFrame(RNG.normal(size=(300, 4)) + 3 * SMALL[:, None], columns=list("abcd")).round(3)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.assign(id=range(300)).to_csv("rows.csv", index=False)
    return tmp_path


@pytest.fixture
def run(capsys):
    def histmix(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return histmix


def test_the_summary_is_printed_and_warnings_go_to_standard_error(run):
    status, out, err = run("fit rows.csv -k 2 --prob 0.9")
    assert status == 0 and "90% corrected" in out and "300 individuals" in out
    assert err.startswith("histmix: warning: Column 'id' is left out: it looks like an identifier")


@pytest.mark.parametrize("choice", ["--columns a b d", "--columns a,b,d", "--exclude c id"])
def test_json_is_the_librarys_result(run, choice):
    report = json.loads(run(f"fit rows.csv -k 2 --json --seed 3 --bins 5 {choice}")[1])
    expected = hb.fit(ROWS[["a", "b", "d"]], 2, bins=5, random_seed=3).summary()
    assert_allclose(pd.DataFrame(report["summary"]).set_index("population"), expected, rtol=1e-9)
    assert (report["columns"], report["n"]) == (["a", "b", "d"], 300)


def test_outputs(run, folder):
    table = ROWS.assign(n=2, kind=np.where(np.arange(300) < 20, np.where(SMALL, "=1", "B"), None))
    table.iloc[25] = None
    table.loc[299, "n"] = 0
    table.to_csv("rows.csv", index=False, sep=";", decimal=",")
    outputs = "--save fit.nc --memberships members.csv --plots plots"
    assert run(f"fit rows.csv -k 2 --counts n --labels kind {outputs}")[0] == 0
    fit, members = hb.load("fit.nc"), pd.read_csv("members.csv", index_col="row")
    assert fit.setup.n_individuals == 596
    assert list(members) == ["p_B", "p_=1"] and list(members.index) == list(range(1, 301))
    assert_allclose(members[:-1], fit.predict_proba(table[:-1]))
    assert members.iloc[-1].isna().all()
    for name in ("shares.png", "populations.png"):
        assert (folder / "plots" / name).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("asked", [False, True])
def test_a_saved_fit_has_its_rows_only_if_asked(run, asked):
    ROWS.assign(age=np.random.default_rng(1).normal(50, 9, 300)).to_csv("rows.csv", index=False)
    assert run("fit rows.csv -k 2 --covariates age --save fit.nc" + " --save-rows" * asked)[0] == 0
    with xr.open_datatree("fit.nc", engine="h5netcdf") as tree:
        assert any(300 in node.sizes.values() for node in tree.subtree) == asked
    assert (hb.load("fit.nc").model is not None) == asked


def test_the_json_is_valid_though_a_column_is_infinite(run):
    ROWS.assign(a=ROWS["a"].mask(ROWS["a"] < -1.5, -np.inf)).to_csv("rows.csv", index=False)
    out = run("fit rows.csv -k 2 --json")[1]
    assert (
        json.loads(out, parse_constant=lambda word: pytest.fail(f"{word} is not JSON."))["n"] == 300
    )


def test_several_samples(run, folder):
    table = ROWS.assign(
        well=np.where(SMALL & (np.arange(300) % 4 > 0) | (np.arange(300) < 60), "B", "A")
    )
    table.to_csv("rows.csv", index=False)
    outputs = "--save fit.nc --memberships members.csv --plots plots"
    status, out, _ = run(f"fit rows.csv -k 2 --by well --json {outputs}")
    fit, summary = hb.load("fit.nc"), pd.DataFrame(json.loads(out)["summary"])
    assert status == 0 and (folder / "plots" / "shares.png").exists()
    shares = summary.set_index(["sample", "population"])["mean"].xs(1, level="population")
    assert_allclose(shares[["A", "B"]], pd.Series(SMALL).groupby(table.well).mean(), atol=0.04)
    assert_allclose(pd.read_csv("members.csv", index_col="row"), fit.predict_proba(table))


@pytest.mark.parametrize(
    ("option", "codes"),
    [
        ("", None),
        ("--missing", []),
        ("--missing -999 NR", ["-999", "NR"]),
        ("--missing a,b=-9 b=99 c=", {"a": ["-9"], "b": ["-9", "99"], "c": [""]}),
    ],
)
def test_codes_reach_the_library_and_ctrl_c_gives_status_130(run, monkeypatch, option, codes):
    def interrupted(*_, missing, **__):
        assert missing == codes
        raise KeyboardInterrupt

    monkeypatch.setattr(hb, "fit", interrupted)
    assert run(f"fit rows.csv -k 2 {option}") == (130, "", "")


def test_a_code_is_refused_in_the_commands_own_terms_and_then_kept_for_prediction(run):
    gappy = ROWS.mask(np.arange(1200).reshape(300, 4) % 9 == 0)
    gappy.to_csv("rows.csv", index=False, na_rep="-999.0")
    assert "as in --missing -999." in run("fit rows.csv -k 2")[2]
    assert run("fit rows.csv -k 2 --missing -999 --save fit.nc --memberships members.csv")[0] == 0
    members = pd.read_csv("members.csv", index_col="row")
    assert_allclose(members, hb.load("fit.nc").predict_proba(gappy))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit rows.csv", "-k"),
        ("fit absent.csv -k 2", "no file absent.csv"),
        ("fit rows.csv -k 1", "at least 2"),
        ("fit rows.csv -k 2 --prob 95", "between 0 and 1"),
        ("fit rows.csv -k 2 --columns a b z", "no column 'z'"),
        ("fit rows.csv -k 2 --exclude c d", "three usable columns"),
        ("fit rows.csv -k 2 --by z", "no column 'z'"),
        ("fit rows.csv -k 2 --counts a", "how many individuals"),
        ("fit rows.csv -k 2 --save absent/fit.nc", "absent is not a folder"),
        ("fit rows.csv -k 2 --save-rows", "needs --save"),
        ("fit rows.csv -k 2 --save out --memberships out", "overwrite another output"),
        ("fit rows.csv -k 2 --save ./rows.csv", "overwrite the input"),
        ("fit rows.csv -k 2 --memberships soft.csv", "overwrite the input"),
        ("fit rows.csv -k 2 --memberships hard.csv", "overwrite the input"),
        ("fit rows.csv -k 2 --plots rows.csv", "not a folder"),
    ],
)
def test_an_error_is_one_line_and_nothing_is_written(run, folder, line, cause):
    (folder / "soft.csv").symlink_to("rows.csv")
    (folder / "hard.csv").hardlink_to("rows.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    status, out, err = run(line)
    assert status != 0 and out == ""
    assert err.startswith("histmix: error: ") and err.count("\n") == 1 and cause in err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_labelled_file(tmp_path, capsys):
    new, old = tmp_path / "new.csv", tmp_path / "old.csv"
    new.write_text("says\n" + "y\n" * 310 + "n\n" * 690)
    rows = ["y,ill"] * 320 + ["n,ill"] * 80 + ["y,well"] * 60 + ["n,well"] * 540
    old.write_text("id,says,is\n" + "".join(f"{i},{row}\n" for i, row in enumerate(rows)))
    command = ["fit", str(new), "--labelled", str(old), "--labels", "is"]
    assert main([*command, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    ill = next(row for row in report["summary"] if row["population"] == "ill")
    assert (report["n_in_shares"], report["columns"]) == (1000, ["says"])
    assert ill["mean"] == pytest.approx((0.31 - 0.1) / 0.7, abs=ill["sd"])
    assert main([*command, "--memberships", str(old)]) == 1
    assert "would overwrite the input" in capsys.readouterr().err


def test_a_dependent_pair_with_priors_has_its_covariances_printed(run):
    (ROWS > 1.5).astype(int).to_csv("tests.csv", index=False)
    line = "prevalence tests.csv --blocks a,b --sensitivity a=18,2 --no-repair"
    assert "Covariances:" in run(line)[1]
    rows = json.loads(run(f"{line} --json")[1])["covariances"]
    assert [(row["first"], row["second"]) for row in rows] == [("a", "b")] * 2
