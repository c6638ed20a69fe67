"""Simulated data: coverage where columns are dependent, and false alarms where they are not."""

import time
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

import histmix_bayes as hb
from benchmarks.dependence.real import answer_of, judge, matched
from benchmarks.scenarios import SCENARIOS
from histmix_bayes.goodness_of_fit.independence import check_fit
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.pipeline.mode import search
from histmix_bayes.pipeline.plan import Plan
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
# Five yes/no tests: the chance of a positive among the well, and among the ill.
POSITIVE = np.array([[0.08, 0.15, 0.05, 0.2, 0.03], [0.8, 0.9, 0.7, 0.85, 0.75]])
MEASURES = {"holds": "mean", "bins": "mean", "error": "mean", "width": "median"}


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


def judged(frame, labels, shares, below, seed):
    """Fits and judges. `below(j, c, x)` is the chance that column c of class j lies below x."""
    fit = hb.fit(frame, len(shares), draws=250, chains=2, random_seed=seed, progressbar=False)
    answer, table, held = answer_of(fit, frame), fit.histograms(), []
    classes = np.argsort(matched(answer[0], labels))
    for (c, population), bins in table.groupby(["column", "population"]):
        cuts = below(classes[population], c, bins["left"].to_numpy()[1:])
        truth = np.diff(cuts, prepend=0, append=1)
        held += list((bins["lower"] <= truth) & (truth <= bins["upper"]))
    outcome = judge(answer, labels, np.array(shares))
    return outcome | {"bins": np.mean(held), "repaired": fit.repair is not None}


def inverse(quantile, d):
    """The distribution functions of d columns, by interpolation far into the tails."""
    levels = stats.norm.cdf(np.linspace(-7, 7, 2001))
    return lambda j, c, x: np.interp(x, quantile(np.tile(levels, (d, 1)).T, j)[:, c], levels)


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
            outcome = judged(frame, labels, shares, inverse(quantile, d), seed)
            runs.append(
                {"pattern": pattern, "copula": family, "n": n, "margins": margins} | outcome
            )
        print(pattern, family, n, sum(r["holds"] for r in runs[-replications:]), flush=True)
    table = pd.DataFrame(runs)
    groupings = (["pattern", "copula", "n"], ["pattern", "margins"])
    parts = [table.groupby(by, sort=False).agg(MEASURES).round(3).to_string() for by in groupings]
    return runs, "\n\n".join([*parts, table.agg(MEASURES).round(3).to_string()])


def dependent_tests(kind, n, rng):
    """Results of five tests, who is ill, and each class's true chance of each positive."""
    ill, chances = (rng.random(n) < 0.2).astype(int), POSITIVE.copy()
    rho = 0.3 if kind == "random effect" else 0
    results = copula("Gaussian", rho, n, 5, rng) < POSITIVE[ill]
    if kind != "random effect":  # some of the well react in two tests, or are hard for all
        part, d, chance = (0.12, 2, 1) if kind == "cross-reaction" else (0.35, 5, 0.45)
        odd = (ill == 0) & (rng.random(n) < part)
        results[odd, :d] = rng.random((odd.sum(), d)) < chance
        chances[0, :d] += part * (chance - chances[0, :d])
    return results.astype(int), ill, chances


def yes_no_tests(replications):
    """Coverage of the prevalence, and of the sensitivities and specificities."""
    runs = []
    cells = product(["random effect", "cross-reaction", "hard cases"], [4, 5], [3869])
    for number, (kind, d, n) in enumerate(cells):
        for seed in range(replications):
            results, ill, chances = dependent_tests(kind, n, np.random.default_rng([number, seed]))

            def below(j, c, _, chances=chances):
                return [1 - chances[j, c]]

            outcome = judged(pd.DataFrame(results[:, :d]), ill, [0.8, 0.2], below, seed)
            runs.append({"dependence": kind, "tests": d} | outcome)
    cells = pd.DataFrame(runs).groupby(["dependence", "tests"], sort=False)
    return runs, cells.agg({"repaired": "mean"} | MEASURES).round(3).to_string()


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
