"""The histogram model on one partition of a sample, at a mode and without PyMC."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Partition
from histmix_bayes.checks.independence import misfit, table_deviates
from histmix_bayes.efficiency.correction import quick_draws
from histmix_bayes.kernels.chain import short_chain
from histmix_bayes.kernels.effect import as_classes
from histmix_bayes.kernels.em import climb
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.members import responsibilities
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.search import find_modes
from histmix_bayes.kernels.starts import start_from_members
from histmix_bayes.model.effect import RandomEffect
from histmix_bayes.repair.sample import Sample

_TOLERANCE, _STARTS, _DRAWS = 1e-3, 8, 200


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
        mode = climb(binned.cells, state, pseudo_counts, _TOLERANCE, 200)
        return cls(sample, prior, binned, mode.state)

    def refit(self, partition: Partition, memberships: Floats) -> "Optimum":
        """The mode that these memberships lead to."""
        start = start_from_members(self.sample.rows(partition), memberships)
        return self.near(self.sample, self.prior, partition, start)

    def afresh(self, binned: Binned, rng: np.random.Generator) -> "Optimum":
        """The best mode of another model of these rows, from new starts."""
        pseudo_counts = self.prior.concentrations(binned.cells, binned.k)
        mode = find_modes(binned.cells, binned.k, rng, pseudo_counts, _STARTS, _TOLERANCE)[0]
        return Optimum(self.sample, self.prior, binned, mode.state)

    def reordered(self, order: Ints) -> "Optimum":
        return replace(self, state=self.state[:, order])

    def spread(self, rng: np.random.Generator, identified: bool = True) -> Floats:
        """(draws, k): the posterior's weights, corrected if they can be, less the mode's."""
        cells = self.binned.cells
        prior = self.prior.concentrations(cells, self.binned.k)
        if identified:
            return quick_draws(cells, prior, self.state, rng)[:, 0] - self.state[0]
        return short_chain(cells, prior, self.state, rng, _DRAWS)[:, 0] - self.state[0]

    @property
    def partition(self) -> Partition:
        return self.binned.partition

    @cached_property
    def memberships(self) -> Floats:
        rows, effect = self.sample.rows(self.partition), self.effect
        if effect is None:
            memberships = responsibilities(rows, self.state)[0]
        else:
            memberships = effect.members(rows, np.vstack([self.state, effect.start]))
        return self.sample.posterior(np.log(memberships + 1e-300))

    @cached_property
    def misfit(self) -> float:
        return misfit(self.binned, self.state)

    @cached_property
    def deviates(self) -> Floats:
        """How badly each pair's table fits, on a scale that a random effect shares."""
        state, effect = self.state, self.effect
        if effect is not None:
            state = as_classes(self.partition.layout, state, effect.loadings(effect.start[0]))
        return np.maximum(table_deviates(self.partition, self.binned.cells, state), 0)
