"""Each population's histograms, with bands."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from histmix_bayes.kernels.layout import Floats

_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222"]
_SPIKE = 10  # a bin this many times as dense as the next densest is a heap on one value
_MOST_TICKS = 12


def plot_histograms(table: pd.DataFrame, shares: Mapping[Hashable, float], title: str) -> Any:
    """A panel for each column of a table from `Fit.histograms`."""
    k = len(shares)
    colours = _COLOURS[:k] if k <= len(_COLOURS) else list(plt.cm.turbo(np.linspace(0, 1, k)))
    panels = [rows for _, rows in table.groupby(pd.factorize(table["column"])[0])]
    across = len(panels) if len(panels) <= 3 else 2 if len(panels) == 4 else 3
    down = math.ceil(len(panels) / across)
    with plt.rc_context({"text.parse_math": False}):
        size = (max(6, 3.7 * across), 0.6 + 2.6 * down + 0.25 * math.ceil(k / 3))
        figure = plt.figure(figsize=size, layout="constrained")
        axes = [figure.add_subplot(down, across, i + 1) for i in range(len(panels))]
        for ax, rows in zip(axes, panels, strict=True):
            _panel(ax, rows, colours)
        names = [
            f"{f'population {name}' if isinstance(name, int) else name} ({share:.1%})"
            for name, share in shares.items()
        ]
        handles = [Patch(color=colour) for colour in colours]
        figure.legend(handles, names, loc="outside lower center", ncols=3, frameon=False)
        figure.suptitle(title, fontsize="medium")
    return np.array(axes)


def _panel(ax: Any, rows: pd.DataFrame, colours: list[Any]) -> None:
    # (mean, lower, upper; population; bin)
    heights = rows[["mean", "lower", "upper"]].to_numpy().T.reshape(3, len(colours), -1)
    bins = rows.iloc[: heights.shape[2]]
    left, right = bins["left"].to_numpy(), bins["right"].to_numpy()
    ax.set_xlabel(str(rows["column"].iloc[0]))
    has_scale = (np.abs(left[1:]) < 1e150).all() and (right > left).any()
    if has_scale and (len(left) > 2 or np.abs([left[0], right[-1]]).max() < 1e150):
        _densities(ax, left, right, heights, colours)
        return
    places = np.arange(len(bins))
    _points(ax, places, 0.7, heights, colours, bars=True)
    step = math.ceil(len(bins) / _MOST_TICKS)
    labels = list(bins["label"][::step])
    slant = {"rotation": 35, "ha": "right"} if sum(map(len, labels)) > 28 else {}
    ax.set_xticks(places[::step], labels, parse_math=False, **slant)
    ax.set(xlim=(-0.5, len(bins) - 0.5), ylabel="probability")


def _densities(ax: Any, left: Floats, right: Floats, heights: Floats, colours: list[Any]) -> None:
    """Steps whose areas are probabilities. A far outer edge runs off the axis."""
    edges = np.append(left, right[-1])
    reach = 0.75 * (edges[-2] - edges[1]) if len(left) > 2 else np.inf
    shown = np.clip(edges, edges[1] - reach, edges[-2] + reach)
    widths = np.diff(np.where(np.isinf(edges), shown, edges))
    with np.errstate(divide="ignore", over="ignore"):
        heaps = _heaps(heights[0].max(axis=0) / widths)
    densities = heights / np.where(heaps, np.inf, widths)
    for mean, lower, upper, colour in zip(*densities, colours, strict=True):
        ax.stairs(upper, shown, baseline=lower, fill=True, color=colour, alpha=0.22, linewidth=0)
        ax.stairs(mean, shown, baseline=None, color=colour, linewidth=1.5)
    ax.set(ylabel="density", ylim=(0, 1.05 * densities.max()))
    if heaps.any():
        twin = ax.twinx()
        _points(twin, left[heaps], 0.04 * np.ptp(shown), heights[..., heaps], colours, bars=False)
        twin.set_ylabel("probability of a heap (dots)")


def _heaps(densities: Floats) -> Any:
    """The bins that would flatten all others if they were drawn as densities."""
    falling = np.sort(densities)[::-1]
    gaps = np.flatnonzero((falling[:-1] > _SPIKE * falling[1:])[: max(1, len(falling) // 3)])
    return densities >= (falling[gaps[-1]] if len(gaps) else np.inf)


def _points(
    ax: Any, places: Any, spread: float, heights: Floats, colours: list[Any], bars: bool
) -> None:
    offsets = spread * ((np.arange(len(colours)) + 0.5) / len(colours) - 0.5)
    for mean, lower, upper, offset, colour in zip(*heights, offsets, colours, strict=True):
        if bars:
            ax.bar(places + offset, mean, spread / len(colours), color=colour, alpha=0.25)
        ax.vlines(places + offset, lower, upper, color=colour)
        ax.plot(places + offset, mean, "o", color=colour, markersize=3.5)
    ax.set_ylim(0, 1.05 * heights.max())
