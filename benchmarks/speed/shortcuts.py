"""What each shortcut saves, and how far it moves the interval: default fits without it."""

import time
import warnings
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np

import histmix_bayes as hb
from benchmarks.scenarios import SCENARIOS
from benchmarks.speed import tables
from histmix_bayes.efficiency import correction
from histmix_bayes.kernels import chain
from histmix_bayes.repair import search
from histmix_bayes.selection import guard

SEEDS = range(5)


def run(data, k, seed, switch):
    started = time.process_time()
    with switch:
        summary = hb.fit(data, k, cores=1, random_seed=seed, progressbar=False).summary()
    ends = summary[["lower", "upper"]].to_numpy()
    return time.process_time() - started, summary.get("ess", ends * np.nan).min(), ends


def main(folder):
    warnings.simplefilter("ignore")

    def simulated(name, n):
        return f"{name}, n = {n:,}", SCENARIOS[name].sample(n, random_seed=0), SCENARIOS[name].k

    normal = "3,000 × 40 normals", tables.normal(3000, 40, 3), 3
    cells = "hipc_1228", *tables.labelled_tasks(folder)["hipc_1228"]
    for part, switch, (name, data, k) in [
        ("fewer blocks", patch.object(guard, "_HOPE", np.inf), normal),
        ("fewer base states", patch.object(correction, "_SETTLED", 0), normal),
        ("pooled cells", patch.object(correction, "_DRAWN_CELLS", 10**6), simulated("p3", 5000)),
        ("transfers", patch.object(chain, "_LIGHT_THINNING", 10**6), simulated("overlap", 1000)),
        ("Ward on fewer rows", patch.object(search, "_WARD_ROWS", 10**6), cells),
    ]:
        hb.fit(data, k, draws=10, progressbar=False)
        runs = [[run(data, k, seed, own) for own in (nullcontext(), switch)] for seed in SEEDS]
        seconds, ess, ends = (np.array([[r[i] for r in pair] for pair in runs]) for i in range(3))
        moved = np.abs(np.subtract(*ends.mean(axis=0))) / np.diff(ends.mean(axis=(0, 1)))
        print(
            f"{part}, on {name}, with and without: {np.median(seconds, axis=0).round(2)} s, "
            f"{ess.min(axis=0).round()} effective draws; ends differ by {moved.max():.1%}",
            flush=True,
        )
