"""`BinSelection`: the result of choosing among partitions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import pandas as pd

from histmix_bayes.binning.partition import Partition

_TITLES = {
    "heldout": "Chosen by held-out likelihood",
    "criterion": "Chosen by the criterion",
    "rule": "Chosen by a rule of thumb",
}


@dataclass(frozen=True, eq=False, repr=False)
class BinSelection:
    """The partition that cross-validation chose.

    Attributes
    ----------
    best : Partition
        Of the table's columns. It is usable as `bins`, and carries its edges.
    decided_by : {"heldout", "criterion"}
        The held-out likelihood, or with a `scheme` the paper's criterion. A fit that was saved by
        version 0.2.0 or earlier may say "rule".
    reason : str
        The same in a sentence.
    scheme : str or None
        The paper's scheme of blocks, if its criterion decided.
    used : Partition
        The bins that were fitted: `best`, unless a repair or a score took its place.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> selection = hb.select_bins(data, k=2, candidates=[4, 8], random_seed=0)
    >>> selection.table["bins"].tolist()
    [4, 8]
    """

    best: Partition
    _scores: pd.DataFrame
    decided_by: Literal["heldout", "criterion", "rule"]
    reason: str
    _criterion: Callable[[], pd.DataFrame] | None = None  # the columns that `_scores` lacks
    _replacement: Partition | None = None
    scheme: str | None = None

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each candidate.

        `bins` is the most asked for in a column. `heldout` is the cross-validated log-likelihood
        that k populations add to one, and `heldout_se` the standard error of its distance from
        the highest; a `scheme` gives neither. `criterion` is the paper's, with its standard error
        `se`. `failed` appears if the estimate did not exist on some blocks, and counts them.
        Rows in time order have no `criterion`.
        """
        if self._criterion is None:
            return self._scores
        scores = self._scores
        return pd.concat(
            [scores.drop(columns="chosen"), self._criterion(), scores["chosen"]], axis=1
        )

    @property
    def used(self) -> Partition:
        """The bins that were fitted."""
        return self._replacement or self.best

    def _fitted_on(self, partition: Partition) -> "BinSelection":
        """The same selection, in a fit whose model has these bins."""
        best = self.best
        same = partition.description == best.description and partition.n_bins == best.n_bins
        return replace(self, _replacement=None if same else partition)

    def __repr__(self) -> str:
        lines = [f"Chose {self.best.description}. {self.reason}"]
        if self._replacement is not None:
            bins = ", ".join(f"{name} ({n})" for name, n in self.used.n_bins.items())
            lines.insert(0, f"The fit uses {self.used.description}, with these bins: {bins}.")
            lines.insert(1, "They replaced the choice below, on which the columns were checked.")
        if {"heldout", "criterion"} <= {*self.table} and self.table["criterion"].count() > 1:
            lines.append(self._check())
        digits = {"heldout": 1, "heldout_se": 1, "criterion": 5, "se": 5}
        return "\n".join([*lines, self.table.round(digits).to_string()])

    def _check(self) -> str:
        table = self.table
        chosen, least = table[table["chosen"]].iloc[0], table.loc[table["criterion"].idxmin()]
        error = (chosen["se"] ** 2 + least["se"] ** 2) ** 0.5
        if chosen["criterion"] - least["criterion"] <= 2 * error:
            return "The paper's criterion has no candidate that is lower by two standard errors."
        return (
            f"The paper's criterion is lower with {least.name}. It judges blocks of at most a "
            "quarter of the rows, so it tends to prefer coarser bins."
        )

    def plot(self, ax: Any = None) -> Any:
        """Draws the held-out likelihood and the paper's criterion, and returns the axes."""
        from histmix_bayes.plots.selection import plot_selection

        title = _TITLES[self.decided_by]
        if self._replacement is not None:
            title += f", then replaced by {self.used.description}"
        return plot_selection(self.table, title, ax)
