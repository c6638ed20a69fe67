import numpy as np
import pytest

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.cutting import cut
from histmix_bayes.reading.table import Column, Table
from histmix_bayes.repair.disagreement import Disagreement
from histmix_bayes.repair.propose import Proposal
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


@pytest.mark.parametrize("votes", [True, False])
def test_models_that_agree_on_the_shares_but_not_on_the_rows_widen_the_range(votes):
    labels = np.arange(100) % 2
    table = Table(tuple(Column(name, labels * 1.0) for name in "abc"))
    partition, leader = cut(table, 2), np.eye(2)[labels]
    members = {"leader": leader, "other": np.vstack([1 - leader[:20], leader[20:]])}
    proposal = Proposal(table, partition, None, "leader", members, np.ones(2), (True, votes), {})
    others = Disagreement(proposal, Binned.of(table, partition, 2), leader)
    (rivals,) = others.rivals(np.full((4000, 1, 2), 0.5), np.random.default_rng(0))
    assert np.allclose(rivals.candidates["other"], 0.5)
    ranges = rivals.shares
    # One of two models disputes a fifth of the rows. The tolerance is 4.5 standard errors.
    assert ranges.std() == pytest.approx(votes * 0.1 / np.sqrt(2), rel=0.05, abs=1e-9)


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
