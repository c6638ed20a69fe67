"""When chains have run long enough: the effective size and R-hat of Vehtari et al. (2021)."""

from typing import NamedTuple

import numpy as np

from histmix_bayes.gibbs.constants import LEAST_ESS, LEAST_ESS_FOR_R_HAT, MOST_R_HAT
from histmix_bayes.kernels.layout import Floats


class Convergence(NamedTuple):
    """The bulk effective size and the rank-normalised R-hat of each of some quantities."""

    ess: Floats
    r_hat: Floats

    @classmethod
    def of(cls, draws: Floats) -> "Convergence":
        """From (chains, draws, ...) values. A lone chain is compared with itself, in halves."""
        from arviz_stats.base import array_stats  # slow to import

        halves = draws if len(draws) > 1 else np.stack(np.split(draws[0, draws.shape[1] % 2 :], 2))
        axes = {"chain_axis": 0, "draw_axis": 1}
        return cls(array_stats.ess(draws, **axes), array_stats.rhat(halves, **axes))

    @property
    def ok(self) -> bool:
        """Whether every quantity has enough effective draws, on which the chains agree."""
        return bool(self.ess.min() >= LEAST_ESS and self.r_hat.max() <= MOST_R_HAT)

    def warning(self, subject: str) -> str:
        """What is wrong where it is not `ok`, in words. `subject` names the quantities."""
        ess, r_hat = self.ess.min(), self.r_hat.max()
        found = f"{subject} have {ess:.0f} effective draws and R-hat {r_hat:.3f}"
        if r_hat <= MOST_R_HAT and ess >= LEAST_ESS_FOR_R_HAT:
            return (
                f"The chains agree, but are short: {found}. Ask for more draws, since "
                f"{LEAST_ESS:,} effective ones are wanted for the ends of an interval."
            )
        return (
            f"The chains have not converged: {found}, where {LEAST_ESS:,} and at most "
            f"{MOST_R_HAT} are wanted. Ask for more draws, or check that k is not too large."
        )
