"""A chain under an identifiability constraint, which tells two populations apart."""

from collections.abc import Callable

import numpy as np

from histmix_bayes.gibbs.constants import LEAST_ESS
from histmix_bayes.gibbs.protocols import Chain
from histmix_bayes.kernels.layout import Floats


class ConstrainedChain:
    """Keeps the states s with Σ s · `constraint` > 0. Their law is the truncated posterior.

    A chain that breaks the constraint for as long as a usual run has switched its labels, and is
    replaced by a `restart`.
    """

    def __init__(self, chain: Chain, restart: Callable[[], Chain], constraint: Floats) -> None:
        self._chain, self._restart, self._constraint = chain, restart, constraint

    @property
    def hamiltonian(self) -> bool:
        """Whether it makes Hamiltonian moves."""
        return bool(self._chain.hamiltonian)

    def draw(self, n: int, thin: int = 1, tune: bool = False) -> Floats:
        """The next (n, rows, k) states that meet the constraint; while tuning, any."""
        if tune:
            return self._chain.draw(n, thin, tune)
        kept: list[Floats] = []
        rejected = 0
        while (left := n - sum(map(len, kept))) > 0:
            states = self._chain.draw(left, thin)
            kept.append(
                states[np.tensordot(states[:, : len(self._constraint)], self._constraint) > 0]
            )
            rejected = 0 if len(kept[-1]) else rejected + left
            if rejected > LEAST_ESS:
                self._chain, rejected = self._restart(), 0
        return np.concatenate(kept)
