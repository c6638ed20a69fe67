"""A histogram model of the repair's rows, at a local mode of its posterior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Partition
from histmix_bayes.goodness_of_fit.residuals import pair_deviates
from histmix_bayes.kernels.effect import as_classes
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.responsibilities import responsibilities
from histmix_bayes.kernels.search import find_modes
from histmix_bayes.kernels.starts import start_from_responsibilities
from histmix_bayes.model.emissions.random_effect import RandomEffect
from histmix_bayes.sensitivity.mixture import with_labels
from histmix_bayes.sensitivity.rows import RepairRows

_TOLERANCE = 1e-3
_STARTS = 8


@dataclass(frozen=True, eq=False)
class LocalMode:
    """A mixture of histograms, perhaps with a random effect, as EM left it."""

    rows: RepairRows
    prior: Prior
    binned: Binned  # those rows on this model's bins
    state: Floats
    effect: RandomEffect | None = None

    @classmethod
    def near(
        cls, rows: RepairRows, prior: Prior, partition: Partition, state: Floats
    ) -> "LocalMode":
        """The mode that EM reaches from `state`."""
        binned = Binned.of(rows.table, partition, state.shape[1])
        pseudo_counts = prior.concentrations(binned.cells, binned.k)
        mode = run_em(binned.cells, state, pseudo_counts, _TOLERANCE, 200)
        return cls(rows, prior, binned, mode.state)

    def refit(self, partition: Partition, start: Floats) -> "LocalMode":
        """The mode on other bins that EM reaches from (rows, k) responsibilities."""
        state = start_from_responsibilities(self.rows.cells(partition), start)
        return self.near(self.rows, self.prior, partition, state)

    def search(self, binned: Binned, rng: np.random.Generator) -> "LocalMode":
        """The best mode of another model of these rows, from new starts."""
        pseudo_counts = self.prior.concentrations(binned.cells, binned.k)
        mode = find_modes(binned.cells, binned.k, rng, pseudo_counts, _STARTS, _TOLERANCE)[0]
        return LocalMode(self.rows, self.prior, binned, mode.state)

    @property
    def partition(self) -> Partition:
        """This model's bins."""
        return self.binned.partition

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return self.partition.layout.n_parameters(self.binned.k) + (self.effect is not None)

    @cached_property
    def log_likelihood(self) -> float:
        """That of a model without a random effect."""
        return run_em(self.binned.cells, self.state, max_cycles=0).objective

    @cached_property
    def responsibilities(self) -> Floats:
        """(rows, k): each row's probability of each population."""
        cells, effect = self.rows.cells(self.partition), self.effect
        if effect is None:
            found = responsibilities(cells, self.state)[0]
        else:
            found = effect.responsibilities(cells, np.vstack([self.state, effect.start]))
        return with_labels(found, self.rows.labels)

    @cached_property
    def deviates(self) -> Floats:
        """(2, columns, columns): the positive parts of `pair_deviates`.

        Only Pearson's statistic has one scale with and without a random effect, so a model that
        has one gets 0 for the correlations.
        """
        state = self.state
        if (effect := self.effect) is not None:
            state = as_classes(self.partition.layout, state, effect.loadings(effect.start[0]))
        pairs = pair_deviates(self.partition, self.binned.cells, state)
        pairs[0] *= effect is None
        return np.maximum(pairs, 0)
