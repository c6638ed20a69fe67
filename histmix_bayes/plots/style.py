"""What all figures share: a population's colour and name, and the legend."""

from collections.abc import Hashable, Sequence
from numbers import Integral
from textwrap import fill
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222"]
# The characters that fit in a figure one journal column (3.5 inches) wide.
_LINE = 38  # in a title
_AXIS = 28  # along an axis
_NAME = 12  # in one line of a tick's label
MOST_TICKS = 60  # named ticks on an axis that grows with their number


def axes_or_new(ax: Any, width: float, height: float) -> Any:
    """The user's axes, or else those of a new figure of this size in inches."""
    return plt.subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax


def palette(n: int) -> list[Any]:
    """n distinct colours."""
    if n <= 10:
        return [*_COLOURS, "#7B3294", "#8C510A", "#999999"][:n]
    return list(mpl.colormaps["turbo"](np.linspace(0, 1, n)))


def name_of(population: Hashable) -> str:
    """A population's label: its name, or "population 0" if it has only a number."""
    return f"population {population}" if isinstance(population, Integral) else str(population)


def set_title(ax: Any, title: str) -> None:
    """Set a wrapped title, in which a dollar sign is only text."""
    ax.set_title(wrapped(title), fontsize="medium", parse_math=False)


def wrapped(text: str) -> str:
    """The text in lines that fit as a title."""
    return "\n".join(fill(line, _LINE) for line in text.splitlines())


def set_names(ax: Any, places: Sequence[int], names: Sequence[object]) -> None:
    """Names along the x axis, slanted if they would touch in a figure 3.5 inches wide."""
    labels = [fill(str(name), _NAME, break_long_words=False) for name in names]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    slant: dict[str, Any] = {}
    if (longest + 1) * len(labels) > _AXIS:
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        if len(labels) > 5:  # which leaves room for one upright line each
            labels, slant = list(map(str, names)), {"rotation": 90}
    ax.set_xticks(places, labels, parse_math=False, **slant)


def set_ylabel(ax: Any, label: str) -> None:
    """Set a wrapped label, in which a dollar sign is only text."""
    ax.set_ylabel(fill(label, _AXIS), parse_math=False)


def outer_legend(ax: Any, key: tuple[list[Any], list[str]] | None = None) -> None:
    """A legend that hides no data, and shows names as they were typed.

    It goes below a figure that has one subject, so that a narrow figure keeps its width. With the
    `key` of handles and labels, all axes of the figure are that subject.
    """
    figure, alone = ax.figure, key is not None or len(ax.figure.axes) == 1
    handles, labels = key or ax.get_legend_handles_labels()
    style = {"frameon": False, "fontsize": "small", "handlelength": 1.4, "columnspacing": 1}
    if alone and not figure.legends and figure.get_constrained_layout():
        columns = max(1, 50 // (6 + max(map(len, labels), default=0)), 1 + len(labels) // 13)
        legend = figure.legend(handles, labels, loc="outside lower center", ncols=columns, **style)
    else:
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1 + len(labels) // 17}
        legend = ax.legend(handles, labels, **place, **style)
    for text in legend.get_texts():
        text.set_parse_math(False)


def intervals_of(table: Any) -> str:
    """What a table's header says its intervals are, such as "95% sensitivity ranges"."""
    header = str(table.columns.name)
    return f"{header} {'ranges' if header.endswith('sensitivity') else 'intervals'}"
