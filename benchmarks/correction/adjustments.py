"""Each small-sample adjustment of the shares is taken out in turn, on true models.

All variants of a run correct the same posterior draws with the same seed. Only the prior that wide
tables learn needs another fit, of the same rows.
"""

import warnings
import zlib
from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import stats

import histmix_bayes as hb
from benchmarks.coverage.cases import CASES, TWO_PERCENT
from benchmarks.coverage.replicate import match_to_truth
from benchmarks.scenarios import SCENARIOS, grid
from histmix_bayes.fisher import bootstrap, correction
from histmix_bayes.fisher.functionals import Expansion, Shares
from histmix_bayes.fisher.small_samples import allow_for_overlap, allow_for_small_counts
from histmix_bayes.model import learned_prior
from histmix_bayes.pipeline.designs import sandwich_of

POPULATIONS = SCENARIOS | {case.name: case.populations for case in CASES if case.group == "wide"}
POPULATIONS |= {
    "weight 0.02": TWO_PERCENT,
    "three tests": grid(
        [0.08, 0.92], 3, lambda j, c: stats.bernoulli([(0.55, 0.9, 0.7), (0.005, 0.09, 0.07)][j][c])
    ),
    "distant": grid([0.015, 0.985], 4, lambda j, c: stats.norm((6, 0)[j])),
}
WIDEST = ["80 weak columns", "3 columns among 60 of noise"]
SIZES = {
    30: ["p3", "k3"],
    200: ["p1", "p2", "p3", "scale", "rare", "equal", "d6", "binary", "k3", "d12", "k4"],
    300: [*WIDEST, "distant"],
    500: ["20 weak columns", "herds", "three tests"],
    1000: ["p2", "p3", "rare", "binary", "k3", "d12", "overlap", "weight 0.02"],
    5000: ["p3", "overlap"],
}
CELLS = [(name, n) for n, names in SIZES.items() for name in names]


IN_THE_STEP = {
    "damping": partial(patch.object, correction, "DAMPING", 0.0),
    "bootstrap": partial(patch.object, bootstrap, "MOST_BOOTSTRAP_CELLS", 0),
}


def scores(draws, truth):
    """Of 95% intervals from (draws, samples, k) shares, averaged over the shares."""
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    miss = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    width = np.mean(upper - lower)
    return {"score": width + 40 * miss.mean(), "covered": 100 * np.mean(miss == 0), "width": width}


def herds(n, rng):
    """Five yes/no tests in samples of 20 rows, many of which have no case."""
    shares, herd = rng.beta(0.6, 4.4, n // 20), np.arange(n) // 20
    ill = rng.random(n) < shares[herd]
    tests = pd.DataFrame(rng.random((n, 5)) < np.where(ill, 0.9, 0.03)[:, None])
    return tests.assign(herd=herd), ill * 1, np.column_stack([1 - shares, shares])


def replicate(name, n, replication):
    """A row for the whole correction, and for it without each adjustment."""
    rng = np.random.default_rng([zlib.crc32(name.encode()), n, replication])
    if name == "herds":
        (data, labels, shares), call = (
            herds(n, rng),
            partial(hb.compare, by="herd", weight_prior=1.0),
        )
    else:
        data, labels = POPULATIONS[name].sample_with_labels(n, rng)
        shares, call = np.atleast_2d(POPULATIONS[name].weights), hb.fit

    def fitted(bins):
        options = {"repair": False, "draws": 500, "random_seed": replication, "progressbar": False}
        with warnings.catch_warnings(action="ignore"):
            fit = call(data, shares.shape[1], bins=bins, **options)
        binned, state = fit.definition.binned, fit.mean_state()
        pooled, omega = binned.cells.pool(state)[0], binned.layout.omega(state)
        return fit, shares[:, match_to_truth(binned.codes, labels, pooled, omega)]

    fit, truth = fitted("auto")
    binned, states = fit.definition.binned, fit.states()
    sandwich = sandwich_of(binned, states, rng)

    design, expansion = (
        bootstrap.BayesianBootstrap(binned.cells),
        Expansion(Shares(binned.layout), states),
    )

    def stepped(change=nullcontext):
        with change():
            return correction.one_step_draws(design, expansion, np.random.default_rng(0))[0]

    def finished(draws, without=None):
        if without != "sandwich":
            draws = sandwich.widened_shares(draws, states[:, : len(shares)], binned.sizes, draws)
        draws = correction.project_to_simplex(draws)
        if without != "overlap":
            draws = allow_for_overlap(draws, binned.cells, states.mean(axis=0))
        if without != "half a row":
            draws = allow_for_small_counts(draws, binned.cells, np.random.default_rng(1))
        return scores(draws, truth)

    draws = stepped()
    found = {part: finished(draws, part) for part in ("nothing", "sandwich")}
    found |= {part: finished(stepped(change)) for part, change in IN_THE_STEP.items()}
    found |= {part: finished(draws, part) for part in ("overlap", "half a row")}
    found["learned prior"] = found["nothing"]
    if learned_prior.wideness(binned.cells):
        with patch.object(learned_prior, "wideness", lambda cells: 0.0):
            plain, truth = fitted(fit.setup.partition)
        found["learned prior"] = scores(plain.kinds["corrected"].shares, truth)
    return [{"scenario": name, "n": n, "without": part} | row for part, row in found.items()]


def table_of(rows):
    """The whole correction's figures, and the percent by which each removal raises the score."""
    means = pd.DataFrame(rows).groupby(["without", "scenario", "n"], sort=False).mean()
    whole, by_part = means.loc["nothing"], means["score"].unstack("without", sort=False)
    rises = 100 * (by_part.drop(columns="nothing").div(whole["score"], axis=0) - 1)
    return whole.join(rises)


def study(replications):
    """The widest tables take most of the time, so they get every fifth run."""
    runs = [(c, r) for c in CELLS for r in range(0, replications, 5 if c[0] in WIDEST else 1)]
    return table_of([row for cell, r in runs for row in replicate(*cell, r)])
