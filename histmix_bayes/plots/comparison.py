"""Shares, or their differences, sample by sample."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.plots.style import (
    MOST_TICKS,
    axes_or_new,
    name_of,
    outer_legend,
    palette,
    set_names,
    set_title,
    set_ylabel,
)

MOST_UNSORTED = 12  # samples, by default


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


def plot_forest(
    names: Sequence[Hashable],
    populations: Sequence[Hashable],
    values: Floats,
    overall: Floats,
    label: str,
    title: str,
    ax: Any = None,
) -> Any:
    """The same as a forest plot, sorted by the first population, with a line at each `overall`.

    Where there is no room to name every sample, evenly spaced ones are named, from the highest.
    """
    n, k, _ = values.shape
    order, rows_per_inch = np.argsort(-values[:, 0, 0], kind="stable"), 7.5
    ax = axes_or_new(ax, 5, 1.4 + min(n * max(k / 2, 1), MOST_TICKS) / rows_per_inch)
    size, colours = float(np.clip(240 / (n * k), 1.5, 4)), palette(k)
    for j, (mean, lower, upper) in enumerate(values[order].transpose(1, 2, 0)):
        places, colour = np.arange(n) + 0.7 * ((j + 0.5) / k - 0.5), colours[j]
        ax.hlines(places, lower, upper, color=colour, linewidth=size / 3, alpha=0.6)
        ax.plot(mean, places, "o", color=colour, ms=size, label=name_of(populations[j]))
        ax.axvline(overall[j], color=colour, linewidth=0.8, linestyle="--")
    ticks = range(0, n, -(-n // MOST_TICKS))
    ax.set_yticks(ticks, [str(names[order[t]]) for t in ticks], size="x-small", parse_math=False)
    ax.set_ylim(n - 0.5 + n / 100, -0.5 - n / 100)
    ax.set_xlabel(label, parse_math=False)
    set_ylabel(ax, "sample" if ticks.step == 1 else f"sample (1 in {ticks.step} is named)")
    set_title(ax, title)
    if k > 1:
        outer_legend(ax)
    return ax
