"""Shares, or their differences, sample by sample."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.plots.style import (
    MOST_TICKS,
    axes_or_new,
    outer_legend,
    palette,
    set_names,
    set_title,
    set_ylabel,
)


def plot_samples(
    names: Sequence[Hashable],
    populations: Sequence[Hashable],
    values: Floats,
    label: str,
    title: str,
    ax: Any = None,
) -> Any:
    """`values` is (samples, k, 3): each population's estimate, then the ends of its interval."""
    n, k, _ = values.shape
    ax = axes_or_new(ax, min(4 + 0.3 * n, 13), 3.8)
    ax.axhline(0, color="0.6", linewidth=0.8)
    colours = palette(k)
    for j, (mean, lower, upper) in enumerate(values.transpose(1, 2, 0)):
        places, name = np.arange(n) + 0.6 * ((j + 0.5) / k - 0.5), f"population {populations[j]}"
        ax.vlines(places, lower, upper, color=colours[j])
        ax.plot(places, mean, "o", color=colours[j], ms=3 if n * k > 24 else 6, label=name)
    ticks = range(0, n, -(-n // MOST_TICKS))
    set_names(ax, ticks, [names[s] for s in ticks])
    set_ylabel(ax, label)
    set_title(ax, title)
    ax.set_xlim(-0.6, n - 0.4)
    outer_legend(ax)
    return ax
