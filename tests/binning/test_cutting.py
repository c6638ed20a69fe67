import numpy as np
import pandas as pd
import pytest

from histmix_bayes.binning.cutting import cut
from histmix_bayes.reading.frames import read_table

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(400, 4)), columns=list("abcd"))
TABLE = read_table(DATA)


def test_quantile_bins_hold_equal_numbers():
    assert np.bincount(cut(TABLE, 8).encode(TABLE)[:, 0]).tolist() == [50] * 8


@pytest.mark.parametrize("n_bins", [5, 80])
def test_edges_count_as_in_numpy(n_bins):
    edges = np.linspace(-5, 5, n_bins + 1)
    table = read_table(DATA.round())
    codes = cut(table, edges).encode(table)[:, 1]
    expected = np.histogram(DATA["b"].round(), edges)[0]
    assert np.bincount(codes, minlength=n_bins).tolist() == expected.tolist()


def test_tied_columns_pool_their_quantiles():
    table = read_table(DATA.assign(b=DATA["b"] + 1))
    partition = cut(table, 4, tied=[["a", "b"]])
    assert partition.layout.histogram_of == (0, 0, 1, 2)
    assert np.bincount(partition.encode(table)[:, :2].ravel()).tolist() == [200] * 4


def test_a_block_has_a_bin_for_each_combination():
    partition = cut(TABLE, 3, blocks=[["a", "c"]])
    singles = cut(TABLE, 3).encode(TABLE)
    assert partition.n_bins == {"a & c": 9, "b": 3, "d": 3}
    assert np.array_equal(partition.encode(TABLE)[:, 0], 3 * singles[:, 0] + singles[:, 2])


def test_integer_codes_keep_their_levels():
    table = read_table(DATA.assign(a=RNG.integers(0, 11, 400)))
    assert cut(table, 6).n_bins["a"] == 11


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"bins": [0, 2, 1]}, "sorted"),
        ({"bins": {"c": [0, 0, 1]}}, "column 'c'.*sorted"),
        ({"bins": 1}, "at least 2"),
        ({"bins": 5000}, "limit is 4,096"),
        ({"bins": 2.5}, "whole number"),
        ({"bins": {"e": 3}}, "'e'"),
        ({"bins": {"a": 3, "b": 4}, "tied": True}, "same bins"),
        ({"bins": 4, "blocks": [["a", "b"], ["b", "c"]]}, "'b' is named twice"),
        ({"bins": 4, "blocks": [["a", "b"]], "tied": True}, "both tied and in a block"),
    ],
)
def test_bad_arguments_are_explained(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        cut(TABLE, **arguments)


def test_a_partition_must_suit_the_table():
    partition = cut(read_table(DATA.assign(a=["x", "y"] * 200)), 4)
    with pytest.raises(ValueError, match="'a' is not of the kind"):
        cut(TABLE, partition)
    with pytest.raises(ValueError, match="lack the category 'z' of 'a'"):
        cut(read_table(DATA.assign(a=["x", "z"] * 200)), partition)
