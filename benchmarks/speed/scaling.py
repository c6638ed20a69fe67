"""Time and memory of the default `fit` as rows, columns and populations grow tenfold."""

import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import histmix_bayes as hb

SIZES = [(10**4, 10, 3), (10**5, 10, 3), (10**4, 100, 3), (10**4, 10, 30), (500, 1000, 3)]
LARGEST = (10**6, 30, 8)


def measure(n, d, k):
    """In a process of its own, after a small fit has loaded the kernels."""
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    centres, weights = 1.5 * rng.standard_normal((k, d)), rng.dirichlet(np.full(k, 10))
    data = rng.standard_normal((n, d))
    labels = rng.choice(k, n, p=weights)
    for column, means in zip(data.T, centres.T, strict=True):
        column += means[labels]
    hb.fit(data[:100, :10], k, 4, draws=10, progressbar=False)

    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    started = time.process_time()
    fit = hb.fit(data, k, cores=1, random_seed=0, progressbar=(n, d, k) == LARGEST)
    summary = fit.summary()
    seconds = time.process_time() - started
    extra = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    error = np.abs(summary["mean"] - np.sort(weights)[::-1]).max()
    return (
        f"n = {n:,}, d = {d}, k = {k}: {seconds:.1f} s, {extra:,.0f} MiB more, "
        f"{summary['ess'].min():.0f} effective draws, largest error {error:.4f}"
    )


def main():
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for size in [*SIZES, LARGEST]:
            print(pool.submit(measure, *size).result(), flush=True)
