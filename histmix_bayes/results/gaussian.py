"""The Bernstein–von Mises Gaussian N(θ̂, J̃⁻¹/n) of a fit, as plain values."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.base import Model
from histmix_bayes.permutation import ByPair, ByPopulation, PopulationAxes
from histmix_bayes.results.setup import Setup


@dataclass(frozen=True, eq=False)
class Gaussian:
    """θ̂ and J̃⁻¹/n of each sample, followed by those of all rows if there are several."""

    means: ByPopulation  # (samples and overall, k)
    covs: ByPair  # (samples and overall, k, k)
    distance: tuple[float, float] | None = None  # with its noise floor, where a file gives it
    transitions: ByPair | None = None  # (matrices, k, k), of a hidden Markov model
    # (matrices, k, k, k, k): the covariance of Q[i, j] and Q[l, m] within each matrix
    transition_covs: Annotated[Floats, PopulationAxes((1, 2, 3, 4))] | None = None

    @classmethod
    def of(cls, model: Model, states: Floats, setup: Setup) -> "Gaussian":
        """At the maximum of the likelihood near (m, rows, k) posterior draws."""
        values, cov = model.label_model.gaussian(model, states)
        n_samples, k = len(setup.sizes), values.shape[1]
        weights, size = setup.with_overall(np.eye(n_samples)), n_samples * k
        cross = np.tensordot(weights, cov[:size, :size].reshape((n_samples, k) * 2), 1)
        found = cls(weights @ values[:n_samples], np.einsum("tjsl,ts->tjl", cross, weights))
        if not len(transitions := values[n_samples:].reshape(-1, k, k)):
            return found
        covs = np.einsum("wijwlm->wijlm", cov[size:, size:].reshape(transitions.shape * 2))
        return replace(found, transitions=transitions, transition_covs=covs.copy())
