"""The step and the information with several samples, against enumeration and closed forms."""

import itertools

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats
from scipy.special import gammaln, softmax

import histmix_bayes as hb
from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Levels, Partition
from histmix_bayes.fisher.influence import influence
from histmix_bayes.gibbs.convergence import Convergence
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Layout
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.model.graph import graph_of
from histmix_bayes.model.mixture import histogram_mixture

CODES = np.array(
    [[0, 0, 0]] * 3 + [[1, 1, 2], [0, -1, 1]] + [[1, 1, 2]] * 3 + [[0, 0, 0], [1, 0, 2], [0, 1, -1]]
)
SAMPLES = np.array([0] * 5 + [1] * 4 + [2] * 2)
LEVELS, A, B = (2, 2, 3), 0.8, 0.6


def model():
    columns = [Levels(c, tuple(range(n))) for c, n in enumerate(LEVELS)]
    names = {"samples": SAMPLES, "sample_names": ("a", "b", "c")}
    binned = Binned(Partition.untied(columns, ""), CODES, (0, 1), **names)
    start = binned.layout.normalise(np.random.default_rng(0).uniform(0.3, 1, (10, 2)))
    return graph_of(histogram_mixture(binned, Prior(A, B).concentrations(binned.cells, 2), start))


def exact_moments(samples):
    """Σ_j θ_sj θ_tj for each pair of samples, and Σ_j θ_sj ω_j00, averaged over all labellings."""
    logs, moments = [], []
    for labels in itertools.product(range(2), repeat=len(CODES)):
        members = np.eye(2)[list(labels)]
        weights = A + np.eye(3)[samples].T @ members
        bins = [B + members.T @ (CODES[:, [c]] == np.arange(n)) for c, n in enumerate(LEVELS)]
        logs.append(sum(gammaln(a).sum() - gammaln(a.sum(axis=1)).sum() for a in (weights, *bins)))
        theta, first = (a / a.sum(axis=1, keepdims=True) for a in (weights, bins[0]))
        moments.append([*(theta @ theta.T)[np.triu_indices(3, 1)], *(theta @ first[:, 0])])
    return softmax(logs) @ moments


@pytest.mark.parametrize("moves", ["gibbs", "hamiltonian"])
def test_the_step_agrees_with_enumeration_and_not_with_other_samples(moves):
    with model():
        step = hb.LabelGibbs(moves=moves, thin=3)
        idata = pm.sample(8000, chains=1, step=step, random_seed=0, quiet=True)
    theta, omega = (idata["posterior"][name].values[0] for name in ("theta", "omega"))
    pairs = (theta @ theta.mT)[:, *np.triu_indices(3, 1)]
    draws = np.hstack([pairs, np.einsum("nsj,nj->ns", theta, omega[:, :, 0, 0])])
    errors = draws.std(axis=0) / np.sqrt(Convergence.of(draws[None]).ess)
    assert np.abs((draws.mean(axis=0) - exact_moments(SAMPLES)) / errors).max() < 4
    assert np.abs((draws.mean(axis=0) - exact_moments(np.roll(SAMPLES, 1))) / errors).max() > 8


def test_the_models_own_likelihood_gives_each_row_its_samples_weights():
    built = model()
    theta, omega = (
        built.definition.start[:3],
        built.definition.binned.cells.layout.omega(built.definition.start),
    )
    bins = np.where(CODES >= 0, omega[:, range(3), CODES], 1).prod(axis=2)
    expected = np.log((theta[SAMPLES] * bins.T).sum(axis=1)).sum()
    expected += stats.dirichlet.logpdf(theta.T, [A, A]).sum()
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        terms = built.point_logps(round_vals=10)
    assert terms["bins"] + terms["theta"] == pytest.approx(expected)


@pytest.mark.parametrize(("most_bins", "tolerance"), [(3000, 1e-5), (0, 0.02)])
def test_the_covariance_of_all_samples_weights_is_the_inverse_information(most_bins, tolerance):
    sizes, cells = np.array([700, 50]), np.indices((2,) * 4).reshape(4, -1).T
    point = np.array([0.3, 0.6, 0.8, 0.7, 0.9, 0.75, 0.2, 0.3, 0.25, 0.1])

    def chances(point):
        ones = point[2:].reshape(2, 1, 4)
        own = np.where(cells, ones, 1 - ones).prod(axis=2)
        return (sizes[:, None] * (np.column_stack([point[:2], 1 - point[:2]]) @ own)).ravel()

    slopes = np.array([chances(point + h) - chances(point - h) for h in 1e-6 * np.eye(10)]) / 2e-6
    expected = np.linalg.inv(slopes / chances(point) @ slopes.T)[:2, :2]

    layout, ones = Layout((2,) * 4, (0, 1, 2, 3), 2), point[2:].reshape(2, 4)
    state = layout.join(np.column_stack([point[:2], 1 - point[:2]]), np.dstack([1 - ones, ones]))
    data = Cells.count(layout, cells[:2], sizes, np.arange(2))
    found = influence(data, state, np.random.default_rng(0), most_bins=most_bins).cov
    np.testing.assert_allclose(found[::2, ::2], expected, rtol=tolerance)
