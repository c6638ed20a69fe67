"""The time axis of a fit whose rows are in sequences."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.reading.survey import Floats, Ints

_MOST_SHOWN_WAVES = 30


@dataclass(frozen=True, eq=False)
class Clock:
    """How a fit's rows were put in time order, so that new rows can be put in the same.

    A time's *position* is a number: the time itself, a date's seconds since 1970, or the number
    that a word stands for.
    """

    sequence: Hashable  # the column's name; None if there is none, or an array was given
    time: Hashable  # likewise
    by_arrays: bool  # whether either was an array, which new rows do not have
    homogeneous: bool  # if not, every distinct time is one step, however they are spaced
    n_sequences: int  # each as often as its count
    steps: Ints  # those at which some row has a value
    positions: Floats  # of those steps
    interval: float = 1.0  # between two steps, in positions
    origin: float | None = 0.0  # the position of step 0; None if each sequence starts there
    dates: bool = False
    time_zone: str | None = None
    words: tuple[tuple[Any, float], ...] = ()  # each with its position

    @property
    def n_matrices(self) -> int:
        """How many transition matrices the chain has."""
        return 1 if self.homogeneous else max(len(self.steps) - 1, 1)

    @property
    def is_panel(self) -> bool:
        """Whether sequences share a few waves, which a table or a figure can then show."""
        return len(self.steps) <= _MOST_SHOWN_WAVES and self.n_sequences > 1

    @property
    def times(self) -> pd.Index:
        """The observed times, as a table's index. Sequences that share no clock have steps."""
        if self.origin is None:
            return pd.Index(self.steps, name="time")
        if self.words:
            names = {position: word for word, position in self.words}
            return pd.Index([names[p] for p in self.positions.tolist()], name="time")
        if self.dates:
            dates = pd.to_datetime((self.positions * 1e6).round(), unit="us").rename("time")
            return dates.tz_localize("UTC").tz_convert(self.time_zone) if self.time_zone else dates
        whole = (self.positions % 1 == 0).all()
        return pd.Index(self.positions.astype(np.int64) if whole else self.positions, name="time")

    def duration(self, interval: float) -> str:
        """A difference of positions, in words."""
        units = {"day": 86_400, "hour": 3600, "minute": 60, "second": 0} if self.dates else {}
        unit = next((name for name, length in units.items() if interval >= 0.99 * length), "")
        number = f"{interval / (units.get(unit) or 1):.4g}"
        return f"{number} {unit}{'s' * bool(unit and number != '1')}".strip()
