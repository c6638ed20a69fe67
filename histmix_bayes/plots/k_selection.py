"""The evidence for each number of populations."""

from typing import Any

import matplotlib.pyplot as plt
import pandas as pd


def plot_k_selection(table: pd.DataFrame, rank_bound: int, ax: Any = None) -> Any:
    """Both criteria in log-likelihood units, each as its distance from its own best."""
    if ax is None:
        ax = plt.subplots(figsize=(6.5, 4), layout="constrained")[1]
    ks, chosen = table.index.to_numpy(), table["chosen"]
    heldout = table["heldout"] - table["heldout"].max()
    ax.errorbar(ks, heldout, table["heldout_se"], fmt="o-", capsize=3, label="held out ± se")
    ax.plot(ks, (table["bic"].min() - table["bic"]) / 2, "s--", label="−BIC / 2")
    ax.plot(ks[chosen], heldout[chosen], "ko", ms=15, mfc="none", label="recommended")
    if rank_bound > ks[0]:
        ax.axvspan(ks[0] - 0.5, rank_bound - 0.5, color="0.92", label="below the rank bound")
    for i, k in enumerate(ks[~table["identified"]]):
        label = None if i else "not identified"
        ax.axvspan(k - 0.5, k + 0.5, fill=False, hatch="//", color="0.75", lw=0, label=label)
    ax.set_yscale("symlog", linthresh=10)
    ax.set(xticks=ks, xlim=(ks[0] - 0.5, ks[-1] + 0.5), title="How many populations?")
    ax.set(xlabel="k", ylabel="log-likelihood, less the highest")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax
