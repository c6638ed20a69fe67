import numpy as np
import pandas as pd
import pytest
from scipy import stats

import histmix_bayes as hb
from benchmarks.scenarios import SCENARIOS
from histmix_bayes.fisher.identification import is_identified
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Layout
from histmix_bayes.selection.ranks import rank_p_values

# Stouffer and Toby (1951): four dilemmas, in the order 1111, 1112, ..., 2222.
VALUES = pd.DataFrame(np.indices((2,) * 4).reshape(4, -1).T + 1, columns=list("ABCD"))
VALUES["n"] = [20, 2, 9, 2, 6, 1, 4, 1, 38, 7, 24, 6, 25, 6, 23, 42]


@pytest.mark.parametrize("name", ["p3", "rare", "binary", "d12", "k4"])
def test_it_finds_the_number_of_populations(name):
    selection = hb.select_k(SCENARIOS[name].sample(1000, 0), random_seed=0)
    assert selection.best == SCENARIOS[name].k
    assert 2 <= selection.rank_bound <= selection.best


def test_one_population_has_its_closed_form_likelihood_even_with_gaps():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 3, (500, 4))).mask(rng.random((500, 4)) < 0.1)
    selection = hb.select_k(data, random_seed=0)
    counts = [data[c].value_counts() for c in data]
    loglik = sum(n @ np.log(n / n.sum()) for n in counts)
    row = selection.table.loc[1]
    assert (selection.best, selection.rank_bound, selection.notes) == (1, 1, ())
    assert row["loglik"] == pytest.approx(loglik)
    assert row["bic"] == pytest.approx(8 * np.log(500) - 2 * loglik)
    assert -3 * 8 < row["heldout"] - loglik < 0


def test_counts_give_the_published_likelihood_and_the_answer_of_the_expanded_rows():
    counted = hb.select_k(VALUES, counts="n", random_seed=0)
    rows = VALUES.loc[VALUES.index.repeat(VALUES["n"]), list("ABCD")].sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(counted.table, hb.select_k(rows, random_seed=0).table)
    assert counted.table.loc[2, "loglik"] == pytest.approx(-504.4677, abs=0.01)
    assert counted.table["identified"].tolist() == [True, True, False, False, False]
    assert counted.best == 2


def test_a_k_that_is_not_identified_is_never_recommended():
    rng = np.random.default_rng(0)
    chances = np.array([[0.95, 0.95, 0.05, 0.05], [0.05, 0.95, 0.95, 0.05], [0.05] * 3 + [0.95]])
    data = rng.random((3000, 4)) < chances[rng.integers(3, size=3000)]
    selection = hb.select_k(data, random_seed=0)
    assert selection.table["heldout"].idxmax() > 2
    assert selection.best == 2
    assert "ask for more than 2" in repr(selection)
    assert selection.plot().get_xlabel() == "k"


def test_tied_columns_share_parameters():
    data = SCENARIOS["p3"].sample(1000, 1)
    selection = hb.select_k(data, [3, 1, 2], bins=5, tied=True, random_seed=0)
    assert selection.table["n_parameters"].to_dict() == {1: 4, 2: 9, 3: 14}
    assert selection.best == 2


def test_dependence_inflates_k_and_blocks_undo_that():
    data = SCENARIOS["scale"].sample(2000, 0)
    data["x1"] = data["x0"] + 0.5 * data["x1"]
    inflated = hb.select_k(data, range(1, 5), random_seed=0)
    assert inflated.best == 4
    assert "inflates k" in inflated.notes[0]
    assert hb.select_k(data, range(1, 5), blocks=[["x0", "x1"]], random_seed=0).best == 2


@pytest.mark.parametrize(
    ("levels", "histogram_of", "most"),
    [
        ((2, 2, 2), (0, 1, 2), 2),
        ((2, 2, 2, 2), (0, 1, 2, 3), 2),  # Goodman (1974)
        ((2, 2, 40), (0, 1, 2), 2),
        ((3, 3, 3), (0, 1, 2), 3),
        ((3, 4, 4), (0, 1, 2), 4),
        ((2,), (0,) * 5, 3),  # a mixture of k binomials needs 2k − 1 trials
        ((2,), (0,) * 6, 3),
        ((8, 8), (0, 1), 1),
    ],
)
def test_the_largest_identified_k_is_the_known_one(levels, histogram_of, most):
    found = [k for k in range(1, 8) if is_identified(Layout(levels, histogram_of), k)]
    assert found == list(range(1, most + 1))


def test_the_rank_test_of_one_pair_is_pearsons_test_and_sees_an_exact_rank():
    layout, codes = Layout.untied([4, 4]), np.indices((4, 4)).reshape(2, -1).T
    noise = np.random.default_rng(0).poisson(50, (4, 4))
    p_values = rank_p_values(Cells.count(layout, codes, noise.ravel()), 4)
    assert p_values[0] == pytest.approx(stats.chi2_contingency(noise).pvalue)
    two = 30 * (np.outer([1, 2, 3, 4], [1, 2, 3, 4]) + np.outer([4, 1, 2, 1], [5, 1, 1, 2]))
    p_values = rank_p_values(Cells.count(layout, codes, two.ravel()), 4)
    assert p_values == pytest.approx([0, 1, 1, 1], abs=1e-9)


@pytest.mark.parametrize(
    ("ks", "message"),
    [(3, "ks must list"), ([], "ks must list"), ([0, 1], "at least 1"), ([4], "cannot identify")],
)
def test_bad_ks_are_refused(ks, message):
    with pytest.raises(ValueError, match=message):
        hb.select_k(VALUES, ks, counts="n")
