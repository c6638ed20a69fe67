"""What a sensitivity range was made from."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.permutation import ByPair, ByPopulation, Populations
from histmix_bayes.reading.columns import abridged
from histmix_bayes.sensitivity.constants import WIDEST_USEFUL

type Role = Literal["vote", "range", ""]

FIRST_FIT = "first fit"  # the name of the model on the user's columns, which was checked

_COUNTS_IN = {"vote": "estimate, range", "range": "range", "": ""}


@dataclass(frozen=True, eq=False, repr=False)
class Repair:
    """The models and clusterings that a sensitivity range was made from.

    Attributes
    ----------
    names, roles : tuple of str
        The name of each candidate, which is a model or a clustering, and what it counts in. The
        fitted model gives the estimate ("vote"), and the others widen the range ("range"), unless
        the data speak clearly against them ("").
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
        The columns that show another split into k populations, if some do. That is another
        question, so the range does not span it.
    weights : ndarray, shape (candidates,)
        The part of the range's draws that each model gives. A clustering has NaN.
    disputed : ndarray, shape (k, k), or None
        After a failed check, F: the fraction of the rows that the fitted model puts in the row's
        population, and the clusterings on average in the column's.
    dependence_weight : float
        w, from 0 to 1: how far the disputed rows count. It grows with the dependence.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> data["x3"] = data["x0"] + np.random.default_rng(0).normal(0, 0.1, 500)
    >>> repair = hb.fit(data, k=2, random_seed=0).repair
    >>> alternatives = repair.candidates
    >>> axes = repair.plot()
    """

    names: tuple[str, ...]
    roles: tuple[Role, ...]
    candidate_shares: ByPopulation
    leading: str
    shares: ByPopulation
    draws: ByPopulation
    populations: Populations
    one_more: tuple[float, ...] = ()
    other_columns: tuple[Hashable, ...] = ()
    weights: Floats | None = None  # None in a fit saved by version 0.2.0 or earlier
    disputed: ByPair | None = None
    dependence_weight: float = 0.0
    departures: tuple[str, ...] = ()  # the `Departure` of each alternative model
    reselected: bool = False  # whether a failed check led to a choice among models
    replaced: bool = False  # whether that choice fell on another model than the first fit

    @property
    def candidates(self) -> pd.DataFrame:
        """A row for each candidate: its shares, what it counts in, whether it leads, its weight."""
        notes = {
            "counts in": [_COUNTS_IN[role] for role in self.roles],
            "leads": [name == self.leading for name in self.names],
            "weight": np.nan if self.weights is None else self.weights,
        }
        return pd.concat([self._shares, pd.DataFrame(notes, self._shares.index)], axis=1)

    @property
    def disagreement(self) -> float:
        """The largest difference in one share between candidates that count."""
        return float(np.ptp(self.candidate_shares[self._counted], axis=0).max())

    @property
    def determined(self) -> bool:
        """False where some share's 95% range is wider than 0.5."""
        return bool(np.ptp(self._ends, axis=0).max() <= WIDEST_USEFUL)

    @property
    def notes(self) -> tuple[str, ...]:
        """Other ways to split the rows, in plain words."""
        notes = []
        if self.one_more:
            notes.append(
                f"With {len(self.one_more)} populations the columns look independent, and the "
                f"shares are {', '.join(f'{share:.3g}' for share in self.one_more)}. "
                f"Consider k={len(self.one_more)}."
            )
        if self.other_columns:
            notes.append(
                f"Columns {abridged(self.other_columns)} split the rows in another way. That is "
                "another question: choose the split that you mean with `columns=`."
            )
        return tuple(notes)

    def plot(self, ax: Any = None) -> Any:
        """Draws each candidate's shares over the 95% range, and returns the matplotlib axes."""
        from histmix_bayes.plots.dependence import plot_candidates

        return plot_candidates(self._shares[self._counted], self.leading, self._ends, ax)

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
    def _ends(self) -> Floats:
        return np.quantile(self.draws, [0.025, 0.975], axis=0)

    @property
    def _counted(self) -> Any:
        return np.array(self.roles) != ""
