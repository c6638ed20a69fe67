"""Files of every format must load for good. They hold simulated data, and are never rewritten."""

from pathlib import Path

import pymc as pm
import pytest

import histmix_bayes as hb

HERE = Path(__file__).parent
ROW = {"a/b": 2.0, "x": -2.0, "y": 1.5, "z": 0.0, "test": "neg"}


def assert_as_saved(fit, summary, negative_rates, membership):
    assert fit.summary().iloc[0, :4].tolist() == pytest.approx(summary, abs=1e-5)
    rates = fit.histograms(columns=["test"]).query("label == 'neg'")["mean"]
    assert rates.tolist() == pytest.approx(negative_rates, abs=1e-5)
    assert fit.predict_proba(ROW).iloc[0, 0] == pytest.approx(membership, abs=0.002)
    assert fit.check().dependent[0] == ("a/b", "y")
    assert "id (it looks like an identifier)" in repr(fit)


def test_a_repaired_fit_with_its_rows():
    fit = hb.load(HERE / "format_1.nc")
    assert_as_saved(fit, [0.67827, 0.02421, 0.62848, 0.72321], [0.88513, 0.11597], 0.977)
    assert fit.selection.best.n_bins == {"a/b": 6, "x": 6, "y": 6, "z": 6, "test": 2}
    assert fit.repair.candidates.loc["decorrelated columns (one shape)", "leads"]
    again = pm.sample(200, chains=1, model=fit.model, random_seed=0, quiet=True)
    assert again["posterior"]["theta"][0, :, 0].mean() == pytest.approx(0.68, abs=0.02)


def test_a_shared_fit_with_labels_and_a_block():
    fit = hb.load(HERE / "format_1_shared.nc")
    assert_as_saved(fit, [0.68565, 0.02617, 0.63361, 0.73507], [0.87774, 0.13039], 0.998)
    assert (fit.model, fit.populations) == (None, ("well", "ill"))
    assert fit.bvm().mean[0] == pytest.approx(0.67826727)


def test_the_prior_of_a_fit_with_ties_counts_and_labels():
    fit = hb.load(HERE / "format_1_labels.nc")
    expected = [0.74633, 0.03391, 0.67745, 0.81024]
    assert fit.summary().loc["well"].iloc[:4].tolist() == pytest.approx(expected, abs=1e-5)
    assert fit.model.concentrations[:4, 0] == pytest.approx([2, 0.76074499, 0.72206304, 0.76719198])
    assert fit.bvm().cov[0, 0] == pytest.approx(0.00104417, rel=0.01)


def test_a_shared_fit_keeps_its_doubts_and_its_gaussian():
    fit = hb.load(HERE / "format_1_overlap.nc")
    assert "populations 0, 1 cannot be told well from the rest" in fit.notes[1]
    assert [fit.bvm().mean[0], fit.bvm().tv_distance] == pytest.approx([0.88353974, 0.2957])


@pytest.mark.parametrize(
    ("name", "summary", "negative_rates", "membership", "words"),
    [
        (
            "format_2",
            [0.680633, 0.038884, 0.610574, 0.761396],
            [0.882636, 0.180727],
            0.655862,
            "decorrelated columns",
        ),
        (
            "format_2_comparison",
            [0.316327, 0.028784, 0.265384, 0.378183],
            [0.077042, 0.939754],
            0.418664,
            "of sample 'B'",
        ),
        (
            "format_2_verified",
            [0.687671, 0.026141, 0.633132, 0.736951],
            [0.881197, 0.160506],
            0.609121,
            "their values in 'test'",
        ),
    ],
)
def test_format_2(name, summary, negative_rates, membership, words):
    fit = hb.load(HERE / f"{name}.nc")
    assert fit.summary().iloc[0, :4].tolist() == pytest.approx(summary, abs=1e-5)
    rates = fit.histograms(columns=["test"]).query("label == 'neg'")["mean"]
    assert rates.tolist() == pytest.approx(negative_rates, abs=1e-5)
    row = {"a/b": 1.5, "x": -99, "y": 1.5, "test": "neg"}
    assert fit.predict_proba(row).iloc[0, 0] == pytest.approx(membership, abs=0.002)
    assert words in repr(fit) and (fit.model is None) == ("comparison" in name)


@pytest.mark.parametrize("path", sorted(HERE.glob("format_*.nc")), ids=lambda path: path.stem)
def test_an_old_file_is_saved_again_without_change(path, tmp_path):
    fit = hb.load(path)
    fit.save(tmp_path / "again.nc")
    again = hb.load(tmp_path / "again.nc")
    assert (repr(again), repr(again.bvm())) == (repr(fit), repr(fit.bvm()))
    assert again.histograms().equals(fit.histograms())


def test_a_changed_estimate_in_format_1_is_found(tmp_path):
    whole = (HERE / "format_1.nc").read_bytes()
    assert b'"shares":{"array":[[0.678' in whole
    changed = whole.replace(b'"shares":{"array":[[0.678', b'"shares":{"array":[[0.978')
    (tmp_path / "fit.nc").write_bytes(changed)
    with pytest.raises(ValueError, match="damaged"):
        hb.load(tmp_path / "fit.nc")
