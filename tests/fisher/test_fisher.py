import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.special import softmax

import histmix_bayes as hb
from histmix_bayes.fisher.functionals import SharesAndCoefficients
from histmix_bayes.fisher.influence import influence
from histmix_bayes.fisher.information import scores
from histmix_bayes.fisher.rows import Rows
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Layout
from histmix_bayes.kernels.responsibilities import responsibilities
from histmix_bayes.simulation import paper_simulation

# 1 / J̃ at 2, 4, 8, 16 and 32 regular bins, by least-squares projection on the enumerated cells.
INVERSE_INFORMATION = {
    1: [0.215649, 0.210078, 0.210005, 0.210001, 0.210001],
    2: [1.566202, 0.304070, 0.225338, 0.208722, 0.202990],
    3: [2.607566, 1.091249, 0.916486, 0.874446, 0.863936],
}


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("simulation", INVERSE_INFORMATION)
def test_reference_values(simulation, tied):
    truth = paper_simulation(simulation)
    omegas = [truth.bin_probabilities(np.linspace(0, 1, 2**p + 1)) for p in range(1, 6)]
    found = [1 / hb.efficient_information(truth.weights, omega, tied).item() for omega in omegas]
    assert found == pytest.approx(INVERSE_INFORMATION[simulation], abs=1e-6)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(2, 4), st.integers(3, 4), st.integers(0, 10**6))
def test_information_grows_under_refinement(k, d, seed):
    rng = np.random.default_rng(seed)
    theta, fine = rng.dirichlet(np.full(k, 3)), rng.dirichlet(np.ones(8), (k, d))
    coarse = np.add.reduceat(fine, [0, 2, 3, 5, 7], axis=2)
    gain = hb.efficient_information(theta, fine) - hb.efficient_information(theta, coarse)
    assert np.linalg.eigvalsh(gain).min() > 0


def test_separate_populations_with_empty_bins_give_the_multinomial_information():
    theta = np.array([0.2, 0.3, 0.5])
    omega = np.repeat(np.kron(np.eye(3), [0.4, 0.6, 0])[:, None], 3, axis=1)
    cov = np.diag(theta) - np.outer(theta, theta)
    assert hb.efficient_information(theta, omega) == pytest.approx(np.linalg.inv(cov[:2, :2]))


def test_equal_populations_hold_no_information():
    assert hb.efficient_information([0.3, 0.7], np.full((2, 3, 4), 0.25)) == pytest.approx(
        0, abs=1e-8
    )


def test_a_vast_table_is_never_built():
    """Three telling columns among twenty that both populations share: 8²⁰ cells."""
    truth = paper_simulation(3)
    omega = np.full((2, 20, 8), 1 / 8)
    omega[:, :3] = truth.bin_probabilities(np.linspace(0, 1, 9))
    information = hb.efficient_information(truth.weights, omega)
    assert 1 / information.item() == pytest.approx(INVERSE_INFORMATION[3][2], rel=0.04)


def exact_table(layout, state, patterns):
    """Every cell under each pattern of missing values, with its probability as its count."""
    rows = {
        tuple(-1 if missing else code for code, missing in zip(cell, pattern, strict=True))
        for cell in itertools.product(*map(range, layout.column_levels))
        for pattern in patterns
    }
    cells = Cells.count(layout, np.array(sorted(rows)))
    return cells.with_counts(np.exp(responsibilities(cells, state)[1]) / len(patterns))


@pytest.mark.parametrize("incomplete", [False, True])
@pytest.mark.parametrize(
    "layout", [Layout.untied([4, 3, 2, 3]), Layout((3, 4), (0, 0, 1, 0)), Layout((3,), (0,) * 4)]
)
def test_influence_function_is_dual_to_the_scores(layout, incomplete):
    """E[ψ s′] is the weights' derivative, and Var ψ is J̃⁻¹, up to any simulation error."""
    rng = np.random.default_rng(1)
    state = layout.normalise(rng.standard_gamma(1.5, (layout.n_rows, 2)))
    cells = exact_table(layout, state, [(0, 0, 0, 0), (0, 1, 0, 1)][: 1 + incomplete])
    score = scores(cells, state).reshape(len(cells.counts), -1)
    derivative = np.zeros((2, state.size))
    derivative[:, :2] = np.diag(state[0]) - np.outer(state[0], state[0])

    errors = []
    for _ in range(12 if incomplete else 1):
        psi = influence(cells, state, rng, n_expected=2**18)
        weighted = psi.of(Rows.merged(cells)).T * cells.counts
        assert weighted.sum(axis=1) == pytest.approx(0, abs=1e-9)
        relative = (weighted @ psi.of(Rows.merged(cells))) / psi.cov - 1
        errors.append(np.append(weighted @ score - derivative, relative))
    standard_error = np.std(errors, axis=0) / np.sqrt(len(errors))
    # The ridge that steadies a simulated information takes a percent or two off the variance.
    ridge = incomplete * np.append(np.full(derivative.size, 0.005), np.full(4, 0.04))
    assert (np.abs(np.mean(errors, axis=0)) < 9 * standard_error + ridge + 1e-6).all()


def test_a_regressions_information_is_the_variance_of_its_numerical_scores(rng):
    """Two samples and a yes/no covariate, whose pairing with the cells is simulated."""
    layout = Layout((2, 3, 2, 2), (0, 1, 2, 3), 2)
    state = layout.normalise(rng.standard_gamma(1, (layout.n_rows, 2)) ** 2 + 0.1)
    parameters = np.vstack([state, [0.5, -0.5]])
    grid = np.indices((2, 2, *layout.levels), np.int16).reshape(6, -1).T
    samples, covariates, codes = grid[:, 0], 2.0 * grid[:, 1:2] - 1, grid[:, 2:]

    def log_density(flat):
        logs = flat.reshape(parameters.shape)
        chances = layout.normalise(np.exp(logs[:-1]))
        priors = softmax(logs[samples] + covariates * logs[-1], axis=1)
        return np.log((priors * chances[layout.column_rows + codes].prod(axis=1)).sum(axis=1))

    flat = np.vstack([np.log(state), parameters[-1]]).ravel()
    counts, score = 1e9 * np.exp(log_density(flat)), approx_fprime(flat, log_density)
    contrast = np.append(np.zeros(state.size), [0.5, -0.5])
    exact = contrast @ np.linalg.pinv((score.T * counts) @ score, 1e-10) @ contrast

    cells, n = Cells(layout, codes, counts, samples), len(grid)
    rows = Rows(cells, np.arange(n), np.full(n, -1), counts, counts, covariates)
    options = {"functional": SharesAndCoefficients(rows), "rows": rows}
    found = [influence(cells, parameters, rng, **options).cov[-1, -1] for _ in range(10)]
    assert np.mean(found) == pytest.approx(exact, abs=6 * np.std(found) / np.sqrt(10))
    assert np.std(found) < 0.1 * exact


def test_the_reduced_basis_of_wide_tables_keeps_the_variance():
    rng = np.random.default_rng(0)
    layout = Layout.untied([4] * 30)
    state = layout.normalise(rng.standard_gamma(12, (layout.n_rows, 2)))
    one_row = Cells.count(layout, np.zeros((1, 30), int))
    full, reduced = (influence(one_row, state, rng, most_bins=m).cov[0, 0] for m in (999, 10))
    assert full > 1.5 * state[0].prod()  # so the histograms matter here
    assert reduced == pytest.approx(full, rel=0.05)


@pytest.mark.parametrize(
    ("theta", "omega", "cause"),
    [
        ([0.3, 0.6], np.full((2, 3, 2), 0.5), "sum to 1"),
        ([0.3, 0.7], np.full((3, 3, 2), 0.5), "shape"),
        ([0.3, 0.7], np.full((2, 3, 2), 0.4), "histogram"),
    ],
)
def test_bad_parameters_are_explained(theta, omega, cause):
    with pytest.raises(ValueError, match=cause):
        hb.efficient_information(theta, omega)
