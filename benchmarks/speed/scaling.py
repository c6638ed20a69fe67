"""Time and memory of the default fit as rows, columns, populations and samples grow tenfold."""

import numpy as np

from benchmarks.speed import tables
from benchmarks.speed.tasks import described
from benchmarks.speed.timed import timed

SIZES = [  # rows, columns, populations, samples
    (10**4, 10, 3, 1),
    (10**5, 10, 3, 1),
    (10**6, 10, 3, 1),
    (10**4, 100, 3, 1),
    (10**4, 10, 30, 1),
    (200, 100, 2, 1),
    (200, 1000, 2, 1),
    (9600, 4, 2, 96),
]


def main():
    for n, d, k, n_samples in SIZES:
        case = tables.normal(n, d, k), k, {}
        if n_samples > 1:
            case = case[0].assign(well=np.arange(n) % n_samples), k, {"by": "well"}
        name = f"{n:,} × {d:,}, k = {k}, {n_samples} sample(s)"
        print(f"{name}: {described(name, case, timed({name: case})[name])}", flush=True)
