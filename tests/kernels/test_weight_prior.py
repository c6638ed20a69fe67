"""Every compiled chain can have the prior of its weights replaced between draws."""

import numpy as np
import pytest
from arviz_stats.base import array_stats

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Levels, Partition
from histmix_bayes.model.base import Model
from histmix_bayes.model.emissions.histograms import Histograms
from histmix_bayes.model.emissions.random_effect import RandomEffect
from histmix_bayes.model.labels.dirichlet import DirichletShares
from histmix_bayes.model.labels.logit import LogitShares

PARTS = {
    "gibbs": (DirichletShares(), Histograms()),
    "regression": (LogitShares("age", ("age",), np.zeros((1, 2))), Histograms()),
    "effect": (DirichletShares(), RandomEffect(np.ones(3), np.full((1, 2), 0.3))),
}


@pytest.mark.parametrize("parts", PARTS.values(), ids=PARTS)
def test_a_replaced_prior_gives_the_posterior_of_a_chain_built_with_it(parts, rng):
    n, wanted = 12, np.array([[6.0, 2], [1, 5]])
    binned = Binned(
        Partition.untied([Levels(c, (0, 1)) for c in range(3)], ""),
        rng.integers(2, size=(n, 3), dtype=np.int16),
        (0, 1),
        True,
        samples=np.arange(n) % 2,
        sample_names=("a", "b"),
        labels=np.array([1, 0] * 3 + [-1] * 6),
        covariates=rng.normal(size=(n, 1)),
    )
    flat = np.ones((binned.layout.n_rows, 2))
    found = []
    for prior in (flat, np.vstack([wanted, flat[2:]])):
        model = Model(binned, prior, binned.layout.normalise(flat), *parts)
        (chain,) = model.chains([model.parameters(model.start)], [rng], "hamiltonian")
        if prior is flat:
            chain.draw(5, tune=True)
            chain.set_weight_prior(wanted)
        chain.draw(200, tune=True)
        weights = chain.draw(4000)[:, :2, 0].T[:, None]
        found.append((weights.mean(axis=(1, 2)), array_stats.mcse(weights)))
    (replaced, error), (built, other_error) = found
    assert (np.abs(replaced - built) < 4.5 * np.hypot(error, other_error)).all()
    assert (flat == 1).all()
