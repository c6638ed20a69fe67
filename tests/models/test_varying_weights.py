import runpy
from pathlib import Path

import numpy as np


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


def test_the_hierarchical_model_recovers_the_mean_the_spread_and_each_site():
    summary = run("sites")
    common, sites = summary.iloc[:2], summary.iloc[2:]
    assert common["sd"].max() < 0.2
    assert errors_in_sds(common).abs().max() < 3
    assert sites["sd"].median() < 0.04
    assert abs(np.sqrt((errors_in_sds(sites) ** 2).mean()) - 1) < 3 / np.sqrt(2 * len(sites))
