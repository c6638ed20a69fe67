import runpy
from pathlib import Path


def run(name):
    script = runpy.run_path(str(Path(__file__).parents[2] / "models" / f"{name}.py"))
    assert script["idata"]["sample_stats"]["diverging"].mean() < 0.01
    assert script["summary"]["r_hat"].max() < 1.05
    return script["summary"]


def errors_in_sds(summary):
    return (summary["mean"] - summary["truth"]) / summary["sd"]


def test_the_dose_response_model_recovers_its_curve():
    summary = run("covariates")
    assert (summary["sd"] < 0.4 * summary["truth"]).all()
    assert errors_in_sds(summary).abs().max() < 3
