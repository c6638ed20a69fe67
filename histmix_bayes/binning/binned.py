"""The user's rows as bin numbers."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from histmix_bayes.binning.partition import Codes, Partition
from histmix_bayes.fisher.rows import Rows
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats, Ints, Layout
from histmix_bayes.kernels.patterns import rank_rows
from histmix_bayes.kernels.prefix_tree import PrefixTree
from histmix_bayes.permutation import ByPopulation, Populations
from histmix_bayes.reading.dataset import Dataset
from histmix_bayes.reading.table import Table

NOTHING_UNLABELLED = (
    "Every row has a label, or else no value, so there is nothing to estimate. Leave `labels` "
    "missing where the population is not known."
)


@dataclass(frozen=True, eq=False)
class Binned(Dataset):
    """A dataset whose values are bin numbers, for k populations. Rows are in the input's order."""

    partition: Partition
    codes: Codes  # (rows, coordinates), -1 where missing
    populations: Populations  # their names: labels, or else numbers
    labels_in_shares: bool = False  # whether labelled rows are a random part of their sample
    user_prior: ByPopulation | None = None  # as in `Cells`
    design_effect: float = 1.0  # by which the checks' variances are multiplied

    @classmethod
    def of(
        cls,
        table: Table,
        partition: Partition,
        k: int,
        labels_in_shares: bool = False,
        codes: Codes | None = None,
    ) -> "Binned":
        """The table's rows in the partition's bins. `codes` are those bins, if they are known."""
        names = table.label_names
        if len(names) > k:
            raise ValueError(f"labels has {len(names)} populations {names}, but k is {k}.")
        others = [f"other {j + 1}" for j in range(k - len(names))] if names else range(k)
        binned = cls(
            partition,
            partition.encode(table) if codes is None else codes,
            (*names, *others),
            bool(labels_in_shares),
            **(table if names else replace(table, labels=None)).row_data,
        )
        if names and not binned.cells.n:
            raise ValueError(NOTHING_UNLABELLED)
        if table.sample_names and not binned.cells.sizes.all():
            raise ValueError(
                f"Sample {table.sample_names[binned.cells.sizes.argmin()]!r} has no unlabelled "
                "row with a value, so there is nothing to estimate in it. If its rows are a "
                "reference for the other samples, pass them as `labelled=`."
            )
        return binned

    @property
    def k(self) -> int:
        """The number of populations."""
        return len(self.populations)

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.codes)

    @property
    def blank(self) -> NDArray[np.bool_]:
        """(rows,): whether all of a row's values are missing."""
        return np.asarray((self.codes < 0).all(axis=1))

    @cached_property
    def layout(self) -> Layout:
        """Where each sample's weights and each histogram's bins are in a state."""
        return replace(self.partition.layout, n_samples=len(self.sample_names) or 1)

    @property
    def labelled(self) -> Ints:
        """The populations that have rows of known label."""
        return np.arange(0) if self.labels is None else np.unique(self.labels[self.labels >= 0])

    def _values_at(self, rows: Ints) -> dict[str, Codes]:
        return {"codes": self.codes[rows]}

    def _value_columns(self) -> list[Codes]:
        return list(self.codes.T)

    @cached_property
    def pooled(self) -> "Binned":
        """The same rows as one sample, without the user's priors."""
        if self.samples is None and self.user_prior is None:
            return self
        return replace(self, samples=None, sample_names=(), user_prior=None)

    @cached_property
    def cells(self) -> Cells:
        """The counts of unlabelled rows by cell, and of labelled rows by bin and label."""
        if self.user_prior is not None:
            return replace(replace(self, user_prior=None).cells, user_prior=self.user_prior)
        if self.labels is None:
            return Cells.count(self.layout, self.codes, self.counts, self.samples)
        counts = self.row_counts.astype(float)
        samples = np.zeros(len(counts), np.int16) if self.samples is None else self.samples
        rows = self.labels >= 0
        labelled = Cells(self.layout, self.codes[rows], counts[rows], samples[rows])
        known = labelled.indicators.T @ (np.eye(self.k)[self.labels[rows]] * counts[rows, None])
        known[: self.layout.n_samples] *= self.labels_in_shares
        return Cells.count(self.layout, self.codes, counts * ~rows, samples, known)

    @cached_property
    def rows(self) -> Rows:
        """Each row's cell, label, count, weight and covariates, for the influence function."""
        n = len(self.codes)
        labels = np.full(n, -1) if self.labels is None else self.labels
        counted = ~self.blank & (self.labels_in_shares | (labels < 0))
        counts = np.where(counted, self.row_counts, 0.0)
        weights = counts if self.survey is None else self.survey.weights * counted
        covariates = np.zeros((n, 0)) if self.covariates is None else self.covariates
        return Rows(
            *_distinct(self.layout, self.codes, self.samples), labels, counts, weights, covariates
        )

    @cached_property
    def labelled_cells(self) -> Cells | None:
        """The labelled rows, with their population in place of their sample."""
        if self.labels is None:
            return None
        counts = np.where(self.labels < 0, 0, self.row_counts)
        return Cells.count(
            replace(self.layout, n_samples=self.k), self.codes, counts, self.labels.clip(0)
        )

    @cached_property
    def tree(self) -> PrefixTree:
        """Rows that are in sequences, merged as far as those begin alike."""
        return self._tree(self.row_counts, merged=True)

    @cached_property
    def unmerged_tree(self) -> PrefixTree:
        """The same with a node for each row, and with each sequence counted once."""
        return self._tree(np.ones(self.n_rows), merged=False)

    def _tree(self, counts: Ints | Floats, merged: bool) -> PrefixTree:
        assert self.sequences is not None
        assert self.steps is not None
        rows = self.layout, self.codes, self.sequences, self.steps, counts
        if self.labels is None or self.labels_in_shares:
            return PrefixTree.of(*rows, self.labels, merged)
        # Labels that may have been chosen for their state leave the paths free.
        tree = PrefixTree.of(*rows, None, merged)
        return replace(tree, cells=replace(tree.cells, known=self.cells.known))

    @property
    def sample_size(self) -> float:
        """The n of BIC: the individuals with a value; or a panel's sequences, as is usual."""
        if self.sequences is not None and self.tree.counts.sum() > len(self.tree.sizes):
            return float(self.tree.counts.sum())
        return float(self.row_counts @ ~self.blank)

    @property
    def known_shares(self) -> Floats:
        """(rows, k): what the labelled rows add to the weights alone."""
        is_weight = np.arange(self.layout.n_rows) < self.layout.n_samples
        return self.cells.known_counts(self.k) * is_weight[:, None]

    @property
    def sizes(self) -> Floats:
        """(samples,): how many individuals each sample's shares are among."""
        return self.cells.sizes + self.cells.known_counts(self.k)[: self.layout.n_samples].sum(1)


def distinct_cells(partition: Partition, table: Table) -> tuple[Cells, Ints]:
    """The cells that the rows fall in, labelled and blank rows included, and each row's cell."""
    layout = replace(partition.layout, n_samples=len(table.sample_names) or 1)
    return _distinct(layout, partition.encode(table), table.samples)


def _distinct(layout: Layout, codes: Codes, samples: Ints | None) -> tuple[Cells, Ints]:
    samples = np.zeros(len(codes), np.int16) if samples is None else samples
    cell_of, example = rank_rows([samples, *codes.T], [layout.n_samples, *layout.column_levels])
    return Cells(layout, codes[example], np.ones(len(example)), samples[example]), cell_of


def checksum(codes: Ints) -> int:
    """The CRC-32 of bin numbers, which shows whether rows are the same and in the same order."""
    return zlib.crc32(np.ascontiguousarray(codes, "<i2").data)
