"""A random effect within the populations, as part of the model."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from histmix_bayes.binning.binned import Binned
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.effect import (
    EDGE,
    MOST_CORRELATION,
    NODE_WEIGHTS,
    NODES,
    effect_members,
    effect_work,
)
from histmix_bayes.kernels.effect_chain import (
    EffectChain,
    Scopes,
    climb_effect,
    effect_cost,
    effect_function,
)
from histmix_bayes.kernels.layout import Floats, Ints, Layout
from histmix_bayes.kernels.moments import centre, weight_gradient
from histmix_bayes.kernels.smooth import Smooth, information_of


@dataclass(frozen=True, eq=False)
class RandomEffect:
    """A normal trait within each population, with the latent correlation `rho` between columns."""

    signs: Floats  # of each histogram's loading
    start: Floats  # (1, k), all alike

    variable: ClassVar[str] = "rho"
    weights: ClassVar[str] = "theta"
    shape: ClassVar[tuple[int, ...]] = ()

    def reordered(self, order: Ints) -> "RandomEffect":
        return replace(self, start=self.start[:, order])

    def loadings(self, rho: Floats) -> Floats:
        return self.signs[:, None] * np.sqrt(rho)

    def members(self, cells: Cells, whole: Floats) -> Floats:
        return effect_members(cells, whole[:-1], self.loadings(whole[-1]))

    def cost(self, binned: Binned) -> float:
        return effect_cost(effect_work(binned.cells, binned.labelled_cells, binned.k))

    def chain(
        self, binned: Binned, prior: Floats, mode: Floats, start: Floats, rng: np.random.Generator
    ) -> EffectChain:
        work, layout = effect_work(binned.cells, binned.labelled_cells, binned.k), binned.layout
        scopes = Scopes(np.ones((1, binned.k)), self.signs[None], np.ones(1), np.ones(1))
        return EffectChain(work, layout, prior + binned.known_shares, scopes, start, rng)

    def mode(
        self, binned: Binned, prior: Floats, state: Floats, rho: Floats
    ) -> tuple[Floats, Floats]:
        """The nearest state and correlations at which the posterior of the logarithms peaks."""
        prior, function = prior + binned.known_shares, self._function(binned)
        state, size = climb_effect(function, binned.layout, state, rho[:1] ** 0.5, prior, 1e-3)
        return state, np.full(binned.k, size**2)

    def gaussian(self, binned: Binned, state: Floats) -> tuple[Floats, Floats]:
        """The weights at the nearest maximum, and their block of the inverse information."""
        layout, faint = binned.layout, np.full(state.shape, 1e-3)
        state, rho = self.mode(binned, faint, state, self.start[0])
        information = information_of(self._function(binned), layout, state, rho[:1] ** 0.5)
        known = np.diag((layout.totals(binned.known_shares) * state).ravel())
        information[: state.size, : state.size] += centre(layout, state, known)
        gradient = np.pad(weight_gradient(layout, state), ((0, 1), (0, 0)))
        solution = np.linalg.solve(information + 1e-2 * np.eye(len(gradient)), gradient)
        return state[: layout.n_samples], gradient.T @ solution

    def _function(self, binned: Binned) -> Smooth:
        signs = self.loadings(np.ones(binned.k))
        work = effect_work(binned.cells, binned.labelled_cells, binned.k)
        return effect_function(work, signs, np.zeros(signs.shape, int))

    def add_variable(self, **options: Any) -> Any:
        return pm.Uniform(self.variable, 0, MOST_CORRELATION, **options)

    def as_classes(self, layout: Layout, weights: Any, omega: Any, rho: Any) -> tuple[Any, Any]:
        """The weights and padded histograms of a class for each population and node."""
        loadings = pt.sqrt(rho) * self.signs[list(layout.histogram_of), None]
        last = np.arange(max(layout.levels)) >= layout.column_levels[:, None] - 1
        cuts = pm.math.probit(pt.where(last, 0.5, omega.cumsum(axis=2)).clip(EDGE, 1 - EDGE))
        scores = (cuts[:, None] - loadings * NODES[:, None, None]) / pt.sqrt(1 - loadings**2)
        below = pt.where(last, 1.0, pm.math.invprobit(scores))
        bins = below - pt.concatenate([pt.zeros_like(below[..., :1]), below[..., :-1]], axis=-1)
        weights = weights[..., None] * NODE_WEIGHTS
        return pt.join_dims(weights, -2, 2), pt.join_dims(bins, 0, 2)
