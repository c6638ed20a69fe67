"""The histogram model on one partition of a sample, without PyMC."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Partition
from histmix_bayes.efficiency.correction import corrected_draws
from histmix_bayes.efficiency.fisher import influence
from histmix_bayes.kernels.chain import Chain
from histmix_bayes.kernels.em import climb
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.likelihood import responsibilities
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.relabel import relabel
from histmix_bayes.kernels.search import find_modes
from histmix_bayes.kernels.starts import start_from_members
from histmix_bayes.repair.sample import Sample

_TUNE, _DRAWS = 100, 500
_GAUSSIAN_PAIRS = 2000


class Histograms:
    """A sample cut by a partition, to be fitted from any start."""

    def __init__(self, sample: Sample, partition: Partition, k: int, prior: Prior) -> None:
        self.sample, self.partition, self.prior = sample, partition, prior
        self.binned = Binned.of(sample.table, partition, k, sample.labels_in_shares)
        self.rows = sample.rows(partition)
        self.concentrations = prior.concentrations(self.binned.cells, k)

    def recut(self, partition: Partition) -> "Histograms":
        """The same rows under another partition."""
        return Histograms(self.sample, partition, self.binned.k, self.prior)

    def best(self, rng: np.random.Generator) -> "Optimum":
        """The best optimum from fresh starts."""
        modes = find_modes(self.binned.cells, self.binned.k, rng, self.concentrations, 8, 1e-3)
        return Optimum(self, modes[0].state)

    def from_members(self, memberships: Floats) -> "Optimum":
        return self.from_state(start_from_members(self.rows, memberships))

    def from_state(self, state: Floats) -> "Optimum":
        return Optimum(self, climb(self.binned.cells, state, self.concentrations, 1e-3, 200).state)


@dataclass(frozen=True, eq=False)
class Optimum:
    """A local mode of the posterior."""

    model: Histograms
    state: Floats

    @cached_property
    def memberships(self) -> Floats:
        memberships = responsibilities(self.model.rows, self.state)[0]
        return self.model.sample.posterior(np.log(memberships + 1e-300))[0]

    def gaussian_draws(self, rng: np.random.Generator) -> Floats:
        """(m, k) draws of the shares from the limiting Gaussian at this mode."""
        cov = influence(self.model.binned.cells, self.state, rng, 2**14, 800).cov
        errors = rng.multivariate_normal(
            np.zeros(len(cov)), cov, _GAUSSIAN_PAIRS, check_valid="ignore", method="eigh"
        )
        return self.state[0] + np.stack([errors, -errors], axis=1).reshape(-1, len(cov))

    def corrected_draws(self, rng: np.random.Generator) -> Floats:
        """(m, k) corrected posterior draws of the shares, from a chain that starts at this mode."""
        binned = self.model.binned
        chain = Chain(binned.cells, self.model.concentrations, self.state, rng)
        chain.draw(_TUNE, tune=True)
        states = chain.draw(_DRAWS)
        relabel(binned.partition.layout, states, self.state, binned.labelled)
        return corrected_draws(binned.cells, states, rng)[:, 0]
