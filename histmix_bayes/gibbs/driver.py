"""The one driver of Markov chains: it tunes, draws, relabels, and goes on until they converge."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from histmix_bayes.gibbs.constants import LEAST_ESS
from histmix_bayes.gibbs.convergence import Convergence
from histmix_bayes.gibbs.protocols import Chain
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.chain import GibbsChain, Moves
from histmix_bayes.kernels.compiled_chain import LIGHT_THINNING
from histmix_bayes.kernels.hamiltonian import TRIAL_LENGTH
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.relabel import relabel


class Round(NamedTuple):
    """One round of work for every chain."""

    kept: Floats | None  # (chains, fewer draws, rows, k), from the rounds before
    draws: int  # with those that are kept
    tune: int
    thin: int

    def batches(self, chain: Chain, most: int) -> Iterator[tuple[Floats, bool]]:
        """The chain's new draws, `most` at a time, and whether each batch was tuning."""
        new = self.draws - (0 if self.kept is None else self.kept.shape[1])
        for total, size, tuning in ((self.tune, min(most, TRIAL_LENGTH), True), (new, most, False)):
            for done in range(0, total, size):
                yield chain.draw(min(size, total - done), self.thin, tuning), tuning


class Run(NamedTuple):
    """The relabelled draws of some chains."""

    states: Floats  # (chains, draws, rows, k)
    monitored: Floats  # (chains, draws, ...): the quantities that had to converge
    thinning: int

    @property
    def pooled(self) -> Floats:
        """(chains · draws, rows, k), chain after chain."""
        return self.states.reshape(-1, *self.states.shape[2:])


def draw_directly(chains: Sequence[Chain], work: Round) -> Floats:
    """The (chains, draws, rows, k) states after a round, drawn without PyMC."""
    new = [states for c in chains for states, tuning in work.batches(c, work.draws) if not tuning]
    return np.array(new) if work.kept is None else np.hstack([work.kept, new])


def run_chains(
    chains: Sequence[Chain],
    draws: int,
    tune: int,
    align: Callable[[Floats], object],
    monitor: Callable[[Floats], Floats] = lambda states: states,
    thin: int = 1,
    most_thinning: int = 1,
    advance: Callable[[Sequence[Chain], Round], Floats] = draw_directly,
) -> Run:
    """Runs the chains until what `monitor` makes of (m, rows, k) states has converged.

    `align` relabels such states in place. Chains that have not converged go on, and all of their
    draws are thinned more, up to `most_thinning`: so the trace keeps its size. `advance` does each
    round, and is where `pm.sample` comes in.
    """
    work = Round(None, draws, tune, thin)
    while True:
        states = advance(chains, work)
        align(pooled := states.reshape(-1, *states.shape[2:]))
        values = monitor(pooled)
        run = Run(states, values.reshape(len(chains), draws, *values.shape[1:]), work.thin)
        if work.thin >= most_thinning or (found := Convergence.of(run.monitored)).ok:
            return run
        # Aim a fifth past the goal. A short run's effective size is noisy, so at most double.
        shortfall = 1.2 * LEAST_ESS / found.ess.min()
        thin = min(most_thinning, math.ceil(work.thin * np.clip(shortfall, 1.3, 2)))
        spacing = thin / work.thin
        if work.thin <= LIGHT_THINNING < thin:  # stronger moves begin, and old draws would lag
            spacing = max(spacing, shortfall)
        places = np.arange(draws - 1, 0, -spacing).astype(int)[::-1]
        work = Round(states[:, places], draws, 0, thin)


def short_chain(
    cells: Cells,
    prior: Floats,
    start: Floats,
    rng: np.random.Generator,
    draws: int,
    thin: int = 1,
    moves: Moves = "auto",
) -> Floats:
    """(draws, rows, k) states of the plain mixture, with `start`'s order of the populations.

    It is one chain of a fixed length, for work inside a check or a selection.
    """
    chains = [GibbsChain(cells, prior, start, rng, moves)]
    align = partial(relabel, cells.layout, pivot=start, fixed=cells.fixed)
    return run_chains(chains, draws, draws // 4, align, thin=thin).pooled
