"""How long the chains run, and on how many threads."""

import math
from dataclasses import dataclass

import numpy as np

from histmix_bayes.gibbs.constants import LEAST_ESS, MOST_NANOSECONDS, MOST_THINNING, TUNE
from histmix_bayes.kernels.chain import MOST_REPEATED_COST
from histmix_bayes.kernels.layout import Layout
from histmix_bayes.limits import MAX_TRACE_BYTES, read_integer

# `require_room` narrows these, once the size of a draw is known.
_RANGES = {"draws": (4, 10**8), "tune": (0, 10**8), "chains": (1, 1000), "cores": (1, 4096)}


@dataclass(frozen=True)
class SamplerOptions:
    """As in `pm.sample`, but `cores` are threads. With no `draws`, chains run until converged."""

    draws: int | None = None
    tune: int | None = None
    chains: int | None = None
    cores: int | None = None
    progressbar: bool = True

    def __post_init__(self) -> None:
        for name, limits in _RANGES.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, read_integer(value, name, *limits))

    @property
    def n_chains(self) -> int:
        """The number of chains, four by default."""
        return self.chains or 4

    @property
    def n_draws(self) -> int:
        """The draws that each chain keeps. By default they total twice `LEAST_ESS`."""
        return self.draws or math.ceil(2 * LEAST_ESS / min(self.n_chains, 4))

    @property
    def n_tune(self) -> int:
        """The tuning transitions of each chain."""
        return TUNE if self.tune is None else self.tune

    def most_thinning(self, cost: float) -> int:
        """How many times their first length the chains may run, at `cost` ns a transition."""
        if self.draws:
            return 1
        # Cheap sweeps are repeated within a transition.
        nanoseconds = self.n_chains * self.n_draws * max(cost, MOST_REPEATED_COST / 2)
        return int(np.clip(MOST_NANOSECONDS / nanoseconds, *MOST_THINNING))

    def require_room(self, layout: Layout, k: int) -> None:
        """Refuses a trace that would not fit in memory."""
        size = 8 * k * layout.n_rows * self.n_chains * (self.n_draws + (self.tune or 0))
        if size > MAX_TRACE_BYTES:
            raise ValueError(
                f"The trace would take {size / 2**30:,.1f} GiB, past the limit of "
                f"{MAX_TRACE_BYTES / 2**30:g} GiB. Use fewer draws, chains, bins or columns."
            )
