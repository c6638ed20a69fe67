import warnings

import numpy as np
import pandas as pd
import pytest

import histmix_bayes as hb


@pytest.fixture(scope="session")
def quick():
    """A short fit or comparison, whose notes are left in the result."""

    def run(data, *arguments, method=hb.fit, **options):
        options = {"draws": 300, "chains": 2, "random_seed": 0, "progressbar": False} | options
        with warnings.catch_warnings(action="ignore", category=hb.FitWarning):
            return method(data, *arguments, **options)

    return run


@pytest.fixture(scope="session")
def classes():
    """Makes so many rows of each class: unit normals that share a trait, in steps of `gap`."""

    def make(sizes, seed, gap=2.0, rho=0.5, d=4):
        rng, steps = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
        noise = np.sqrt(1 - rho) * rng.normal(size=(len(steps), d))
        values = noise + np.sqrt(rho) * rng.normal(size=(len(steps), 1)) + gap * steps[:, None]
        return pd.DataFrame(values).add_prefix("x").assign(type=np.array(list("abc"))[steps])

    return make
