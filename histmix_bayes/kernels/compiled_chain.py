"""What the compiled Markov chains share: their prior, their memory and their loop over batches."""

from abc import ABC, abstractmethod

import numpy as np

from histmix_bayes.kernels.hamiltonian import N_VECTORS, new_memory
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.surrogate import DelayedAcceptance

# Chains that need more thinning than this are far from the Gaussian at the mode.
LIGHT_THINNING = 4
_BATCH_NANOSECONDS = 2e7
_LARGEST_BATCH = 2000


def batch_size(cost: float, thin: int) -> int:
    """The draws for one call of a kernel, at `cost` nanoseconds a transition.

    They are few enough for progress to show, and for Ctrl-C to be seen.
    """
    return max(1, min(int(_BATCH_NANOSECONDS / (thin * cost)), _LARGEST_BATCH))


class CompiledChain(ABC):
    """A chain on (rows, k) parameters, whose transitions are made by a kernel.

    On a large table it may first try `DelayedAcceptance` in their place.

    Parameters
    ----------
    shape : (rows, k)
        Of one draw.
    prior : (state rows, k) array
        The Dirichlet concentrations, with the counts of known labels added.
    known_weights : (samples, k) array
        The part of the weights' concentrations that is due to known labels.
    n_moving : int
        How many parameters a Hamiltonian move changes.
    cost : float
        Rough nanoseconds for one transition.
    rng : numpy.random.Generator
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        prior: Floats,
        known_weights: Floats,
        n_moving: int,
        cost: float,
        rng: np.random.Generator,
    ) -> None:
        self._shape, self._cost, self._rng = shape, cost, rng
        self._prior, self._known_weights = prior.flatten(), known_weights
        self._memory = new_memory(n_moving)
        self._vectors = np.empty((N_VECTORS, n_moving))
        self._delayed: DelayedAcceptance | None = None

    @property
    def hamiltonian(self) -> bool:
        """Whether it makes Hamiltonian moves."""
        return True

    def draw(self, n: int, thin: int = 1, tune: bool = False) -> Floats:
        """The next (n, rows, k) parameters, `thin` transitions apart. Tuning ones are not exact."""
        draws = np.empty((n, self._shape[0] * self._shape[1]))
        size = batch_size(self._cost, thin)
        for first in range(0, n, size):
            if self._delayed and (self._delayed.failed or thin > LIGHT_THINNING):
                self._delayed = None
                if tune:
                    self._memory = new_memory(self._vectors.shape[1])
            fill = self._delayed.fill if self._delayed else self._fill
            fill(draws[first : first + size], int(thin), bool(tune))
        return draws.reshape(n, *self._shape)

    def set_weight_prior(self, concentrations: Floats) -> None:
        """Replaces the weights' (samples, k) Dirichlet prior. Known labels are still added."""
        self._prior[: self._known_weights.size] = (concentrations + self._known_weights).ravel()
        self._memory["log_likelihood"] = np.nan

    @abstractmethod
    def _fill(self, draws: Floats, thin: int, tune: bool) -> None:
        """Fills the (m, rows · k) array with the next draws."""
