"""A chain under an identifiability constraint, which tells two populations apart."""

from collections.abc import Callable

import numpy as np

from histmix_bayes.gibbs.protocols import Chain
from histmix_bayes.kernels.layout import Floats

_MOST_ASTRAY = 1000  # draws in a row that break the constraint, after which the chain starts again


class ConstrainedChain:
    """Keeps the states s with Σ s · `constraint` > 0. Their law is the truncated posterior."""

    def __init__(self, chain: Chain, restart: Callable[[], Chain], constraint: Floats) -> None:
        self._chain, self._restart, self._constraint = chain, restart, constraint

    @property
    def hamiltonian(self) -> bool:
        """As in `Chain`."""
        return bool(self._chain.hamiltonian)

    def draw(self, n: int, thin: int = 1, tune: bool = False) -> Floats:
        """The next (n, rows, k) states that meet the constraint; while tuning, any."""
        if tune:
            return self._chain.draw(n, thin, tune)
        kept: list[Floats] = []
        astray = 0
        while (left := n - sum(map(len, kept))) > 0:
            states = self._chain.draw(left, thin)
            kept.append(
                states[np.tensordot(states[:, : len(self._constraint)], self._constraint) > 0]
            )
            astray = 0 if len(kept[-1]) else astray + left
            if astray > _MOST_ASTRAY:
                self._chain, astray = self._restart(), 0
        return np.concatenate(kept)
