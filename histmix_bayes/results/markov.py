"""The draws that a hidden Markov model has beside its shares and histograms."""

from dataclasses import dataclass

import numpy as np

from histmix_bayes.fisher.correction import project_to_simplex
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.permutation import ByPair, ByPopulation


@dataclass(frozen=True, eq=False)
class MarkovDraws:
    """One for each draw of the shares."""

    initial: ByPopulation  # (m, k)
    transitions: ByPair  # (m, matrices, k, k)
    realised: ByPopulation  # (m, k): the shares among the fitted rows
    poststratified: bool = False  # whether those come from labelled rows, and not from the model

    def following(
        self, before: Floats, after: Floats, rates: Floats | float = 1.0
    ) -> "MarkovDraws":
        """The draws of a chain whose shares are the (m, k) `after`, in place of `before`.

        With r = after / before, the initial distribution is multiplied by r, and a move from i to
        j by √(rⱼ / rᵢ) and by the (m,) `rates`. For a reversible chain, as any of two states is,
        that multiplies the stationary distribution by r exactly. All moves of a matrix are scaled
        down together where a row would exceed 1. Realised shares move too, unless post-stratified.
        """
        ratios = (after + 1e-4) / (before + 1e-4)  # a share of 0 would stop the chain
        initial, unit = self.initial * ratios, np.eye(before.shape[1])
        tilts = np.sqrt(ratios[:, None] / ratios[..., None]) * np.reshape(rates, (-1, 1, 1))
        moves = self.transitions * (tilts * (1 - unit))[:, None]
        moves /= moves.sum(axis=3, keepdims=True).max(axis=2, keepdims=True).clip(1)
        return MarkovDraws(
            initial / initial.sum(axis=1, keepdims=True),
            moves + unit * (1 - moves.sum(axis=3, keepdims=True)).clip(0),
            self.realised
            if self.poststratified
            else project_to_simplex(self.realised + after - before),
            self.poststratified,
        )
