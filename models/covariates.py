"""A share that rises with a dose and then levels off, which no formula in `hb.fit` can state."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

import histmix_bayes as hb


def responding(dose, floor, ceiling, half):
    """The Emax curve: at the dose `half`, the share is midway from its floor to its ceiling."""
    return floor + (ceiling - floor) * dose / (dose + half)


truth = {"floor": 0.05, "ceiling": 0.5, "half": 1.0}
rng = np.random.default_rng(1)
dose = rng.choice([0, 0.3, 1, 3, 10], 2500)
responds = rng.random(len(dose)) < responding(dose, **truth)
data = pd.DataFrame(rng.lognormal(1.5 * responds[:, None], 0.6, (len(dose), 4)))

# Populations are numbered by falling overall share, so those who respond are the second.
binned = hb.bin_data(data, k=2, bins=6)
with pm.Model() as model:
    floor, ceiling = pm.Beta("floor", 1, 3), pm.Beta("ceiling", 2, 2)
    share = responding(dose, floor, ceiling, pm.LogNormal("half", 0, 1))
    weights = pm.math.stack([1 - share, share], axis=1)
    hb.HistogramMixture("bins", weights, binned.add_histograms(), observed=binned.codes)
    idata = pm.sample(500, tune=400, chains=2, cores=1, random_seed=1)

summary = az.summary(idata, var_names=list(truth), ci_prob=0.95, round_to=3)
summary["truth"] = list(truth.values())
print(summary.to_string())
