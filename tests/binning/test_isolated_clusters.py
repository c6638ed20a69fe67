import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_breast_cancer, load_wine

import histmix_bayes as hb
from histmix_bayes.binning import isolated_clusters
from histmix_bayes.binning.cutting import cut
from histmix_bayes.binning.quantiles import Quantiles, Ranks
from histmix_bayes.reading.frames import read_table

RNG = np.random.default_rng(0)
DEFAULT = Quantiles(8, fine_tails=True)
FAR = (np.arange(5000) < 10)[:, None]
NOISE = RNG.normal(size=(5000, 3))

DISTANT = {
    "above": NOISE + 12 * FAR,
    "either way": NOISE + [-12, 12, -12] * FAR,
    "skewed": np.exp(NOISE + 12 * FAR),
    "next to zero": np.random.default_rng(1).gamma(2, size=(5000, 3)) * np.where(FAR, 1e-5, 1),
    "next to one": 1 - np.exp(NOISE - 9 * FAR) / 100,
    "counts": RNG.poisson(np.where(FAR, 200, 20), (5000, 3)),
    "between two others": NOISE + 15 * FAR + 30 * (np.arange(5000) > 3000)[:, None],
    "with missing values": np.where(np.arange(15000).reshape(-1, 3) % 7, NOISE + 12 * FAR, np.nan),
}


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("rows", DISTANT.values(), ids=DISTANT)
def test_a_distant_group_shares_no_bin_with_the_rest(rows, tied):
    table = read_table(rows)
    partition = cut(table, DEFAULT, tied=tied)
    for codes in partition.encode(table).T:
        assert set(codes[:10]) & set(codes[10:]) <= {-1}


ORDINARY = {
    "heavy tails": RNG.standard_cauchy((2000, 6)),
    "wide, with heavy tails": RNG.standard_cauchy((200, 500)),
    "two large populations": NOISE + 12 * (np.arange(5000) < 1500)[:, None],
    "other outliers in each column": NOISE + 12 * (np.arange(5000)[:, None] // 10 == range(3)),
    "breast cancer": load_breast_cancer().data,
    "wine": load_wine().data,
}


@pytest.mark.parametrize("rows", ORDINARY.values(), ids=ORDINARY)
def test_ordinary_tables_are_cut_at_quantiles_alone(rows):
    table = read_table(rows)
    for name, edges in cut(table, DEFAULT).edges.items():
        assert_array_equal(edges, Ranks([table[name].values], None).edges(DEFAULT)[0])


def test_a_number_of_bins_is_taken_at_its_word():
    assert set(cut(read_table(DISTANT["above"]), 8).n_bins.values()) == {8}


def test_counts_give_the_edges_of_the_expanded_rows():
    rows = pd.DataFrame(NOISE / 2 + 20 * FAR).round(1)
    counted = cut(read_table(rows.value_counts().reset_index(), counts="count"), DEFAULT)
    for name, edges in cut(read_table(rows), DEFAULT).edges.items():
        assert len(edges) == 10
        assert_array_equal(counted.edges[name], edges)


def test_a_default_fit_finds_ten_rows_in_5000():
    fit = hb.fit(DISTANT["above"], 2, random_seed=0)
    share = fit.summary().iloc[1]
    assert abs(share["mean"] - 0.002) < share["sd"] < 0.001
    assert share["lower"] > 0


@pytest.mark.parametrize("chunk", [7, 50, 1000])
def test_clusters_do_not_depend_on_the_chunks_of_the_search(chunk, rng, monkeypatch):
    ranks = Ranks([np.append(rng.standard_cauchy(3000), [-np.inf, np.inf, np.nan])], None)
    whole = isolated_clusters.find_clusters(ranks)
    monkeypatch.setattr(isolated_clusters, "_CHUNK", chunk)
    assert whole and isolated_clusters.find_clusters(ranks) == whole
