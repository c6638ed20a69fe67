"""The paper's label model: each sample has shares of its own, and its rows are independent.

    θ[s] ~ Dirichlet(a[s]),    zᵢ ~ Categorical(θ[s]) for a row i of sample s

Other label models extend this one, and change only what differs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from histmix_bayes.binning.binned import Binned
from histmix_bayes.fisher.functionals import Expansion, Shares
from histmix_bayes.fisher.identification import require_shares
from histmix_bayes.gibbs.protocols import Chain
from histmix_bayes.kernels.chain import Moves
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.relabel import relabel
from histmix_bayes.kernels.separation import separation
from histmix_bayes.model.base import Description, Maximum, Model, Variables
from histmix_bayes.model.variables import add_weights, observe_rows


@dataclass(frozen=True, eq=False)
class DirichletShares:
    """The weights of the state are the shares, and there is no further parameter."""

    kind: ClassVar[str] = "dirichlet"
    weights: ClassVar[str] = "theta"
    full_likelihood: ClassVar[bool] = True
    independent: ClassVar[bool] = True

    @property
    def one_step(self) -> bool:
        """It applies."""
        return True

    @property
    def description(self) -> Description:
        """Nothing beyond what is said of every fit."""
        return Description()

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """It has no further variable."""
        return {}

    def start_rows(self, k: int) -> Floats:
        """(0, k)."""
        return np.empty((0, k))

    def n_parameters(self, k: int) -> int:
        """None beyond the state's."""
        return 0

    def require_identified(self, binned: Binned) -> None:
        """The shares must be identified, with any samples, labels and priors."""
        require_shares(binned.cells, binned.k)

    def scattered(self, model: Model, start: Floats, rng: Generator) -> Floats:
        """About twice as far from the state `start` as a posterior draw with known labels is."""
        cells = model.binned.cells
        counts = run_em(cells, start, max_cycles=0).counts
        drawn = rng.standard_gamma(counts / 4 + model.concentrations)
        return model.parameters(cells.layout.normalise(drawn))

    def relabel(self, model: Model, parameters: Floats) -> None:
        """Every row of the parameters has an entry for each population."""
        relabel(model.binned.layout, parameters, model.start, model.fixed)

    def separation(self, model: Model, state: Floats) -> Floats:
        """That of each row's responsibilities."""
        return separation(model.binned.cells, state)

    def attached(
        self, mixture: Model, optima: Sequence[Floats], prior: Prior, rng: Generator | None
    ) -> tuple[Model, Sequence[Floats]]:
        """The mixture's mode and optima are already its own."""
        return replace(mixture, label_model=self), optima

    def shares(self, model: Model, parameters: Floats) -> Floats:
        """(m, samples, k): the weights."""
        return parameters[:, : model.binned.layout.n_samples]

    def coefficients(self, model: Model, parameters: Floats) -> Floats:
        """(m, 0, k): there is no covariate."""
        return parameters[:, :0]

    def expansion(self, model: Model, parameters: Floats, rng: Generator) -> Expansion:
        """The weights, expanded at the posterior's states."""
        layout = model.binned.layout
        return Expansion(Shares(layout), parameters[:, : layout.n_rows])

    def monitored(self, model: Model, parameters: Floats) -> Floats:
        """The shares alone."""
        return self.shares(model, parameters)

    def weight_prior(self, model: Model) -> Floats:
        """Labels that count in the shares are conjugate, so they are added to the prior."""
        binned = model.binned
        return (model.concentrations + binned.known_shares)[: binned.layout.n_samples]

    def add_variables(self, model: Model) -> Variables:
        """Adds the Dirichlet weights."""
        return {self.weights: add_weights(model)}

    def observe(self, model: Model, variables: Variables) -> None:
        """Each row is a mixture with its sample's weights."""
        observe_rows(model, variables[self.weights], variables)

    def cost(self, model: Model) -> float:
        """The emission model's."""
        return model.emission_model.cost(model)

    def chains(
        self, model: Model, starts: Sequence[Floats], rngs: Sequence[Generator], moves: Moves
    ) -> Sequence[Chain]:
        """The emission model's."""
        return model.emission_model.chains(model, starts, rngs, moves)

    def maximum(self, model: Model, state: Floats) -> Maximum:
        """The emission model's."""
        return model.emission_model.maximum(model, state)

    def gaussian(self, model: Model, states: Floats) -> tuple[Floats, Floats]:
        """The emission model's."""
        return model.emission_model.gaussian(model, states)
