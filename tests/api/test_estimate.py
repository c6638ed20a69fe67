import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import gammaln, logsumexp

import histmix_bayes as hb
from histmix_bayes.estimators import ESTIMATORS, Settings
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Layout

THREE = hb.simulation.Populations(
    [0.5, 0.3, 0.2], [[stats.norm(1.5 * ((j + c) % 3)) for c in range(4)] for j in range(3)]
)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_estimator_finds_the_truth_in_spite_of_gaps(estimator):
    data = THREE.sample(40_000, random_seed=0)
    data = data.mask(np.random.default_rng(1).random(data.shape) < 0.1)
    found = hb.estimate(data, 3, THREE.edges(4), estimator=estimator, draws=300, n_starts=6)
    inefficiency = 3.5 if estimator == "spectral" else 1.1
    errors = inefficiency * THREE.standard_errors(40_000, 4)
    assert (np.abs(found.theta - THREE.weights) < 4 * errors).all()
    np.testing.assert_allclose(found.omega, THREE.bin_probabilities(4), atol=0.07)


def test_the_mle_has_the_highest_likelihood_and_counts_its_starts():
    data = hb.simulation.paper_simulation(3).sample(400, random_seed=1)
    found = {name: hb.estimate(data, 2, 4, estimator=name, tied=True) for name in ESTIMATORS}
    assert found["mle"].loglik == pytest.approx(found["spectral_em"].loglik, abs=1e-6)
    assert all(found["mle"].loglik > found[name].loglik for name in ("map", "spectral"))
    assert (found["mle"].n_starts, found["mle"].n_best, found["spectral"].n_best) == (
        100,
        100,
        None,
    )
    rugged = hb.mle(data[:40], 3, 8)
    assert 1 <= rugged.n_best < rugged.n_starts / 2


def test_starts_are_counted_on_a_large_table_too():
    truth = hb.simulation.Populations([0.3, 0.7], [[stats.norm(2 * j)] * 6 for j in range(2)])
    found = hb.mle(truth.sample(12_000, random_seed=0), 2, n_starts=6)
    assert (found.n_best, found.n_starts) == (6, 6)


def separated(n_first, n_second):
    """Two populations in bins of their own, so that the labels are all but known."""
    rng = np.random.default_rng(0)
    return rng.integers(2, size=(n_first + n_second, 8)) + np.repeat(
        [[0], [2]], [n_first, n_second], 0
    )


def test_the_map_is_the_mode_of_the_beta_posterior():
    options = {"estimator": "map", "weight_prior": 5, "bin_prior": 1}
    assert hb.estimate(separated(30, 10), 2, **options).theta[0] == pytest.approx(34 / 48)
    with pytest.raises(ValueError, match="MAP does not exist"):
        hb.estimate(separated(30, 10), 2, estimator="map", bin_prior=0.5)


def test_the_posterior_mean_agrees_with_enumeration_of_the_labels():
    data = separated(9, 3)
    labels = np.array(list(itertools.product([0, 1], repeat=12)))
    in_bin = (data[:, :, None] == np.arange(4)).reshape(12, -1).astype(int)
    log_weight = sum(
        gammaln(1 + own.sum(1)) + gammaln(1 + own @ in_bin).sum(1) - 8 * gammaln(4 + own.sum(1))
        for own in (labels, 1 - labels)
    )
    larger = np.maximum(labels.sum(1), 12 - labels.sum(1))
    exact = np.exp(log_weight - logsumexp(log_weight)) @ ((1 + larger) / 14)
    found = hb.estimate(data, 2, estimator="posterior_mean", bin_prior=1)
    assert found.theta[0] == pytest.approx(exact, abs=4 * 0.12 / np.sqrt(2000))


@pytest.mark.parametrize("estimator", ["spectral", "spectral_em", "one_step"])
def test_no_other_estimate_stands_in_for_a_missing_spectral_one(estimator):
    independent = pd.DataFrame(itertools.product("ab", repeat=3)).assign(n=50)
    with pytest.raises(hb.SpectralError, match="rank 1"):
        hb.estimate(independent, 2, counts="n", estimator=estimator)


def test_one_step_is_efficient_where_the_spectral_estimate_is_not():
    n, runs, rng = 10**6, 200, np.random.default_rng(0)
    omega = THREE.bin_probabilities(4)
    codes = np.array(list(itertools.product(range(4), repeat=4)), np.int16)
    chances = THREE.weights @ omega[:, np.arange(4), codes].prod(axis=2)
    errors = {"spectral": [], "one_step": [], "spectral_em": []}
    for _ in range(runs):
        cells = Cells.count(Layout.untied([4] * 4), codes, rng.multinomial(n, chances))
        for name, own in errors.items():
            own.append(ESTIMATORS[name](cells, 3, Settings(), rng).state[0].min() - 0.2)
    z = {name: np.array(own) / THREE.standard_errors(n, 4)[2] for name, own in errors.items()}
    tolerance = 3 * np.sqrt(2 / runs)
    assert np.mean(z["one_step"] ** 2) == pytest.approx(1, abs=tolerance)
    assert np.mean(z["spectral"] ** 2) > 1 + tolerance
    assert np.mean((z["one_step"] - z["spectral_em"]) ** 2) < 0.01


def test_a_users_own_estimator_is_run_and_checked():
    def flat(codes, counts, levels, k, rng):
        return [0.25, 0.75], np.full((k, len(levels), 4), 0.25)

    data = THREE.sample(100, random_seed=0)
    found = hb.estimate(data, 2, 4, estimator=flat)
    assert (found.estimator, found.theta.tolist()) == ("flat", [0.75, 0.25])
    assert found.loglik == pytest.approx(400 * np.log(0.25))
    with pytest.raises(ValueError, match="omega of shape"):
        hb.estimate(data, 2, 5, estimator=flat)
    with pytest.raises(ValueError, match="one of mle"):
        hb.estimate(data, 2, estimator="median")
