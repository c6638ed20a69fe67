"""A disease's prevalence at many sites, from five imperfect tests and no gold standard.

The sites share the tests' error rates. Their log-odds are normal about a common mean, so a small
site borrows strength from the others.
"""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
from scipy.special import expit

import histmix_bayes as hb

true_mean, true_spread, n_sites = -1.2, 0.7, 30
rng = np.random.default_rng(1)
true_prevalence = expit(rng.normal(true_mean, true_spread, n_sites))
site = np.repeat(np.arange(n_sites), rng.integers(30, 400, n_sites))
ill = rng.random(len(site)) < true_prevalence[site]
tests = ["a", "b", "c", "d", "e"]
positive = rng.random((len(site), 5)) < np.where(ill, 0.85, 0.1)[:, None]

# A row for each site and pattern of results gives the same likelihood, and is quicker.
data = pd.DataFrame(positive, columns=tests).assign(site=site).value_counts().reset_index()

# Populations are numbered by falling overall share: 0 is healthy here, and 1 is ill.
binned = hb.bin_data(data, k=2, columns=tests, counts="count")
with pm.Model(coords={"site": range(n_sites)}) as model:
    mean = pm.Normal("mean", 0, 2)
    spread = pm.HalfNormal("spread", 1)
    log_odds = pm.Normal("log_odds", mean, spread, dims="site")
    prevalence = pm.Deterministic("prevalence", pm.math.sigmoid(log_odds), dims="site")
    theta = pm.math.stack([1 - prevalence, prevalence], axis=1)
    weights, omega = theta[data["site"].to_numpy()], binned.add_histograms()
    hb.HistogramMixture("results", weights, omega, binned.counts, observed=binned.codes)
    idata = pm.sample(500, tune=400, chains=2, cores=1, random_seed=1)

summary = az.summary(idata, var_names=["mean", "spread", "prevalence"], ci_prob=0.95, round_to=3)
summary["truth"] = [true_mean, true_spread, *true_prevalence]
print(summary.head(8).to_string())
