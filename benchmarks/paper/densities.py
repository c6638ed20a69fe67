"""Figure 1: the densities of the three simulations."""

import matplotlib.pyplot as plt
import numpy as np

from histmix_bayes.simulation import paper_simulation


def figure():
    fig, axes = plt.subplots(1, 3, figsize=(10, 2.8), layout="constrained")
    x = np.linspace(0, 1, 400)
    for simulation, ax in enumerate(axes, 1):
        truth = paper_simulation(simulation)
        for weight, columns in zip(truth.weights, truth.distributions, strict=True):
            ax.plot(x, columns[0].pdf(x), label=f"weight {weight:.1f}")
        ax.set(title=f"Simulation {simulation}", xlabel="value", xlim=(0, 1))
        ax.set_ylim(0, 1.25 * ax.get_ylim()[1])
        ax.legend(loc="upper center", ncols=2)
    axes[0].set_ylabel("density")
    return fig
