"""The Dirichlet priors of the weights and the histograms."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.constants import MEAN_CONCENTRATION
from histmix_bayes.kernels.layout import Floats


@dataclass(frozen=True)
class Prior:
    """The concentration of every weight and of every bin, but for those with a user prior.

    With `bins=None` a histogram of L bins is Dirichlet(0.75 L p), where p is its overall bin
    frequencies: a narrow bin then gets as little prior mass as it has rows.
    """

    weights: float = 1.0
    bins: float | None = None
    shares: Any = None  # `weight_prior`, where that is more than a number
    columns: Mapping[Hashable, Any] = field(default_factory=dict)  # likewise, `bin_prior`
    otherwise: Mapping[Hashable, Any] = field(default_factory=dict)  # where `columns` says nothing
    hierarchical: bool = False  # whether several samples' weights have a learned prior instead

    @classmethod
    def given(cls, weight_prior: Any, bin_prior: Any) -> "Prior":
        """From the public arguments `weight_prior` and `bin_prior`."""
        shares = None if isinstance(weight_prior, Real | str | None) else weight_prior
        columns = bin_prior if isinstance(bin_prior, Mapping) else {}
        bins = None if isinstance(bin_prior, Mapping) else bin_prior
        weights: Any = weight_prior if isinstance(weight_prior, Real | str) else 1.0
        return cls(weights, bins, shares, columns, hierarchical=weight_prior is None)

    def __post_init__(self) -> None:
        for name, value, other in (
            ("weight_prior", self.weights, "one for each population"),
            (
                "bin_prior",
                1.0 if self.bins is None else self.bins,
                "map columns to (k, bins) arrays",
            ),
        ):
            if not isinstance(value, Real) or not 0 < float(value) < math.inf:
                raise ValueError(f"{name} must be one positive number, or {other}, not {value!r}.")

    @property
    def flat(self) -> "Prior":
        """With uniform histograms in place of the default ones, which favour empty bins."""
        return replace(self, bins=self.bins or 1.0)

    def concentrations(self, cells: Cells, k: int) -> Floats:
        """The (rows, k) Dirichlet concentrations, laid out as a state. The user's come first."""
        layout = cells.layout
        prior = np.full((layout.n_rows, k), float(self.bins or 1))
        if self.bins is None:
            prior = MEAN_CONCENTRATION * layout.totals(prior) * cells.frequencies[:, None]
        prior[: layout.n_samples] = self.weights
        return (
            prior
            if cells.user_prior is None
            else np.where(cells.user_prior > 0, cells.user_prior, prior)
        )
