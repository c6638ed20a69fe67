"""`BinSelection`: the result of choosing among partitions."""

from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from histmix_bayes.binning.partition import Partition


@dataclass(frozen=True, eq=False, repr=False)
class BinSelection:
    """The partition that cross-validation chose.

    Attributes
    ----------
    best : Partition
        Usable as `bins`; it carries its edges.
    table : pandas.DataFrame
        A row for each candidate: `bins` (the most asked for in a column), `criterion`, its standard
        error `se`, and `chosen`. `failed` appears if the estimate did not exist on some blocks,
        and counts them.
    decided_by : {"criterion", "rule"}
        Whether the criterion decided, or the guard kept the rule's number of bins.
    reason : str
        The same in a sentence.
    """

    best: Partition
    table: pd.DataFrame
    decided_by: Literal["criterion", "rule"]
    reason: str

    def __repr__(self) -> str:
        return f"Chose {self.best.description}. {self.reason}\n{self.table.to_string()}"

    def plot(self, ax: Any = None) -> Any:
        """Draws each candidate's criterion, with its standard error."""
        from histmix_bayes.plots.selection import plot_criterion

        return plot_criterion(self.table, f"Decided by the {self.decided_by}", ax)
