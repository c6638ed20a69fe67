"""What the step and the driver need of a Markov chain, and of the model that it samples."""

from collections.abc import Sequence
from typing import Protocol

from numpy.random import Generator

from histmix_bayes.kernels.chain import Moves
from histmix_bayes.kernels.layout import Floats, Ints


class Chain(Protocol):
    """A Markov chain whose stationary law is a model's posterior."""

    @property
    def hamiltonian(self) -> bool:
        """Whether it makes Hamiltonian moves."""

    def draw(self, n: int, thin: int = 1, tune: bool = False) -> Floats:
        """The next (n, rows, k) parameters, `thin` transitions apart. Tuning ones are not exact."""


class DirichletChain(Chain, Protocol):
    """A chain whose weights have a Dirichlet prior that can be replaced between calls of `draw`.

    `GibbsChain`, `RegressionChain` and `EffectChain` are such chains. So a hierarchical model can
    alternate their transitions with an update of that prior.
    """

    def set_weight_prior(self, concentrations: Floats) -> None:
        """Replaces the weights' (samples, k) concentrations, to which known labels are added.

        Later draws are exact for the new prior. The metric and the step size stay as they are.
        """


class Target(Protocol):
    """A posterior that can be sampled."""

    @property
    def entries(self) -> dict[str, Ints]:
        """For each free PyMC variable, where its entries are in the flattened parameters."""

    @property
    def cost(self) -> float:
        """Rough nanoseconds for one transition."""

    def chains(
        self, starts: Sequence[Floats], rngs: Sequence[Generator], moves: Moves = "auto"
    ) -> Sequence[Chain]:
        """A chain from each of these (rows, k) parameters."""
