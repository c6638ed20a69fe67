"""What a check can look at."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from numpy.random import Generator

from histmix_bayes.binning.binned import Binned
from histmix_bayes.model.base import Model
from histmix_bayes.reading.table import Table
from histmix_bayes.reference.differences import ClassComparison, Differences
from histmix_bayes.results.record import Record


@dataclass(frozen=True, eq=False)
class Evidence:
    """A sampled and corrected fit, with its rows."""

    fit: Record
    model: Model
    table: Table  # the model's rows, as they were measured
    original: Binned  # the rows on the user's columns, which a repair or a score may replace
    verified_by: tuple[Hashable, ...]  # the columns that were found to decide who is labelled
    rng: Generator  # the same for every seed of the user's, so that a finding is the data's

    @cached_property
    def differences(self) -> Differences | None:
        """Each sample against the labelled rows, if those are a reference from elsewhere."""
        setup, exact = self.fit.setup, self.fit.kinds["posterior"].shares
        if not setup.n_labelled or setup.labels_in_shares or not self.table.class_sizes.any():
            return None
        compared = ClassComparison(
            self.table, self.model.binned, self.fit.mean_state(), self.rng.spawn(1)[0]
        )
        return compared.differences(exact.var(axis=0))
