"""What was fitted, without the rows themselves."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Levels, Partition
from histmix_bayes.kernels.layout import Floats, Layout
from histmix_bayes.model.base import EmissionModel, LabelModel
from histmix_bayes.model.emissions.dependent_pairs import DependentPairs
from histmix_bayes.model.emissions.histograms import Histograms
from histmix_bayes.model.labels.dirichlet import DirichletShares
from histmix_bayes.permutation import ByPopulation, Populations
from histmix_bayes.reading.clock import Clock
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.formula import Covariates
from histmix_bayes.reading.results import Positive
from histmix_bayes.reading.table import Table
from histmix_bayes.reference.score import score_of


@dataclass(frozen=True, eq=False)
class Setup:
    """The columns, bins, populations and samples of a fit, and the size of its table."""

    partition: Partition
    populations: Populations
    categories: Mapping[Hashable, tuple[Any, ...] | None]  # None for a numeric column
    dropped: Mapping[Hashable, str]
    missing: Mapping[Hashable, tuple[Any, ...]]  # the codes that were read as missing
    samples: tuple[Hashable, ...]  # empty if there is one
    by: Hashable  # the column that named them, if one did
    sizes: Floats  # the individuals that each sample's shares are among
    n_individuals: int
    n_labelled: int
    n_incomplete: int  # individuals with a missing value
    n_classes: int = 0  # populations that have labelled rows
    labels_in_shares: bool = False
    label_model: LabelModel = field(default_factory=DirichletShares)
    emission_model: EmissionModel = field(default_factory=Histograms)
    user_prior: ByPopulation | None = None  # as in `Cells`, on `partition`
    needs_priors: bool = False  # to identify the shares
    tests: Mapping[Hashable, Positive] = field(default_factory=dict)  # from `prevalence` alone
    covariates: Covariates | None = None
    design: tuple[float, int] | None = None  # a survey's numbers of units and of strata
    checksum: int | None = None  # of the rows of `data`, on the original bins
    ordered: tuple[Hashable, ...] = ()  # the categorical columns whose order was declared
    clock: Clock | None = None  # where rows are in sequences

    @classmethod
    def of(cls, table: Table, binned: Binned, by: Hashable = None) -> "Setup":
        """What can be read from a table and its bins. `by` is the column that names its samples."""
        partition, categories = binned.partition, {c.name: c.categories for c in table.columns}
        categories |= {c.name: c.categories for c in partition.coordinates if isinstance(c, Levels)}
        return cls(
            partition,
            binned.populations,
            categories,
            table.dropped,
            table.missing,
            binned.sample_names,
            by,
            binned.sizes,
            table.n_individuals,
            *_labelled_and_incomplete(binned),
            len(binned.labelled),
            (binned.labels_in_shares or table.clock is not None) and binned.labels is not None,
            ordered=tuple(column.name for column in table.columns if column.ordered),
            clock=table.clock,
        )

    def with_individuals(self, binned: Binned) -> "Setup":
        """With the labelled and the incomplete individuals counted in these rows."""
        n_labelled, n_incomplete = _labelled_and_incomplete(binned)
        return replace(self, n_labelled=n_labelled, n_incomplete=n_incomplete)

    @property
    def scored(self) -> bool:
        """Whether a classifier's score was cut into bins in place of the columns."""
        return score_of(self.partition) is not None

    @property
    def unit(self) -> str:
        """What one row stands for, in a sentence."""
        return "individual" if self.clock is None else "observation"

    @property
    def n_in_shares(self) -> int:
        """How many individuals the shares are among."""
        return self.n_individuals - (0 if self.labels_in_shares else self.n_labelled)

    @property
    def layout(self) -> Layout:
        """Which row of a state is which."""
        return replace(self.partition.layout, n_samples=len(self.sizes))

    @property
    def pair_priors(self) -> dict[Hashable, Floats]:
        """The (result, k) Beta parameters of each test that is in a dependent pair with priors."""
        if not isinstance(pairs := self.emission_model, DependentPairs):
            return {}
        partition = self.partition
        blocks = [partition.coordinates[partition.histogram_of.index(h)] for h in pairs.histograms]
        names = [name for block in blocks for name in block.columns]
        return dict(zip(names, np.concatenate([*pairs.priors]), strict=True))

    @property
    def population_index(self) -> pd.Index:
        """The populations' names, as a table's index."""
        return pd.Index(self.populations, name="population", tupleize_cols=False)

    def position(self, sample: Hashable) -> int:
        """Where a sample is in `with_overall`. None stands for all rows together."""
        if sample is None:
            return len(self.samples)
        if sample not in self.samples:
            others = f"They are {abridged(self.samples)}" if self.samples else "This fit has one"
            raise ValueError(f"There is no sample {sample!r}. {others}.")
        return self.samples.index(sample)

    def sample_weights(self, sample: Hashable) -> Floats:
        """(samples,): the weights that give one sample's shares, or with None those of all rows."""
        return self.with_overall(np.eye(len(self.sizes)))[self.position(sample)]

    def overall(self, shares: Floats) -> Floats:
        """The shares (..., k) among all rows, from each sample's (..., samples, k)."""
        return self.sizes / self.sizes.sum() @ shares

    def with_overall(self, shares: Floats) -> Floats:
        """(..., samples, k) shares, followed by those among all rows if there are several."""
        if not self.samples:
            return shares
        return np.concatenate([shares, self.overall(shares)[..., None, :]], axis=-2)


def _labelled_and_incomplete(binned: Binned) -> tuple[int, int]:
    def individuals(rows: Any) -> int:
        return int(rows.sum() if binned.counts is None else binned.counts[rows].sum())

    n_labelled = 0 if binned.labels is None else individuals(binned.labels >= 0)
    return n_labelled, individuals(binned.codes.min(axis=1) < 0)
