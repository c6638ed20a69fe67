"""What each part of the repair adds: the benchmarks again, with one part switched off."""

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd

import histmix_bayes as hb
from benchmarks.dependence.real import answer_of, judge
from benchmarks.dependence.simulated import yes_no_tests
from histmix_bayes.pipeline import widening
from histmix_bayes.repair import blocks, projection, propose, search, warp

FOR_NUMBERS = {
    "nothing": nullcontext(),
    "decorrelated columns": patch.object(propose, "is_identified", lambda *_: False),
    "the clusterings as starts": patch.object(search, "_clusterings", lambda *_: []),
    "the penalty for overlap": patch.object(search, "_OVERLAP_PENALTY", 0),
    "another optimum on the same bins": patch.object(search, "_FIRST_FIT_LEAD", np.inf),
    "the warp": patch.object(warp, "BENDS", warp.BENDS[:1]),
    "the even rotation": patch.object(projection, "_even_rotation", lambda m: np.eye(m.shape[1])),
    "the first fit's own votes": patch.object(propose, "_EVEN", 0),
    "blocks": patch.object(blocks, "_ROUNDS", 0),
}
FOR_TESTS = {
    "nothing": nullcontext(),
    "one population more": patch.object(propose, "_joins", lambda *_: []),
    "the averaged random effects": patch.object(widening, "random_effects", lambda *_: None),
    "a random effect as the leader": patch.object(propose, "is_coarse", lambda *_: False),
    "trying every pair": patch.object(propose, "single_blocks", lambda *_: []),
}


def ablate(labelled, seeds, replications):
    """Short chains will do, since only the repair differs."""
    runs = []
    for part, switch in FOR_NUMBERS.items():
        for task, (frame, labels) in labelled.items():
            truth = np.bincount(labels) / len(labels)
            for seed in range(seeds):
                options = {"draws": 150, "chains": 2, "random_seed": seed, "progressbar": False}
                with switch:
                    answer = answer_of(hb.fit(frame, len(truth), **options), frame)
                outcome = judge(answer, labels, truth)
                runs.append({"data": "labelled", "without": part, "task": task} | outcome)
        print(part, flush=True)
    for part, switch in FOR_TESTS.items():
        with switch:
            found = yes_no_tests(replications)[0]
        runs += [run | {"data": "yes/no tests", "without": part} for run in found]
    by_part = pd.DataFrame(runs).groupby(["data", "without"], sort=False)
    return runs, by_part[["error", "holds", "width"]].mean().round(3).to_string()
