import numpy as np
import pytest

from histmix_bayes.reading.table import Column, Table
from histmix_bayes.repair.ranges import enclosing_shares
from histmix_bayes.repair.sample import individuals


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


def test_a_subsample_keeps_small_samples_and_labelled_rows():
    position = np.arange(100_000)
    samples = (position >= 99_950).astype(np.int16)
    labels = np.where(position < 20, position % 2, -1)
    table = Table((Column("x", position * 1.0),), None, labels, ("a", "b"), samples=samples)
    rows = individuals(table, 1000, np.random.default_rng(0))
    kept = rows["x"].values.astype(int)
    assert 1000 <= len(set(kept)) == rows.n_rows <= 2000
    assert (rows.labels == labels[kept]).all() and (rows.samples == samples[kept]).all()
    assert (rows.labels >= 0).sum() == 20 and rows.samples.sum() == 50
