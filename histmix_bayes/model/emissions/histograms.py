"""The paper's emission model: within a population, each coordinate has a histogram of its own.

    p(x | z = j) = Π_c ω[j, c, x_c],    ω[j, c] ~ Dirichlet

The product is over the coordinates c that are not missing (Gassiat, Rousseau and Vernet 2018).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from histmix_bayes.fisher.influence import influence
from histmix_bayes.gibbs.protocols import Chain
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.chain import GibbsChain, Moves, sweep_cost
from histmix_bayes.kernels.curvature import Curvatures
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats, Layout
from histmix_bayes.kernels.relabel import match
from histmix_bayes.kernels.responsibilities import responsibilities
from histmix_bayes.model.base import Description, Maximum, Model, Variables
from histmix_bayes.model.learned_prior import wideness
from histmix_bayes.model.variables import add_histograms


@dataclass(frozen=True, eq=False)
class Histograms:
    """Coordinates that are independent given the label. It has no parameter beyond the state."""

    kind: ClassVar[str] = "histograms"
    one_step: ClassVar[bool] = True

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

    def add_variables(self, model: Model) -> Variables:
        """Adds `omega` (population, column, bin)."""
        omega = add_histograms(model.binned, model.concentrations, model.start, model.sampler)
        return {"omega": omega}

    def as_mixture(self, layout: Layout, parameters: Floats) -> Floats:
        """The state itself."""
        return parameters[: layout.n_rows]

    def as_mixture_variables(
        self, layout: Layout, weights: Any, variables: Variables
    ) -> tuple[Any, Any]:
        """The weights and `omega` themselves."""
        return weights, variables["omega"]

    def responsibilities(self, cells: Cells, parameters: Floats) -> Floats:
        """(cells, k): θⱼ Π_c ω[j, c, x_c], normalised over j."""
        return responsibilities(cells, parameters[: cells.layout.n_rows])[0]

    def with_outcome(self, mixture: Model, starts: Sequence[Floats]) -> Model:
        """Started at the highest mode that EM reaches from them."""
        cells, prior = mixture.binned.cells, mixture.concentrations
        modes = (run_em(cells, start, prior, 1e-3, 200) for start in starts)
        return replace(mixture, start=max(modes, key=lambda mode: mode.objective).state)

    def cost(self, model: Model) -> float:
        """That of one Gibbs sweep."""
        return sweep_cost(model.binned.cells, model.binned.k)

    def chains(
        self, model: Model, starts: Sequence[Floats], rngs: Sequence[Generator], moves: Moves
    ) -> Sequence[Chain]:
        """Gibbs sweeps, with Hamiltonian moves where they pay."""
        cells, prior, shared = model.binned.cells, model.concentrations, Curvatures()
        return [
            GibbsChain(cells, prior, start, rng, moves, shared)
            for start, rng in zip(starts, rngs, strict=True)
        ]

    def maximum(self, model: Model, state: Floats) -> Maximum:
        """By EM from both starts."""
        modes = (run_em(model.binned.cells, start) for start in (model.start, state))
        best = max(modes, key=lambda mode: mode.objective)
        return Maximum(best.state, best.objective, model.binned.rows.responsibilities(best.state))

    def gaussian(self, model: Model, states: Floats) -> tuple[Floats, Floats]:
        """At the highest optimum that EM reaches from the draws' mean, and from a few of them.

        On a wide table the likelihood's own maximum fits the noise, so the prior is kept in it.
        """
        cells, pivot = model.binned.cells.informed, states.mean(axis=0)
        more = states[:: 1 + len(states) // 4] if len(cells.counts) < 10**5 else states[:0]
        prior = wideness(cells) * model.concentrations
        modes = (run_em(cells, start, prior) for start in [pivot, *more])
        best = max(modes, key=lambda mode: mode.objective).state
        best = best[:, match(cells.layout, best[None], pivot, model.binned.cells.fixed)[0]]
        return best[: cells.layout.n_samples], influence(cells, best, np.random.default_rng(0)).cov
