"""On categorical data the model is latent class analysis."""

from itertools import product

import pandas as pd
import pytest

import histmix_bayes as hb

# Stouffer and Toby (1951), "Role conflict and personality", American Journal of Sociology 56.
ROLE_CONFLICT = pd.DataFrame(product("+-", repeat=4), columns=list("ABCD")).assign(
    people=[42, 23, 6, 25, 6, 24, 7, 38, 1, 4, 1, 6, 2, 9, 2, 20]
)


def test_stouffer_and_toby_agree_with_polca():
    best = hb.mle(ROLE_CONFLICT, 2, counts="people")
    assert best.loglik == pytest.approx(-504.4677, abs=1e-3)
    assert best.theta[0] == pytest.approx(0.7208, abs=1e-3)
    assert best.n_parameters == 9
    # poLCA's 0.056 is from the outer product of the scores, and ours from expected information.
    assert best.cov[0, 0] ** 0.5 == pytest.approx(0.056, abs=0.004)
