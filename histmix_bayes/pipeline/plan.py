"""The model that the user asks for, and how it cuts a table."""

import math
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.cutting import cut
from histmix_bayes.binning.partition import Partition
from histmix_bayes.binning.quantiles import Quantiles, bins_by_size
from histmix_bayes.binning.user_priors import with_user_priors
from histmix_bayes.cross_validation.bins import choose_bins
from histmix_bayes.cross_validation.result import BinSelection
from histmix_bayes.fisher.identification import (
    NotIdentified,
)
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.model.base import LabelModel
from histmix_bayes.model.labels.dirichlet import DirichletShares
from histmix_bayes.model.labels.logit import LogitShares
from histmix_bayes.model.labels.markov import MarkovShares
from histmix_bayes.pipeline.dependent_pairs import with_pairs
from histmix_bayes.reading.clock import Clock
from histmix_bayes.reading.formula import Covariates
from histmix_bayes.reading.results import POPULATIONS, Positive
from histmix_bayes.reading.table import Table
from histmix_bayes.reference.crossfit import can_score
from histmix_bayes.reference.score import score_of

SHOWN_BINS = 8  # in the histograms of a fit that does not rest on them


class Plan(NamedTuple):
    """The model that the user asks for. The fields are `fit`'s arguments."""

    k: int
    bins: Any
    prior: Prior
    tied: Any = None
    blocks: Any = None
    scheme: str | None = None
    labels_in_shares: bool | None = False
    repair: bool = False
    classifier: Any = None
    tests: Mapping[Hashable, Positive] = MappingProxyType({})  # from `prevalence`
    covariates: Covariates | None = None
    label_model: LabelModel | None = None  # by default Dirichlet shares, cut where that suits
    unverified: bool = False  # whether there are rows of a kind that no labelled row is

    @property
    def automatic(self) -> bool:
        """Whether the bins are left to the fit."""
        return isinstance(self.bins, str) and self.bins == "auto"

    def with_covariates(self, covariates: Covariates | None) -> "Plan":
        """With a multinomial logit on these covariates as its label model, if there are any."""
        if covariates is None:
            return self
        slopes = np.zeros((len(covariates.terms), self.k))
        logit = LogitShares(covariates.formula, covariates.terms, slopes)
        return self._replace(covariates=covariates, label_model=logit)

    def with_clock(self, clock: Clock | None) -> "Plan":
        """With a Markov chain as its label model, if the rows are in time order."""
        if clock is None:
            return self
        poststratify = self.labels_in_shares in (None, True)
        return self._replace(label_model=MarkovShares.of(self.k, clock.n_matrices, poststratify))

    @property
    def independent(self) -> bool:
        """Whether the rows' labels are independent given the parameters."""
        return self.label_model is None or self.label_model.independent

    def cut(
        self, table: Table, rng: np.random.Generator, show: bool = False
    ) -> tuple[Binned, BinSelection | None]:
        """The binned rows, and how their bins were chosen if `bins` is "auto"."""
        partition, selection = self._partition(table, rng, show)
        binned = self.binned(table, partition)
        (self.label_model or DirichletShares()).require_identified(binned)
        return binned, selection

    def binned(self, table: Table, partition: Partition) -> Binned:
        """The rows on these bins, with the user's priors."""
        partition, prior = (
            with_pairs(partition, self.prior) if self.tests else (partition, self.prior)
        )
        binned = Binned.of(table, partition, self.k, bool(self.labels_in_shares))
        return with_user_priors(
            replace(binned, populations=POPULATIONS) if self.tests else binned, prior
        )

    def may_score(self, table: Table) -> bool:
        """Whether the labelled rows allow a score in place of the columns.

        It has no place for a prior on a column, and knows only the kinds of row that were labelled.
        """
        return self.independent and can_score(table) and not (self.prior.columns or self.unverified)

    def joins_columns(self, table: Table) -> bool:
        """Whether all columns are one block: they are too few to check, and labels suffice."""
        all_labelled = self.independent and np.count_nonzero(table.class_sizes) == self.k
        return (
            len(table.columns) < 3 and all_labelled and not (self.prior.columns or self.unverified)
        )

    def has_few_values(self, table: Table) -> bool:
        """Whether that block can have a bin for each value, so that a score would add nothing."""
        if not self.joins_columns(table) or self.tied:
            return False
        if len(table.columns) > 1 and any(np.isnan(c.values).any() for c in table.columns):
            return False  # a block would lose the rows that have one value
        columns = cut(table, SHOWN_BINS)
        n_values = math.prod(columns.layout.levels)
        return not columns.is_cut and self.k <= n_values <= max(SHOWN_BINS, 3 * self.k)

    def _partition(
        self, table: Table, rng: np.random.Generator, show: bool
    ) -> tuple[Partition, BinSelection | None]:
        k, bins, prior, tied, blocks, scheme, *_ = self
        if isinstance(bins, Partition) and score_of(bins):
            raise ValueError("A score is exact only for the rows that made it. Leave `bins` out.")
        if self.joins_columns(table):
            blocks = [table.names]
            if self.automatic:
                bins = SHOWN_BINS if self.has_few_values(table) else 2 * k
        elif self.automatic:
            # Blocks of pooled rows may leave open what samples, labels or priors identify.
            with suppress(NotIdentified):
                selection = choose_bins(
                    table, k, prior, rng, scheme=scheme, tied=tied, blocks=blocks, progressbar=show
                )
                return selection.best, selection
            usual = Quantiles(max(bins_by_size(table.n_individuals), k + 1), fine_tails=True)
            return cut(table, usual, tied, blocks), None
        if scheme is not None:
            raise ValueError("`scheme` says how to choose the bins, so it needs bins='auto'.")
        return cut(table, bins, tied, blocks), None
