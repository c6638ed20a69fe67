"""The profile plot of a latent class analysis."""

from collections.abc import Hashable, Mapping
from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from histmix_bayes.plots.style import MOST_TICKS, intervals_of, name_of, outer_legend, palette

_MARKERS = "os^Dv<>PX*"


def plot_profiles(table: pd.DataFrame, shares: Mapping[Hashable, float]) -> Any:
    """A panel for each measure of a table indexed by (measure, item, population)."""
    k, panels = len(shares), dict(list(table.groupby(level="measure", sort=False)))
    widths = [len(part) // k + 1 for part in panels.values()]
    size = min(2.5 + 0.3 * sum(widths) + len(widths), max(7, 0.17 * sum(widths)), 12), 4
    figure, (axes,) = plt.subplots(
        1, len(panels), figsize=size, width_ratios=widths, squeeze=False, layout="constrained"
    )
    for ax, (measure, part) in zip(axes, panels.items(), strict=True):
        items = part.index.get_level_values("item")[::k]
        values = part[["mean", "lower", "upper"]].to_numpy().reshape(-1, k, 3).transpose(1, 2, 0)
        for j, ((name, share), colour) in enumerate(zip(shares.items(), palette(k), strict=True)):
            places = np.arange(len(items)) + 0.2 * ((j + 0.5) / k - 0.5)
            label = f"{name_of(name)} ({share:.0%})"
            style = _MARKERS[j % len(_MARKERS)] + "-"  # which tell the lines apart in grey too
            ax.plot(places, values[j, 0], style, color=colour, ms=4, lw=1.2, label=label)
            ax.vlines(places, *values[j, 1:], color=colour, alpha=0.6)
        ticks = np.arange(0, len(items), -(-len(items) // MOST_TICKS))
        slant = {"rotation": 90} if sum(widths) > 8 else {"rotation": 45, "ha": "right"}
        labels = [fill(item, 24) for item in items[ticks]]
        ax.set_xticks(ticks, labels, parse_math=False, **slant)
        ax.tick_params(labelsize="small")
        ax.spines[["top", "right"]].set_visible(False)
        ax.set(ylabel=measure, xlim=(-0.5, len(items) - 0.5))
        if measure == "probability":
            ax.set_ylim(-0.02, 1.02)
    figure.suptitle(f"Profiles, with {intervals_of(table)}", fontsize="medium")
    outer_legend(axes[-1], axes[-1].get_legend_handles_labels())
    return axes
