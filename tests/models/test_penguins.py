import runpy
from pathlib import Path

import pytest

MODELS = Path(__file__).parents[2] / "models"
TRUTH = [152 / 344, 124 / 344, 68 / 344]


def test_the_demo_finds_the_species_shares(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo = runpy.run_path(str(MODELS / "demo.py"))
    assert demo["table"]["mean"].to_numpy() == pytest.approx(TRUTH, abs=0.05)
    assert demo["region"].contains(TRUTH)
    assert (tmp_path / "output" / "penguins.png").stat().st_size > 10_000


def test_the_plain_model_comes_close_and_reports_dependence():
    fit = runpy.run_path(str(MODELS / "penguins.py"))["fit"]
    assert fit.summary()["mean"].to_numpy() == pytest.approx(TRUTH, abs=0.1)
    assert not fit.check().ok
