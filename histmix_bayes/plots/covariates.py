"""Shares along a covariate, and an outcome in each population."""

from collections.abc import Hashable
from itertools import cycle
from typing import Any

import pandas as pd

from histmix_bayes.plots.comparison import plot_samples
from histmix_bayes.plots.style import (
    axes_or_new,
    intervals_of,
    name_of,
    outer_legend,
    palette,
    set_names,
    set_title,
    set_ylabel,
)


def plot_shares_at(table: pd.DataFrame, ax: Any = None) -> Any:
    """Curves along a number, with a style for each value of the other columns; or else points."""
    *names, _ = table.index.names
    frame, title = pd.DataFrame(table).reset_index(), intervals_of(table)
    populations = list(dict.fromkeys(frame["population"]))
    if held := table.attrs.get("held"):
        title += "\nat " + ", ".join(
            f"{n} = {v:.4g}" if isinstance(v, float) else f"{n} = {v}" for n, v in held.items()
        )
    curved = [n for n in names if frame[n].dtype.kind in "if" and frame[n].nunique() > 2]
    if not (curved := [n for n in curved if n not in table.attrs.get("factors", ())]):
        points = frame[names].iloc[:: len(populations)].astype(str).agg(", ".join, axis=1).tolist()
        values = frame[["mean", "lower", "upper"]].to_numpy().reshape(len(points), -1, 3)
        ax = plot_samples(points, populations, values, "share", title, ax)
        ax.set_xlabel(", ".join(names), parse_math=False)
        return ax
    ax = axes_or_new(ax, 5, 3.8)
    along, others = curved[0], [n for n in names if n != curved[0] and frame[n].nunique() > 1]
    for (values, part), style in zip(
        frame.groupby(others, sort=False) if others else [((), frame)],
        cycle(["-", "--", ":", "-."]),
    ):
        for population, colour in zip(populations, palette(len(populations)), strict=True):
            curve = part[part["population"] == population].sort_values(along)
            label = ", ".join(
                [name_of(population), *(f"{n} {v}" for n, v in zip(others, values, strict=True))]
            )
            ax.fill_between(
                curve[along], curve["lower"], curve["upper"], color=colour, alpha=0.2, lw=0
            )
            ax.plot(curve[along], curve["mean"], style, color=colour, label=label)
    ax.set(ylabel="share", ylim=(0, 1))
    ax.set_xlabel(along, parse_math=False)
    set_title(ax, title)
    outer_legend(ax)
    return ax


def plot_outcome(table: pd.DataFrame, column: Hashable, ax: Any = None) -> Any:
    """Each population's mean of an outcome, or its probability of each category."""
    populations = list(table.index.unique("population"))
    values = table[["mean", "lower", "upper"]].to_numpy().reshape(len(populations), -1, 3)
    title = intervals_of(table)
    if table.index.nlevels == 2:
        names, label = list(table.index.unique("category")), f"probability of {column}"
        return plot_samples(names, populations, values.swapaxes(0, 1), label, title, ax)
    ax = axes_or_new(ax, 2.5 + len(populations), 3.5)
    for j, ((mean, lower, upper), colour) in enumerate(
        zip(values[:, 0], palette(len(values)), strict=True)
    ):
        ax.vlines(j, lower, upper, color=colour)
        ax.plot(j, mean, "o", color=colour)
    set_names(ax, range(len(values)), populations)
    ax.set_xlabel("population")
    ax.set_xlim(-0.6, len(values) - 0.4)
    set_ylabel(ax, f"mean of {column}")
    set_title(ax, title)
    return ax
