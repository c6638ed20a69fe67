"""Histograms with a normal random effect within the populations (Qu, Tan and Kutner 1996).

Row i has a trait uᵢ ~ N(0, 1). Given its label j and uᵢ the coordinates are independent, with

    P(x_c ≤ m | j, uᵢ) = Φ((Φ⁻¹(F[j, c, m]) − λ_c uᵢ) / √(1 − λ_c²)),    λ_c = ±√ρ or 0,

where F is the cumulative histogram. So the histograms stay the margins, and ρ is the latent
correlation of two coordinates. The trait is summed out on a grid of nodes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator

from histmix_bayes.binning.binned import Binned
from histmix_bayes.gibbs.protocols import Chain
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.chain import Moves
from histmix_bayes.kernels.constants import MOST_CORRELATION
from histmix_bayes.kernels.effect import (
    EDGE,
    NODE_WEIGHTS,
    NODES,
    EffectWork,
    as_classes,
    effect_responsibilities,
    effect_work,
)
from histmix_bayes.kernels.effect_chain import (
    EffectChain,
    Scopes,
    effect_cost,
    effect_function,
    effect_mode,
)
from histmix_bayes.kernels.layout import Floats, Layout
from histmix_bayes.kernels.moments import centre, weight_gradient
from histmix_bayes.kernels.smooth import Smooth, information_of
from histmix_bayes.model.base import Description, Maximum, Model, Variables
from histmix_bayes.model.emissions.histograms import Histograms
from histmix_bayes.model.variables import transform_options
from histmix_bayes.permutation import ByPopulation


@dataclass(frozen=True, eq=False)
class RandomEffect(Histograms):
    """One latent correlation `rho`, uniform a priori, between coordinates within a population."""

    signs: Floats  # (histograms,): of each one's loading
    start: ByPopulation  # (1, k): ρ at the mode, which fills its row

    kind: ClassVar[str] = "random effect"
    one_step: ClassVar[bool] = False  # the posterior of ρ is far from normal

    @property
    def description(self) -> Description:
        """The effect, its prior and its chain."""
        return Description(
            "Within a population the variables were taken to be independent given a normal random "
            "effect of the individual (Qu, Tan and Kutner 1996).",
            f"The random effect's latent correlation was uniform on (0, {MOST_CORRELATION:g}).",
            "Hamiltonian moves and Metropolis jumps of the latent correlation",
        )

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """`rho` is a scalar."""
        return {"rho": ()}

    def start_rows(self, k: int) -> Floats:
        """(1, k): ρ."""
        return self.start

    def n_parameters(self, k: int) -> int:
        """One, for ρ."""
        return 1

    def loadings(self, rho: Floats) -> Floats:
        """(histograms, k): λ at each population's (k,) correlation."""
        return self.signs[:, None] * np.sqrt(rho)

    def add_variables(self, model: Model) -> Variables:
        """Adds `omega` and `rho`."""
        variables, options = super().add_variables(model), transform_options(model.sampler)
        return variables | {"rho": pm.Uniform("rho", 0, MOST_CORRELATION, **options)}

    def as_mixture(self, layout: Layout, parameters: Floats) -> Floats:
        """With a class for each population and node."""
        return as_classes(layout, parameters[: layout.n_rows], self.loadings(parameters[-1]))

    def as_mixture_variables(
        self, layout: Layout, weights: Any, variables: Variables
    ) -> tuple[Any, Any]:
        """With a class for each population and node."""
        omega, rho = variables["omega"], variables["rho"]
        loadings = pt.sqrt(rho) * self.signs[list(layout.histogram_of), None]
        last = np.arange(max(layout.levels)) >= layout.column_levels[:, None] - 1
        cuts = pm.math.probit(pt.where(last, 0.5, omega.cumsum(axis=2)).clip(EDGE, 1 - EDGE))
        scores = (cuts[:, None] - loadings * NODES[:, None, None]) / pt.sqrt(1 - loadings**2)
        below = pt.where(last, 1.0, pm.math.invprobit(scores))
        bins = below - pt.concatenate([pt.zeros_like(below[..., :1]), below[..., :-1]], axis=-1)
        weights = weights[..., None] * NODE_WEIGHTS
        return pt.join_dims(weights, -2, 2), pt.join_dims(bins, 0, 2)

    def responsibilities(self, cells: Cells, parameters: Floats) -> Floats:
        """(cells, k), summed over the nodes."""
        state = parameters[: cells.layout.n_rows]
        return effect_responsibilities(cells, state, self.loadings(parameters[-1]))

    def with_outcome(self, mixture: Model, starts: Sequence[Floats]) -> Model:
        """The outcome has no loading. EM would ignore the effect, so the first start is kept."""
        effect = replace(self, signs=np.append(self.signs, 0))
        return replace(mixture, start=starts[0], emission_model=effect)

    def cost(self, model: Model) -> float:
        """That of one Hamiltonian move and its jumps of ρ."""
        return effect_cost(_workspace(model.binned))

    def chains(
        self, model: Model, starts: Sequence[Floats], rngs: Sequence[Generator], moves: Moves
    ) -> Sequence[Chain]:
        """Hamiltonian moves of the state, and Metropolis jumps of ρ."""
        binned, prior = model.binned, model.concentrations + model.binned.known_shares
        scopes = Scopes(np.ones((1, binned.k)), self.signs[None], np.ones(1), np.ones(1))
        return [
            EffectChain(_workspace(binned), binned.layout, prior, scopes, start, rng)
            for start, rng in zip(starts, rngs, strict=True)
        ]

    def mode(self, binned: Binned, prior: Floats, state: Floats) -> tuple[Floats, Floats]:
        """The nearest state and (k,) correlations where the posterior of the logarithms peaks."""
        prior, function = prior + binned.known_shares, self._function(binned)
        size = self.start[0, :1] ** 0.5
        state, size = effect_mode(function, binned.layout, state, size, prior, 1e-3)
        return state, np.full(binned.k, size**2)

    def maximum(self, model: Model, state: Floats) -> Maximum:
        """By L-BFGS from the model's start."""
        binned, rows = model.binned, model.binned.rows
        state, rho = self.mode(binned, np.full(state.shape, 1e-6), model.start)
        log_likelihood = self._function(binned)(state, rho[:1] ** 0.5)[0]
        log_likelihood += (binned.known_shares * np.log(state)).sum()
        parameters = np.vstack([state, rho])
        chances = self.responsibilities(rows.cells, parameters)[rows.cell_of]
        return Maximum(parameters, float(log_likelihood), chances)

    def gaussian(self, model: Model, states: Floats) -> tuple[Floats, Floats]:
        """The weights at the nearest maximum, and their block of the inverse information."""
        binned, layout = model.binned, model.binned.layout
        state, rho = self.mode(binned, np.full(model.start.shape, 1e-3), model.start)
        information = information_of(self._function(binned), layout, state, rho[:1] ** 0.5)
        known = np.diag((layout.totals(binned.known_shares) * state).ravel())
        information[: state.size, : state.size] += centre(layout, state, known)
        gradient = np.pad(weight_gradient(layout, state), ((0, 1), (0, 0)))
        solution = np.linalg.solve(information + 1e-2 * np.eye(len(gradient)), gradient)
        return state[: layout.n_samples], gradient.T @ solution

    def _function(self, binned: Binned) -> Smooth:
        signs = self.loadings(np.ones(binned.k))
        return effect_function(_workspace(binned), signs, np.zeros(signs.shape, int))


def _workspace(binned: Binned) -> EffectWork:
    return effect_work(binned.cells, binned.labelled_cells, binned.k)
