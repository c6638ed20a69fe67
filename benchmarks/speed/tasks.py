"""The default fit of real, awkward and growing tables; against version 0.1.0, and on two cores."""

import numpy as np
import pandas as pd

from benchmarks.speed import tables
from benchmarks.speed.timed import timed

RELEASED = "af2000f"
PATIENCE = 60  # seconds for the released version on one table, with its start-up
FIGURES = "{s:.2f} s, {GB:.2f} GB, {ess:,.0f} effective draws"
LONG = [
    "simulation 3, k + 1",
    "10,000 × 10, k = 30",
    "1,000,000 × 10, k = 3",
    "200 × 1,000, k = 2",
    "960 samples",
]


def real(folder):
    cases, seeds = tables.labelled_tasks(folder), range(3)
    now, before = (pd.DataFrame(timed(cases, at, seeds=seeds)).T for at in (None, RELEASED))
    frame = pd.DataFrame({"0.1.0": before["s"], "now": now["s"], "ratio": before["s"] / now["s"]})
    frame.loc["geometric mean"] = np.exp(np.log(frame).mean())
    print(frame.assign(ess=now["ess"].round()).round(2).to_string(), flush=True)


def awkward(folder):
    """A process for each table, so that its peak memory is its own."""
    for name, case in tables.awkward(folder).items():
        now, before = timed({name: case}), timed({name: case}, RELEASED, patience=PATIENCE)
        released = FIGURES.format(**before[name]) if before else "unfinished"
        print(f"{name}: {FIGURES.format(**now[name])}; version 0.1.0: {released}", flush=True)


def scaling():
    for name, case in tables.growing().items():
        print(f"{name}: {FIGURES.format(**timed({name: case})[name])}", flush=True)


def cores(folder):
    """The wall time of long fits. Nothing else may be running."""
    every = tables.awkward(folder) | tables.growing()
    for name in LONG:
        one, two = (timed({name: every[name]}, cores=n)[name]["wall"] for n in (1, 2))
        print(f"{name}: {one:.1f} s on one core, and {two / one:.2f} of that on two", flush=True)
