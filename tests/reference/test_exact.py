"""Labelled rows against closed forms and numerical integrals."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import histmix_bayes as hb
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Layout
from histmix_bayes.reference.names import namings


def predictions(scale):
    """A classifier of sensitivity 0.8 and specificity 0.9 calls 31% of the new rows ill."""
    new = pd.DataFrame({"says": ["ill", "well"], "n": [62 * scale, 138 * scale]})
    old = pd.DataFrame({"says": ["ill", "well"] * 2, "is": ["ill", "ill", "well", "well"]})
    return new, old.assign(n=scale * np.array([32, 8, 6, 54]))


def test_one_column_under_flat_priors_has_the_posterior_of_the_integral(quick):
    new, old = predictions(1)
    fit = quick(new, bins=2, labelled=old, labels="is", counts="n", bin_prior=1, draws=3000)
    grid = (np.arange(200) + 0.5) / 200
    share, hit, false = np.meshgrid(grid, grid, grid, indexing="ij", sparse=True)
    density = stats.binom.pmf(62, 200, share * hit + (1 - share) * false)
    density = (density * stats.beta.pdf(hit, 33, 9) * stats.beta.pdf(false, 7, 55)).sum(axis=(1, 2))
    mean = np.average(grid, weights=density)
    sd = np.sqrt(np.average((grid - mean) ** 2, weights=density))
    found = fit.summary(kind="posterior").loc["ill"]
    assert found["mean"] == pytest.approx(mean, abs=4.5 * sd / np.sqrt(found["ess"]))
    assert found["sd"] == pytest.approx(sd, rel=4.5 / np.sqrt(found["ess"]))


def test_the_gaussian_is_rogan_and_gladens_and_counts_both_samples(quick):
    new, old = predictions(50)
    fit = quick(new, labelled=old, labels="is", counts="n")
    variance = 0.31 * 0.69 / 10_000 + 0.3**2 * 0.16 / 2000 + 0.7**2 * 0.09 / 3000
    sd, ill = np.sqrt(variance) / 0.7, fit.populations.index("ill")
    assert fit.bvm().mean[ill] == pytest.approx((0.31 - 0.1) / 0.7, abs=sd / 20)
    assert np.sqrt(fit.bvm().cov[ill, ill]) == pytest.approx(sd, rel=0.02)
    assert fit.summary().loc["ill", "sd"] == pytest.approx(sd, rel=4.5 / np.sqrt(2 * 600))

    with fit.model:
        trace = pm.sample(300, chains=2, step=hb.LabelGibbs(), random_seed=0, quiet=True, cores=1)
    again = hb.Fit.from_idata(fit.model, trace).summary().loc["ill"]
    assert again["mean"] == pytest.approx(0.3, abs=4.5 * sd / np.sqrt(40))


def test_the_odds_of_a_swap_are_the_labelled_rows_likelihood_ratio():
    state = np.array([[0.5, 0.3, 0.2], [0.8, 0.2, 1e-6], [0.2, 0.8, 1 - 1e-6]])
    known = np.array([[0, 0, 0], [1.0, 0, 0], [0, 0, 0]])
    cells = Cells.count(Layout.untied([2]), np.zeros((1, 1), np.int16), known=known)
    orders, chances = namings(cells, state[None])
    assert orders.tolist() == [[0, 1, 2], [1, 0, 2]]
    assert chances[1] / chances[0] == pytest.approx(np.sqrt(0.2 / 0.8))
