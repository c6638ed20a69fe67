import numpy as np
import pandas as pd
import polars as pl
import pytest

from histmix_bayes.reading.cautions import TableWarning
from histmix_bayes.reading.samples import read_samples


def frame(seed, n=40):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n, 3)), columns=["x", "y", "z"])


def test_columns_are_matched_by_name_across_libraries():
    a, b = frame(0), frame(1, 25)
    read = read_samples({"a": a, "b": pl.from_pandas(b[["z", "x", "y"]])}, 2)
    assert read.names == ["x", "y", "z"]
    assert (read["y"].values == np.concatenate([a["y"], b["y"]])).all()
    assert read.samples.tolist() == [0] * 40 + [1] * 25


@pytest.mark.parametrize(
    ("first", "second", "categories"),
    [
        (["b", "c"], ["a", "b"], ("a", "b", "c")),
        (pd.Categorical(["c", "b"], ["c", "b", "a"], True), ["a", None], ("c", "b", "a")),
        (pd.Categorical([2, 3]), [1.0, np.nan], (1, 2, 3)),
        (["a", "b"], [np.nan, np.nan], ("a", "b")),
        ([True, False], [True, None], (False, True)),
    ],
)
def test_categories_are_matched_by_value(first, second, categories):
    parts = [pd.Series(own).iloc[[0, 1] * 20].reset_index(drop=True) for own in (first, second)]
    samples = {s: frame(s).assign(kind=part) for s, part in enumerate(parts)}
    column = read_samples(samples, 2)["kind"]
    assert column.categories == categories
    found = [None if np.isnan(code) else categories[int(code)] for code in column.values]
    assert found == [None if pd.isna(value) else value for part in parts for value in part]


def test_counts_come_from_a_column_or_from_arrays():
    counts = {"a": np.arange(40) % 3, "b": np.arange(40) % 4}
    plain = {"a": frame(0), "b": frame(1)}
    with_column = {name: plain[name].assign(n=counts[name]) for name in plain}
    for read in (
        read_samples(plain, 2, counts=counts),
        read_samples(with_column, 2, counts="n"),
        read_samples(with_column, 2, counts="n", columns=["x", "y", "z"]),
    ):
        assert read.names == ["x", "y", "z"]
        assert read.counts.tolist() == [*counts["a"], *counts["b"]]


def test_the_samples_own_name_and_numbering_that_restarts_are_left_out():
    samples = {s: frame(s).assign(dose=10.0 * s, event=range(40)) for s in range(3)}
    with pytest.warns(TableWarning, match="'event' is left out.*'dose' is left out"):
        assert read_samples(samples, 2).names == ["x", "y", "z"]


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (frame(0), {}, "two or more"),
        ({"a": frame(0)}, {}, "two or more"),
        ({"a": frame(0), "b": frame(1).iloc[:0]}, {}, "Sample 'b'.*empty"),
        ({"a": frame(0), "b": frame(1) * np.nan}, {}, "Sample 'b' has no individual"),
        ({"a": frame(0), "b": frame(1).assign(w=1.0)}, {}, "Sample 'a'.*no column 'w'"),
        ({"a": frame(0), "b": frame(1).to_numpy()}, {}, "Sample 'a'.*no column 0"),
        ({1: frame(0), "1": frame(1)}, {}, "print alike"),
        ({"a": frame(0), "b": frame(1)}, {"counts": np.ones(80)}, "map every sample"),
        ({"a": frame(0), "b": frame(1)}, {"counts": {"a": [1], "b": [1]}}, "Sample 'a'.*40 rows"),
        (dict.fromkeys(range(2000)), {}, "past the limit"),
    ],
)
def test_bad_samples_are_refused(samples, options, message):
    with pytest.raises(ValueError, match=message):
        read_samples(samples, 2, **options)
