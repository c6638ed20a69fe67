"""The Bernstein–von Mises Gaussian N(θ̂, J̃⁻¹/n) of a fit, as plain values."""

from dataclasses import dataclass

import numpy as np

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.base import Model
from histmix_bayes.permutation import ByPair, ByPopulation
from histmix_bayes.results.setup import Setup


@dataclass(frozen=True, eq=False)
class Gaussian:
    """θ̂ and J̃⁻¹/n of each sample, followed by those of all rows if there are several."""

    means: ByPopulation  # (samples and overall, k)
    covs: ByPair  # (samples and overall, k, k)
    distance: tuple[float, float] | None = None  # with its noise floor, where a file gives it

    @classmethod
    def of(cls, model: Model, states: Floats, setup: Setup) -> "Gaussian":
        """At the maximum of the likelihood near (m, rows, k) posterior draws."""
        shares, cov = model.label_model.gaussian(model, states)
        weights = setup.with_overall(np.eye(len(shares)))
        cross = np.tensordot(weights, cov.reshape(shares.shape * 2), 1)
        return cls(weights @ shares, np.einsum("tjsl,ts->tjl", cross, weights))
