"""The paper's simulation 1: two truncated normals that hardly overlap."""

import numpy as np
import pymc as pm

import histmix_bayes as hb

truth = hb.simulation.paper_simulation(1)
data = truth.sample(2000, random_seed=1)

# As in the paper, the bins are regular and the three columns share their histograms.
with hb.build_model(data, k=2, bins=np.linspace(0, 1, 9), tied=True) as model:
    idata = pm.sample(step=hb.LabelGibbs(), chains=4, cores=1, random_seed=1)

fit = hb.Fit.from_idata(model, idata)
print(fit.summary().assign(truth=np.sort(truth.weights)[::-1]).round(3))
print(fit.bvm())
