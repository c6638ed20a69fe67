"""Simulation-based calibration of every move, and the pieces that a sweep is made of."""

import numpy as np
import pytest
from numba import njit
from scipy import stats
from scipy.special import logsumexp

from histmix_bayes.kernels.binomial import binomial
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.chain import GibbsChain
from histmix_bayes.kernels.curvature import Curvatures
from histmix_bayes.kernels.elementary import exp, log
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.hamiltonian import N_VECTORS, hamiltonian_move, new_memory
from histmix_bayes.kernels.layout import Layout
from histmix_bayes.kernels.likelihood import log_likelihood, normalise_each, workspace
from histmix_bayes.kernels.transfer import transfer

SETTINGS = {
    "plain": (Layout.untied([3, 3, 3]), 1.0, 0.0),
    "tied, missing": (Layout((4, 2), (0, 0, 1, 0)), 0.5, 0.2),
    "sparse prior": (Layout.untied([2, 3, 4]), 0.2, 0.0),
}


def draw_table(layout, state, n, missing, rng):
    omega = layout.omega(state)[rng.choice(state.shape[1], n, p=state[0])]
    codes = (rng.random((*omega.shape[:2], 1)) > omega.cumsum(axis=2)).sum(axis=2)
    return Cells.count(layout, np.where(rng.random(codes.shape) < missing, -1, codes))


def calibration_p_value(layout, concentration, missing, moves, assumed=None):
    """How uniform the ranks of the true values are among 9 posterior draws, over 250 tables."""
    rng = np.random.default_rng(0)
    prior = np.full((layout.n_rows, 2), concentration)
    ranks = []
    for _ in range(250):
        truth, start = (layout.normalise(rng.standard_gamma(prior)) for _ in range(2))
        cells = draw_table(layout, truth, 25, missing, rng)
        chain = GibbsChain(cells, prior * (assumed or 1), start, rng, moves)
        chain.draw(100, tune=True)
        states = np.concatenate([truth[None], chain.draw(9, thin=40)])
        theta, first, last = states[:, 0], states[:, 1], states[:, -1]
        values = np.sum([theta**2, theta * first * last, first], axis=2)
        ranks.append((values[:, 1:] < values[:, :1]).sum(axis=1))
    return min(stats.chisquare(np.bincount(r, minlength=10)).pvalue for r in np.transpose(ranks))


@pytest.mark.parametrize("moves", ["gibbs", "hamiltonian", "auto"])
@pytest.mark.parametrize("setting", SETTINGS)
def test_simulation_based_calibration(setting, moves):
    assert calibration_p_value(*SETTINGS[setting], moves) > 1e-3


def test_calibration_notices_a_wrong_prior():
    assert calibration_p_value(*SETTINGS["plain"], "gibbs", assumed=4) < 1e-6


@njit
def many_binomials(n, chance, size, rng):
    return np.array([binomial(n, chance, rng) for _ in range(size)])


@pytest.mark.parametrize(
    ("n", "chance"),
    [(5, 0.3), (19, 0.5), (21, 0.5), (40, 0.97), (300, 0.7), (1e6, 2e-6), (1e14, 0.2)],
)
def test_binomial_draws_follow_the_distribution(n, chance):
    draws = many_binomials(float(n), chance, 200_000, np.random.default_rng(0))
    law = stats.binom(int(n), chance)
    cuts = np.unique(law.ppf(np.linspace(0.001, 0.999, 40)))[:-1]
    expected = len(draws) * np.diff(law.cdf(cuts), prepend=0, append=1)
    assert stats.chisquare(np.bincount(np.searchsorted(cuts, draws)), expected).pvalue > 1e-3


@pytest.mark.parametrize(("k", "d", "n"), [(2, 3, 3000), (3, 9, 500), (5, 4, 200), (3, 900, 30)])
def test_one_pass_gives_the_likelihood_and_label_counts(k, d, n):
    """Against a plain sum in logarithms; the widest table would underflow without them."""
    rng = np.random.default_rng(0)
    layout = Layout.untied(rng.integers(2, 7, d))
    state = layout.normalise(rng.standard_gamma(3, (layout.n_rows, k)))
    cells = draw_table(layout, state, n, 0.1, rng)
    omega = layout.omega(state)[:, np.arange(d), cells.codes]
    log_joint = np.log(state[0]) + np.log(np.where(cells.codes < 0, 1, omega)).sum(axis=2).T
    log_density = logsumexp(log_joint, axis=1)
    members = np.exp(log_joint - log_density[:, None]) * cells.counts[:, None]

    mode = run_em(cells, state, max_cycles=0)
    assert mode.objective == pytest.approx(cells.counts @ log_density)
    assert log_likelihood(workspace(cells, k), state.ravel()) == pytest.approx(mode.objective)
    assert mode.counts[0] == pytest.approx(members.sum(axis=0))
    assert mode.counts[2] == pytest.approx(members[cells.codes[:, 0] == 1].sum(axis=0))


@njit
def after_transfers(work, prior, firsts, states, rng):
    vectors = np.empty((2, len(prior)))
    for state in states:
        loglik = log_likelihood(work, state)
        for _ in range(30):
            loglik = transfer(work, prior, firsts, state, loglik, vectors, rng)


def test_transfers_alone_keep_an_exact_posterior(rng):
    """Given one row, the posterior is a mixture of Dirichlets over its label."""
    layout, m = Layout.untied([2, 3, 5]), 20_000
    cells = Cells.count(layout, np.array([[0, 2, 1]]))
    prior, used = rng.uniform(0.4, 3, (layout.n_rows, 3)), cells.indicators.toarray()[0]
    chances = layout.normalise(prior)[used > 0].prod(axis=0)

    def exact():
        labels = rng.multinomial(1, chances / chances.sum(), m)
        return normalise_each(layout, rng.standard_gamma(prior + used[:, None] * labels[:, None]))

    before, firsts = exact(), layout.row_bounds
    after = before.reshape(m, -1).copy()
    after_transfers(workspace(cells, 3), prior.ravel(), firsts, after, rng)
    assert stats.pearsonr(before[:, 0, 0], after[:, 0]).statistic < 0.9
    assert stats.ks_2samp(after, exact().reshape(m, -1)).pvalue.min() > 1e-4 / prior.size


@njit
def logs_and_exponentials(values):
    return np.array([log(abs(x)) for x in values]), np.array([exp(x) for x in values])


def test_the_vectorised_functions_have_full_precision(rng):
    small = np.exp(rng.uniform(-650, 0, 5000))
    values = np.concatenate([rng.uniform(-299, 700, 5000), 1 + small[:99], small])
    logs, exponentials = logs_and_exponentials(values)
    np.testing.assert_allclose(logs, np.log(np.abs(values)), rtol=1e-14)
    np.testing.assert_allclose(exponentials, np.exp(values), rtol=1e-12)
    logs, exponentials = logs_and_exponentials(np.array([np.nan, -np.inf]))
    assert np.isnan(logs).all() and exponentials[1] == 0


@njit
def after_trajectories(work, prior, metric, memory, states, rng):
    vectors = np.empty((N_VECTORS, len(prior)))
    for state in states:
        memory.log_likelihood = np.nan
        for _ in range(8):
            hamiltonian_move(work, prior, metric, memory, state, vectors, np.bool_(False), rng)


def test_hamiltonian_moves_alone_keep_a_posterior_with_spikes_and_leave_them(rng):
    """Given one row, the posterior is a mixture of Dirichlets over its label."""
    layout, m = Layout.untied([2, 3]), 20_000
    cells = Cells.count(layout, np.array([[0, 2]]))
    prior, used = rng.uniform(0.6, 3, (layout.n_rows, 2)), cells.indicators.toarray()[0]
    prior[3] = 0.15, 0.35
    chances = layout.normalise(prior)[used > 0].prod(axis=0)

    def exact():
        labels = rng.multinomial(1, chances / chances.sum(), m)
        return normalise_each(layout, rng.standard_gamma(prior + used[:, None] * labels[:, None]))

    before, memory = exact().reshape(m, -1), new_memory(prior.size)
    memory["log_step_size"] = np.log(0.25)
    after, metric = before.copy(), Curvatures().near(cells, prior, prior).metric
    after_trajectories(workspace(cells, 2), prior.ravel(), metric, memory, after, rng)
    assert stats.ks_2samp(after, exact().reshape(m, -1)).pvalue.min() > 1e-4 / prior.size
    assert np.mean(after[before[:, 6] < 1e-12, 6] > 1e-6) > 0.3
