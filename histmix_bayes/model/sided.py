"""A chain that is kept to one side of a swap of two populations."""

from collections.abc import Callable
from typing import Any

import numpy as np

from histmix_bayes.kernels.layout import Floats

_MOST_ASTRAY = 1000  # draws in a row on the other side, after which the chain starts again


class SidedChain:
    """Keeps the states whose product with `side` is positive. They have the law cut to that set."""

    def __init__(self, chain: Any, restart: Callable[[], Any], side: Floats) -> None:
        self._chain, self._restart, self._side = chain, restart, side

    @property
    def hamiltonian(self) -> bool:
        return bool(self._chain.hamiltonian)

    def draw(self, n: int, thin: int = 1, tune: bool = False) -> Floats:
        if tune:
            return self._chain.draw(n, thin, tune)
        kept: list[Floats] = []
        astray = 0
        while (left := n - sum(map(len, kept))) > 0:
            states = self._chain.draw(left, thin)
            kept.append(states[np.tensordot(states[:, : len(self._side)], self._side) > 0])
            astray = 0 if len(kept[-1]) else astray + left
            if astray > _MOST_ASTRAY:
                self._chain, astray = self._restart(), 0
        return np.concatenate(kept)
