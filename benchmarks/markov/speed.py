"""Effective draws a second, and the growth of the time. All times are CPU time after compiling."""

import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
from arviz_stats.base import array_stats

import histmix_bayes as hb
from benchmarks.markov import methods, tasks
from benchmarks.markov.accuracy import WAVES
from histmix_bayes.gibbs.driver import run_chains

N_BINS = 8


def timed(call):
    start = time.process_time()
    return call(), time.process_time() - start


def least_ess(transitions):
    """Of (chains, draws, k, k) transitions."""
    flat = transitions.reshape(*transitions.shape[:2], -1)
    return min(float(array_stats.ess(flat[..., i], 0, 1)) for i in range(flat.shape[2]))


def scan_model(codes, k):
    """The forward likelihood of (waves, sequences, columns) bins, as one writes it in PyMC."""
    patterns, counts = np.unique(codes, axis=1, return_counts=True)

    def step(emitted, predicted, transition):
        joint = predicted * emitted
        total = joint.sum(axis=1, keepdims=True)
        return (joint / total) @ transition, pt.log(total[:, 0])

    with pm.Model() as model:
        initial = pm.Dirichlet("initial", np.ones(k))
        transition = pm.Dirichlet("transition", np.full((k, k), 0.5))
        omega = pm.Dirichlet("omega", np.ones((k, codes.shape[2], codes.max() + 1)))
        emitted = pt.log(omega).transpose(1, 2, 0)[np.arange(codes.shape[2]), patterns].sum(axis=2)
        first = pt.ones((len(counts), k), "float64") * initial
        _, logs = pytensor.scan(
            step, pt.exp(emitted), [pt.specify_shape(first, (len(counts), k)), None], transition,
            return_updates=False,
        )  # fmt: skip
        pm.Potential("forward", (logs @ counts).sum())
    return model


def our_chain(model, draws, seed):
    """(1, draws, k, k) transitions from one chain, with its warm-up."""
    definition, k = model.definition, model.definition.binned.k
    start = definition.parameters(definition.start)
    chains = definition.chains([start], [np.random.default_rng(seed)])
    return run_chains(chains, draws, 200, definition.relabel).pooled[None, :, -k:]


def against_nutpie(options):
    """The least effective draws a second of a transition. Both start at the mode, and warm up.

    nutpie runs on a `scan`, and on this package's compiled forward pass.
    """
    import nutpie

    rng, found = np.random.default_rng(0), {}
    cases = {
        "series of 300": (tasks.series("normal", 300, rng), 300, {"time": True}),
        "panel of 500": (tasks.panel("one skewed column, four waves", 500, rng), 4, {}),
    }
    for name, (task, length, order) in cases.items():
        given = {"bins": N_BINS, "bin_prior": 1} | task.options | order
        model, for_nuts = (
            hb.build_model(task.rows, 2, sampler=s, **given) for s in ("gibbs", "nuts")
        )
        codes = model.definition.binned.codes.reshape(-1, length, 1).swapaxes(0, 1)
        runs = {"ours": lambda seed, model=model: our_chain(model, 2000, seed)}
        for peer, graph in {"scan": scan_model(codes, 2), "compiled": for_nuts}.items():
            compiled = nutpie.compile_pymc_model(
                graph, initial_points=for_nuts.initial_point(), jitter_rvs=set()
            )
            runs[peer] = lambda seed, compiled=compiled: nutpie.sample(
                compiled, draws=200, tune=150, chains=1, cores=1, seed=seed, progress_bar=False
            )["posterior"]["transition"].to_numpy()
        runs["ours"](0)
        found[name] = {
            method: np.median(
                [
                    least_ess(draws) / seconds
                    for seed in range(options.replications)
                    for draws, seconds in [timed(lambda: run(seed))]  # noqa: B023
                ]
            )
            for method, run in runs.items()
        }
    table = pd.DataFrame(found).T
    return table.assign(
        to_scan=table["ours"] / table["scan"], to_compiled=table["ours"] / table["compiled"]
    )


def against_refits(options):
    """Seconds on the seven-wave panel, k = 3. hmmlearn's refit is timed once, and scaled to 100."""
    from hmmlearn.hmm import CategoricalHMM

    rows = pd.read_csv(Path(options.data) / "sequences" / "job_satisfaction.csv")
    model, seeds = hb.build_model(rows, 3, **WAVES), range(options.replications)
    binned = model.definition.binned
    likelihood = model.definition.label_model.likelihood(binned)
    prior = likelihood.prior(model.definition.concentrations)
    codes = binned.codes[np.lexsort([binned.steps, binned.sequences])].astype(int)

    def draws(seed):
        found, seconds = timed(lambda: our_chain(model, 3000, seed))
        return 1000 * seconds / least_ess(found)

    def default_fit(seed):
        given = WAVES | methods.QUIET | {"repair": False, "random_seed": seed}
        fit, seconds = timed(lambda: hb.hidden_markov(rows, 3, **given))
        return 1000 * seconds / least_ess(fit.idata["posterior"]["transition"].to_numpy())

    def our_em(seed):
        starts = [
            *map(
                likelihood.layout.normalise, np.random.default_rng(seed).random((100, *prior.shape))
            )
        ]
        return timed(lambda: [likelihood.em(start, 0.0, 1e-4, 1000) for start in starts])[1]

    peer = CategoricalHMM(3, n_iter=1000, random_state=0, implementation="scaling")
    one_refit = timed(lambda: peer.fit(codes, np.bincount(binned.sequences)))[1]
    draws(0)
    measures = {
        "1,000 effective draws: one chain": draws,
        "1,000 effective draws: the whole default fit": default_fit,
        "100 refits: hmmlearn's EM": lambda _: 100 * one_refit,
        "100 refits: this package's accelerated EM": our_em,
    }
    seconds = pd.DataFrame({name: [*map(call, seeds)] for name, call in measures.items()})
    return seconds.agg(["median", "min", "max"]).T


def scaling(options):
    """A whole fit of one series with 500 draws, and the most memory that it holds."""
    found = {}
    for n in (10**3, 10**4, 10**5, 10**6):
        rows = tasks.series("skewed", n, np.random.default_rng(0)).rows

        def fit(rows=rows):
            return hb.hidden_markov(rows, 2, draws=500, chains=1, random_seed=0, **methods.QUIET)

        if not found:
            fit()
        tracemalloc.start()
        result, seconds = timed(fit)
        found[n] = {
            "seconds": seconds,
            "peak MB": tracemalloc.get_traced_memory()[1] / 1e6,
            "draws MB": result.idata["posterior"].nbytes / 1e6,
            "effective draws": least_ess(result.idata["posterior"]["transition"].to_numpy()),
        }
        tracemalloc.stop()
    table = pd.DataFrame(found).T
    return table.assign(ratio=table["seconds"] / table["seconds"].shift())
