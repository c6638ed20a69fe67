"""The histogram model on one partition of a sample, at a mode and without PyMC."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Partition
from histmix_bayes.goodness_of_fit.residuals import Residuals, views_of
from histmix_bayes.kernels.effect import as_classes
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.responsibilities import responsibilities
from histmix_bayes.kernels.search import find_modes
from histmix_bayes.kernels.starts import start_from_responsibilities
from histmix_bayes.model.emissions.random_effect import RandomEffect
from histmix_bayes.sensitivity.sample import Sample

_TOLERANCE, _STARTS = 1e-3, 8


@dataclass(frozen=True, eq=False)
class Optimum:
    """A local mode of the posterior."""

    sample: Sample
    prior: Prior
    binned: Binned
    state: Floats
    effect: RandomEffect | None = None

    @classmethod
    def near(cls, sample: Sample, prior: Prior, partition: Partition, state: Floats) -> "Optimum":
        binned = Binned.of(sample.table, partition, state.shape[1])
        pseudo_counts = prior.concentrations(binned.cells, binned.k)
        mode = run_em(binned.cells, state, pseudo_counts, _TOLERANCE, 200)
        return cls(sample, prior, binned, mode.state)

    def refit(self, partition: Partition, memberships: Floats) -> "Optimum":
        """The mode that these memberships lead to."""
        start = start_from_responsibilities(self.sample.rows(partition), memberships)
        return self.near(self.sample, self.prior, partition, start)

    def afresh(self, binned: Binned, rng: np.random.Generator) -> "Optimum":
        """The best mode of another model of these rows, from new starts."""
        pseudo_counts = self.prior.concentrations(binned.cells, binned.k)
        mode = find_modes(binned.cells, binned.k, rng, pseudo_counts, _STARTS, _TOLERANCE)[0]
        return Optimum(self.sample, self.prior, binned, mode.state)

    @property
    def partition(self) -> Partition:
        return self.binned.partition

    @cached_property
    def memberships(self) -> Floats:
        rows, effect = self.sample.rows(self.partition), self.effect
        if effect is None:
            memberships = responsibilities(rows, self.state)[0]
        else:
            memberships = effect.responsibilities(rows, np.vstack([self.state, effect.start]))
        return self.sample.posterior(np.log(memberships + 1e-300))

    @property
    def n_parameters(self) -> int:
        return self.partition.layout.n_parameters(self.binned.k) + (self.effect is not None)

    @cached_property
    def deviates(self) -> Floats:
        """(2, columns, columns): each pair's correlation and Pearson statistic, as normal deviates.

        Only the second is on one scale for models with and without a random effect.
        """
        state, cells = self.state, self.binned.cells
        if (effect := self.effect) is not None:
            state = as_classes(self.partition.layout, state, effect.loadings(effect.start[0]))
        pairs = Residuals(views_of(self.partition), cells, state).measure(cells, state)[:2]
        pairs[0] *= effect is None
        return np.maximum(pairs, 0)
