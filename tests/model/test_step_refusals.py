"""`LabelGibbs` reads its posterior from the counts of cells, so any other model must be refused."""

import copy

import numpy as np
import pymc as pm
import pytest
from pymc.model.fgraph import clone_model
from pymc.model.transform.optimization import freeze_dims_and_data, freeze_model

import histmix_bayes as hb

DATA = hb.simulation.paper_simulation(1).sample(60, 0)
QUICK = {"draws": 5, "tune": 0, "chains": 1, "quiet": True, "compute_convergence_checks": False}


def build(**options):
    return hb.build_model(DATA, 2, bins=3, **options)


def in_a_submodel(model):
    with pm.Model("inner"):
        pm.Normal("y", model["theta"][0], observed=0.1)


ADDITIONS = {
    "a free variable": lambda model: pm.Normal("extra"),
    "an observation": lambda model: pm.Binomial("y", 50, model["theta"][0], observed=3),
    "a potential": lambda model: pm.Potential("pull", -100 * model["theta"][0]),
    "a submodel": in_a_submodel,
}
DERIVED = {
    "do": lambda model: pm.do(model, {"theta": np.array([0.5, 0.5])}),
    "observe": lambda model: pm.observe(model, {"theta": np.array([0.5, 0.5])}),
    "other rows": lambda model: pm.observe(model, {"bins": np.zeros((60, 3), np.int16)}),
    "frozen": freeze_dims_and_data,
    "frozen and cached": freeze_model,
    "clone": clone_model,
    "copy": copy.copy,
    "deep copy": copy.deepcopy,
}


@pytest.mark.parametrize("add", ADDITIONS.values(), ids=ADDITIONS)
def test_additions_are_refused_also_by_a_bare_sample(add):
    with build() as model:
        add(model)
        with pytest.raises(ValueError, match="would ignore"):
            hb.LabelGibbs()
        with pytest.raises(ValueError, match="would ignore"):
            pm.sample(**QUICK)


def test_an_addition_made_after_the_step_is_refused():
    with build() as model:
        step = hb.LabelGibbs()
        ADDITIONS["a potential"](model)
        with pytest.raises(ValueError, match="would ignore"):
            pm.sample(step=step, **QUICK)


@pytest.mark.filterwarnings("ignore:Detected variables likely created by GP")
@pytest.mark.parametrize("derive", DERIVED.values(), ids=DERIVED)
def test_derived_models_are_refused(derive):
    model = build()
    step = hb.LabelGibbs(model=model)
    with derive(model):
        with pytest.raises(ValueError, match="as build_model"):
            hb.LabelGibbs()
        with pytest.raises(ValueError, match="not a value variable in the model"):
            pm.sample(step=step, **QUICK)
        with pytest.raises(ValueError, match="as build_model"):
            pm.sample(**QUICK)


@pytest.mark.parametrize("derive", DERIVED.values(), ids=DERIVED)
def test_a_model_derived_from_the_nuts_model_keeps_its_start_and_its_sampler(derive):
    model = build(sampler="nuts")
    derived = derive(model)
    start = model.initial_point()
    for name, value in derived.initial_point().items():
        np.testing.assert_allclose(value, start[name])
    assert list(pm.sampling.mcmc.assign_step_methods(derived)[1]) == [pm.NUTS]


def test_the_nuts_model_and_a_model_of_ones_own_are_refused():
    with build(sampler="nuts"), pytest.raises(ValueError, match="as build_model"):
        hb.LabelGibbs()
    binned = hb.bin_data(DATA, 2, bins=3)
    with pm.Model():
        theta = pm.Dirichlet("theta", np.ones(2))
        hb.HistogramMixture("bins", theta, binned.add_histograms(), observed=binned.codes)
        with pytest.raises(ValueError, match="as build_model"):
            hb.LabelGibbs()


def test_a_part_of_the_variables_is_refused():
    with build() as model, pytest.raises(ValueError, match="together"):
        hb.LabelGibbs([model["theta"]])


def test_a_deterministic_changes_nothing_and_is_allowed():
    with build() as model:
        pm.Deterministic("first", model["theta"][0])
        posterior = pm.sample(**QUICK)["posterior"]
    assert (posterior["first"].values == posterior["theta"].values[..., 0]).all()
