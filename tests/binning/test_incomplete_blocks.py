import numpy as np
import pandas as pd
import pytest

import histmix_bayes as hb

BLOCK = [["a", "b"]]


def screening(depends_on, n=40_000):
    """Test b is skipped for most who are negative on another test. Prevalence is 0.3."""
    rng = np.random.default_rng(0)
    ill = rng.random(n) < 0.3
    results = rng.random((n, 5)) < np.where(ill[:, None], 0.8, 0.2)
    results[:, 1] = np.where(rng.random(n) < 0.5, results[:, 0], results[:, 1])
    frame = pd.DataFrame(results.astype(float), columns=list("abcde"))
    frame.loc[(frame[depends_on] == 0) & (rng.random(n) < 0.8), "b"] = np.nan
    return frame


@pytest.mark.parametrize(("depends_on", "n_bins"), [("a", 5), ("c", 4)])
def test_missing_values_in_a_block_bias_neither_the_shares_nor_the_histograms(depends_on, n_bins):
    fit = hb.fit(screening(depends_on), 2, blocks=BLOCK, random_seed=0, progressbar=False)
    assert fit.setup.partition.n_bins["a & b"] == n_bins and fit.check().ok
    prevalence = fit.summary().loc[1]
    assert prevalence["mean"] == pytest.approx(0.3, abs=3.5 * prevalence["sd"])
    positive = fit.histograms(columns=["a", "b"]).query("bin == 1")
    truth = np.where(positive["population"] == 1, 0.8, 0.2)
    assert (np.abs(positive["mean"] - truth) < 3.5 * positive["sd"]).all()


def test_the_default_repair_finds_a_block_that_has_missing_values():
    fit = hb.fit(screening("a"), 2, random_seed=0, progressbar=False)
    assert fit.repair.leading == "blocks: a & b"
    assert fit.summary().loc[1, "mean"] == pytest.approx(0.3, abs=0.015)
