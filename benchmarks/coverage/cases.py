"""The cells of the coverage study."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from benchmarks.scenarios import HARD, ORDINARY, grid
from histmix_bayes.simulation import Populations


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    populations: Populations
    n: int
    replications: int
    extra_k: int = 0
    options: dict = field(default_factory=dict)
    alter: Callable | None = None  # changes the drawn frame in place
    fixed_bins: bool = False  # whether to compare with every fixed number of bins


def hide_at_random(data, rng):
    """Gaps in two columns, far likelier where the first is high: about 30% of each."""
    high = data["x0"] > data["x0"].median()
    for column in ("x1", "x2"):
        data.loc[rng.random(len(data)) < np.where(high, 0.5, 0.1), column] = np.nan


def add_near_copy(data, rng):
    data["echo"] = data["x0"] + rng.normal(0, 0.7, len(data))


def mostly_noise(j, c):
    return stats.norm(2.5 * j * (c < 3))


def bimodal(gap):
    return stats.Mixture([stats.Normal(mu=-gap, sigma=0.7), stats.Normal(mu=gap, sigma=0.7)])


# Written after the defaults were fixed, and not used to tune them.
UNSEEN = {
    "counts": grid([0.25, 0.75], 4, lambda j, c: stats.nbinom(4, (0.25, 0.6)[j])),
    "bimodal": grid([0.15, 0.35, 0.5], 5, lambda j, c: bimodal(1.6 * ((j + c) % 3))),
    "cauchy": grid([0.2, 0.8], 5, lambda j, c: stats.cauchy(3 * j, 1 + c / 4)),
    "gamma5": grid(
        [0.1, 0.15, 0.2, 0.25, 0.3], 7, lambda j, c: stats.gamma(1 + ((j + 2 * c) % 5) ** 2)
    ),
    "beta6": grid(
        [0.06, 0.1, 0.14, 0.2, 0.22, 0.28],
        8,
        lambda j, c: stats.beta(1 + 2 * ((j + c) % 6), 11 - 2 * ((j + c) % 6)),
    ),
}
TWO_PERCENT = grid([0.02, 0.98], 4, lambda j, c: stats.norm((2.5, 0)[j]))
CUT = [name for name in ORDINARY if name not in ("binary", "ordinal")]

CASES = [
    *(
        Case("main", name, populations, n, 200, fixed_bins=name in CUT)
        for n in (200, 1000)
        for name, populations in ORDINARY.items()
    ),
    *(Case("main", name, ORDINARY[name], 10_000, 100) for name in ("p2", "p3", "rare", "k3")),
    *(Case("other", "comb", HARD["comb"], n, 100, fixed_bins=True) for n in (200, 1000)),
    Case("other", "p3, tied", ORDINARY["p3"], 500, 100, options={"tied": True}),
    Case("other", "t3, missing at random", ORDINARY["t3"], 1000, 100, alter=hide_at_random),
    Case(
        "other",
        "equal, with a block",
        ORDINARY["equal"],
        1000,
        100,
        options={"blocks": [["x0", "echo"]]},
        alter=add_near_copy,
    ),
    Case("wide", "80 weak columns", grid([0.8, 0.2], 80, lambda j, c: stats.norm(j / 2)), 300, 25),
    Case(
        "wide", "20 weak columns", grid([0.9, 0.1], 20, lambda j, c: stats.norm(0.8 * j)), 500, 25
    ),
    Case("wide", "3 columns among 60 of noise", grid([0.8, 0.2], 63, mostly_noise), 300, 25),
    *(Case("hard", "overlap", HARD["overlap"], n, 50) for n in (1000, 5000)),
    *(Case("hard", "weight 0.02", TWO_PERCENT, n, 50) for n in (200, 1000)),
    *(Case("hard", name, ORDINARY[name], 30, 50) for name in ("p3", "k3")),
    *(Case("hard", f"{s}, k + 1", ORDINARY[s], n, 50, 1) for s, n in (("p3", 200), ("k3", 1000))),
    *(Case("unseen", name, populations, 600, 60) for name, populations in UNSEEN.items()),
]
