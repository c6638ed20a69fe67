import numpy as np
import pytest

from histmix_bayes.binning.cutting import cut
from histmix_bayes.reading.table import Column, Table
from histmix_bayes.sensitivity.misclassification import Misclassification
from histmix_bayes.sensitivity.ranges import averaged, enclosing_shares


@pytest.mark.parametrize("sizes", [(70, 30), (50, 30, 20), (300, 100, 40, 10, 1)])
def test_a_range_encloses_the_leaders_interval_and_still_sums_to_one(sizes):
    rng = np.random.default_rng(0)
    own = rng.dirichlet(sizes, (4000, 2))
    offset = 0.15 * (np.eye(len(sizes))[1] - np.eye(len(sizes))[0])
    pooled = own + offset * (np.arange(4000) % 3 > 0)[:, None, None]
    ranges = enclosing_shares(pooled, own)
    assert ranges.min() >= 0 and np.allclose(ranges.sum(axis=2), 1)
    inner, before, after = (np.quantile(a, [0.025, 0.975], axis=0) for a in (own, pooled, ranges))
    assert (before[0] > inner[0] + 1e-3).any()
    slack = 0.02 * own.std(axis=0)  # a share that is cut off at zero nudges the others
    assert (after[0] <= inner[0] + slack).all() and (after[1] >= inner[1] - slack).all()
    widest = np.maximum(inner[1], before[1]) - np.minimum(inner[0], before[0])
    assert after[1] - after[0] == pytest.approx(widest, rel=0.1)
    # The offset is common to both samples, and must still cancel in their difference.
    assert np.diff(ranges, axis=1).std() < 1.15 * np.diff(own, axis=1).std()


@pytest.mark.parametrize(
    ("weights", "expected"), [([0.2, 0.05], [0.75, 0.2, 0.05]), ([1.0, 0.6], [0, 0.625, 0.375])]
)
def test_each_model_gives_its_part_of_the_draws_of_every_quantity(weights, expected):
    own, others = np.zeros(4000), [np.full(7, 1.0), np.full(300, 2.0)]
    mixed = averaged(own, weights, others)
    assert np.bincount(mixed.astype(int)) / 4000 == pytest.approx(expected, abs=0.002)
    assert (averaged(own[:1000], weights, others) == mixed[:1000]).all()
    assert (averaged(own, weights, [None, others[1]]) == np.where(mixed == 2, 2, 0)).all()


def dispute(weight, moved=range(10)):
    """Of 100 rows, one of two clusterings puts these in the other population."""
    labels = np.arange(100) % 2
    table, own = (
        Table((Column("x", labels * 1.0), Column("y", np.arange(100.0)))),
        np.eye(2)[labels],
    )
    other = own.copy()
    other[list(moved)] = 1 - own[list(moved)]
    return Misclassification.of(table, own, [own, other], np.ones(2), weight)


@pytest.mark.parametrize("weight", [0.0, 0.4, 1.0])
def test_clusterings_that_agree_on_the_shares_but_not_on_the_rows_widen_the_range(weight):
    errors = dispute(weight)
    transfers = errors.transfers(4000, np.random.default_rng(0))
    shares = errors.moved_shares(np.full((4000, 1, 2), 0.5), transfers, np.ones((1, 2)))[:, 0, 0]
    # F is .025 each way, so the variance is κ · .025. The tolerance is 4.5 standard errors.
    assert shares.std() == pytest.approx(weight * np.sqrt(0.3 * 0.025), rel=0.05, abs=1e-9)
    assert shares.mean() == pytest.approx(0.5, abs=0.006)


def test_moving_all_disputed_rows_gives_the_other_clusterings_shares_and_histograms():
    errors = dispute(1.0, moved=range(0, 40, 2))
    partition, everything = cut(errors.rows, 2), 2 * errors.disputed.mean(axis=0)[None]
    shares = errors.moved_shares(
        np.full((1, 2, 2), 0.5), everything, np.array([[1, 1], [0.5, 0.5]])
    )
    assert shares[0] == pytest.approx(np.array([[0.3, 0.7], [0.4, 0.6]]))
    own = np.array([[[1, 0], [0, 1], [0.5, 0.5], [0.5, 0.5]]])
    counts = 100 * errors.moved_histograms(own, np.full(2, 0.5), everything, partition)[0]
    assert counts == pytest.approx(np.array([[30, 20], [0, 50], [5, 45], [25, 25]]), abs=1e-6)
