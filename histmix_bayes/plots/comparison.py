"""Shares, or their differences, sample by sample."""

from collections.abc import Hashable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from histmix_bayes.kernels.layout import Floats

_MOST_TICKS = 48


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
    if ax is None:
        ax = plt.subplots(figsize=(min(5.5 + 0.3 * n, 14), 4), layout="constrained")[1]
    ax.axhline(0, color="0.6", linewidth=0.8)
    crowded = n > 12
    for j, (mean, lower, upper) in enumerate(values.transpose(1, 2, 0)):
        places = np.arange(n) + 0.6 * ((j + 0.5) / k - 0.5)
        ax.vlines(places, lower, upper, color=f"C{j}")
        ax.plot(
            places,
            mean,
            "o",
            color=f"C{j}",
            ms=3 if crowded else 6,
            label=f"population {populations[j]}",
        )
    ticks = range(0, n, -(-n // _MOST_TICKS))
    slant = {"rotation": 90} if crowded else {"rotation": 30, "ha": "right"} if n > 4 else {}
    ax.set_xticks(ticks, [str(names[s]) for s in ticks], parse_math=False, **slant)
    ax.set_ylabel(label, parse_math=False)
    ax.set(xlim=(-0.6, n - 0.4), title=title)
    for text in ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False).get_texts():
        text.set_parse_math(False)
    return ax
