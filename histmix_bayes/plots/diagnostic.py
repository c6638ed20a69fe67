"""An ROC curve, and priors against their posteriors."""

import math
from collections.abc import Sequence
from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

from histmix_bayes.plots.style import axes_or_new, palette, set_title

_MOST_LABELS = 8  # along either axis of a curve
_MOST_PANELS = 24


def plot_roc(table: pd.DataFrame, title: str, ax: Any = None) -> Any:
    """The band joins the corners of each cut-off's two intervals."""
    ax = axes_or_new(ax, 4, 4)

    def curve(end: str) -> tuple[Any, Any]:
        return np.r_[1, 1 - table[f"specificity{end}"], 0], np.r_[1, table[f"sensitivity{end}"], 0]

    colour, (x, y) = palette(1)[0], curve("")
    (x_up, y_up), (x_low, y_low) = curve("_upper"), curve("_lower")
    ax.plot([0, 1], [0, 1], color="0.7", linewidth=0.8)
    outline = np.r_[x_up, x_low[::-1]], np.r_[y_up, y_low[::-1]]
    ax.fill(*outline, color=colour, alpha=0.2, linewidth=0, label=f"{table.attrs['prob']:.0%} band")
    ax.plot(x, y, "o-", color=colour, ms=4, markevery=slice(1, -1), label="cut-offs")
    last = np.array([2.0, 2.0])
    for rule, point in zip(table["rule"], np.column_stack([x, y])[1:-1], strict=True):
        if np.abs(point - last).max() > 1 / _MOST_LABELS:
            where = {"xytext": (6, -11), "textcoords": "offset points"}
            ax.annotate(rule, last := point, fontsize="small", parse_math=False, **where)
    ax.set(xlabel="1 − specificity", ylabel="sensitivity", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    set_title(ax, title)
    ax.legend(loc="lower right", frameon=False)
    return ax


def plot_beliefs(beliefs: Sequence[Any]) -> Any:
    """A panel for each (name, a, b, draws)."""
    beliefs = beliefs[:_MOST_PANELS]
    columns = min(len(beliefs), 2)
    shape = math.ceil(len(beliefs) / columns), columns
    size = 3.4 * columns, 1.8 * shape[0] + 0.4
    figure, grid = plt.subplots(*shape, figsize=size, squeeze=False, layout="constrained")
    posterior, prior = palette(2)
    for ax, (name, a, b, draws) in zip(grid.flat, beliefs, strict=False):
        ends = np.r_[stats.beta.ppf([0.002, 0.998], a, b), draws.min(), draws.max()]
        places = np.linspace(ends.min(), ends.max(), 202)[1:-1]
        ax.hist(draws, 30, density=True, color=posterior, alpha=0.5, label="posterior")
        ax.plot(places, stats.beta.pdf(places, a, b), color=prior, label="prior")
        ax.set_title(fill(name, 26), parse_math=False, fontsize="small")
        ax.set_yticks([])
    for ax in grid.flat[len(beliefs) :]:
        ax.remove()
    figure.legend(
        *grid.flat[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False
    )
    return grid.flat[: len(beliefs)]
