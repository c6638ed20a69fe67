"""The Dirichlet priors of the weights and the histograms."""

import math
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats

_MEAN_CONCENTRATION = 0.75


@dataclass(frozen=True)
class Prior:
    """The concentration of every weight, and of every bin.

    With `bins=None` a histogram of L bins is Dirichlet(0.75 L p), where p is its overall bin
    frequencies: a narrow bin then gets as little prior mass as it has rows.
    """

    weights: float = 1.0
    bins: float | None = None

    def __post_init__(self) -> None:
        bins = 1.0 if self.bins is None else self.bins
        for name, value in (("weight_prior", self.weights), ("bin_prior", bins)):
            if not isinstance(value, Real) or not 0 < float(value) < math.inf:
                raise ValueError(f"{name} must be one positive number, not {value!r}.")

    @property
    def flat(self) -> "Prior":
        """With uniform histograms in place of the default ones, which favour empty bins."""
        return replace(self, bins=self.bins or 1.0)

    def concentrations(self, cells: Cells, k: int) -> Floats:
        """(rows, k), laid out as a state."""
        layout = cells.layout
        prior = np.full((layout.n_rows, k), float(self.bins or 1))
        if self.bins is None:
            prior = _MEAN_CONCENTRATION * layout.totals(prior) * cells.frequencies[:, None]
        prior[: layout.n_samples] = self.weights
        return prior
