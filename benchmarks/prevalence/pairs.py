"""A dependent pair with priors, beside JAGS on the same model written out."""

import time

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import histmix_bayes as hb
from benchmarks.prevalence.jags import least_ess, run_jags
from benchmarks.prevalence.published import STRONGYLOIDES

MODEL = """model {
  for (s in 1:S) {
    prevalence[s] ~ dbeta(alpha[1], alpha[2]) T(1e-12, 1 - 1e-12)
    y[s, 1:M] ~ dmulti(prevalence[s] * cell[1, ] + (1 - prevalence[s]) * cell[2, ], n[s])
  }
  for (j in 1:3) { e[j] ~ dexp(1) }
  for (j in 1:2) {
    alpha[j] <- ifelse(S > 1, 1 / S + e[j] / e[3], 1)
    for (t in 1:D) {
      free[j, t] ~ dbeta(a[j, t], b[j, t])
      accuracy[j, t] <- ifelse(fixed[j, t] > 0, fixed[j, t], free[j, t])
      rate[j, t] <- ifelse(j == 1, accuracy[j, t], 1 - accuracy[j, t])
    }
    u[j] ~ dunif(0, 1)
    lower[j] <- max(rate[j, 1] + rate[j, 2] - 1, 0)
    cov[j] <- lower[j] + u[j] * (min(rate[j, 1:2]) - lower[j]) - rate[j, 1] * rate[j, 2]
    for (m in 1:M) {
      for (t in 1:D) { q[j, m, t] <- ifelse(x[m, t], rate[j, t], 1 - rate[j, t]) }
      pair[j, m] <- q[j, m, 1] * q[j, m, 2] + ifelse(x[m, 1] == x[m, 2], cov[j], -cov[j])
      cell[j, m] <- pair[j, m] * ifelse(D > 2, q[j, m, D], 1)
    }
  }
  oriented ~ dbern(step(sum(accuracy) - D))
}"""
TESTS, STOOLS = ["stool", "serology", "pcr"], np.array([[35, 87, 2, 38]])


def herds(n_herds, size):
    """(herds, 8) counts. The first two tests have the covariances .06 and .02."""
    rng = np.random.default_rng(0)
    ill = np.outer([0.12, 0.18, 0.08, 0.62], [0.2, 0.8]).ravel()
    well = np.outer([0.875, 0.075, 0.025, 0.025], [0.97, 0.03]).ravel()
    prevalences = rng.beta(1.5, 3.5, (n_herds, 1))
    return rng.multinomial(size, prevalences * ill + (1 - prevalences) * well)


UNEQUAL = {"sensitivity": {"stool": (700, 300)}, "specificity": {"serology": (9, 1)}}
FIXED = {"sensitivity": {"stool": 0.3, "serology": (8, 2)}, "specificity": {"stool": 0.99}}
CASES = {
    "Strongyloides": (STOOLS, STRONGYLOIDES),
    "the same, with fixed values": (STOOLS, FIXED),
    "the same, with 30 times the rows": (30 * STOOLS, STRONGYLOIDES),
    "3 samples of 500, three tests": (herds(3, 500), UNEQUAL),
    "50 herds of 11, three tests": (herds(50, 11), UNEQUAL),
}


def by_us(counts, patterns, priors):
    """(parameters, chain, draw): the prevalences, the accuracies and the covariances."""
    frame = pd.DataFrame(np.tile(patterns, (len(counts), 1)), columns=TESTS[: patterns.shape[1]])
    by = np.arange(len(counts)).repeat(len(patterns)) if len(counts) > 1 else None
    options = {"blocks": [TESTS[:2]], "repair": False, "random_seed": 0, "progressbar": False}
    start = time.process_time()
    fit = hb.prevalence(frame, by=by, counts=counts.ravel(), **priors, **options)
    seconds, drawn = time.process_time() - start, fit.idata["posterior"]
    omega = drawn["omega"].values.transpose(3, 4, 2, 0, 1)  # column, bin, population, chain, draw
    rates = np.array([omega[0, 2] + omega[0, 3], omega[0, 1] + omega[0, 3], *omega[1:, 1]])
    covariances = omega[0, 3] - rates[0] * rates[1]
    rates[:, 1] = 1 - rates[:, 1]
    prevalences = np.atleast_3d(drawn["theta"].values[..., 0]).transpose(2, 0, 1)
    return np.vstack([prevalences, *rates, covariances]), seconds


def by_jags(counts, patterns, priors, draws):
    given = [[priors[m].get(t, (1, 1)) for t in TESTS[: patterns.shape[1]]] for m in priors]
    a, b, fixed = np.transpose(
        [[(*p, 0) if isinstance(p, tuple) else (1, 1, p) for p in row] for row in given], (2, 0, 1)
    )
    data = {"S": len(counts), "M": len(patterns), "D": patterns.shape[1], "x": patterns}
    data |= {"y": counts, "n": counts.sum(axis=1), "a": a, "b": b, "fixed": fixed, "oriented": 1}
    starts = {"free": (a + 1) / (a + b + 1)}
    return run_jags(MODEL, data, starts, ["prevalence", "accuracy", "cov"], draws)


def against_jags():
    rows = {}
    for name, (counts, priors) in CASES.items():
        patterns = np.array([*np.ndindex((2,) * int(np.log2(counts.shape[1])))])
        by_us(counts, patterns, priors | {"draws": 10})  # loads the compiled code
        ours, seconds = by_us(counts, patterns, priors)
        theirs, their_seconds = by_jags(counts, patterns, priors, 10_000 // (1 + len(counts) // 20))
        free = theirs.std(axis=(1, 2)) > 1e-9
        ours, theirs = ours[free], theirs[free]
        errors = [array_stats.mcse(each, chain_axis=1, draw_axis=2) for each in (ours, theirs)]
        gaps = np.abs(ours.mean(axis=(1, 2)) - theirs.mean(axis=(1, 2)))
        ends = [np.quantile(each, [0.025, 0.975], axis=(1, 2)) for each in (ours, theirs)]
        rows[name] = {
            "prevalence": ours[0].mean(),
            "JAGS's": theirs[0].mean(),
            "largest gap of means": gaps.max(),
            "in standard errors": (gaps / np.hypot(*errors)).max(),
            "of interval ends": np.abs(ends[0] - ends[1]).max(),
            "ess": least_ess(ours),
            "seconds": seconds,
            "JAGS's ess": least_ess(theirs),
            "JAGS's seconds": their_seconds,
        }
    return pd.DataFrame(rows).T
