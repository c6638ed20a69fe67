"""The held-out likelihood and the paper's criterion of each candidate partition."""

from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.plots.style import axes_or_new, palette, set_title


def plot_selection(table: pd.DataFrame, title: str, ax: Any = None) -> Any:
    """The curve that decided is on the left axis, and the other, if any, on the right."""
    ax = axes_or_new(ax, 5, 3.4)
    curves = [("criterion", "se", "squared error (lower is better)", "s--")]
    if "heldout" in table:
        curves.insert(0, ("heldout", "heldout_se", "held-out log-likelihood gain", "o-"))
        curves[1] = ("criterion", "se", "the paper's criterion", "s--")
    curves, place = [curve for curve in curves if curve[0] in table], np.arange(len(table))
    for number, ((name, error, label, style), colour) in enumerate(
        zip(curves, palette(2), strict=False)
    ):
        side = ax.twinx() if number else ax
        dodged = place + 0.06 * number
        side.errorbar(dodged, table[name], table[error], fmt=style, color=colour, ms=4, capsize=2)
        side.set_ylabel(label, color=colour)
        if name == "criterion":
            side.set_ylim(bottom=0)
    chosen = table["chosen"].to_numpy().argmax()
    ax.axvspan(chosen - 0.3, chosen + 0.3, color="0.9", zorder=0)
    if table["bins"].is_unique:
        ax.set_xticks(place, table["bins"].astype(str))
    else:  # only their descriptions tell the candidates apart
        ax.set_xticks(place, table.index, rotation=25, ha="right", parse_math=False)
    ax.set_xlabel("bins (shaded: chosen; bars: ± 1 s.e.)")
    set_title(ax, title)
    return ax
