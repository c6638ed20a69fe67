"""The label matcher, k-means and EM for the shares, against enumeration and closed forms."""

from itertools import permutations, product

import numpy as np
import pytest

from histmix_bayes.kernels.kmeans import k_means
from histmix_bayes.kernels.layout import Layout
from histmix_bayes.kernels.relabel import best_order, relabel
from histmix_bayes.kernels.shares import expected_sizes


@pytest.mark.parametrize("fixed", [(), (1,), (0, 2, 3)])
def test_the_best_order_is_the_best_of_all_permutations(fixed):
    affinities = np.random.default_rng(0).normal(size=(50, 4, 4))
    allowed = np.array([p for p in permutations(range(4)) if all(p[j] == j for j in fixed)])
    totals = affinities[:, np.arange(4), allowed].sum(axis=2)
    assert (best_order(affinities, fixed) == allowed[totals.argmax(axis=1)]).all()


def test_relabel_returns_the_orders_that_it_applied():
    rng, layout = np.random.default_rng(0), Layout.untied([3, 3])
    states = np.array([layout.normalise(rng.random((7, 4))) for _ in range(200)])
    before = states.copy()
    orders = relabel(layout, states, before[0])
    assert len(np.unique(orders, axis=0)) > 10
    assert (np.take_along_axis(before, orders[:, None], axis=2) == states).all()


def test_k_means_finds_the_least_weighted_sum_of_squares():
    points, weights = np.array([[0.0], [1], [2], [3], [7]]), np.array([40.0, 1, 1, 40, 1])

    def squares(clusters):
        return sum(
            weights[rows].sum() * np.cov(points[rows, 0], aweights=weights[rows], ddof=0)
            for rows in np.unique(clusters)[:, None] == clusters
        )

    found = k_means(points, 2, np.random.default_rng(0), weights, n_starts=20)
    assert squares(found) == pytest.approx(min(map(squares, product([0, 1], repeat=5))))


def test_the_shares_of_a_test_of_known_accuracy_are_rogan_and_gladens():
    sizes = expected_sizes(np.array([[0.8, 0.1], [0.2, 0.9]]), np.array([[31.0, 69]]), 0)
    assert sizes[0] == pytest.approx([30, 70], abs=1e-3)
