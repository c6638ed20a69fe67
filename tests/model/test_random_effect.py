"""The model with a random effect, against published values, direct integration and NUTS."""

import itertools

import numpy as np
import pymc as pm
import pytest
from arviz_stats.base import array_stats
from scipy import stats

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Levels, Partition
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.effect import effect_work, evaluate
from histmix_bayes.kernels.effect_chain import EffectChain, Scopes
from histmix_bayes.kernels.layout import Layout
from histmix_bayes.model.base import Model
from histmix_bayes.model.emissions.random_effect import RandomEffect
from histmix_bayes.model.graph import graph_of
from histmix_bayes.model.labels.dirichlet import DirichletShares

QUIET = {"quiet": True, "compute_convergence_checks": False, "cores": 1, "chains": 1}
# Five dentists' readings of 3,869 X-rays (Espeland and Handelman 1989), from 00000 to 11111.
DENTISTRY = [
    *(1880, 789, 43, 75, 23, 63, 8, 22, 188, 191, 17, 67, 15, 85, 8, 56),
    *(22, 26, 6, 14, 1, 20, 2, 17, 2, 20, 6, 27, 3, 72, 1, 100),
]


def binned(codes, counts, labels=None, in_shares=False):
    columns = [Levels(c, tuple(range(top + 1))) for c, top in enumerate(np.max(codes, axis=0))]
    partition, codes = Partition.untied(columns, ""), np.array(codes, np.int16)
    return Binned(partition, codes, (0, 1), in_shares, counts=np.array(counts), labels=labels)


def test_one_loading_has_randomlcas_maximum_on_the_dentistry_data():
    rows = binned(list(itertools.product([0, 1], repeat=5)), DENTISTRY)
    effect = RandomEffect(np.ones(5), np.full((1, 2), 0.2))
    start = rows.layout.join(np.array([0.8, 0.2]), np.array([[[0.9, 0.1]] * 5, [[0.4, 0.6]] * 5]))
    state, rho = effect.mode(rows, 0 * start, start)
    work = effect_work(rows.cells, None, 2)
    work.loadings[:] = effect.loadings(rho)
    loglik = evaluate(work, state.ravel(), 0 * state.ravel(), np.empty(state.size))
    assert loglik == pytest.approx(-7422.782, abs=0.002)
    assert state[0, 1] == pytest.approx(0.179, abs=0.002)
    assert state[2::2, 1] == pytest.approx([0.40, 0.65, 0.62, 0.42, 0.86], abs=0.007)
    assert state[1::2, 0] == pytest.approx([0.98, 0.87, 0.98, 0.94, 0.67], abs=0.007)


def test_two_columns_have_the_bivariate_normals_table_and_their_own_margins():
    layout, state = Layout.untied([3, 2]), np.array([[1, 0.2, 0.5, 0.3, 0.9, 0.1]]).T
    law = stats.multivariate_normal(cov=[[1, -0.42], [-0.42, 1]])

    def chance(*codes):
        work = effect_work(Cells.count(layout, np.array([codes], np.int16)), None, 1)
        work.loadings[:, 0] = 0.7, -0.6
        return np.exp(evaluate(work, state.ravel(), np.zeros(6), np.empty(6)))

    low, high = stats.norm.ppf([[0.2, 1e-12], [0.7, 0.9]])
    assert chance(1, 0) == pytest.approx(law.cdf(high, lower_limit=low), abs=1e-4)
    assert [chance(1, -1), chance(-1, 1)] == pytest.approx([0.5, 0.1], abs=1e-5)


CODES, COUNTS = [[0, 0, 0], [1, 2, 1], [1, 1, -1], [0, 2, 1], [1, 0, 0]], [9, 6, 2, 1, 1]
SIGNS = np.array([[1.0, 1, 1], [1, -1, 0]])


def by_integration(chances, decays, rng, m=200_000):
    """Posterior means and their errors, by weighting draws from the prior. Rows are enumerated."""
    theta = rng.dirichlet([1, 1], m)
    omega = [rng.dirichlet(np.ones(n), (m, 2)) for n in (2, 3, 2)]
    scope = rng.choice(3, (m, 2), p=[*chances, 1 - sum(chances)])
    rho = 0.95 * rng.beta(1, np.append(decays, 1)[scope]) * (scope < 2)
    loadings = np.vstack([SIGNS, np.zeros(3)])[scope] * np.sqrt(rho)[..., None]
    nodes, weights = np.polynomial.hermite_e.hermegauss(15)
    bins = []
    for c, own in enumerate(omega):
        cuts, slope = stats.norm.ppf(own.cumsum(2)[..., :-1, None]), loadings[..., c, None, None]
        below = stats.norm.cdf((cuts - slope * nodes) / np.sqrt(1 - slope**2))
        bins.append(np.diff(below, axis=2, prepend=0, append=1))
    mass = np.ones(m)
    for row, count in zip(CODES, COUNTS, strict=True):
        given = np.prod([bins[c][:, :, code] for c, code in enumerate(row) if code >= 0], axis=0)
        mass *= (given @ weights * theta).sum(axis=1) ** count
    values, mass = summaries(theta, omega[0][..., 0], rho), mass / mass.sum()
    return values @ mass, np.sqrt((values - (values @ mass)[:, None]) ** 2 @ mass**2)


def summaries(theta, first, rho):
    return np.sum([theta**2, theta * first**2, theta * rho, rho > 0], axis=-1)


@pytest.fixture(scope="module")
def integrated():
    return by_integration([0.3, 0.2], [2, 1], np.random.default_rng(0))


@pytest.mark.parametrize(("chances", "right"), [([0.3, 0.2], True), ([0.1, 0.1], False)])
def test_the_chain_over_effects_matches_integration(integrated, chances, right):
    rows, rng = binned(CODES, COUNTS), np.random.default_rng(1)
    scopes = Scopes(np.eye(2), SIGNS, np.array(chances), np.array([2.0, 1]))
    start = np.vstack([rng.random((8, 2)) + 0.2, np.zeros(2)])
    work = effect_work(rows.cells, None, 2)
    chain = EffectChain(work, rows.layout, np.ones((8, 2)), scopes, start, rng)
    chain.draw(200, tune=True)
    states = chain.draw(10_000, thin=2)
    values = summaries(states[:, 0], states[:, 1], states[:, -1])[:, None]
    errors = np.hypot(array_stats.mcse(values), integrated[1])
    assert (np.abs(values.mean(axis=(1, 2)) - integrated[0]) < 4.5 * errors).all() == right


def test_the_step_matches_nuts_on_the_pymc_model_with_labelled_rows():
    rows = binned(CODES + CODES[:2], [*COUNTS, 3, 3], np.array([-1] * 5 + [0, 1]), in_shares=True)
    effect = RandomEffect(np.array([1.0, 1, -1]), np.full((1, 2), 0.3))
    start = rows.layout.normalise(1 + rows.cells.known)
    found = []
    for sampler, draws in (("gibbs", 8000), ("nuts", 800)):
        with graph_of(
            Model(rows, np.ones((8, 2)), start, DirichletShares(), effect, sampler=sampler)
        ):
            trace = pm.sample(draws, tune=300, random_seed=0, **QUIET)
        assert ("hamiltonian" in trace["sample_stats"]) == (sampler == "gibbs")
        drawn = {name: values.values for name, values in trace["posterior"].items()}
        values = np.array([drawn["theta"][..., 0], drawn["omega"][..., 1, 1, 2], drawn["rho"]])
        found.append((values.mean(axis=(1, 2)), array_stats.mcse(values)))
    (ours, our_error), (theirs, their_error) = found
    assert (np.abs(ours - theirs) < 4.5 * np.hypot(our_error, their_error)).all()
