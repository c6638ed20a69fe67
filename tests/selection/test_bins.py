import numpy as np
import pandas as pd
import pytest

import histmix_bayes as hb
from histmix_bayes.cross_validation.schemes import SCHEMES, scheme_sizes
from histmix_bayes.estimators import ESTIMATORS

DATA = hb.simulation.paper_simulation(2).sample(300, random_seed=0)
QUIET = {"random_seed": 0, "progressbar": False}


def regular(n_bins):
    return np.linspace(0, 1, n_bins + 1)


def with_weights(theta, levels):
    return np.array(theta), np.ones((2, len(levels), levels.max()))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_candidate_gets_the_small_block_and_the_criterion_is_the_papers(scheme):
    seen = {4: [], 6: [], 8: []}

    def by_bins(codes, counts, levels, k, rng):
        seen[levels[0]].append(counts.sum())
        return with_weights({4: [0.3, 0.7], 6: [0.5, 0.5], 8: [0.6, 0.4]}[levels[0]], levels)

    found = hb.select_bins(DATA, 2, candidates=[6, 8], scheme=scheme, estimator=by_bins, **QUIET)
    size, n_blocks = scheme_sizes(scheme, 300)
    assert seen[6] == seen[8] == [size] * n_blocks
    assert seen[4] == [size if scheme.startswith("D") else 300 - size] * n_blocks
    np.testing.assert_allclose(found.table["criterion"], [2 * 0.2**2, 2 * 0.1**2])
    assert (found.best.description, found.decided_by) == ("8 quantile bins", "criterion")


def test_the_naive_criterion_is_half_the_squared_gap_between_the_two_sides():
    def by_size(codes, counts, levels, k, rng):
        return with_weights([0.1, 0.9] if counts.sum() < 100 else [0.4, 0.6], levels)

    options = {"candidates": [4], "scheme": "V3", "criterion": "cv1", "estimator": by_size}
    assert hb.select_bins(DATA, 2, **options, **QUIET).table["criterion"].item() == pytest.approx(
        0.09
    )


def test_only_the_proper_criterion_sees_the_bias_of_fine_bins():
    options = {"candidates": [regular(8), regular(2048)], "scheme": "D3", "estimator": "mle"}
    data = hb.simulation.paper_simulation(2).sample(600, random_seed=0)
    proper = hb.select_bins(data, 2, reference=regular(4), **options, **QUIET).table["criterion"]
    naive = hb.select_bins(data, 2, criterion="cv1", **options, **QUIET).table["criterion"]
    assert proper.iloc[1] > 5 * proper.iloc[0]
    assert naive.iloc[1] < proper.iloc[1] / 10


@pytest.mark.parametrize("scheme", [None, "D3"])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_estimator_runs_inside_cross_validation(estimator, scheme):
    data = hb.simulation.paper_simulation(1).sample(1000, random_seed=1)
    options = {"candidates": [4, 6], "scheme": scheme, "estimator": estimator}
    found = hb.select_bins(data, 2, **options, **QUIET)
    # Separate populations: the criterion is the binomial variance of both sides, for two weights.
    expected = 2 * 0.21 * (2 / 100 if scheme else 1 / 250 + 1 / 750)
    assert found.table["criterion"].between(expected / 10, expected * 4).all()


def test_candidates_of_every_kind_compete_and_the_winner_carries_its_edges():
    own = [{"x0": 3, "x1": regular(5), "x2": 6}, {"x0": 4, "x1": 4, "x2": regular(7)}]
    found = hb.select_bins(DATA, 2, candidates=[5, regular(8), *own], scheme="D2", **QUIET)
    assert found.table["bins"].tolist() == [5, 8, 6, 7]
    assert found.table.index.is_unique
    assert found.table["criterion"].idxmin() == found.best.description
    refit = hb.mle(DATA[:100], 2, found.best, n_starts=2)
    np.testing.assert_equal(refit.partition.edges, found.best.edges)
    assert len(found.plot().get_xticklabels()) == 4


def test_regular_candidates_are_dyadic_over_each_columns_range():
    data = DATA[:50] * [1, 10, 100]
    found = hb.select_bins(data, 2, candidates="regular", scheme="D3", estimator="mle", **QUIET)
    assert found.table["bins"].tolist() == [2, 4, 8, 16, 32]
    assert "against 4 regular bins" in found.reason
    for name, edges in found.best.edges.items():
        np.testing.assert_allclose(
            edges, np.linspace(data[name].min(), data[name].max(), len(edges))
        )


def test_counts_and_the_order_of_rows_change_nothing():
    rows = DATA.round(1)
    options = {"candidates": [3, 5], "scheme": "D1", "estimator": "map"} | QUIET
    merged = hb.select_bins(rows.value_counts().reset_index(), 2, counts="count", **options)
    pd.testing.assert_frame_equal(merged.table, hb.select_bins(rows, 2, **options).table)


def test_blocks_without_an_estimate_are_counted_not_replaced():
    failures = {5: iter([True] * 2 + [False] * 3), 6: iter([True] * 3 + [False] * 2)}

    def patchy(codes, counts, levels, k, rng):
        if levels[0] in failures and next(failures[levels[0]], True):
            raise hb.SpectralError
        return with_weights([0.2, 0.8] if levels[0] == 5 else [0.3, 0.7], levels)

    options = {"candidates": [5, 6], "scheme": "D3", "estimator": patchy} | QUIET
    found = hb.select_bins(DATA, 2, **options)
    assert found.table["failed"].tolist() == [2, 3]
    np.testing.assert_allclose(found.table["criterion"], [0.02, np.nan])
    assert "did not exist in 5 of 15 fits" in found.reason
    with pytest.raises(hb.SpectralError, match="For every candidate"):
        hb.select_bins(DATA, 2, **options)


def test_fit_takes_a_scheme():
    fit = hb.fit(DATA, 2, scheme="D3", **QUIET)
    assert "scheme D3" in fit.selection.reason


def test_a_candidate_that_cannot_identify_k_is_named():
    found = hb.select_bins(DATA, 3, candidates=[2, 4], scheme="D3", estimator="mle", **QUIET)
    assert found.table["bins"].tolist() == [4]
    assert "too few cells for k = 3: 2 quantile bins" in found.reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scheme": "V9"}, "scheme must be"),
        ({"candidates": []}, "candidates must be"),
        ({"candidates": {"x0": 4}}, "candidates must be"),
        ({"criterion": "cv1"}, "needs a scheme"),
        ({"reference": 2, "scheme": "D3"}, "not identified"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        hb.select_bins(DATA, 3, **options, **QUIET)


def test_candidates_that_cut_alike_count_once():
    answers = DATA > 0.65
    found = hb.select_bins(answers, 2, scheme="D3", **QUIET)
    assert found.table.index.tolist() == [hb.mle(answers, 2, n_starts=1).partition.description]
