"""The evidence for each number of populations."""

from typing import Any

import pandas as pd

from histmix_bayes.plots.style import axes_or_new, outer_legend, palette, set_title


def plot_k_selection(table: pd.DataFrame, rank_bound: int, ax: Any = None) -> Any:
    """Both criteria in log-likelihood units, each as its distance from its best value."""
    ax = axes_or_new(ax, 5, 4)
    table = table.assign(
        heldout=table["heldout"] - table["heldout"].max(),
        bic=(table["bic"].min() - table["bic"]) / 2,
    )
    ks, depth = table.index.to_numpy(), -table[["heldout", "bic"]].min(axis=1)
    _criteria(ax, table)
    if rank_bound > ks[0]:
        ax.axvspan(ks[0] - 0.5, rank_bound - 0.5, color="0.92", label="below the rank bound")
    ax.set(xlabel="k", ylabel="log-likelihood, less the highest")
    set_title(ax, "How many populations?")
    outer_legend(ax)

    # A sharp elbow flattens what follows it, and leaves the lower right free for a closer look.
    plateau = table["chosen"].cummax().to_numpy()
    right = plateau | (ks >= ks[0] + 0.4 * (ks[-1] - ks[0]))
    if plateau.sum() > 1 and depth[right].max() < 0.3 * depth.max():
        inset = ax.inset_axes((0.6, 0.12, 0.37, 0.42))
        _criteria(inset, table[plateau])
        inset.tick_params(labelsize="small")
        inset.set_title("enlarged", fontsize="small")
    return ax


def _criteria(ax: Any, table: pd.DataFrame) -> None:
    ks, heldout, chosen = table.index.to_numpy(), table["heldout"], table["chosen"]
    first, second = palette(2)
    errors = table["heldout_se"]
    ax.errorbar(ks, heldout, errors, fmt="o-", color=first, capsize=3, label="held out ± se")
    ax.plot(ks, table["bic"], "s--", color=second, ms=4, label="−BIC / 2")
    ax.plot(ks[chosen], heldout[chosen], "ko", ms=13, mfc="none", label="recommended")
    for i, k in enumerate(ks[~table["identified"]]):
        label = None if i else "not identified"
        ax.axvspan(k - 0.5, k + 0.5, fill=False, hatch="//", color="0.75", lw=0, label=label)
    ax.set(xticks=ks[:: 1 + len(ks) // 13], xlim=(ks[0] - 0.5, ks[-1] + 0.5), ymargin=0.1)
