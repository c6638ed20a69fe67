"""The tables whose default fits are timed. Each is (data, k), and several samples are a mapping.

A column named "age" is a covariate.
"""

import numpy as np
import pandas as pd

from benchmarks import labelled
from benchmarks.scenarios import SCENARIOS


def labelled_tasks(folder):
    tasks = labelled.tasks(folder)
    return {name: (frame, int(labels.max()) + 1) for name, (frame, labels) in tasks.items()}


def awkward(folder):
    """Tables that are slow or large for their number of values."""
    simulated = SCENARIOS["p3"].sample(5000, random_seed=0)
    categories = normal(4000, 80, 3)
    categories["place"] = [f"p{i}" for i in np.random.default_rng(0).permutation(4000) % 1000]
    return {
        "simulation 3": (simulated, 2),
        "simulation 3, k + 1": (simulated, 3),
        "2,000 × 200, 97% gaps": (ratings(2000, 200, 0.97), 2),
        "2,000 × 6, no gaps": (ratings(2000, 6, 0), 2),
        "rte": (_real_ratings(folder, "rte"), 2),
        "dog": (_real_ratings(folder, "dog"), 4),
        "digits 2, 5, 7": (labelled.other_tasks(folder)["digits 2, 5, 7"][0], 3),
        "4,000 × 80, 1,000 categories": (categories, 3),
        "960 samples": _wells(960),
        "200 × 10,000": (normal(200, 10_000, 2), 2),
    }


def growing():
    """Tenfold steps in the rows, columns and populations; and a tenth of the awkward samples."""
    sizes = [(10**4, 10, 3), (10**5, 10, 3), (10**6, 10, 3), (10**4, 100, 3), (10**4, 10, 30)]
    sizes += [(200, 100, 2), (200, 1000, 2)]
    cases = {f"{n:,} × {d:,}, k = {k}": (normal(n, d, k), k) for n, d, k in sizes}
    covariate = {"20,000 × 5 and a covariate, k = 3": (with_age(20_000, 5, 3), 3)}
    return cases | covariate | {"96 samples": _wells(96)}


def _wells(n_samples):
    rows = normal(100 * n_samples, 4, 2)
    return {well: rows[well::n_samples] for well in range(n_samples)}, 2


def normal(n, d, k):
    """Unit normals about random centres."""
    rng = np.random.default_rng(0)
    centres, weights = 1.5 * rng.standard_normal((k, d)), rng.dirichlet(np.full(k, 10))
    values = rng.standard_normal((n, d)) + centres[rng.choice(k, n, p=weights)]
    return pd.DataFrame(values).add_prefix("x")


def with_age(n, d, k):
    """Unit normals about random centres, whose shares follow a logit of a continuous age."""
    rng = np.random.default_rng(0)
    age = rng.normal(size=(n, 1))
    logits = age * (0.5 * rng.normal(size=k) + np.linspace(-0.5, 0.5, k)) + np.linspace(0, 0.8, k)
    labels = (logits + rng.gumbel(size=(n, k))).argmax(axis=1)
    values = rng.normal(size=(n, d)) + 1.5 * rng.normal(size=(k, d))[labels]
    return pd.DataFrame(values).add_prefix("x").assign(age=age[:, 0])


def ratings(n, d, gaps):
    """Independent raters of a yes/no question, who are right 70 to 90% of the time."""
    rng = np.random.default_rng(0)
    votes = (rng.random((n, 1)) < 0.3) == (rng.random((n, d)) < rng.uniform(0.7, 0.9, d))
    return pd.DataFrame(np.where(rng.random((n, d)) < gaps, np.nan, votes)).add_prefix("rater ")


def _real_ratings(folder, name):
    long = pd.read_csv(f"{folder}/raters/{name}_labels.csv")
    return long.pivot(index="item", columns="worker", values="label").add_prefix("rater ")
