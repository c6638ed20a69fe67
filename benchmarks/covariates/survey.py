"""Informative weights and clusters: coverage, false alarms, and standard errors beside svy's."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import root
from scipy.special import expit

import histmix_bayes as hb
from benchmarks.dependence.real import matched

DESIGNS = ["weights", "30 clusters", "100 clusters, weights", "repeated rows"]
CELLS = list(product(DESIGNS, ["continuous", "yes/no"]))


def population(design, columns, n, rng, gap=2.0):
    """Rows that a design draws. A cluster has a share of its own; a person's rows repeat."""
    n_clusters = {"30 clusters": 30, "100 clusters, weights": 100, "repeated rows": n // 3}.get(
        design, n
    )
    cluster = np.arange(n) % n_clusters
    shared = cluster if design == "repeated rows" else np.arange(n)
    z, herd = rng.normal(size=n)[shared], rng.normal(size=n)[cluster] * ("clusters" in design)
    ill = rng.random(n)[shared] < expit(-1 + 0.8 * z + herd)
    noise = np.sqrt(0.7) * rng.normal(size=(n, 5))[shared] + np.sqrt(0.3) * rng.normal(size=(n, 5))
    scores = noise + gap * ill[:, None]
    frame = pd.DataFrame(scores[:, :4] if columns == "continuous" else (scores > gap / 2) * 1)
    frame = frame.add_prefix("x").assign(
        z=z, cluster=cluster, y=ill + rng.normal(size=n) + herd / 2
    )
    if "weights" not in design:
        return frame.assign(w=1.0), ill
    chance = 0.12 * (1 + 2 * ill) * (1 + (z > 0) * ill) * (1 + 0.3 * (frame["y"] > 1))
    kept = rng.random(n) < chance
    return frame.assign(w=1 / chance)[kept].reset_index(drop=True), ill[kept]


def truth(design):
    """The share, the slope of the marginal logit, and the outcome's mean among the ill."""
    rng, n = np.random.default_rng(0), 10**6
    z, herd = rng.normal(size=n), rng.normal(size=n) * ("clusters" in design)
    ill = rng.random(n) < expit(-1 + 0.8 * z + herd)
    slope = root(lambda b: [1 + 0 * z, z] @ (ill - expit(b[0] + b[1] * z)) / n, [0, 0]).x[1]
    return {"share": ill.mean(), "effect": slope, "outcome": 1 + herd[ill].mean() / 2}


def replicate(number, replication, true):
    design, columns = CELLS[number]
    rng = np.random.default_rng([number, replication])
    frame, ill = population(design, columns, 6000 if "weights" in design else 1500, rng)
    data = [name for name in frame if name.startswith("x")]
    options = {"columns": data, "covariates": "z", "random_seed": rng, "progressbar": False}
    given = {"survey_weights": "w", "clusters": None if design == "weights" else "cluster"}
    with warnings.catch_warnings(action="ignore"):
        fit = hb.fit(frame, 2, **options, **given)
        well, sick = matched(fit.predict_proba(frame).to_numpy(), ill * 1)
        found = {
            "share": lambda kind: fit.summary(kind=kind).iloc[sick],
            "effect": lambda kind: fit.effects(kind=kind, baseline=well).iloc[1],
            "outcome": lambda kind, y=fit.outcome(frame, "y"): y.summary(kind=kind).iloc[sick],  # noqa: B008
        }
    row = {"design": design, "columns": columns}
    for (name, table), (kind, suffix) in product(
        found.items(), [(None, ""), ("corrected", ", own")]
    ):
        row[name + suffix] = 100.0 * (table(kind)["lower"] <= true[name] <= table(kind)["upper"])
    return row | {
        "dependence": 100.0 * (not fit.dependence.ok),
        "direct": 100.0 * ("direct effects" in fit.findings),
    }


def study(replications, jobs):
    """Percent covered, and percent of false alarms from each check."""
    truths = {design: truth(design) for design in DESIGNS}
    tasks = product(range(len(CELLS)), range(replications))
    rows = Parallel(jobs)(delayed(replicate)(c, r, truths[CELLS[c][0]]) for c, r in tasks)
    table = pd.DataFrame(rows).groupby(["design", "columns"], sort=False).mean().round()
    print(table.mean().round(1).to_dict())
    return table


def beside_svy():
    """With populations so far apart that the labels are as good as known."""
    import polars as pl
    import svy

    rows = {}
    for design in DESIGNS[:3]:
        frame, ill = population(design, "continuous", 6000, np.random.default_rng(0), gap=8)
        frame = frame.assign(stratum=frame["cluster"] % 3)
        given = {"survey_weights": "w", "clusters": "cluster", "strata": "stratum"}
        options = {"columns": list(frame)[:4], "random_seed": 0, "progressbar": False}
        fit = hb.fit(frame, 2, covariates="z", **given, **options)
        own = fit.summary(kind="corrected").iloc[1], fit.effects(kind="corrected").iloc[1]
        own += (fit.outcome(frame, "y").summary(kind="corrected").iloc[1],)
        table = pl.DataFrame(frame.assign(ill=ill * 1.0).to_dict("list"))
        sample = svy.Sample(table, svy.Design(stratum="stratum", psu="cluster", wgt="w"))
        slope = sample.glm.fit(y="ill", x=["z"], family="binomial").coefs[1]
        means = (
            sample.estimation.mean("ill"),
            sample.estimation.mean("y", where=svy.col("ill") == 1),
        )
        theirs = means[0].estimates[0], slope, means[1].estimates[0]
        for name, ours, other in zip(["share", "effect", "outcome"], own, theirs, strict=True):
            rows[design, name] = ours["mean"], other.est, ours["sd"], other.se
    return pd.DataFrame(rows, ["ours", "svy", "sd", "se"]).T.eval("ratio = sd / se")
