"""The states along a series, and the flows between the waves of a panel."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import matplotlib.dates as mdates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.plots.style import (
    axes_or_new,
    name_of,
    outer_legend,
    palette,
    set_names,
    set_title,
    set_ylabel,
)


def plot_states(
    times: pd.Index,
    columns: Mapping[Hashable, tuple[Floats, Sequence[Any] | None]],
    populations: Sequence[Hashable],
    path: Ints,
    probabilities: Floats,
) -> Any:
    """A panel for each column's values and categories, coloured by the (rows,) likeliest `path`.

    Below them are the (rows, k) smoothed `probabilities`, stacked. Returns the array of axes.
    """
    size, colours = (7, 1.2 + 1.4 * (len(columns) + 1)), palette(len(populations))
    _, axes = plt.subplots(len(columns) + 1, sharex=True, figsize=size, layout="constrained")
    is_words = times.dtype.kind not in "iufM"
    x, many = np.arange(len(times)) if is_words else times, len(times) > 2000
    for ax, (name, (values, categories)) in zip(axes, columns.items(), strict=False):
        ax.plot(x, values, color="0.8", linewidth=0.6, zorder=1, rasterized=many)
        for j, colour in enumerate(colours):
            style = {"color": colour, "markersize": 1 if many else 4, "rasterized": many}
            ax.plot(x[path == j], values[path == j], ".", **style)
        if categories is not None:
            ax.set_yticks(range(len(categories)), map(str, categories), parse_math=False)
        set_ylabel(ax, str(name))
    axes[-1].stackplot(x, probabilities.T, colors=colours, step="mid", lw=0, rasterized=many)
    axes[-1].set(ylim=(0, 1), xlabel="time", ylabel="probability")
    if is_words:
        set_names(axes[-1], range(len(times)), times)
    elif times.dtype.kind == "M":
        locator = axes[-1].xaxis.get_major_locator()
        axes[-1].xaxis.set_major_formatter(mdates.ConciseDateFormatter(locator, tz=times.tz))
    set_title(axes[0], "The likeliest path of the states")
    outer_legend(axes[-1], _key(populations))
    return axes


def plot_flows(times: pd.Index, populations: Sequence[Hashable], flows: Floats, ax: Any) -> Any:
    """An alluvial diagram of (waves − 1, k, k) joint probabilities of one wave and the next.

    A band has the colour of the state that it leaves.
    """
    ax = axes_or_new(ax, min(3 + 0.7 * len(times), 10), 4)
    colours, half, along = palette(len(populations)), 0.1, np.linspace(0, 1, 30)
    shares = np.vstack([flows.sum(axis=2), flows[-1].sum(axis=0)])
    bottoms, rise = shares.cumsum(axis=1) - shares, along**2 * (3 - 2 * along)
    for j, colour in enumerate(colours):
        ax.bar(range(len(shares)), shares[:, j], 2 * half, bottoms[:, j], color=colour)
    for t, flow in enumerate(flows):
        leaves = bottoms[t, :, None] + flow.cumsum(axis=1) - flow
        enters = bottoms[t + 1] + flow.cumsum(axis=0) - flow
        for i, j in np.ndindex(flow.shape):
            x, low = (
                t + half + (1 - 2 * half) * along,
                leaves[i, j] + (enters - leaves)[i, j] * rise,
            )
            ax.fill_between(x, low, low + flow[i, j], color=colours[i], alpha=0.4, linewidth=0)
    set_names(ax, range(len(times)), times.astype(str))
    ax.set(ylim=(0, 1), xlabel="time", ylabel="share")
    set_title(ax, "Expected shares, and flows")
    outer_legend(ax, _key(populations))
    return ax


def _key(populations: Sequence[Hashable]) -> tuple[list[Any], list[str]]:
    handles = [Patch(color=colour) for colour in palette(len(populations))]
    return handles, [name_of(population) for population in populations]
