"""Figure 4: ID(M₀) on the cosine populations, through the public `check_reference`."""

import itertools

import matplotlib.pyplot as plt
import numpy as np

import histmix_bayes as hb

SIZES, SHIFTS, BINS = (500, 1000, 2000), (0.25, 0.3, 0.4, 0.5), (2, 4, 6)
PANELS = list(itertools.product(SIZES, SHIFTS))
PUBLISHED = {  # a row for each M₀, a column for each shift
    500: [[0, 0, 0, 0], [24, 0, 58, 0], [24, 10, 0, 28]],
    1000: [[0, 0, 0, 0], [26, 28, 25, 63], [0, 26, 16, 10]],
    2000: [[113, 116, 0, 0], [31, 38, 38, 47], [18, 40, 14, 19]],
}


def replicate(n, shift, rng):
    """For each M₀, the indicator and whether it was flagged, on one sample."""
    data = hb.simulation.cosine_populations(shift).sample(n, rng)
    candidates = [np.linspace(0, 1, m + 1) for m in BINS]
    check = hb.check_reference(
        data, 2, candidates, tied=True, bin_prior=1.0, random_seed=rng, progressbar=False
    )
    return check.table[["indicator", "flagged"]].to_numpy(float)


def figure(results):
    fig, axes = plt.subplots(1, 3, figsize=(12, 3.9), sharey=True, layout="constrained")
    for ax, n in zip(axes, SIZES, strict=True):
        indicator, flagged = np.array([results[n, shift] for shift in SHIFTS]).T  # (M₀, run, shift)
        image = ax.imshow(flagged.mean(axis=1), cmap="Oranges", vmin=0, vmax=1, alpha=0.6)
        for m, s in np.ndindex(len(BINS), len(SHIFTS)):
            runs = indicator[m, :, s]
            text = f"{np.median(np.sqrt(runs)):.0f} ({PUBLISHED[n][m][s]})\n"
            text += f"zero {np.mean(runs == 0):.0%}\nflagged {flagged[m, :, s].mean():.0%}"
            ax.text(s, m, text, ha="center", va="center", fontsize=8)
        ax.set_xticks(range(len(SHIFTS)), [f"ε = {shift}" for shift in SHIFTS])
        ax.set_yticks(range(len(BINS)), [f"$M_0$ = {m}" for m in BINS])
        ax.set_title(f"n = {n:,}")
    fig.colorbar(image, ax=axes, shrink=0.7, label="share of samples flagged")
    fig.suptitle("Median √ID (published value); how often ID is zero; how often it is flagged")
    return fig
