import numpy as np
import pytest
from scipy import stats

import histmix_bayes as hb


@pytest.mark.parametrize(("k", "sizes"), [(2, [5, 5]), (2, [5, 4]), (3, [3, 2, 2]), (3, [3, 3, 2])])
def test_proposition_3_the_mle_on_fine_bins_splits_the_rows_evenly(k, sizes):
    n = sum(sizes)
    rng = np.random.default_rng(0)
    data = np.column_stack([rng.choice(1024, n, replace=False) + 0.5 for _ in range(3)]) / 1024
    found = hb.mle(data, k, np.linspace(0, 1, 1025))
    np.testing.assert_allclose(found.theta, np.array(sizes) / n, atol=1e-6)
    assert found.loglik == pytest.approx(sum(m * np.log(m / n / m**3) for m in sizes))


def test_lemma_1_the_information_rises_to_that_of_the_unbinned_model():
    truth = hb.simulation.Populations([0.3, 0.7], [[stats.beta(2, 4)] * 3, [stats.beta(4, 2)] * 3])
    rising = [truth.efficient_information(np.linspace(0, 1, 2**p + 1)).item() for p in range(1, 7)]
    gaps = unbinned_information(truth) - np.array(rising)
    assert (gaps > 0).all()
    assert (gaps[1:] < gaps[:-1] / 2).all()
    assert gaps[-1] < 0.002 * rising[-1]


def unbinned_information(truth, degree=12):
    """Equation (11) by quadrature, with polynomials for the tangent directions of each density."""
    nodes, node_weights = np.polynomial.legendre.leggauss(24)
    node_weights = node_weights / 2
    densities = np.array([row[0].pdf((nodes + 1) / 2) for row in truth.distributions])
    grid = np.indices((24,) * 3).reshape(3, -1)
    joint = densities[:, grid].prod(axis=1)
    mixture = truth.weights @ joint
    polynomials = np.polynomial.legendre.legvander(nodes, degree)[:, 1:]
    tangents = np.hstack(
        [
            (polynomials - (node_weights * own) @ polynomials)[column] * (part / mixture)[:, None]
            for own, part in zip(densities, joint, strict=True)
            for column in grid
        ]
    )
    root = np.sqrt(mixture * node_weights[grid].prod(axis=0))
    score, tangents = root * (joint[0] - joint[1]) / mixture, root[:, None] * tangents
    return np.sum((score - tangents @ np.linalg.lstsq(tangents, score)[0]) ** 2)
