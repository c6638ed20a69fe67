"""What must not change the maximum likelihood estimate."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import histmix_bayes as hb

quick = settings(max_examples=15, derandomize=True, deadline=None, database=None)
SCALES = {
    "affine": lambda x: 1e6 * x - 3,
    "exp": np.exp,
    "cube": lambda x: x**3,
    "rank": lambda x: x.rank(),
    "reversed": lambda x: -x,
}


@st.composite
def tables(draw):
    """Three measurements, one of them rounded, and a category, with gaps; and its k."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    k, n = draw(st.integers(2, 3)), draw(st.integers(200, 500))
    labels = rng.choice(k, n, p=np.arange(1, k + 1) / sum(range(k + 1)))
    means = 2.5 * ((labels[:, None] + np.arange(3)) % k)
    table = pd.DataFrame(means + rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    table["c"] = table["c"].round(1)
    table["code"] = (labels + rng.binomial(2, 0.3, n)) % 4
    return table.mask(rng.random(table.shape) < draw(st.sampled_from([0, 0.1]))), k


def assert_same_mle(first, second, k, **options):
    expected, found = hb.mle(first, k, bins=5), hb.mle(second, k, bins=5, **options)
    assert found.loglik == pytest.approx(expected.loglik, abs=1e-3)
    assert_allclose(found.theta, expected.theta, atol=1e-3)


@quick
@given(tables(), st.integers(0, 99), st.permutations(["a", "b", "c", "code"]))
def test_the_order_of_rows_and_columns(case, seed, columns):
    table, k = case
    assert_same_mle(table, table.sample(frac=1, random_state=seed)[columns], k)


@quick
@given(tables(), st.lists(st.sampled_from(list(SCALES)), min_size=3, max_size=3))
def test_a_monotone_change_of_scale(case, scales):
    table, k = case
    changed = {name: SCALES[scale](table[name]) for name, scale in zip("abc", scales, strict=True)}
    assert_same_mle(table, table.assign(**changed), k, columns=list(table))


@quick
@given(
    tables(),
    st.permutations(["n", "e", "s", "w"]) | st.permutations([-3, 0, 10, 11]),
    st.sampled_from([object, "category"]),
)
def test_the_coding_of_categories(case, names, dtype):
    table, k = case
    assert_same_mle(
        table, table.assign(code=table.code.map(dict(enumerate(names))).astype(dtype)), k
    )


@quick
@given(tables())
def test_merging_rows_into_counts(case):
    table, k = case[0].round(), case[1]
    assert_same_mle(table, table.value_counts(dropna=False).reset_index(), k, counts="count")
