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


def run(data, k, switch):
    """The mean seconds, and each seed's ends of the intervals."""
    started, options = time.process_time(), {"cores": 1, "progressbar": False}
    with switch:
        fits = [hb.fit(data, k, random_seed=seed, **options).summary() for seed in SEEDS]
    seconds = (time.process_time() - started) / len(SEEDS)
    return seconds, np.array([fit[["lower", "upper"]] for fit in fits])


def main(folder):
    warnings.simplefilter("ignore")

    def simulated(name, n):
        return f"{name}, n = {n:,}", SCENARIOS[name].sample(n, random_seed=0), SCENARIOS[name].k

    cells = "4 cell types", *tables.labelled_tasks(folder)["4 cell types"][:2]
    for part, switch, (name, data, k) in [
        ("fewer blocks", patch.object(guard, "_HOPE", np.inf), simulated("d12", 5000)),
        ("fewer base states", patch.object(correction, "_SETTLED", 0), simulated("k4", 5000)),
        ("pooled cells", patch.object(correction, "_DRAWN_CELLS", 10**6), simulated("rare", 1000)),
        ("transfers", patch.object(chain, "_LIGHT_THINNING", 10**6), simulated("overlap", 1000)),
        ("Ward on fewer rows", patch.object(search, "_WARD_ROWS", 10**6), cells),
    ]:
        hb.fit(data, k, progressbar=False)
        (on, ends), (off, others) = run(data, k, nullcontext()), run(data, k, switch)
        width = np.diff(others.mean(axis=0))
        moved = (np.abs(ends.mean(axis=0) - others.mean(axis=0)) / width).max()
        print(
            f"{part}, on {name}: {on:.2f} s, and {off:.2f} s without; ends move by {moved:.1%} of "
            f"the width, and by {(others.std(axis=0, ddof=1) / width).max():.1%} between seeds",
            flush=True,
        )
