"""The default `fit` and `mle` against StepMix, and `fit` on ten million rows against NumPy."""

import time
import tracemalloc
import warnings

import numpy as np

import histmix_bayes as hb
from benchmarks.scenarios import SCENARIOS
from benchmarks.speed import peers


def seconds(work, repeats=3):
    """The median time of `work(seed)`."""
    times = []
    for seed in range(repeats):
        started = time.process_time()
        work(seed)
        times.append(time.process_time() - started)
    return np.median(times)


def peak_bytes(work):
    """The most memory that `work` holds at once, beyond what was there before."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def summarise(data, k, seed=0):
    return hb.fit(data, k, cores=1, random_seed=seed, progressbar=False).summary()


def cut_at_quantiles(values):
    levels = np.arange(1, 8) / 8
    return [np.searchsorted(np.quantile(column, levels), column) for column in values.T]


def against_bootstrap(data, ours):
    codes = np.column_stack(cut_at_quantiles(data))

    def bootstrap(seed):
        model = peers.stepmix(2, seed).fit(codes)
        model.bootstrap_stats(codes, n_repetitions=100, progress_bar=False)

    peer = seconds(bootstrap, 1)
    print(f"fit, n = 5,000: {ours:.2f} s; StepMix with 100 refits {peer:.0f} s: {peer / ours:.0f}x")


def many_rows(small):
    data = SCENARIOS["p3"].sample(10**7, random_seed=0).to_numpy()
    cutting = seconds(lambda seed: cut_at_quantiles(data))
    ours = seconds(lambda seed: summarise(data, 2, seed))
    extra = peak_bytes(lambda: summarise(data, 2)) / data.nbytes
    print(
        f"fit, n = 10^7: {ours:.2f} s; NumPy's cutting {cutting:.2f} s; the rows add "
        f"{(ours - small) / cutting:.2f} x that; extra memory {extra:.2f} x the input"
    )


def each_start(n):
    data = SCENARIOS["p3"].sample(n, random_seed=0)
    estimate = hb.mle(data, 2)
    codes, counts = estimate.cells.codes.astype(int), estimate.cells.counts
    ours = (
        seconds(lambda seed: hb.mle(codes, 2, counts=counts, random_seed=seed)) / estimate.n_starts
    )

    def peer_fit(seed, tolerance):
        model = peers.stepmix(2, seed, abs_tol=tolerance, max_iter=10**5)
        return model.fit(codes, sample_weight=counts)

    # The loosest tolerance at which StepMix comes within 0.01 of our log-likelihood.
    for tolerance in 10.0 ** np.arange(-5, -14, -1):
        gap = estimate.loglik - n * peer_fit(0, tolerance).score(codes, sample_weight=counts)
        if gap < 0.01:
            break
    peer = seconds(lambda seed: peer_fit(seed, tolerance))
    print(
        f"mle, n = {n:,}: {1e3 * ours:.2f} ms a start ({estimate.n_best} of {estimate.n_starts} "
        f"best); StepMix {1e3 * peer:.0f} ms, {gap:.3f} lower: {peer / ours:.0f}x"
    )


def main():
    warnings.simplefilter("ignore")
    data = SCENARIOS["p3"].sample(5000, random_seed=0).to_numpy()
    summarise(data, 2)
    small = seconds(lambda seed: summarise(data, 2, seed), 5)
    many_rows(small)
    for n in (500, 5000, 100_000):
        each_start(n)
    against_bootstrap(data, small)
