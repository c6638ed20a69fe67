import numpy as np
import pytest
from scipy import stats

import histmix_bayes as hb
from histmix_bayes.cross_validation.identifiability import indicator

REGULAR = [np.linspace(0, 1, m + 1) for m in (2, 4)]


def check_cosine(shift, seed):
    data = hb.simulation.cosine_populations(shift).sample(2000, seed)
    return hb.check_reference(data, 2, REGULAR, tied=True, progressbar=False)


@pytest.mark.parametrize("seed", range(4))
def test_two_bins_are_flagged_where_they_cannot_see_the_mixture(seed):
    check = check_cosine(0.5, seed)
    assert check.table["flagged"].tolist() == [True, False]
    assert check.best.n_bins["x0"] == 4
    assert check.advice.startswith("Use 4 bins")


def test_two_bins_pass_where_they_can():
    check = check_cosine(0.25, 0)
    assert not check.table["flagged"].any()
    assert check.estimates.shape == (28, 2)
    assert (check.table["indicator"] > 0).all()


def test_the_indicator_is_the_papers_formula():
    weights = np.array([[0.2, 0.8], [0.7, 0.3], [0.4, 0.6]])
    assert indicator(weights, 100) == pytest.approx(3 / (0.1**2 + 0.1**2))
    assert indicator(weights, 24) == 0
    assert indicator(np.vstack([weights, [np.nan, np.nan]]), 100) == 0


def test_any_k_and_one_too_many():
    truth = hb.simulation.Populations(
        [0.2, 0.3, 0.5], [[stats.norm(2.5 * j)] * 3 for j in range(3)]
    )
    data = truth.sample(1500, random_seed=0)
    right = hb.check_reference(data, 3, [2, 5], progressbar=False)
    assert right.table["why"].tolist() == ["too few cells", ""]
    wrong = hb.check_reference(data, 4, [6], progressbar=False)
    assert wrong.best is None
    assert "k is too large" in wrong.advice
