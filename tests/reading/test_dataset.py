"""Subsamples and folds, against the laws of simple random sampling."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from histmix_bayes.reading.survey import Survey
from histmix_bayes.reading.table import Column, Table

CLUSTERS = np.arange(12).repeat(np.arange(12) % 4 + 1)


def numbered(n, **fields):
    return Table((Column("x", np.arange(n) * 1.0),), **fields)


def clustered():
    survey = Survey(np.ones(len(CLUSTERS)), CLUSTERS, np.zeros(12, int), np.ones(12))
    return numbered(len(CLUSTERS), survey=survey)


def test_a_subsample_keeps_small_samples_and_labelled_rows():
    position = np.arange(100_000)
    samples = (position >= 99_950).astype(np.int16)
    labels = np.where(position < 20, position % 2, -1)
    table = numbered(100_000, labels=labels, samples=samples, sample_names=("old", "new"))
    rows = table.subsample(1000, np.random.default_rng(0), table.groups)
    kept = rows["x"].values.astype(int)
    assert 1000 <= len(set(kept)) == rows.n_rows <= 2000
    assert (rows.labels == labels[kept]).all() and (rows.samples == samples[kept]).all()
    assert (rows.labels >= 0).sum() == 20 and rows.samples.sum() == 50


def test_a_subsample_of_counts_is_hypergeometric_and_that_of_the_expanded_rows():
    rng, merged = np.random.default_rng(0), numbered(4, counts=np.array([5, 0, 9, 6]))
    zeros = [(merged.subsample(8, rng)["x"].values == 0).sum() for _ in range(1000)]
    exact = stats.hypergeom(20, 5, 8)
    assert abs(np.mean(zeros) - exact.mean()) < 4.5 * exact.std() / np.sqrt(1000)
    assert np.var(zeros) == pytest.approx(exact.var(), rel=4.5 * np.sqrt(2 / 1000))
    expanded = replace(
        merged.take(rng.permutation(np.repeat(range(4), merged.counts))), counts=None
    )
    one, other = (t.subsample(8, np.random.default_rng(1))["x"].values for t in (merged, expanded))
    assert (one == other).all()


def test_subsamples_and_folds_keep_clusters_whole():
    rng, table = np.random.default_rng(0), clustered()
    rows = table.subsample(15, rng)
    assert len(set(rows.units)) == 6
    assert (rows["x"].values == np.flatnonzero(np.isin(CLUSTERS, rows.units))).all()
    folds = table.folds(4, rng).folds
    assert [len(set(CLUSTERS[folds == fold])) for fold in range(4)] == [3] * 4


def test_dealing_divides_counts_evenly_and_loses_no_row():
    counts = np.array([7, 0, 1, 12, 3])
    dealt = numbered(5, counts=counts).deal(3, np.array([4, 2, 0, 1, 3]))
    assert np.bincount(dealt.rows, dealt.counts).tolist() == counts.tolist() and 1 in dealt.rows
    assert np.bincount(dealt.folds, dealt.counts).tolist() == [8, 8, 7]
    assert dealt.counts[dealt.rows == 3].tolist() == [4, 4, 4]
