"""The hierarchical label model's three chains, against NUTS on its PyMC model."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from arviz_stats.base import array_stats

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Levels, Partition
from histmix_bayes.model.graph import graph_of
from histmix_bayes.model.labels.cut import CutShares
from histmix_bayes.model.labels.dirichlet import DirichletShares
from histmix_bayes.model.labels.hierarchical import HierarchicalShares
from histmix_bayes.model.mixture import histogram_mixture

QUIET = {"quiet": True, "compute_convergence_checks": False, "cores": 1, "chains": 1}
COUNTS = np.array([[9, 2, 1], [4, 3, 5], [7, 4, 2], [2, 2, 9], [6, 1, 1]])  # of a marker's levels
KNOWN = np.array([[700, 200, 100], [100, 300, 600]]) * 10  # so that a cut changes nothing


def model(within, many_and_small):
    """Five samples, in the first of which three rows are labelled and count in the shares."""
    samples, codes = np.indices(COUNTS.shape, np.int16).reshape(2, -1)
    binned = Binned(
        Partition.untied([Levels("marker", (0, 1, 2))], ""),
        np.append(codes, 2).astype(np.int16)[:, None],
        (0, 1),
        labels_in_shares=True,
        counts=np.append(COUNTS, 3),
        labels=np.append(np.full(COUNTS.size, -1), 1),
        samples=np.append(samples, 0),
        sample_names=(*"abcde",),
    )
    prior = np.vstack([np.ones((5, 2)), KNOWN.T])
    mixture = histogram_mixture(binned, prior, binned.layout.normalise(prior))
    return replace(mixture, label_model=HierarchicalShares(within, np.ones((1, 2)), many_and_small))


def moments(model, draws):
    with graph_of(model):
        drawn = pm.sample(draws, tune=300, random_seed=0, **QUIET)["posterior"]
    alpha, theta = drawn["alpha"].values, drawn["theta"].values[..., 1]
    values = np.array([*np.moveaxis(theta, 2, 0), *np.log(np.moveaxis(alpha, 2, 0))])
    return values.mean(axis=(1, 2)), array_stats.mcse(values)


@pytest.fixture(scope="module")
def by_nuts():
    return moments(replace(model(DirichletShares(), False), sampler="nuts"), 3000)


@pytest.mark.parametrize(
    ("within", "many_and_small"),
    [(DirichletShares(), False), (DirichletShares(), True), (CutShares(), True)],
    ids=["alternating", "collapsed", "nested"],
)
def test_the_step_matches_nuts(by_nuts, within, many_and_small):
    (ours, our_error), (theirs, their_error) = moments(model(within, many_and_small), 5000), by_nuts
    assert (np.abs(ours - theirs) < 4.5 * np.hypot(our_error, their_error)).all()
    assert their_error[:5].max() < 0.02  # a seventh of a posterior sd, so that the test has power
