"""Not knowing the labels can only add doubt."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import histmix_bayes as hb

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")

# The width between two quantiles of 1,000 draws has a standard error of up to 6%.
LEAST_RATIO = 1 - 4 * 0.06


def jeffreys_width(rate, n):
    """Of the 95% interval of a binomial rate, with the count for which that is the mean."""
    count = np.clip(rate * (n + 1) - 0.5, 0, n)
    return np.diff(stats.beta(count + 0.5, n - count + 0.5).interval(0.95), axis=0)[0]


@pytest.mark.parametrize("seed", range(8))
def test_no_interval_is_narrower_than_if_every_label_were_known(seed):
    """Random tests, of which some are nearly perfect, seldom positive, or have a third level."""
    rng = np.random.default_rng(seed)
    n, d = rng.choice([200, 500, 2000]), rng.integers(4, 7)
    ill = rng.random(n) < rng.uniform(0.1, 0.4)
    sensitivity, specificity = rng.choice([0.8, 0.9, 0.999], (2, d))
    sensitivity[0], specificity[:2] = 0.2, 0.999
    tests = pd.DataFrame(rng.random((n, d)) < np.where(ill[:, None], sensitivity, 1 - specificity))
    tests[1] = tests[1] * rng.integers(1, 3, n)
    fit = hb.prevalence(tests, repair=False, draws=250, random_seed=rng, progressbar=False)

    shares, accuracy, curve = fit.summary(), fit.accuracy(), fit.roc(1).table
    sizes = dict(zip(["sensitivity", "specificity"], n * shares["mean"], strict=True))
    checked = [(shares, n)]
    for measure, size in sizes.items():
        ends = curve[[measure, f"{measure}_lower", f"{measure}_upper"]]
        checked += [(accuracy.xs(measure, level="measure"), size)]
        checked += [(ends.set_axis(["mean", "lower", "upper"], axis=1), size)]
    for table, size in checked:
        ratios = (table["upper"] - table["lower"]) / jeffreys_width(table["mean"], size)
        assert ratios.min() > LEAST_RATIO
