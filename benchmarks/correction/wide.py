"""Wide tables, where the sandwich variance is noisy: intervals with and without its shrinkage.

The columns tell every row's population, so the right interval is a binomial proportion's.
"""

import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd

import histmix_bayes as hb
from histmix_bayes.fisher import sandwich
from histmix_bayes.fisher.constants import SANDWICH_RATIO_SD

N_ROWS = 100


def study(replications):
    """The mean and the largest ratio of the share's standard deviation to the binomial one."""
    ratios = {}
    for n_columns in (100, 1000):
        for name, sd in (("shrunk", SANDWICH_RATIO_SD), ("not shrunk", np.inf)):
            with patch.object(sandwich, "SANDWICH_RATIO_SD", sd):
                ratios[n_columns, name] = [_ratio(n_columns, seed) for seed in range(replications)]
    return pd.DataFrame(ratios).agg(["mean", "max"]).T


def _ratio(n_columns, seed):
    rng = np.random.default_rng(seed)
    labels = rng.random(N_ROWS) < 0.4
    data = rng.normal(size=(N_ROWS, n_columns)) + 1.5 * labels[:, None]
    with warnings.catch_warnings(action="ignore"):
        fit = hb.fit(data, 2, bins=8, repair=False, random_seed=rng, progressbar=False)
    return fit.summary()["sd"].iloc[0] / (labels.std() / np.sqrt(N_ROWS))
