"""Pictures of the dependence check and of the models in a sensitivity range."""

from collections.abc import Hashable, Sequence
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import TwoSlopeNorm

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.plots.style import axes_or_new, outer_legend, palette, set_title

_MOST_COLUMNS = 30


def plot_pairs(columns: Sequence[Hashable], strength: Floats, ax: Any = None) -> Any:
    """A triangle of the pairs' strengths. Of a wide table, the most dependent columns are shown."""
    shown = np.sort(np.argsort(-strength.max(axis=1), kind="stable")[:_MOST_COLUMNS])
    names = [str(columns[c]) for c in shown]
    values = strength[np.ix_(shown, shown)][1:, :-1]
    values = np.ma.masked_where(~np.tri(len(values), dtype=bool), values)
    ax = axes_or_new(ax, 4 + 0.1 * len(names), 3 + 0.1 * len(names))
    norm = TwoSlopeNorm(1.0, 0.0, max(2.0, values.max()))
    image = ax.imshow(values, cmap="RdBu_r", norm=norm, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="strength (chance ≤ 1)")
    ticks = range(len(values))
    size = "small" if len(names) <= 12 else "xx-small"
    ax.set_xticks(ticks, names[:-1], rotation=45, ha="right", parse_math=False, size=size)
    ax.set_yticks(ticks, names[1:], parse_math=False, size=size)
    if len(names) <= 10:
        for row, column in zip(*np.tril_indices(len(values)), strict=True):
            value = values[row, column]
            colour = "white" if abs(norm(value) - 0.5) > 0.3 else "black"
            ax.text(column, row, f"{value:.1f}", ha="center", va="center", c=colour, size="small")
    part = f"\n({len(names)} of {len(columns)} columns)" if len(names) < len(columns) else ""
    set_title(ax, "Dependence\nwithin populations" + part)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_candidates(shares: pd.DataFrame, leading: str, ranges: Floats, ax: Any = None) -> Any:
    """Each candidate's shares (a row each) over the (2, k) sensitivity ranges."""
    ax = axes_or_new(ax, 6, 1.8 + 0.36 * len(shares) + 0.07 * shares.shape[1])
    rows, colours = np.arange(len(shares)), palette(shares.shape[1])
    for j, (name, values) in enumerate(shares.items()):
        ax.axvspan(*ranges[:, j], color=colours[j], alpha=0.15, linewidth=0)
        faces = [colours[j] if candidate == leading else "none" for candidate in shares.index]
        ax.scatter(values, rows, facecolors=faces, edgecolors=colours[j])
        ax.scatter([], [], color=colours[j], label=f"population {name}")
    ax.set_yticks(
        rows,
        [fill(name, 22, break_long_words=False, break_on_hyphens=False) for name in shares.index],
        parse_math=False,
        size="small",
    )
    ax.set(xlim=(0, None), ylim=(len(rows) - 0.5, -0.5), xlabel="share (filled: estimate)")
    set_title(ax, "Each model's shares, and 95% range")
    outer_legend(ax)
    return ax
