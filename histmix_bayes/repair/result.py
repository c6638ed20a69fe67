"""What the repair found."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.reading.columns import abridged

type Role = Literal["vote", "range", ""]

FAINT = 0.1  # a candidate of less weight hardly reaches a 95% range

_WIDE_DISAGREEMENT = 0.2
_COUNTS_IN = {"vote": "estimate, range", "range": "range", "": ""}


@dataclass(frozen=True, eq=False, repr=False)
class Repair:
    """The candidates that a sensitivity range spans, and what they say together.

    Attributes
    ----------
    names, roles : tuple of str
        Each candidate's name, and what it counts in. The leader gives the estimate ("vote"), and
        the others widen the range ("range"), unless the data speak clearly against them ("").
    candidate_shares : ndarray, shape (candidates, k)
    leading : str
        The name of the histogram model in `fit.model`.
    shares : ndarray, shape (k,)
        The estimate. With several samples, all shares here are among all their rows together.
    draws : ndarray, shape (m, k)
        Their quantiles are the range.
    populations : tuple
        The names of the populations.
    one_more : tuple of float
        The shares of k + 1 populations, if those explain why the check failed.
    other_columns : tuple
        The columns that show another split into k populations, if some do.
    """

    names: tuple[str, ...]
    roles: tuple[Role, ...]
    candidate_shares: Floats
    leading: str
    shares: Floats
    draws: Floats
    populations: tuple[Hashable, ...]
    one_more: tuple[float, ...] = ()
    other_columns: tuple[Hashable, ...] = ()

    @property
    def candidates(self) -> pd.DataFrame:
        """A row for each candidate: its shares, what it counts in, and whether it leads."""
        notes = {
            "counts in": [_COUNTS_IN[role] for role in self.roles],
            "leads": [name == self.leading for name in self.names],
        }
        return pd.concat([self._shares, pd.DataFrame(notes, self._shares.index)], axis=1)

    @property
    def disagreement(self) -> float:
        """The largest difference in one share between candidates that count."""
        return float(np.ptp(self.candidate_shares[self._counted], axis=0).max())

    @property
    def determined(self) -> bool:
        """False where the candidates disagree on a share by more than 0.2."""
        return self.disagreement <= _WIDE_DISAGREEMENT

    @property
    def notes(self) -> tuple[str, ...]:
        """Reasons to doubt the estimate, in plain words."""
        notes = []
        if self.one_more:
            notes.append(
                f"With {len(self.one_more)} populations the columns look independent, and the "
                f"shares are {', '.join(f'{share:.3g}' for share in self.one_more)}. The range "
                f"spans the ways to join two of them. Consider k={len(self.one_more)}."
            )
        if self.other_columns:
            notes.append(
                f"Columns {abridged(self.other_columns)} split the rows in another way, which the "
                "range spans too. Choose the split that you mean with `columns=`."
            )
        if not self.determined:
            notes.append(
                "The shares are not determined by these data: plausible models differ by "
                f"{self.disagreement:.2f}. Report the range, not the mean. A few known `labels` "
                "often settle it."
            )
        return tuple(notes)

    def reordered(self, order: Ints, populations: tuple[Hashable, ...]) -> "Repair":
        """With its populations in this order, and under these names."""
        return replace(
            self,
            candidate_shares=self.candidate_shares[:, order],
            shares=self.shares[order],
            draws=self.draws[:, order],
            populations=populations,
        )

    def plot(self, ax: Any = None) -> Any:
        """Draws each candidate's shares over the 95% range, and returns the matplotlib axes."""
        from histmix_bayes.plots.dependence import plot_candidates

        ranges = np.quantile(self.draws, [0.025, 0.975], axis=0)
        return plot_candidates(self._shares[self._counted], self.leading, ranges, ax)

    def __repr__(self) -> str:
        verdict = "" if self.determined else " The shares are not determined."
        return (
            f"{self.candidates.to_string(float_format='{:.3g}'.format)}\n"
            f"The candidates that count differ by up to {self.disagreement:.3f}.{verdict}"
        )

    @property
    def _shares(self) -> pd.DataFrame:
        index = pd.Index(self.names, name="candidate")
        return pd.DataFrame(self.candidate_shares, index, list(self.populations))

    @property
    def _counted(self) -> Any:
        return np.array(self.roles) != ""
