"""The default fit of real, awkward and growing tables, on one core and on two."""

import numpy as np
import pandas as pd

from benchmarks.speed import tables
from benchmarks.speed.timed import timed

FIGURES = "{s:.2f} s, {GB:.2f} GB, {ess:,.0f} effective draws"
LONG = [
    "simulation 3, k + 1",
    "10,000 × 10, k = 30",
    "1,000,000 × 10, k = 3",
    "200 × 1,000, k = 2",
    "960 samples",
]


def real(folder):
    frame = pd.DataFrame(timed(tables.labelled_tasks(folder), seeds=range(3))).T[["s", "ess"]]
    frame.loc["geometric mean"] = np.exp(np.log(frame).mean())
    print(frame.round({"s": 2, "ess": 0}).to_string(), flush=True)


def awkward(folder):
    """A process for each table, so that its peak memory is its own."""
    for name, case in tables.awkward(folder).items():
        print(f"{name}: {FIGURES.format(**timed({name: case})[name])}", flush=True)


def scaling():
    for name, case in tables.growing().items():
        print(f"{name}: {FIGURES.format(**timed({name: case})[name])}", flush=True)


def cores(folder):
    """The wall time of long fits. Nothing else may be running."""
    every = tables.awkward(folder) | tables.growing()
    for name in LONG:
        one, two = (timed({name: every[name]}, cores=n)[name]["wall"] for n in (1, 2))
        print(f"{name}: {one:.1f} s on one core, and {two / one:.2f} of that on two", flush=True)
