"""The coordinate that a classifier makes of all columns."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from histmix_bayes.binning.partition import Codes, Partition
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.reading.table import Table
from histmix_bayes.reference.classifier import Classifier
from histmix_bayes.reference.features import Features
from histmix_bayes.reference.verification import Strata

_CHUNK_ENTRIES = 2**21


@dataclass(frozen=True, eq=False)
class Score:
    """A row's bin is its stratum, its likeliest class, and that class's margin over the next."""

    features: Features
    classifier: Classifier
    weights: Floats  # of each of the classifier's log-probabilities
    cuts: Floats  # (k, cuts) of the margin, in log-odds
    strata: Strata | None = None  # of verification, if labelled rows count in the shares

    @property
    def name(self) -> Hashable:
        """The coordinate's name."""
        return "score"

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The columns that the classifier reads."""
        return tuple(dict.fromkeys(self.features.columns))

    @property
    def n_bins(self) -> int:
        """Strata times classes times intervals of the margin."""
        return (self.cuts.size + len(self.cuts)) * (len(self.strata.low) if self.strata else 1)

    def encode(self, table: Table) -> Codes:
        """(rows,): each row's bin, or -1 if it has none of the columns."""
        return np.concatenate([*self._encoded(table)], dtype=np.int16)

    def bin_labels(self) -> list[str]:
        """The bins' numbers as text."""
        return [f"score {m + 1}" for m in range(self.n_bins)]

    def _encoded(self, table: Table) -> Iterator[Ints]:
        size = max(1, _CHUNK_ENTRIES // len(self.features.columns) // len(self.cuts))
        for start in range(0, table.n_rows, size):
            rows = table.take(np.arange(start, min(start + size, table.n_rows)))
            values = self.features.values(rows)
            logs = self.classifier.log_probabilities(rows, values)
            best, margin = best_and_margin(np.tensordot(self.weights, logs, 1))
            offset = 0 if self.strata is None else self.strata.of(rows) * len(self.cuts)
            bins = (offset + best) * (self.cuts.shape[1] + 1) + (margin > self.cuts[best].T).sum(0)
            yield np.where(np.isnan(values).all(axis=1), -1, bins)


def best_and_margin(logs: Floats) -> tuple[Ints, Floats]:
    """From (rows, k) log-probabilities: the likeliest class, and its log-odds against the next."""
    ordered = np.sort(logs, axis=1)
    return logs.argmax(axis=1), ordered[:, -1] - ordered[:, -2]


def score_of(partition: Partition) -> Score | None:
    """The partition's score, if that is its coordinate."""
    first = partition.coordinates[0]
    return first if isinstance(first, Score) else None
