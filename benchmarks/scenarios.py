"""The simulated populations that the benchmarks share, by name."""

import numpy as np
from scipy import stats

from histmix_bayes.simulation import Populations, paper_simulation


def grid(weights, n_columns, distribution):
    """Populations whose column c in population j is `distribution(j, c)`."""
    rows = [[distribution(j, c) for c in range(n_columns)] for j in range(len(weights))]
    return Populations(weights, rows)


def five_point_scale(mean):
    """A unit normal cut at ±0.5 and ±1.5."""
    below = stats.norm(mean).cdf([-np.inf, -1.5, -0.5, 0.5, 1.5, np.inf])
    return stats.rv_discrete(values=(range(5), np.diff(below)))


def comb(shift):
    """Four narrow teeth, two apart: coarse bins cannot see a shift by one."""
    return stats.Mixture([stats.Normal(mu=2.0 * tooth + shift, sigma=0.35) for tooth in range(4)])


THREE = [0.2, 0.3, 0.5]

ORDINARY = {
    "p1": paper_simulation(1),
    "p2": paper_simulation(2),
    "p3": paper_simulation(3),
    "t3": grid([0.4, 0.6], 3, lambda j, c: stats.t(3, loc=j * (2 + c / 2))),
    "scale": grid([0.35, 0.65], 4, lambda j, c: stats.norm(0, (1, 4)[j])),
    "rare": grid([0.05, 0.95], 4, lambda j, c: stats.norm((2.5, 0)[j])),
    "equal": grid([0.5, 0.5], 3, lambda j, c: stats.norm(1.5 * j)),
    "d6": grid([0.3, 0.7], 6, lambda j, c: stats.norm(j)),
    "binary": grid([0.3, 0.7], 5, lambda j, c: stats.bernoulli((0.8, 0.25)[j])),
    "k3": grid(THREE, 4, lambda j, c: stats.lognorm(0.6, scale=np.exp(1.1 * ((j + c) % 3)))),
    "d12": grid(THREE, 12, lambda j, c: stats.norm(0.7 * ((j + c) % 3))),
    "ordinal": grid(THREE, 5, lambda j, c: five_point_scale(1.3 * ((j + c) % 3 - 1))),
    "k4": grid([0.1, 0.2, 0.3, 0.4], 6, lambda j, c: stats.norm(1.5 * ((j + c) % 4))),
}
HARD = {
    "overlap": grid([0.3, 0.7], 3, lambda j, c: stats.norm(j / 2)),
    "comb": grid([0.4, 0.6], 3, lambda j, c: comb(j)),
}
SCENARIOS = ORDINARY | HARD
