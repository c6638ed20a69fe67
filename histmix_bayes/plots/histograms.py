"""Each population's histograms, with bands."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.plots.style import name_of, outer_legend, palette, wrapped

_MOST_OVERLAID = 3  # more populations get a row each
_SPIKE = 10  # a bin this many times as dense as the next densest is a heap on one value
_MOST_TICKS = 12


def plot_histograms(table: pd.DataFrame, shares: Mapping[Hashable, float], title: str) -> Any:
    """A panel for each column of a table from `Fit.histograms`."""
    k, colours = len(shares), palette(len(shares))
    names = [f"{name_of(name)} ({100 * share:.3g}%)" for name, share in shares.items()]
    panels = [rows for _, rows in table.groupby(pd.factorize(table["column"])[0])]
    across = 1 if len(panels) in (1, 3) or k > _MOST_OVERLAID >= len(panels) else 2
    down = math.ceil(len(panels) / across)
    size = (3 + 2 * across, 1.1 + 1.7 * down)
    if k > _MOST_OVERLAID:
        size = (size[0], 0.6 + max(2.4, 0.7 + 0.3 * k) * down)
    # A first figure sets Jupyter's backend up, which leaving the context would undo.
    figure = plt.figure(figsize=size, layout="constrained")
    with plt.rc_context({"text.parse_math": False}):
        axes = [figure.add_subplot(down, across, i + 1) for i in range(len(panels))]
        for ax, rows in zip(axes, panels, strict=True):
            _panel(ax, rows, colours)
        if k > _MOST_OVERLAID:
            for ax in axes[::across]:
                labels = [name.replace(" (", "\n(") for name in names]
                ax.set_yticks(0.4 - np.arange(k), labels, parse_math=False, size="small")
        else:
            handles = [Patch(color=colour) for colour in colours]
            outer_legend(axes[0], (handles, names))
        figure.suptitle(wrapped(title), fontsize="medium")
    return np.array(axes)


def _panel(ax: Any, rows: pd.DataFrame, colours: list[Any]) -> None:
    # (mean, lower, upper; population; bin)
    heights = rows[["mean", "lower", "upper"]].to_numpy().T.reshape(3, len(colours), -1)
    bins = rows.iloc[: heights.shape[2]]
    left, right = bins["left"].to_numpy(), bins["right"].to_numpy()
    ax.set_xlabel(str(rows["column"].iloc[0]))
    ax.tick_params(labelsize="small")
    has_scale = (np.abs(left[1:]) < 1e150).all() and (right > left).any()
    if has_scale and (len(left) > 2 or np.abs([left[0], right[-1]]).max() < 1e150):
        _densities(ax, left, right, heights, colours)
        return
    places = np.arange(len(bins))
    _points(ax, places, 0.7, heights, colours, "probability", bars=True)
    step = math.ceil(len(bins) / _MOST_TICKS)
    labels = list(bins["label"][::step])
    slant = {"rotation": 35, "ha": "right"} if sum(map(len, labels)) > 18 else {}
    ax.set_xticks(places[::step], labels, parse_math=False, **slant)
    ax.set_xlim(-0.5, len(bins) - 0.5)


def _densities(ax: Any, left: Floats, right: Floats, heights: Floats, colours: list[Any]) -> None:
    """Steps whose areas are probabilities. A far outer edge runs off the axis."""
    edges = np.append(left, right[-1])
    reach = 0.75 * (edges[-2] - edges[1]) if len(left) > 2 else np.inf
    shown = np.clip(edges, edges[1] - reach, edges[-2] + reach)
    widths = np.diff(np.where(np.isinf(edges), shown, edges))
    with np.errstate(divide="ignore", over="ignore"):
        heaps = _heaps(heights[0].max(axis=0) / widths)
    densities, _ = _scale(ax, heights / np.where(heaps, np.inf, widths), "density")
    for mean, lower, upper, colour in zip(*densities, colours, strict=True):
        ax.stairs(upper, shown, baseline=lower, fill=True, color=colour, alpha=0.22, linewidth=0)
        ax.stairs(mean, shown, baseline=None, color=colour, linewidth=1.5)
    if heaps.any():
        spread, label = 0.04 * np.ptp(shown), "heap (dots)"
        _points(ax.twinx(), left[heaps], spread, heights[..., heaps], colours, label, bars=False)


def _scale(ax: Any, heights: Floats, label: str) -> tuple[Floats, Floats]:
    """Sets up the vertical axis. Gives the heights on it, and each population's baseline."""
    k, top = heights.shape[1], 1.05 * heights.max()
    if k <= _MOST_OVERLAID:
        ax.set(ylabel=label, ylim=(0, top))
        return heights, np.zeros(k)
    bases = -np.arange(k, dtype=float)
    ax.set(ylabel=f"{label}, 0 to {top:.2g} a row", ylim=(1 - k, 1), yticks=[])
    ax.yaxis.label.set_fontsize("small")
    ax.tick_params(axis="y", length=0)
    for base in bases:
        ax.axhline(base, color="0.8", linewidth=0.6, zorder=0)
    return bases[:, None] + heights / top, bases


def _heaps(densities: Floats) -> Any:
    """The bins that would flatten all others if they were drawn as densities."""
    falling = np.sort(densities)[::-1]
    drops = np.flatnonzero((falling[:-1] > _SPIKE * falling[1:])[: max(1, len(falling) // 3)])
    return densities >= (falling[drops[-1]] if len(drops) else np.inf)


def _points(
    ax: Any, places: Any, spread: float, heights: Floats, colours: list[Any], label: str, bars: bool
) -> None:
    heights, bases = _scale(ax, heights, label)
    abreast = 1 if bases.any() else len(colours)
    for j, (mean, lower, upper, colour) in enumerate(zip(*heights, colours, strict=True)):
        dodged = places + spread * ((j % abreast + 0.5) / abreast - 0.5)
        if bars:
            ax.bar(dodged, mean - bases[j], spread / abreast, bases[j], color=colour, alpha=0.25)
        ax.vlines(dodged, lower, upper, color=colour)
        ax.plot(dodged, mean, "o", color=colour, markersize=3.5)
