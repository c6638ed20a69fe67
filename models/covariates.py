"""Shares that depend on a covariate, through a multinomial logit."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
from scipy.special import softmax

import histmix_bayes as hb

# Three populations, each high on its own markers. The dose favours the second over the third.
true_intercept, true_slope = np.array([-0.7, -1.6]), np.array([0.8, -0.6])
rng = np.random.default_rng(1)
dose = rng.normal(size=1500)
log_odds = np.column_stack([np.zeros_like(dose), true_intercept + np.outer(dose, true_slope)])
population = rng.multinomial(1, softmax(log_odds, axis=1)).argmax(axis=1)
levels = (population[:, None] + np.arange(4)) % 3
data = pd.DataFrame(rng.lognormal(1.1 * levels, 0.6), columns=["a", "b", "c", "d"])

# Populations are numbered by falling overall share, so the largest is the reference.
binned = hb.bin_data(data, k=3, bins=6)
with pm.Model(coords={"contrast": ["1 against 0", "2 against 0"]}) as model:
    intercept = pm.Normal("intercept", 0, 2.5, dims="contrast")
    slope = pm.Normal("slope", 0, 1.5, dims="contrast")
    logits = (intercept + slope * dose[:, None]) @ np.eye(3)[1:]  # the reference's are zero
    weights = pm.math.softmax(logits, axis=1)
    hb.HistogramMixture("bins", weights, binned.add_histograms(), observed=binned.codes)
    idata = pm.sample(500, tune=400, chains=2, cores=1, random_seed=1)

summary = az.summary(idata, var_names=["intercept", "slope"], ci_prob=0.95, round_to=3)
summary["truth"] = [*true_intercept, *true_slope]
print(summary.to_string())
