"""Figure 3: C_CV against the naive C_CV1, through the public `select_bins`."""

import matplotlib.pyplot as plt
import numpy as np

import histmix_bayes as hb

PANELS = [(1, 100, "D1"), (1, 100, "V3"), (2, 500, "D1"), (2, 500, "V3")]
POWERS = np.arange(1, 13)


def replicate(simulation, n, scheme, rng):
    """Both criteria at each P, on the same blocks of one sample, for the first weight alone."""
    data = hb.simulation.paper_simulation(simulation).sample(n, rng)
    options = {
        "candidates": [np.linspace(0, 1, 2**power + 1) for power in POWERS],
        "scheme": scheme,
        "estimator": "mle",
        "tied": True,
        "random_seed": rng.integers(2**32),
        "progressbar": False,
    }
    proper = hb.select_bins(data, 2, reference=np.linspace(0, 1, 5), **options)
    naive = hb.select_bins(data, 2, criterion="cv1", **options)
    return np.array([proper.table["criterion"], naive.table["criterion"]]) / 2


def figure(results, errors):
    """`errors` holds the MLE's errors on whole samples, for each (simulation, n)."""
    fig, axes = plt.subplots(2, 2, figsize=(9, 5.6), sharex=True, layout="constrained")
    for ax, ((simulation, n, scheme), runs) in zip(axes.flat, results.items(), strict=True):
        for c, name in enumerate(("$C_{CV}$", "$C_{CV1}$")):
            ax.plot(POWERS, runs[:, c].T, color=f"C{c}", lw=0.5, alpha=0.3)
            ax.plot(POWERS, runs[:, c].mean(axis=0), "o-", color=f"C{c}", ms=4, label=name)
        risk = np.mean(errors[simulation, n][:, : len(POWERS)] ** 2, axis=0)
        ax.plot(POWERS, risk, "k--", label="risk on all n rows")
        ax.set(title=f"Simulation {simulation}, n = {n}, scheme {scheme}", ylim=(0, None))
    fig.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    fig.supxlabel("P, for $2^P$ regular bins", fontsize=10)
    return fig
