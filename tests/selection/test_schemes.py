import numpy as np
import pytest
from scipy import stats

from histmix_bayes.cross_validation.schemes import SCHEMES, disjoint_blocks, scheme_sizes, split

# Worked by hand from section 4.1, at n = 100 and at n = 1,000, a perfect cube.
SIZES = {
    "D1": [(10, 5), (14, 35)],
    "D2": [(10, 5), (50, 10)],
    "D3": [(10, 5), (100, 5)],
    "V1": [(4, 25), (10, 100)],
    "V2": [(10, 10), (50, 20)],
    "V3": [(10, 10), (100, 10)],
}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_sizes_are_the_papers(scheme):
    assert [scheme_sizes(scheme, n) for n in (100, 1000)] == SIZES[scheme]


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("counts", [np.ones(137, int), np.array([900, 0, 99, 1])])
def test_blocks_are_disjoint_and_of_the_right_size(scheme, counts):
    size, n_blocks = scheme_sizes(scheme, counts.sum())
    blocks, references = np.array(list(split(counts, scheme, np.random.default_rng(0)))).swapaxes(
        0, 1
    )
    assert blocks.sum(axis=1).tolist() == [size] * n_blocks
    assert (blocks.sum(axis=0) <= counts).all()
    if scheme.startswith("D"):
        assert (references.sum(axis=1) == size).all()
        assert ((blocks + references).sum(axis=0) <= counts).all()
    else:
        assert (blocks + references == counts).all()


@pytest.mark.parametrize("size", [2, 6])
def test_a_later_block_is_a_simple_random_sample(size):
    rng = np.random.default_rng(1)
    last = [list(disjoint_blocks([5, 0, 9, 6], size, 3, rng))[-1][0] for _ in range(2000)]
    exact = stats.hypergeom(20, 5, size)
    assert abs(np.mean(last) - exact.mean()) < 4 * exact.std() / np.sqrt(2000)
    assert np.var(last) == pytest.approx(exact.var(), rel=4 * np.sqrt(2 / 2000))


def test_huge_counts_are_split_without_listing_everyone():
    rng = np.random.default_rng(2)
    assert next(split(np.array([10**8, 10**8]), "V3", rng))[0].sum() == 2 * 10**7
    assert next(disjoint_blocks(np.array([10**11, 10**11]), 500, 12, rng)).sum() == 500


def test_impossible_requests_are_refused():
    with pytest.raises(ValueError, match="one of D1"):
        scheme_sizes("V4", 100)
    with pytest.raises(ValueError, match="empty blocks"):
        scheme_sizes("D3", 9)
    with pytest.raises(ValueError, match="do not fit"):
        next(disjoint_blocks(np.array([3, 3]), 4, 2, np.random.default_rng(0)))
