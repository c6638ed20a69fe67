"""The step against independent truth: enumeration of the labels, and NUTS."""

import itertools
from functools import partial

import numpy as np
import pymc as pm
import pytest
from arviz_stats.base import array_stats
from scipy.special import gammaln, softmax

import histmix_bayes as hb
from histmix_bayes.gibbs.options import SamplerOptions
from histmix_bayes.model.sampling import sample
from histmix_bayes.simulation import paper_simulation

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.TableWarning")

QUIET = {"quiet": True, "compute_convergence_checks": False, "cores": 1}
MOVES = ["gibbs", "hamiltonian", "auto"]
GAP = np.nan
ROWS = np.array([[0, 0, 0, 0], [1, 1, 1, 0], [0, 1, 2, 1], [1, 0, 2, 0], [1, 1, 0, 1]], float)
GAPPY = np.array([[0, 0, 0, 0], [1, GAP, 1, 0], [0, 1, 2, 1], [GAP, 0, 2, GAP], [1, 1, 0, 1]])
TINY_TABLES = {
    "ragged": {"data": ROWS, "counts": [24, 6, 1, 2, 1], "k": 2, "bin_prior": 1.0},
    "default prior": {"data": ROWS, "counts": [3, 5, 1, 2, 1], "k": 2},
    "tied, missing": {
        "data": GAPPY,
        "counts": [5, 3, 1, 2, 1],
        "k": 2,
        "tied": [[0, 1]],
        "bin_prior": 0.5,
        "weight_prior": 2.0,
    },
    "sparse prior": {"data": GAPPY, "counts": [2, 1, 1, 1, 1], "k": 2, "bin_prior": 0.1},
    "three": {"data": ROWS, "counts": [5, 2, 1, 1, 1], "k": 3, "bin_prior": 2.5},
}


def enumerate_labels(data, counts, k, tied=(), bin_prior=None, weight_prior=1.0):
    """The exact posterior means of `invariants`, from every way to label the individuals."""
    histogram = [0 if tied and c in tied[0] else c for c in range(4)]
    ones = np.zeros((len(data), 4, 3))
    for i, c in zip(*np.nonzero(~np.isnan(data)), strict=True):
        ones[i, histogram[c], int(data[i, c])] += 1
    totals = np.einsum("i,ihm->hm", counts, ones)
    used = totals > 0
    frequencies = totals / np.maximum(totals.sum(axis=1, keepdims=True), 1)
    prior = used * bin_prior if bin_prior else 0.75 * used.sum(axis=1)[:, None] * frequencies

    splits = [[s for s in itertools.product(range(n + 1), repeat=k) if sum(s) == n] for n in counts]
    labels = np.array(list(itertools.product(*splits)))  # (labellings, cells, k)
    a = weight_prior + labels.sum(axis=1)
    b = prior + np.einsum("lij,ihm->ljhm", labels, ones)
    log_mass = gammaln(a).sum(axis=1) - gammaln(labels + 1).sum(axis=(1, 2))
    log_mass += gammaln(b[..., used]).sum(axis=(1, 2))
    log_mass -= gammaln(b.sum(axis=3)[..., used.any(axis=1)]).sum(axis=(1, 2))

    total = a.sum(axis=1, keepdims=True)
    first, last = (b[:, :, h, 0] / b[:, :, h].sum(axis=2) for h in (0, 2))
    moments = [a * (a + 1) / (total * (total + 1)), a / total * first * last, first]
    return softmax(log_mass) @ np.sum(moments, axis=2).T


def invariants(idata):
    """Three functions of each draw that relabelling leaves alone."""
    theta, omega = idata["posterior"]["theta"].values, idata["posterior"]["omega"].values
    first, last = omega[..., 0, 0], omega[..., 2, 0]
    return np.sum([theta**2, theta * first * last, first], axis=-1)


def mean_and_error(values):
    return values.mean(axis=(1, 2)), array_stats.mcse(values)


def errors_from_enumeration(table, make_step):
    """In Monte Carlo standard errors."""
    with hb.build_model(**table):
        idata = pm.sample(20_000, step=make_step(), chains=1, random_seed=1, **QUIET)
    mean, error = mean_and_error(invariants(idata))
    return np.abs(mean - enumerate_labels(**table)) / error


@pytest.mark.parametrize("moves", MOVES)
@pytest.mark.parametrize("name", TINY_TABLES)
def test_posterior_matches_enumeration(name, moves):
    assert errors_from_enumeration(TINY_TABLES[name], lambda: hb.LabelGibbs(moves=moves)).max() < 4


class ForgetsTheWeights(hb.LabelGibbs):
    """Draws each sweep's labels as if the weights were equal."""

    def step(self, point):
        self._batch = 1
        return super().step(point | {"theta": np.full(2, 0.5)})


def test_a_wrong_sampler_fails_the_enumeration():
    wrong = lambda: ForgetsTheWeights(moves="gibbs")  # noqa: E731
    assert errors_from_enumeration(TINY_TABLES["default prior"], wrong).max() > 8


@pytest.fixture(scope="module", params=["plain", "tied, missing"])
def nuts_run(request):
    data = paper_simulation(3).sample(400, random_seed=0)
    options = {"data": data, "k": 2, "bins": 4, "bin_prior": 1.0}
    if request.param != "plain":
        options = options | {"data": data.mask(data * 1e4 % 1 < 0.15), "tied": [["x0", "x1"]]}
        options |= {"bin_prior": None, "weight_prior": 2.0}
    with hb.build_model(**options, sampler="nuts"):
        idata = pm.sample(1500, tune=400, chains=1, nuts_sampler="pymc", random_seed=0, **QUIET)
    return options, mean_and_error(invariants(idata))


@pytest.mark.parametrize("moves", MOVES)
def test_posterior_matches_nuts(nuts_run, moves):
    options, (nuts_mean, nuts_error) = nuts_run
    with hb.build_model(**options):
        idata = pm.sample(10_000, step=hb.LabelGibbs(moves=moves), random_seed=0, **QUIET)
    mean, error = mean_and_error(invariants(idata))
    assert (np.abs(mean - nuts_mean) < 4 * np.hypot(error, nuts_error)).all()


@pytest.fixture(scope="module")
def model():
    return hb.build_model(paper_simulation(3).sample(500, random_seed=0), k=2)


def weights(model, **options):
    options = {"chains": 2, "random_seed": 3} | QUIET | options
    return pm.sample(60, model=model, **options)["posterior"]["theta"].values


def test_a_bare_sample_uses_the_step_and_starts_at_the_mode(model):
    assert np.array_equal(weights(model), weights(model, step=hb.LabelGibbs(model=model)))
    assert model.initial_point()["theta"] == pytest.approx([0.7, 0.3], abs=0.1)


def test_a_seed_repeats_and_chains_differ(model):
    step = hb.LabelGibbs(model=model)
    first = weights(model, step=step)
    assert np.array_equal(first, weights(model, step=step))
    assert not np.array_equal(first[0], first[1])
    assert not np.array_equal(first, weights(model, step=step, random_seed=4))


def test_spawned_chains_give_the_sequential_draws(model):
    step = hb.LabelGibbs(model=model)
    sequential = weights(model, step=step)
    assert np.allclose(weights(model, step=step, cores=2, mp_ctx="spawn"), sequential)


@pytest.mark.parametrize("integer", [np.int8, np.uint8, np.uint64])
def test_numpy_integers_give_the_draws_of_ints(model, integer):
    def draws(whole):
        options = SamplerOptions(*map(whole, (120, 120, 3, 2)))
        options.require_room(model.definition.binned.cells.layout, 2)
        states = sample(model, [model.definition.start], options, np.random.default_rng(0))[
            1
        ].states
        return states, weights(model, step=hb.LabelGibbs(model=model, thin=whole(100)), tune=5)

    assert all(map(np.array_equal, draws(integer), draws(int)))


@pytest.mark.parametrize("value", [-1, 10**9, np.int64(2**62), 10**30, 8.0, True, "8"])
@pytest.mark.parametrize("name", ["draws", "tune", "chains", "cores", "thin"])
def test_absurd_sizes_are_refused(model, name, value):
    make = partial(hb.LabelGibbs, model=model) if name == "thin" else SamplerOptions
    with pytest.raises(ValueError, match=f"{name} must be a whole number"):
        make(**{name: value})


def test_unknown_moves_are_refused(model):
    with pytest.raises(ValueError, match="moves must be one of"):
        hb.LabelGibbs(model=model, moves="metropolis")
