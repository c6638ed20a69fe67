"""Delayed acceptance keeps the exact posterior, and a large table's surrogate is close to it."""

import itertools

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.special import softmax

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Levels, Partition
from histmix_bayes.kernels import chain, regression_chain, surrogate
from histmix_bayes.kernels.em import run_em
from histmix_bayes.model.base import Model
from histmix_bayes.model.emissions.histograms import Histograms
from histmix_bayes.model.labels.dirichlet import DirichletShares
from histmix_bayes.model.labels.logit import LogitShares

LABEL_MODELS = {
    "dirichlet": DirichletShares(),
    "logit": LogitShares("age", ("age",), np.zeros((1, 2))),
}
CODES = np.array([[0, 0, 0], [1, 1, 1], [1, 0, 1], [0, 0, 1], [1, 1, 0], [0, 0, 0], [1, 1, 1]])
COUNTS, AGE = np.array([4, 3, 1, 1, 1, 2, 2]), np.array([-1, 1, 1, -1, 0, 1, 0.0])
LABELS = np.array([-1] * 5 + [0, 1])
SPIKE = 0.3  # the bins' concentration, at which their densities are infinite at 0


def model_of(label_model, codes, n_bins, concentration, start=None, **rows):
    columns = [Levels(c, tuple(range(n_bins))) for c in range(codes.shape[1])]
    binned = Binned(Partition.untied(columns, ""), codes.astype(np.int16), (0, 1), True, **rows)
    prior = np.full((binned.layout.n_rows, 2), concentration)
    prior[0] = 1
    start = run_em(binned.cells, prior if start is None else start, prior).state
    mixture = Model(binned, prior, start, DirichletShares(), Histograms())
    if isinstance(label_model, LogitShares):
        start, slopes, _ = label_model.mode(binned, prior, start)
        return Model(binned, prior, start, LogitShares("age", ("age",), slopes), Histograms())
    return mixture


def summaries(weights, first_bins, slopes):
    """(4, m), of which the third looks at the spike."""
    spike = first_bins[:, 1] < 1e-3
    return np.array([weights[:, 0], first_bins[:, 0], spike, slopes[:, 0] - slopes[:, 1]])


def by_integration(with_slopes, rng, m=400_000):
    """Posterior means and their errors, by weighting draws from the prior."""
    weights, zeros = rng.dirichlet([1, 1], m), rng.beta(SPIKE, SPIKE, (m, 2, 3))
    slopes = rng.normal(0, 2, (m, 2)) * with_slopes
    logs = np.zeros(m)
    for row, count, age, label in zip(CODES, COUNTS, AGE, LABELS, strict=True):
        joint = softmax(np.log(weights) + age * slopes, axis=1)
        joint *= np.where(row, 1 - zeros, zeros).prod(axis=2)
        logs += count * np.log((joint.sum(axis=1) if label < 0 else joint[:, label]) + 1e-300)
    values, mass = summaries(weights, zeros[..., 0], slopes), softmax(logs)
    return values @ mass, np.sqrt((values - (values @ mass)[:, None]) ** 2 @ mass**2)


@pytest.mark.parametrize(("name", "right"), [*itertools.product(LABEL_MODELS, [True, False])])
def test_a_poor_surrogate_gives_the_posterior_only_by_the_exact_likelihood(
    name, right, monkeypatch, rng
):
    for module in (chain, regression_chain):
        monkeypatch.setattr(module, "surrogate_cost", lambda *_: 1e-3)  # so sweeps are rare, too
    monkeypatch.setattr(surrogate.DelayedAcceptance, "failed", False)
    rows = {"counts": COUNTS, "labels": LABELS, "covariates": AGE[:, None]}
    model = model_of(LABEL_MODELS[name], CODES, 2, SPIKE, **rows)
    (sampler,) = model.chains([model.parameters(model.start)], [rng])
    moves = sampler._delayed
    if right:  # the test must mend even a surrogate that is wrong on purpose
        moves.surrogate.linear[0] += 1
    else:
        exact = moves.log_likelihood
        moves.log_likelihood = lambda parameters: exact(parameters) + 4 * parameters[0]
    sampler.draw(150, tune=True)
    draws = sampler.draw(8000, thin=2)
    assert sampler._delayed is moves
    values = summaries(draws[:, 0], draws[:, 1], draws[:, -1] * (name == "logit"))[:, None]
    truth, error = by_integration(name == "logit", rng)
    errors = np.hypot(np.nan_to_num(array_stats.mcse(values)), error)
    assert (np.abs(values.mean(axis=(1, 2)) - truth) <= 4.5 * errors).all() == right


def large_model(name, rng, n=60_000, d=8, n_bins=5):
    age, omega = rng.normal(size=(n, 1)), rng.dirichlet(np.ones(n_bins), (d, 2))
    labels = (rng.logistic(size=n) + age[:, 0] > 1).astype(int)
    codes = (rng.random((d, n, 1)) > omega[:, labels].cumsum(axis=2)).sum(axis=2).T
    start = np.vstack([[0.7, 0.3], omega.transpose(0, 2, 1).reshape(-1, 2)])
    return model_of(LABEL_MODELS[name], codes, n_bins, 0.75, start, covariates=age)


@pytest.mark.parametrize("name", LABEL_MODELS)
def test_on_a_large_table_most_proposals_are_accepted(name, rng):
    model = large_model(name, rng)
    (sampler,) = model.chains([model.parameters(model.start)], [rng])
    sampler.draw(70, tune=True)
    draws = sampler.draw(200)
    assert sampler._delayed is not None and np.mean(np.diff(draws[:, 1, 0]) != 0) > 0.55


def test_a_chain_does_without_a_surrogate_that_fails_its_trial(rng):
    model = large_model("dirichlet", rng)
    (sampler,) = model.chains([model.start], [rng])
    sampler._delayed.surrogate.linear[0] += 1e4
    for _ in range(2):
        sampler.draw(70, tune=True)
    weights = sampler.draw(50)[:, 0, 0]
    assert sampler._delayed is None and abs(weights.mean() - model.start[0, 0]) < 2 * weights.std()
