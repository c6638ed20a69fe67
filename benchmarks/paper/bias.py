"""Figure 2: the risk, squared bias and variance of the MLE against P."""

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.paper.batch_em import smaller_weights
from benchmarks.paper.risk import N_STARTS
from histmix_bayes.simulation import paper_simulation

PANELS = [(1, 100), (2, 50), (2, 500), (3, 50), (3, 100), (3, 500)]
POWERS = np.arange(1, 14)  # well past the paper's candidates, to show Proposition 3's limit


def replicate(simulation, n, rng):
    """The error of the MLE at each P, on one sample."""
    truth = paper_simulation(simulation)
    values, everyone = np.ascontiguousarray(truth.sample(n, rng)), np.ones((1, n), np.int64)
    weights = [smaller_weights(values, everyone, 2**p, N_STARTS, rng)[0] for p in POWERS]
    return np.array(weights) - truth.weights[0]


def figure(results):
    fig, axes = plt.subplots(2, 3, figsize=(10, 5.6), sharex=True, layout="constrained")
    for ax, ((simulation, n), errors) in zip(axes.flat, results.items(), strict=True):
        ax.plot(POWERS, np.mean(errors**2, axis=0), "ks-", ms=5, label="risk")
        ax.plot(POWERS, errors.mean(axis=0) ** 2, "o-", ms=3, label="squared bias")
        ax.plot(POWERS, errors.var(axis=0), "m^-", ms=3, label="variance")
        limit = (0.5 - paper_simulation(simulation).weights[0]) ** 2
        ax.axhline(limit, color="grey", ls=":", label="risk of equal weights")
        ax.set(title=f"Simulation {simulation}, n = {n}", xticks=POWERS[::2])
    fig.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    fig.supxlabel("P, for $2^P$ regular bins", fontsize=10)
    return fig
