"""Simulated data: coverage where columns are dependent, and false alarms where they are not."""

import time
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.dependence.real import judge, ours
from benchmarks.scenarios import SCENARIOS
from histmix_bayes.checks.independence import check_fit
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.pipeline import Plan, search
from histmix_bayes.reading.frames import read_table

# Name: the shares, the number of columns, and the quantile function of population j.
MARGINS = {
    "gamma": ([0.3, 0.7], 5, lambda u, j: stats.gamma.ppf(u, 2 + 3 * j)),
    "normal": ([0.3, 0.7], 4, lambda u, j: stats.norm.ppf(u) + 1.5 * j),
    "lognormal, k = 3": (
        [0.2, 0.3, 0.5],
        4,
        lambda u, j: np.exp(0.6 * stats.norm.ppf(u) + 1.1 * ((j + np.arange(4)) % 3)),
    ),
}
PATTERNS = {"one pair at 0.7": (0.7, 2), "all pairs at 0.3": (0.3, None)}


def copula(name, rho, n, d, rng):
    """(n, d) uniforms whose pairs have the Kendall's tau of a normal correlation `rho`."""
    if name == "Clayton":
        tau = 2 / np.pi * np.arcsin(rho)
        power = 2 * tau / (1 - tau)
        frailty = rng.gamma(1 / power, size=(n, 1))
        return (1 + rng.exponential(size=(n, d)) / frailty) ** (-1 / power)
    z = np.sqrt(rho) * rng.normal(size=(n, 1)) + np.sqrt(1 - rho) * rng.normal(size=(n, d))
    if name == "t(4)":
        return stats.t.cdf(z / np.sqrt(rng.chisquare(4, (n, 1)) / 4), 4)
    return stats.norm.cdf(z)


def coverage(replications):
    """Replications take the margins in turn. A run holds if every interval holds its share."""
    runs = []
    cells = product(PATTERNS, ["Gaussian", "Clayton", "t(4)"], [500, 5000])
    for number, (pattern, family, n) in enumerate(cells):
        for seed in range(replications):
            rng = np.random.default_rng([number, seed])
            margins = list(MARGINS)[seed % len(MARGINS)]
            (shares, d, quantile), (rho, joined) = MARGINS[margins], PATTERNS[pattern]
            labels = rng.choice(len(shares), n, p=shares)
            uniforms = rng.random((n, d))
            uniforms[:, :joined] = copula(family, rho, n, joined or d, rng)
            frame = pd.DataFrame(quantile(uniforms, labels[:, None]))
            # A repair's range does not come from the chains, so short ones will do.
            answer = ours(frame, len(shares), seed, draws=250, chains=2)
            outcome = judge(answer, labels, np.array(shares))
            runs.append(
                {"pattern": pattern, "copula": family, "n": n, "margins": margins} | outcome
            )
        print(pattern, family, n, sum(r["holds"] for r in runs[-replications:]), flush=True)
    table, measures = pd.DataFrame(runs), {"holds": "mean", "error": "mean", "width": "median"}
    groupings = (["pattern", "copula", "n"], ["pattern", "margins"])
    parts = [table.groupby(by, sort=False).agg(measures).round(3).to_string() for by in groupings]
    return runs, "\n\n".join([*parts, f"overall coverage {table['holds'].mean():.3f}"])


def false_alarms(replications):
    """The check as `fit` runs it, on the default bins and the best optimum, without sampling."""
    runs = []
    for (name, populations), n in product(SCENARIOS.items(), [200, 1000]):
        for seed in range(replications):
            rng, k = np.random.default_rng([n, seed]), len(populations.weights)
            table = read_table(populations.sample(n, rng))
            binned = Plan(k, "auto", Prior()).cut(table, rng)[0]
            state = search(binned, Prior(), rng)[0].start
            start = time.process_time()
            check = check_fit(binned, state, rng)
            ms = 1000 * (time.process_time() - start)
            runs.append({"scenario": name, "n": n, "alarm": not check.ok, "ms": ms})
    table = pd.DataFrame(runs)
    by_scenario = table.groupby("scenario", sort=False).agg({"alarm": "mean", "ms": "median"})
    total = f"{table['alarm'].sum()} alarms in {len(table)} fits"
    times = f"median {table['ms'].median():.0f} ms, mean {table['ms'].mean():.0f} ms"
    return runs, f"{by_scenario.round(3).to_string()}\n{total}; {times}"
