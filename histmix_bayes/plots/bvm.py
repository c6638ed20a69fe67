"""Diagnostics of the Gaussian approximation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.plots.style import axes_or_new, palette, set_title


def plot_qq(distances: Mapping[str, Floats], dimension: int, ax: Any = None) -> Any:
    """Quantiles of Mahalanobis distances against those of χ, which a Gaussian's follow."""
    ax = axes_or_new(ax, 4, 3.8)
    levels = (np.arange(100) + 0.5) / 100
    expected = stats.chi(dimension).ppf(levels)
    for (name, values), colour, marker in zip(distances.items(), palette(2), "os", strict=True):
        ax.plot(expected, np.quantile(values, levels), marker, color=colour, ms=2.5, label=name)
    ax.axline((0, 0), slope=1, color="0.2", ls="--", lw=1, label="Gaussian")
    ax.set(xlabel=f"quantile of χ({dimension})", ylabel="quantile of the draws' distances")
    set_title(ax, "Mahalanobis distance from θ̂")
    ax.legend(loc="upper left", fontsize="small", frameon=False)
    return ax


def plot_convergence(table: pd.DataFrame, ax: Any = None) -> Any:
    """The total variation distance against n, over its noise floor."""
    ax = axes_or_new(ax, 4.5, 3.4)
    sizes, distance = table.index.to_numpy(), table["tv_distance"]
    ax.plot(sizes, distance, "o-", color=palette(1)[0], label="posterior to Gaussian")
    ax.fill_between(sizes, table["tv_noise_floor"], color="0.88", lw=0, label="noise floor")
    ax.set(xscale="log", ylim=(0, 1.35 * max(distance.max(), table["tv_noise_floor"].max())))
    step = -(-len(sizes) // 5)
    labels = [f"{n:,}\n({bins})" for n, bins in table["bins"].items()]
    ax.set_xticks(sizes[::step], labels[::step])
    ax.minorticks_off()
    ax.set(xlabel="rows (bins)", ylabel="total variation distance")
    set_title(ax, "Approach to the Gaussian")
    ax.legend(loc="upper right", fontsize="small", frameon=False)
    return ax
