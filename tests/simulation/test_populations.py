import numpy as np
import pytest
from scipy import stats

from histmix_bayes.simulation import Populations, cosine_populations, paper_simulation


def mixed():
    bimodal = stats.Mixture([stats.Normal(mu=-2.0), stats.Normal(mu=2.0)])
    return Populations(
        [0.25, 0.75],
        [
            [bimodal, stats.bernoulli(0.8), stats.poisson(3)],
            [stats.t(3), stats.bernoulli(0.1), stats.poisson(9)],
        ],
        columns=["size", "test", "visits"],
    )


@pytest.mark.parametrize(
    ("truth", "bins"),
    [
        (mixed(), 6),
        (mixed(), {"size": 3, "test": [0, 1, 2], "visits": [0, 3, 4, np.inf]}),
        (paper_simulation(2), np.linspace(0, 1, 9)),
        (cosine_populations(0.3), np.linspace(0, 1, 7)),
    ],
)
def test_draws_fall_in_the_bins_with_the_exact_probabilities(truth, bins):
    data, labels = truth.sample_with_labels(20_000, random_seed=0)
    omega = truth.bin_probabilities(bins)
    assert np.abs(np.bincount(labels) / 20_000 - truth.weights).max() < 4 * 0.5 / np.sqrt(20_000)
    for j, rows in data.groupby(labels):
        for c, (name, edges) in enumerate(truth.edges(bins).items()):
            expected = len(rows) * omega[j, c, : len(edges) - 1]
            gap = np.abs(np.histogram(rows[name], edges)[0] - expected)
            assert (gap <= 4 * np.sqrt(expected) + 1).all()


def test_a_number_of_bins_means_equal_probabilities_or_the_columns_own_values():
    truth = mixed()
    omega = truth.bin_probabilities(4)
    np.testing.assert_allclose(truth.weights @ omega[:, 0], 0.25)
    np.testing.assert_allclose(omega[:, 1], [[0.2, 0.8, 0, 0], [0.9, 0.1, 0, 0]])


def test_two_bins_cannot_see_the_cosine_at_a_shift_of_one_half():
    truth = cosine_populations(0.5)
    np.testing.assert_allclose(truth.bin_probabilities([0, 0.5, 1]), 0.5)
    with pytest.raises(ValueError, match="do not identify"):
        truth.sample_size(0.05, bins=[0, 0.5, 1])


@pytest.mark.parametrize(("number", "variance"), [(1, 0.210005), (2, 0.225338), (3, 0.916486)])
@pytest.mark.parametrize("tied", [False, True])
def test_information_matches_values_from_enumeration(number, variance, tied):
    information = paper_simulation(number).efficient_information(np.linspace(0, 1, 9), tied)
    assert 1 / information.item() == pytest.approx(variance, abs=2e-6)


def test_separate_populations_need_the_sample_size_of_a_poll():
    weights = np.array([0.2, 0.3, 0.5])
    truth = Populations(weights, [[stats.uniform(j)] * 3 for j in range(3)])
    errors = truth.standard_errors(100, bins=[0, 1, 2, 3])
    np.testing.assert_allclose(errors, np.sqrt(weights * (1 - weights) / 100), rtol=1e-5)
    assert truth.sample_size(0.03, bins=[0, 1, 2, 3], progressbar=False) == 1068


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Populations([0.5, 0.6], [[stats.norm()]] * 2), "sum to 1"),
        (lambda: Populations([0.5, 0.5], [stats.norm()] * 2), "a list for each"),
        (lambda: Populations([1], [[stats.norm(0, -1)]]), "'x0' of population 0"),
        (lambda: mixed().bin_probabilities([-1, 0, 1]), "'size' leave out"),
        (lambda: mixed().edges([0, 2, 1]), "rising edges"),
        (lambda: mixed().edges({"size": 4}), "must name the columns"),
        (lambda: mixed().efficient_information(4, tied=True), "same distribution"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
