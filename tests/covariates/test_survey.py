"""Survey designs, against the textbook's linearised standard error of a ratio."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import histmix_bayes as hb
from benchmarks.covariates.survey import population
from histmix_bayes.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")

QUICK = {"repair": False, "draws": 300, "chains": 2, "random_seed": 0, "progressbar": False}
QUICK |= {"columns": ["x0", "x1", "x2", "x3"]}


def ratio(frame, values, among, units):
    weights = frame["w"] * among
    mean = np.average(values, weights=weights)
    totals = (weights * (values - mean) / weights.sum()).groupby([frame["stratum"], units]).sum()
    return mean, np.sqrt(totals.groupby(level=0).agg(lambda z: len(z) * z.var()).sum())


@pytest.fixture(scope="module")
def surveyed():
    rng = np.random.default_rng(0)
    frame, ill = population("100 clusters, weights", "continuous", 6000, rng, gap=9)
    return frame.assign(stratum=frame["cluster"] % 4, cluster=frame["cluster"] // 4), ill


@pytest.mark.parametrize("clusters", ["cluster", None])
def test_shares_and_outcomes_have_the_designs_errors(surveyed, clusters, tmp_path):
    frame, ill = surveyed
    fit = hb.fit(frame, 2, survey_weights="w", clusters=clusters, strata="stratum", **QUICK)
    fit.save(tmp_path / "fit.nc")
    units, again = frame[clusters] if clusters else frame.index, hb.load(tmp_path / "fit.nc")
    tables = again.summary(), again.outcome(frame, "y").summary()
    truths = ratio(frame, ill, 1, units), ratio(frame, frame["y"], ill, units)
    for table, (mean, error) in zip(tables, truths, strict=True):
        assert table["mean"][1] == pytest.approx(mean, abs=0.3 * error)
        assert table["sd"][1] == pytest.approx(error, rel=0.1)
    assert fit.setup.n_individuals == len(frame) and "in 4 strata" in again.report()


def test_the_scale_of_the_weights_does_not_matter(surveyed):
    frame, _ = surveyed
    fits = [hb.fit(frame, 2, survey_weights=frame["w"] * c, **QUICK) for c in (2**-9, 2**20)]
    assert_allclose(*(fit.summary() for fit in fits))


def test_repeated_rows_raise_false_alarms_only_if_their_clusters_are_not_given():
    alarms = np.zeros(2)
    for seed in range(8):
        once = population("weights", "continuous", 1500, np.random.default_rng(seed))[0]
        frame = once.loc[once.index.repeat(5)]
        fits = (
            hb.fit(frame, 2, 6, clusters=given, **QUICK | {"draws": 20})
            for given in (None, "cluster")
        )
        alarms += [not fit.check().ok for fit in fits]
    assert alarms[0] >= 6 and alarms[1] <= stats.binom(8, 0.02).isf(1e-3)


def test_clusters_widen_a_prevalence_that_only_priors_identify():
    rng = np.random.default_rng(0)
    herd = np.arange(1200) // 40
    frame = {"test": rng.random(1200) < rng.beta(1, 2, 30)[herd]}
    known = {"sensitivity": {"test": 1.0}, "specificity": {"test": 1.0}, "random_seed": 0}
    fit = hb.prevalence(frame, clusters=herd, repair=False, **known)
    error = stats.sem(frame["test"].reshape(30, -1).mean(axis=1))
    assert fit.summary()["sd"].iloc[0] == pytest.approx(error, rel=0.12)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"w": -1.0}, "'w' must be finite, zero or more"),
        ({"w": np.nan}, "'w' is missing in 1 rows, first at position 5"),
        ({"cluster": np.nan}, "'cluster' is missing"),
    ],
)
def test_a_bad_design_is_refused(surveyed, change, cause):
    frame = surveyed[0].astype(float)
    frame.loc[5, list(change)] = list(change.values())
    with pytest.raises(ValueError, match=cause):
        hb.fit(frame, 2, survey_weights="w", clusters="cluster", **QUICK)


def test_the_command_takes_a_design_covariates_and_an_outcome(surveyed, tmp_path, capsys):
    surveyed[0].to_csv(tmp_path / "survey.csv", index=False)
    design = "--survey-weights w --clusters cluster --strata stratum --covariates z --outcome y"
    assert main(["fit", str(tmp_path / "survey.csv"), "-k", "2", "--json", *design.split()]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["columns"] == QUICK["columns"] and report["effects"][1]["term"] == "z"
    assert report["outcome"][1]["mean"] > report["outcome"][0]["mean"]


def test_a_samples_precision_does_not_depend_on_the_weight_of_another(normals):
    frame = normals(1600)[0].assign(s=["light", "heavy"] * 800, w=[1, 500] * 800)
    both = hb.compare(frame, 2, by="s", survey_weights="w", **QUICK)
    errors = both.summary()["sd"]
    assert_allclose(errors["light"], errors["heavy"], rtol=0.2)
    assert_allclose(both.setup.sizes.max() / both.setup.sizes.min(), 500)


def test_rows_of_no_weight_need_no_covariate_and_give_no_level(normals):
    frame = normals(1500)[0].assign(g=["a", "b", "c"] * 500, w=[0, 1, 1] * 500)
    frame.loc[0, "g"] = None
    fit = hb.fit(frame, 2, covariates="g", survey_weights="w", **QUICK)
    assert fit.effects().index.unique("term").tolist() == ["Intercept", "g[T.c]"]
