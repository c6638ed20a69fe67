"""What each shortcut saves, and how far it moves the interval: fits with and without it."""

import time
import warnings
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np

import histmix_bayes as hb
from benchmarks.scenarios import SCENARIOS
from benchmarks.speed import tables
from histmix_bayes.fisher import bootstrap, correction
from histmix_bayes.kernels import chain, regression_chain

SEEDS = range(5)


def run(switch, **options):
    started = time.process_time()
    with switch:
        summary = hb.fit(cores=1, progressbar=False, **options).summary()
    ends = summary[["lower", "upper"]].to_numpy()
    return time.process_time() - started, summary.get("ess", ends * np.nan).min(), ends


def simulated(name, n, **options):
    data, k = SCENARIOS[name].sample(n, random_seed=0), SCENARIOS[name].k
    return f"{name}, n = {n:,}", {"data": data, "k": k} | options


def main():
    warnings.simplefilter("ignore")
    normal = "3,000 × 40 normals", {"data": tables.normal(3000, 40, 3), "k": 3}
    even_sweeps = patch.object(chain.GibbsChain, "_paths_for_a_sweep", lambda _: chain.SWEEP_EVERY)
    fine = simulated("p3", 5000, bins=12)
    large = "100,000 × 9 normals", {"data": tables.normal(10**5, 9, 3), "k": 3}
    aged = (
        "20,000 × 5 and age",
        {"data": tables.with_age(20_000, 5, 3), "k": 3, "covariates": "age"},
    )
    for part, switch, (name, options) in [
        ("fewer base states", patch.object(correction, "MONTE_CARLO_ERROR", 0), normal),
        ("pooled cells", patch.object(bootstrap, "SKEWED_CELLS", 10**6), fine),
        ("transfers", patch.object(chain, "LIGHT_THINNING", 10**6), simulated("overlap", 1000)),
        ("fewer sweeps", even_sweeps, simulated("p3", 10**5, bins=8, draws=10_000)),
        ("delayed acceptance", patch.object(chain, "surrogate_cost", lambda *_: np.inf), large),
        ("the same", patch.object(regression_chain, "surrogate_cost", lambda *_: np.inf), aged),
    ]:
        run(nullcontext(), **options | {"draws": 10})
        runs = [
            [run(each, random_seed=seed, **options) for each in (nullcontext(), switch)]
            for seed in SEEDS
        ]
        seconds, ess, ends = (np.array([[r[i] for r in pair] for pair in runs]) for i in range(3))
        moved = np.abs(np.subtract(*ends.mean(axis=0))) / np.diff(ends.mean(axis=(0, 1)))
        print(
            f"{part}, on {name}, with and without: {np.median(seconds, axis=0).round(2)} s, "
            f"{ess.min(axis=0).round()} effective draws; ends differ by {moved.max():.1%}",
            flush=True,
        )
