"""What every label model and emission model must do. A new one adds a line to `EXAMPLES`."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax

import histmix_bayes as hb
from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Levels, Partition
from histmix_bayes.gibbs.driver import run_chains
from histmix_bayes.gibbs.options import SamplerOptions
from histmix_bayes.gibbs.variables import to_states, to_variables
from histmix_bayes.model.base import Model
from histmix_bayes.model.emissions import EMISSION_MODELS
from histmix_bayes.model.emissions.dependent_pairs import DependentPairs
from histmix_bayes.model.emissions.histograms import Histograms
from histmix_bayes.model.emissions.random_effect import RandomEffect
from histmix_bayes.model.graph import graph_of
from histmix_bayes.model.labels import LABEL_MODELS
from histmix_bayes.model.labels.cut import CutShares
from histmix_bayes.model.labels.dirichlet import DirichletShares
from histmix_bayes.model.labels.hierarchical import HierarchicalShares
from histmix_bayes.model.labels.logit import LogitShares
from histmix_bayes.model.labels.markov import MarkovShares
from histmix_bayes.model.sampling import sample
from histmix_bayes.permutation import permute
from histmix_bayes.pipeline.posterior import record_of
from histmix_bayes.pipeline.sequences import sequence_draws
from histmix_bayes.reading.clock import Clock
from histmix_bayes.reading.formula import Covariates
from histmix_bayes.reading.table import Column
from histmix_bayes.results.setup import Setup

N = 8  # rows, whose 2⁸ labellings are enumerated
SAMPLES, AGE = np.arange(N) % 2, np.linspace(-1.5, 1.5, N)[:, None]
STEPS = np.array([0, 1, 2, 4, 5, 1, 2, 3])
TWO_SAMPLES = {"samples": SAMPLES, "sample_names": ("a", "b")}


def independent_labels(weights):
    """log p(labels), where the rows are independent with the (rows, k) `weights(values)`."""
    return lambda values, labels: np.log(weights(values)[range(N), labels]).sum()


def markov_labels(values, labels):
    """Two sequences, of five rows and three. The first skips a time, and the second starts late."""
    total, before, elapsed = 0.0, values["initial"], 0
    for row, label in enumerate(labels):
        if row == 5:
            before, elapsed = values["initial"], 0
        moved = before @ np.linalg.matrix_power(values["transition"], STEPS[row] - elapsed)
        total, before, elapsed = total + np.log(moved[label]), np.eye(2)[label], STEPS[row]
    return total


def independent_columns(values, codes):
    """(rows, k): p(row | label)."""
    return values["omega"][:, range(codes.shape[1]), codes].prod(axis=2).T


def one_normal_trait(values, codes):
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    cuts = stats.norm.ppf(values["omega"][:, :, 0, None])
    zeros = stats.norm.cdf((cuts - np.sqrt(values["rho"]) * nodes) / np.sqrt(1 - values["rho"]))
    chances = np.where(codes[:, None, :, None], 1 - zeros, zeros).prod(axis=2)
    return chances @ weights / weights.sum()


class Example(NamedTuple):
    """A tiny model, and its law written out apart from the package."""

    label_model: Any
    log_probability: Callable  # of all labels, given the PyMC variables' values
    rows: dict = TWO_SAMPLES  # fields of the `Dataset`
    emission_model: Any = Histograms()
    emissions: Callable = independent_columns
    levels: tuple = (2, 2, 2)  # of each column
    is_bayes: bool = True  # a cut posterior is not, and has its own exact test


BY_SAMPLE = independent_labels(lambda v: v["theta"][SAMPLES])
BY_AGE = independent_labels(lambda v: softmax(np.log(v["baseline"][SAMPLES]) + AGE @ v["beta"], 1))
LOGIT, ALPHA = LogitShares("age", ("age",), np.array([[0.4, -0.3]])), np.array([[1.0, 2.0]])
WITH_AGE = TWO_SAMPLES | {"covariates": AGE}
BETAS = np.array([[[[6.0, 1.0], [50.0, 2.0]], [[2.0, 30.0], [1.5, 9.0]]]])
WITH_A_PAIR = {"emission_model": DependentPairs(np.array([1]), BETAS), "levels": (4, 4)}
EXAMPLES = {
    "dirichlet": Example(DirichletShares(), BY_SAMPLE),
    "logit": Example(LOGIT, BY_AGE, WITH_AGE),
    "hierarchical": Example(HierarchicalShares(DirichletShares(), ALPHA, False), BY_SAMPLE),
    "hierarchical, collapsed": Example(
        HierarchicalShares(DirichletShares(), ALPHA, True), BY_SAMPLE
    ),
    "hierarchical logit": Example(HierarchicalShares(LOGIT, ALPHA, False), BY_AGE, WITH_AGE),
    "hierarchical logit, collapsed": Example(
        HierarchicalShares(LOGIT, ALPHA, True), BY_AGE, WITH_AGE
    ),
    "cut": Example(CutShares(), BY_SAMPLE, levels=(2,), is_bayes=False),
    "dependent pairs": Example(DirichletShares(), BY_SAMPLE, **WITH_A_PAIR),
    "hierarchical, collapsed, dependent pairs": Example(
        HierarchicalShares(DirichletShares(), ALPHA, True), BY_SAMPLE, **WITH_A_PAIR
    ),
    "markov": Example(
        MarkovShares(np.array([[[0.8, 0.2], [0.35, 0.65]]])),
        markov_labels,
        {"sequences": np.arange(N) // 5, "steps": STEPS},
    ),
    "random effect": Example(
        DirichletShares(),
        BY_SAMPLE,
        emission_model=RandomEffect(np.ones(3), np.full((1, 2), 0.3)),
        emissions=one_normal_trait,
    ),
}
every_example = pytest.mark.parametrize("example", EXAMPLES.values(), ids=EXAMPLES)


@pytest.fixture(autouse=True)
def uncompiled():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def model_of(example, rng):
    columns = [Levels(c, (*range(n),)) for c, n in enumerate(example.levels)]
    codes = rng.integers(example.levels, size=(N, len(columns)), dtype=np.int16)
    binned = Binned(Partition.untied(columns, ""), codes, (0, 1), **example.rows)
    start = binned.layout.normalise(rng.uniform(0.2, 1, (binned.layout.n_rows, 2)))
    return Model(binned, np.ones(start.shape), start, example.label_model, example.emission_model)


def at_start(model):
    return to_variables(model.entries, model.parameters(model.start))


def log_likelihood(model):
    graph = graph_of(model)
    return graph.compile_logp(graph.observed_RVs, jacobian=False)(at_start(model))


def test_every_model_has_an_example():
    shown = {type(part) for e in EXAMPLES.values() for part in (e.label_model, e.emission_model)}
    assert shown == {*LABEL_MODELS, *EMISSION_MODELS}


@every_example
def test_the_likelihood_is_the_sum_over_all_labellings(example, rng):
    model = model_of(example, rng)
    values = at_start(model)
    given = np.log(example.emissions(values, model.binned.codes))
    terms = [
        example.log_probability(values, np.array(labels)) + given[range(N), labels].sum()
        for labels in itertools.product(range(2), repeat=N)
    ]
    assert log_likelihood(model) == pytest.approx(logsumexp(terms), abs=1e-3)


@every_example
def test_the_variable_theta_is_the_reported_shares(example, rng):
    """A fit reads its shares from `theta`, so it would ignore a `shares` that differed."""
    model = model_of(example, rng)
    graph, parameters = graph_of(model), model.parameters(model.start)[None]
    if "theta" not in graph.named_vars:
        pytest.skip("The trace's theta is then computed by `shares`.")
    values = {graph[name]: value for name, value in at_start(model).items()}
    theta = values.get(graph["theta"])
    if theta is None:
        theta = graph["theta"].eval(values, on_unused_input="ignore")
    assert theta == pytest.approx(model.label_model.shares(model, parameters)[0])


@every_example
def test_renumbering_the_populations_leaves_the_likelihood_alone(example, rng):
    model, swap = model_of(example, rng), np.array([1, 0])
    swapped = permute(model, swap)
    assert swapped.binned.populations == (1, 0)
    assert np.array_equal(swapped.start, model.start[:, ::-1])
    assert log_likelihood(swapped) == pytest.approx(log_likelihood(model))


def calibration(model, fitted_prior, rng, n_tables=150):
    """Each statistic's p-value in a test that the truth's rank among its draws is uniform.

    Tables come from the PyMC graph, and draws from the chain. The statistics do not depend on the
    order of the populations (Talts et al. 2018).
    """
    graph, n_samples = graph_of(model), model.binned.layout.n_samples
    *drawn, tables = pm.draw([graph[n] for n in (*model.entries, "bins")], n_tables, rng)
    truths = to_states(model.entries, dict(zip(model.entries, drawn, strict=True)))

    def statistics(parameters):
        squares = [
            (v**2).reshape(len(v), -1).sum(1)
            for v in to_variables(model.entries, parameters).values()
        ]
        return np.array([*squares, (parameters[:, 0] * parameters[:, n_samples]).sum(axis=1)])

    ranks, thin = [], int(np.clip(1e5 / model.cost, 1, 5))  # a dear transition is many sweeps
    for truth, codes in zip(truths, tables, strict=True):
        binned = replace(model.binned, codes=codes.astype(np.int16))
        fitted = replace(model, binned=binned, concentrations=fitted_prior)
        chains = fitted.chains([fitted.parameters(fitted.start)], [rng])
        draws = run_chains(chains, 40, 100, lambda states: None, thin=thin).pooled
        ranks.append((statistics(draws) < statistics(truth[None])).sum(axis=1))
    levels = (np.array(ranks) + rng.random(np.shape(ranks))) / 41
    return stats.kstest(levels, "uniform").pvalue


@pytest.mark.parametrize("name", [name for name in EXAMPLES if EXAMPLES[name].is_bayes])
def test_the_chain_is_calibrated_and_would_not_be_under_another_prior(name, rng):
    model = model_of(EXAMPLES[name], rng)
    assert calibration(model, model.concentrations, rng).min() > 1e-5
    assert calibration(model, 4 * model.concentrations, rng, 60).min() < 1e-5


@every_example
def test_a_saved_fit_has_the_same_model(example, rng, tmp_path):
    model = model_of(example, rng)
    binned, names = model.binned, dict.fromkeys(model.binned.partition.names, (0, 1))
    setup = Setup(
        binned.partition, (0, 1), names, {}, {}, binned.sample_names, None, binned.sizes, N, 0, 0
    )
    setup = replace(setup, label_model=model.label_model, emission_model=model.emission_model)
    if binned.covariates is not None:
        age = Covariates.learned("age", [Column("age", AGE[:, 0])], np.ones(N), SAMPLES)
        setup = replace(setup, covariates=age)
    graph, options = graph_of(model, setup), SamplerOptions(20, 20, 2, progressbar=False)
    record = record_of(graph, *sample(graph, [model.start], options, rng))
    kinds = record.kinds | {"corrected": record.kinds["posterior"]}
    if not model.label_model.independent:
        clock = Clock(None, None, True, True, 2, np.arange(6), np.arange(6.0))
        record, kinds = (
            replace(record, setup=replace(setup, clock=clock)),
            sequence_draws(record, rng),
        )
    fit = hb.Fit.of(replace(record, kinds=kinds, kept_methods=""))
    fit.save(tmp_path / "fit.nc")
    loaded = hb.load(tmp_path / "fit.nc")
    assert [*map(type, loaded.definition.parts)] == [*map(type, model.parts)]
    assert log_likelihood(loaded.definition) == pytest.approx(log_likelihood(model))
    assert loaded.summary().equals(fit.summary())
