import os

import matplotlib
import numpy as np
import pandas as pd
import pytest

import histmix_bayes.api.fit  # noqa: F401  (so that no module is first imported under a patch)

matplotlib.use("agg")
# Tests run in parallel processes, which BLAS threads would only slow down.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# `BASE_SEED=1 make test` gives every seed another meaning, in the tests and in what they call.
if BASE_SEED := int(os.environ.get("BASE_SEED", 0)):
    default_rng = np.random.default_rng

    def rebased_rng(seed=None):
        is_numbers = isinstance(seed, int | np.integer | list | tuple)
        return default_rng([*np.ravel(seed).tolist(), BASE_SEED] if is_numbers else seed)

    np.random.default_rng = rebased_rng


@pytest.fixture(autouse=True)
def no_progress_bars(monkeypatch):
    """A bar appears once work is slow, so what a test prints would depend on the machine."""
    monkeypatch.setattr("histmix_bayes.progress._PATIENCE_SECONDS", np.inf)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def normals():
    """Makes two normal populations of shares 0.7 and 0.3, with `joined` correlated columns."""

    def make(n, rho=0.0, joined=2, d=4, gap=2.0, seed=0):
        rng = np.random.default_rng(seed)
        labels = (rng.random(n) < 0.3).astype(int)
        noise = rng.normal(size=(n, d))
        common = rng.normal(size=(n, 1))
        noise[:, :joined] = np.sqrt(1 - rho) * noise[:, :joined] + np.sqrt(rho) * common
        names = [f"x{c}" for c in range(d)]
        return pd.DataFrame(noise + gap * labels[:, None], columns=names), labels

    return make
