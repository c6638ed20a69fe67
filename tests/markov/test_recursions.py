"""The recursions and the sampler of hidden Markov models, against enumeration of every path."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import gammaln, logsumexp, softmax

from histmix_bayes.fisher.markov import gaussian_limit
from histmix_bayes.gibbs.convergence import Convergence
from histmix_bayes.kernels.layout import Layout
from histmix_bayes.kernels.markov import MarkovLikelihood, marginals
from histmix_bayes.kernels.markov_chain import markov_chains
from histmix_bayes.kernels.prefix_tree import PrefixTree

LAYOUT = Layout.untied([3, 2])
# Sequence, step, two bins, label and count. Two sequences are equal, one is a prefix of those, one
# starts late and skips a time, and one has a label and missing values.
ROWS = np.array(
    [
        *([s, t, t % 3, t % 2, -1, count] for s, count in ((0, 1), (1, 40)) for t in range(4)),
        *([2, t, t % 3, t % 2, -1, 2] for t in range(2)),
        *([3, t, 2, 0, -1, 1] for t in (1, 3)),
        *([4, 0, -1, 1, -1, 3], [4, 1, 0, -1, 1, 3], [4, 2, -1, -1, -1, 3], [4, 3, 1, 1, -1, 3]),
    ]
)
SHAPES = pytest.mark.parametrize(("k", "n_matrices"), [(2, 1), (3, 1), (3, 3)])


def likelihood_of(rows, k, n_matrices, merged=True):
    counts = rows[:, 5] if merged else np.ones(len(rows))
    codes = rows[:, 2:4].astype(np.int16)
    tree = PrefixTree.of(LAYOUT, codes, rows[:, 0], rows[:, 1], counts, rows[:, 4], merged)
    return MarkovLikelihood(tree, k, n_matrices)


def random_state(likelihood, rng):
    return likelihood.layout.normalise(0.1 + rng.random((likelihood.layout.n_rows, likelihood.k)))


def every_path(rows, k, n_matrices):
    """The (paths, steps) labels that one sequence can have, and their (paths, rows, k) counts."""
    paths = np.array(list(itertools.product(range(k), repeat=rows[:, 1].max() + 1)))
    paths = paths[((paths[:, rows[:, 1]] == rows[:, 4]) | (rows[:, 4] < 0)).all(axis=1)]
    first_bin = 1 + n_matrices * k
    counts = np.zeros((len(paths), first_bin + 5, k))
    for path, count in zip(paths, counts, strict=True):
        count[0, path[0]] += 1
        for t in range(1, len(path)):
            count[1 + k * min(t - 1, n_matrices - 1) + path[t - 1], path[t]] += 1
        for _, t, a, b, *_ in rows:
            count[first_bin + a, path[t]] += a >= 0
            count[first_bin + 3 + b, path[t]] += b >= 0
    return paths, counts


def enumerated(state, n_matrices):
    """For each sequence: its rows, its paths, their counts, and their joint log-probabilities."""
    for sequence in np.unique(ROWS[:, 0]):
        rows = ROWS[:, 0] == sequence
        paths, counts = every_path(ROWS[rows], state.shape[1], n_matrices)
        yield rows, paths, counts, (counts * np.log(state)).sum(axis=(1, 2))


@SHAPES
def test_the_likelihood_and_the_expected_counts(k, n_matrices, rng):
    likelihood = likelihood_of(rng.permutation(ROWS), k, n_matrices)
    state, total, expected = random_state(likelihood, rng), 0, 0
    for rows, _, counts, logs in enumerated(state, n_matrices):
        total += ROWS[rows][0, 5] * logsumexp(logs)
        expected += ROWS[rows][0, 5] * np.tensordot(softmax(logs), counts, 1)
    found = likelihood.expect(state)
    assert found[0] == pytest.approx(total)
    assert_allclose(found[1], expected, atol=1e-9)
    assert len(likelihood.tree.parents) == 1 + 4 + (1 + 3) + 4  # equal beginnings are merged


@SHAPES
def test_the_smoothed_probabilities_and_the_likeliest_path(k, n_matrices, rng):
    likelihood = likelihood_of(ROWS, k, n_matrices, merged=False)
    state = random_state(likelihood, rng)
    smoothed, likeliest = likelihood.smoothed(state), likelihood.likeliest_path(state)
    for rows, paths, _, logs in enumerated(state, n_matrices):
        labels = paths[:, ROWS[rows, 1]]
        assert_allclose(
            smoothed[rows], np.tensordot(softmax(logs), np.eye(k)[labels], 1), atol=1e-9
        )
        assert_array_equal(likeliest[rows], labels[logs.argmax()])


@SHAPES
def test_whole_paths_are_drawn_with_their_probabilities(k, n_matrices, rng):
    likelihood = likelihood_of(ROWS, k, n_matrices, merged=False)
    state, nodes = random_state(likelihood, rng), likelihood.tree.node_of
    drawn = np.array([likelihood.draw_labels(state, rng)[nodes].argmax(1) for _ in range(10_000)])
    for rows, paths, _, logs in enumerated(state, n_matrices):
        digits = k ** np.arange(rows.sum())
        expected = len(drawn) * np.bincount(paths[:, ROWS[rows, 1]] @ digits, softmax(logs), 81)
        observed, large = np.bincount(drawn[:, rows] @ digits, minlength=81), expected > 5
        assert not observed[expected == 0].any()
        statistic = ((observed - expected)[large] ** 2 / expected[large]).sum()
        assert stats.chi2.sf(statistic, large.sum()) > 1e-5


@pytest.mark.parametrize("moves", ["gibbs", "hamiltonian"])
def test_the_chain_has_the_posterior_that_summing_over_all_paths_gives(moves, rng):
    """Given the paths the posterior is Dirichlet, so its exact mean is a sum over them."""
    rows = ROWS[np.isin(ROWS[:, 0], [0, 2, 4])].copy()
    rows[:, 5] = np.where(rows[:, 0] == 2, 2, 1)
    likelihood = likelihood_of(rows, 2, 1)
    layout, prior = likelihood.layout, likelihood.prior(rng.uniform(0.5, 2, (6, 2)))
    each = [every_path(rows[rows[:, 0] == s], 2, 1)[1] for s in (0, 2, 2, 4)]
    posteriors = np.array([prior + sum(counts) for counts in itertools.product(*each)])
    totals = np.array([layout.totals(posterior) for posterior in posteriors])
    sizes = layout.totals(np.ones(prior.shape))
    weights = softmax((gammaln(posteriors) - gammaln(totals) / sizes).sum(axis=(1, 2)))
    exact = np.tensordot(weights, posteriors / totals, 1)

    mode = likelihood.em(random_state(likelihood, rng), prior).state
    (chain,) = markov_chains(likelihood, prior, mode, mode[None], np.arange(8), [rng], moves)
    assert chain.hamiltonian == (moves == "hamiltonian")
    chain.draw(200, tune=True)
    draws = chain.draw(40_000)
    errors = draws.std(axis=0) / np.sqrt(Convergence.of(draws[None]).ess)
    assert (np.abs(draws.mean(axis=0) - exact) < 5 * errors).all()
    assert np.abs(layout.normalise(prior) - exact).max() > 20 * errors.max()


def test_long_sequences_of_wide_rows_do_not_underflow(rng):
    n, layout = 300, Layout.untied([4] * 900)
    codes = rng.integers(4, size=(n, 900), dtype=np.int16)
    tree = PrefixTree.of(layout, codes, np.zeros(n, int), np.arange(n), np.ones(n))
    likelihood = MarkovLikelihood(tree, 2)
    state = random_state(likelihood, rng)
    emissions = np.log(state[likelihood.layout.column_rows + codes]).sum(axis=1)
    logs = np.log(state[0]) + emissions[0]
    for row in emissions[1:]:
        logs = logsumexp(logs[:, None] + np.log(state[1:3]), axis=0) + row
    assert likelihood.expect(state)[0] == pytest.approx(logsumexp(logs))
    assert likelihood.log_densities()[tree.node_of].sum() == pytest.approx(logsumexp(logs))


@pytest.mark.parametrize("stay", [0.001, 0.7, 0.9999])
def test_the_marginal_distributions_have_their_closed_form(stay):
    matrix, found = np.array([[[[stay, 1 - stay], [1 - stay, stay]]]]), np.empty(5000)
    for steps, chunk in marginals(np.array([[1.0, 0.0]]), matrix, len(found)):
        found[steps] = chunk[0, :, 0]
    assert_allclose(found, 0.5 + 0.5 * (2 * stay - 1) ** np.arange(len(found)), atol=1e-6)


def test_the_gaussian_of_known_states_is_binomial(rng):
    n = 2000
    labels = (rng.random(n) < 0.2).cumsum() % 2
    rows = np.column_stack(
        [np.zeros(n, int), np.arange(n), labels, labels, labels, np.ones(n, int)]
    )
    likelihood = likelihood_of(rows, 2, 1)
    values, cov = gaussian_limit(
        likelihood, likelihood.em(random_state(likelihood, rng), 0.0).state
    )
    for j in range(2):
        moves = labels[1:][labels[:-1] == j]
        assert values[1 + j, 1] == pytest.approx(moves.mean())
        assert cov[3 + 2 * j, 3 + 2 * j] == pytest.approx(moves.var() / len(moves), rel=0.01)
