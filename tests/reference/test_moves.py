"""The cut posterior and the model of moved classes, against integrals and known shifts."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

import histmix_bayes as hb
from histmix_bayes.model.labels.cut import shares_given
from histmix_bayes.reference.moves import _slopes


@pytest.mark.parametrize(
    ("omega", "counts"),
    [
        ([[0.4, 0.3], [0.35, 0.3], [0.25, 0.4]], [800, 700, 520]),  # overlap, near an edge
        ([[0.9, 0.01], [0.0999, 0.09], [1e-4, 0.9]], [90, 10, 0]),  # a class with no row
    ],
)
@pytest.mark.parametrize("prior", [1.0, 0.3])
def test_shares_given_the_histograms_have_the_law_of_the_integral(omega, counts, prior):
    omega, counts, m = np.array(omega), np.array([counts], float), 4000
    rng = np.random.default_rng(0)
    drawn = shares_given(np.tile(omega, (m, 1, 1)), counts, np.full((1, 2), prior), rng)[:, 0, 1]
    grid = stats.beta(prior, prior).ppf((np.arange(20_000) + 0.5) / 20_000)
    logs = np.log(np.column_stack([1 - grid, grid]) @ omega.T) @ counts[0]
    masses = np.exp(logs - logs.max()).cumsum()
    assert stats.kstest(drawn, lambda x: np.interp(x, grid, masses / masses[-1])).pvalue > 1e-4


def test_only_labelled_rows_teach_and_a_rare_class_does_not_absorb_a_move(quick, tmp_path):
    grades = list("pqrs")
    old = pd.DataFrame({"grade": grades * 2, "type": ["common"] * 4 + ["rare"] * 4})
    old["n"] = [4000, 990, 10, 0, 0, 1, 4, 45]
    new = pd.DataFrame({"grade": grades, "n": [12_000, 7000, 960, 40]})  # 40 of the rare class
    fit = quick(new, labelled=old, labels="type", counts="n")
    assert fit.summary().loc["rare", "mean"] < 0.06 and not fit.check().ok
    found = fit.histograms(kind="posterior").query("population == 'rare'")["mean"].to_numpy()
    taught = old["n"].to_numpy()[4:] + 3 * new["n"].to_numpy() / 20_000  # with the default prior
    assert found == pytest.approx(taught / taught.sum(), abs=4.5 * 0.06 / np.sqrt(600))
    fit.save(tmp_path / "fit.nc")
    assert hb.load(tmp_path / "fit.nc").setup.label_model.kind == "cut"


def test_the_slopes_are_those_of_normal_classes_that_move():
    edges = np.array([-np.inf, -1, 0.3, 1, 2.5, np.inf])[:, None]

    def histograms(means):
        return np.diff(stats.norm.cdf(edges - means), axis=0)

    exact = (histograms([1e-6, 2 - 1e-6]) - histograms([0, 2])) / 1e-6
    shuffled = [3, 0, 4, 1, 2]
    slopes = _slopes(histograms([0, 2])[shuffled])
    assert slopes[:, [0, 1], [1, 0]] == pytest.approx(exact[shuffled], abs=1e-5)


def test_a_lone_score_that_drifts_is_covered(quick, classes):
    held = np.zeros(2)
    for seed in range(25):
        new, old = classes([800, 200], seed)[["x0"]] + 0.3, classes([100, 100], 50 + seed)
        fit = quick(new, labelled=old, labels="type", draws=150)
        limits = (fit.summary(kind=kind).loc["b"] for kind in ("sensitivity", "corrected"))
        held += [found["lower"] <= 0.2 <= found["upper"] for found in limits]
    assert held[0] >= stats.binom(25, 0.88).ppf(1e-3) > held[1]
    assert "with a reference" in repr(fit) and "random real tasks" not in repr(fit)


def test_columns_that_have_not_moved_keep_the_range_narrow(quick, classes):
    def growth(columns):
        fit = quick(new[columns], labelled=old, labels="type", classifier=classifier)
        return fit.summary().loc["b", "sd"] / fit.summary(kind="corrected").loc["b", "sd"]

    classifier = LogisticRegression()
    new, old = classes([1600, 400], 0, 0.6, 0, 12), classes([500, 500], 1, 0.6, 0, 12)
    new["sum"], old["sum"] = (rows.iloc[:, :12].sum(axis=1) for rows in (new, old))
    assert growth(list(new)[:12]) < 1.6 < growth(["sum"])


def test_the_columns_order_and_units_change_nothing_and_the_seed_only_the_draws(quick, classes):
    new, old = classes([700, 300], 0).drop(columns="type"), classes([40, 40], 1)
    for rows in (new, old):
        rows["x1"] = rows["x1"].mask(np.arange(len(rows)) % (3 if rows is new else 40) == 0)
    fit, reseeded = (quick(new, labelled=old, labels="type", random_seed=seed) for seed in (0, 1))
    new, old = (rows.assign(x0=rows["x0"] / 1000 + 5).iloc[:, ::-1] for rows in (new, old))
    other = quick(new, labelled=old, labels="type")
    assert fit.setup.scored and other.draws() == pytest.approx(fit.draws(), abs=1e-6)
    assert np.array_equal(reseeded.model.definition.binned.codes, fit.model.definition.binned.codes)
