import numpy as np

import histmix_bayes as hb
from benchmarks.scenarios import SCENARIOS


def chosen(name, n, seed=0, **options):
    data = SCENARIOS[name].sample(n, random_seed=seed)
    selection = hb.select_bins(data, SCENARIOS[name].k, random_seed=seed, **options)
    return max(selection.best.n_bins.values()), selection.decided_by


def test_the_rule_stands_where_nothing_is_clearly_better():
    assert [chosen("t3", n) for n in (200, 1000)] == [(6, "rule"), (8, "rule")]


def test_bins_are_refined_where_coarse_ones_see_nothing():
    assert chosen("comb", 1000)[0] >= 12


def test_bins_are_coarse_where_populations_overlap_heavily():
    assert chosen("overlap", 5000)[0] == 4


def test_a_partition_that_sees_nothing_is_not_proposed():
    """Eight bins are the rule's number, but these all lie in a far tail."""
    assert chosen("t3", 2000, candidates=[np.linspace(12, 20, 9), 3])[0] == 3


def test_the_criterion_overrules_bins_that_bias_the_blocks():
    """It does so on about half of such tables."""
    choices = (chosen("rare", 1000, seed, candidates=[3, 20], reference=4) for seed in range(20))
    assert (3, "criterion") in choices


def test_categories_blocks_and_blank_rows_leave_the_other_columns_their_bins():
    data = SCENARIOS["d6"].sample(1000, random_seed=0)
    site = np.random.default_rng(0).choice(list("abcdefghijklmn"), 1000)
    for table, options in [
        (data.assign(site=site), {}),
        (data, {"blocks": [["x0", "x1"]]}),
        (data.reindex(range(6000)), {}),
    ]:
        assert hb.select_bins(table, 2, random_seed=0, **options).best.n_bins["x5"] == 8
