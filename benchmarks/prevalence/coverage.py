"""How often the default intervals hold each test's true accuracy."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats

import histmix_bayes as hb

STEPS = np.array([0.0, 0.8, 1.6, 2.4])
# A test is a normal score, whose mean and spread among the ill are given, and how it is reported.
TESTS = {
    "a": (2.1, 1, 1.3),  # yes/no, at this threshold
    "b": (2.8, 1, 1.6),
    "c": (2.6, 1, 2.1),
    "d": (1.9, 1, 0.7),
    "grade": (1.8, 1, STEPS),
    "x": (2.4, 1, np.exp),
    "y": (2.0, 1.5, np.positive),
    "z": (1.5, 1, np.sinh),
}
DESIGNS = {
    "four yes/no": (["a", "b", "c", "d"], [0.25]),
    "mixed": (["a", "b", "grade", "x"], [0.25]),
    "three continuous": (["x", "y", "z"], [0.3]),
    "two tests, two samples": (["a", "c"], [0.1, 0.5]),
    "few cases": (["x", "y", "z"], [0.1]),
}
USUAL = [design for design in DESIGNS if design != "few cases"]
CELLS = [
    *product(USUAL, [0.0], [200, 1000, 5000], ["auto"]),
    *product(USUAL, [0.3], [200, 5000], ["auto"]),
    ("three continuous", 0.0, 1000, 50),
    *product(["few cases"], [0.0], [300, 1000], ["auto"]),
]


def draw(design, rho, n, rng):
    names, shares = DESIGNS[design]
    sample = np.arange(n) % len(shares)
    ill, common, table = rng.random(n) < np.take(shares, sample), rng.normal(size=n), {}
    for name in names:
        mean, spread, report = TESTS[name]
        noise = np.sqrt(rho) * common + np.sqrt(1 - rho) * rng.normal(size=n)
        score = np.where(ill, mean + spread * noise, noise)
        table[name] = report(score) if callable(report) else np.digitize(score, np.ravel(report))
    return pd.DataFrame(table), sample if len(shares) > 1 else None


def truth(name, measure):
    mean, spread, report = TESTS[name]
    if callable(report):
        return stats.norm.cdf(mean / np.hypot(1, spread))
    ill, well = stats.norm(mean, spread).cdf(report), stats.norm.cdf(report)
    if measure != "auc":
        return {"sensitivity": 1 - ill, "specificity": well}.get(measure)
    below = np.r_[0, well, 1]
    return np.diff(np.r_[0, ill, 1]) @ (below[:-1] + below[1:]) / 2


def replicate(number, replication):
    design, rho, n, bins = CELLS[number]
    rng = np.random.default_rng([number, replication])
    frame, by = draw(design, rho, n, rng)
    with warnings.catch_warnings(action="ignore"):
        fit = hb.prevalence(frame, by=by, bins=bins, random_seed=rng, progressbar=False)
    found = [
        (measure, truth(name, measure), *row[["mean", "lower", "upper"]])
        for (name, measure), row in fit.accuracy().iterrows()
    ]
    shares = fit.summary()[["mean", "lower", "upper"]].to_numpy()[::2]
    found += [("prevalence", p, *row) for p, row in zip(DESIGNS[design][1], shares, strict=True)]
    if "x" in frame:
        for row in fit.roc("x").table.to_dict("records"):
            score = np.log(row["cutoff"])
            rates = {"sensitivity": stats.norm(2.4).sf(score), "specificity": stats.norm.cdf(score)}
            for measure, rate in rates.items():
                if 0.005 < rate < 0.995:  # beyond, few samples hold a row on the other side
                    ends = (row[measure + end] for end in ("", "_lower", "_upper"))
                    found.append(("cut-offs", rate, *ends))
    key = {"design": design, "rho": rho, "n": n, "bins": bins}
    return [
        key | {"measure": measure, "covered": 100.0 * (lower <= true <= upper), "bias": mean - true}
        for measure, true, mean, lower, upper in found
        if true is not None
    ]


def study(replications, jobs):
    tasks = product(range(len(CELLS)), range(replications))
    runs = Parallel(jobs)(delayed(replicate)(*task) for task in tasks)
    rows, cell = pd.DataFrame([row for run in runs for row in run]), ["rho", "design", "n", "bins"]
    table = rows.pivot_table("covered", cell, "measure", sort=False).round()
    table["AUC's bias"] = rows.query("measure == 'auc'").groupby(cell, sort=False)["bias"].mean()
    print(table.groupby("rho").mean().round(1).to_string())
    return table
