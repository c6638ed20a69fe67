"""The default fit of real and of awkward tables, against version 0.1.0, and on two cores."""

import numpy as np
import pandas as pd

from benchmarks.speed import tables
from benchmarks.speed.timed import timed

RELEASED = "af2000f"
PATIENCE = 60  # seconds for the released version on one table, with its start-up
LONG = 5  # seconds


def real(folder):
    cases, seeds = tables.labelled_tasks(folder), range(3)
    now, before = (pd.DataFrame(timed(cases, at, seeds=seeds)).T for at in (None, RELEASED))
    frame = pd.DataFrame({"0.1.0": before["s"], "now": now["s"], "ratio": before["s"] / now["s"]})
    frame.loc["geometric mean"] = np.exp(np.log(frame).mean())
    print(frame.assign(ess=now["ess"].round()).round(2).to_string(), flush=True)


def awkward(folder):
    """A process for each table, so that its peak memory is its own."""
    for name, case in tables.awkward(folder).items():
        now, before = timed({name: case})[name], timed({name: case}, RELEASED, patience=PATIENCE)
        released = "{s:.2f} s, {GB:.2f} GB".format(**before[name]) if before else "unfinished"
        print(f"{name}: {described(name, case, now)}; version 0.1.0: {released}", flush=True)


def described(name, case, one):
    text = "{s:.2f} s, {GB:.2f} GB, {ess:,.0f} effective draws".format(**one)
    if one["wall"] > LONG:
        text += f", {timed({name: case}, cores=2)[name]['wall'] / one['wall']:.2f} on two cores"
    return text
