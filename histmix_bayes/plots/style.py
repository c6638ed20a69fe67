"""What all figures share: a population's colour and name, and the legend."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any

import matplotlib as mpl
import numpy as np

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222"]


def palette(n: int) -> list[Any]:
    """n distinct colours."""
    if n <= 10:
        return [*_COLOURS, "#7B3294", "#8C510A", "#999999"][:n]
    return list(mpl.colormaps["turbo"](np.linspace(0, 1, n)))


def name_of(population: Hashable) -> str:
    return f"population {population}" if isinstance(population, Integral) else str(population)


def side_legend(ax: Any) -> None:
    """A legend that hides no data, and shows names as they were typed."""
    columns = 1 + len(ax.get_legend_handles_labels()[0]) // 17
    legend = ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, ncols=columns)
    for text in legend.get_texts():
        text.set_parse_math(False)
