"""The cross-validation criterion of each candidate partition."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd


def plot_criterion(table: pd.DataFrame, title: str, ax: Any = None) -> Any:
    if ax is None:
        ax = plt.subplots(figsize=(6, 3.8), layout="constrained")[1]
    place = np.arange(len(table))
    ax.errorbar(place, table["criterion"], table["se"], fmt="o-", capsize=3, label="criterion ± se")
    chosen = table["chosen"].to_numpy()
    ax.plot(place[chosen], table["criterion"][chosen], "o", ms=14, mfc="none", label="chosen")
    if table["bins"].is_unique:
        ax.set_xticks(place, table["bins"].astype(str))
    else:  # only their descriptions tell the candidates apart
        ax.set_xticks(place, table.index, rotation=25, ha="right", parse_math=False)
    ax.set(xlabel="bins", ylabel="cross-validated squared error", title=title)
    ax.set_ylim(bottom=0)
    ax.legend()
    return ax
