"""Effective draws of the smallest weight a second, against nutpie on the cell counts."""

import time

import numpy as np
import pandas as pd
import pymc as pm
from arviz_stats.base import array_stats

import histmix_bayes as hb
from benchmarks.scenarios import SCENARIOS
from benchmarks.speed import peers

N_BINS = 8
SEEDS = range(3)
CASES = [(name, n) for name in ("p1", "p2", "p3") for n in (500, 5000, 10**5, 10**7)]
QUIET = {"chains": 1, "quiet": True, "compute_convergence_checks": False}


def table(name, n):
    """Our arguments for a sample: rows, or at the largest size its cell counts."""
    populations = SCENARIOS[name]
    if n < 10**7:
        data = populations.sample(n, random_seed=0)
        low, high = (0, 1) if name.startswith("p") else (data.min(axis=None), data.max(axis=None))
        return {"data": data, "bins": np.linspace(low, high, N_BINS + 1)}
    edges = np.linspace(0, 1, N_BINS + 1)
    omega = populations.bin_probabilities(edges).transpose(1, 0, 2)
    chances = np.einsum("j,ja,jb,jc->abc", populations.weights, *omega).ravel()
    middles = (np.indices((N_BINS,) * 3).reshape(3, -1).T + 0.5) / N_BINS
    counts = np.random.default_rng(0).multinomial(n, chances)
    return {"data": middles, "bins": edges, "counts": counts}


def ours(arguments, k, draws, seed, moves="auto"):
    with hb.build_model(k=k, bin_prior=1, **arguments):
        idata = pm.sample(draws, step=hb.LabelGibbs(moves=moves), random_seed=seed, **QUIET)
    return idata["posterior"]["theta"].values


def measure(sample, seeds=SEEDS):
    """The median rates over seeds, and the posterior mean with its Monte Carlo error."""
    runs = []
    for seed in seeds:
        started = time.process_time()
        theta = sample(seed)
        seconds = time.process_time() - started
        smallest = theta[..., theta.mean(axis=(0, 1)).argmin()]
        bulk = array_stats.ess(smallest)
        tail = array_stats.ess(smallest, method="tail", prob=(0.025, 0.975))
        runs.append((bulk / seconds, tail / seconds, smallest.mean(), smallest.var() / bulk))
    bulk, tail, means, variances = np.array(runs).T
    return np.median(bulk), np.median(tail), means.mean(), np.sqrt(variances.sum()) / len(runs)


def compare(name, n, draws=10_000, **nutpie_options):
    k, arguments = SCENARIOS[name].k, table(name, n)
    model = hb.build_model(k=k, bin_prior=1, **arguments)
    peer_model = peers.label_free_model(
        model.definition.binned.cells.codes, model.definition.binned.cells.counts, k, N_BINS
    )
    compiled = peers.compile_nutpie(peer_model, model.initial_point())  # from our mode, for free
    ours(arguments, k, 100, 0)

    peer = measure(lambda seed: peers.run_nutpie(compiled, draws, seed, **nutpie_options))
    auto = measure(lambda seed: ours(arguments, k, draws, seed))
    gibbs = measure(lambda seed: ours(arguments, k, draws, seed, "gibbs"))
    return {
        "scenario": name,
        "n": n,
        "nutpie /s": peer[0],
        "ours /s": auto[0],
        "ratio": auto[0] / peer[0],
        "tail ratio": auto[1] / peer[1],
        "gibbs ratio": gibbs[0] / peer[0],
        "means apart (se)": abs(auto[2] - peer[2]) / np.hypot(auto[3], peer[3]),
    }


def explicit_labels():
    """Effective draws a second of plain PyMC, on simulation 3 with 500 rows."""
    codes = hb.build_model(k=2, **table("p3", 500)).definition.binned.codes
    clock = []
    with peers.explicit_label_model(codes, 2, N_BINS):
        idata = pm.sample(
            500,
            tune=200,
            random_seed=0,
            callback=lambda **_: clock.append(time.process_time()),
            **QUIET,
        )
    return array_stats.ess(idata["posterior"]["theta"].values[..., 0]) / (clock[-1] - clock[0])


def loop_overhead(draws=100_000):
    """The microseconds of `pm.sample` for each draw when the step does no work."""

    class Idle(hb.LabelGibbs):
        def step(self, point):
            return point, [{"hamiltonian": False}]

    with hb.build_model(k=2, **table("p3", 500)):
        started = time.process_time()
        pm.sample(draws, tune=0, step=Idle(), **QUIET)
    return 1e6 * (time.process_time() - started) / draws


def main():
    rows = [compare(name, n) for name, n in CASES]
    rows.append(compare("k4", 20_000, draws=1000, tune=400, maxdepth=5))
    frame = pd.DataFrame(rows)
    print(frame.round(2).to_string(index=False), flush=True)
    for column in ("ratio", "tail ratio"):
        print(
            f"Geometric mean {column}, simulations: {np.exp(np.log(frame[column][:-1]).mean()):.1f}"
        )
    print(f"Plain PyMC with explicit labels, p3, n = 500: {explicit_labels():.1f} /s")
    print(f"PyMC's loop: {loop_overhead():.1f} µs a draw")
    if frame["means apart (se)"].max() > 4:
        raise SystemExit("The posteriors disagree.")
