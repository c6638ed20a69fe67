"""The search for the best optimum: EM from many starts, then from splits of the best so far."""

from collections.abc import Iterable

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import Mode, run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.relabel import best_order
from histmix_bayes.kernels.starts import split_start, starts
from histmix_bayes.threads import in_threads

_SCREENING_CELLS = 8000  # starts are tried on about this many individuals
_FINALISTS = 4  # the distinct optima on which EM is run to the end
_SAME = 0.05  # optima this close in log-likelihood count as one


def find_modes(
    cells: Cells,
    k: int,
    rng: np.random.Generator,
    pseudo_counts: Floats | float = 0.0,
    n_starts: int = 20,
    tolerance: float = 1e-9,
) -> list[Mode]:
    """One mode for each start, best first. For the best few, EM is run on to `tolerance`.

    On a large table starts are screened on a subsample, and only those that led to a
    finalist are returned.
    """
    few = cells.thinned(_SCREENING_CELLS, rng)

    def screen(start: Floats) -> Mode:
        mode = run_em(few, start, pseudo_counts, max(tolerance, 1e-3), 100)
        if not len(cells.fixed):
            return mode
        return run_em(few, agree_with_labels(cells.informed, mode.state), pseudo_counts, 1e-3, 100)

    n_splits = n_starts // 3 if k > 2 else 0
    modes = best_first(in_threads(screen, starts(few, k, n_starts - n_splits, rng)))
    for _ in range(n_splits):
        modes = best_first([*modes, screen(split_start(few, modes[0].state, rng))])

    # Starts that reached one optimum share its finalist's last run of EM.
    finalists = distinct_modes(modes)[:_FINALISTS]
    effort = (tolerance, 3000) if few is cells else (1e-2, 10)
    further = in_threads(lambda mode: run_em(cells, mode.state, pseudo_counts, *effort), finalists)
    converged = dict(zip(finalists, further, strict=True))
    if few is not cells:
        best = max(finalists, key=lambda m: converged[m].objective)
        converged[best] = run_em(cells, converged[best].state, pseudo_counts, tolerance, 500)
        modes = [m for m in modes if m.objective > finalists[-1].objective - _SAME]
    return best_first(
        next((converged[f] for f in finalists if 0 <= f.objective - m.objective <= _SAME), m)
        for m in modes
    )


def chain_starts(cells: Cells, prior: Floats, rng: np.random.Generator) -> list[Floats]:
    """The distinct optima that could hold real mass under this (rows, k) prior, best first.

    Their densities are within a factor e² of the highest.
    """
    modes = find_modes(cells, prior.shape[1], rng, prior, tolerance=1e-3)
    modes = modes if cells.user_prior is None or not len(cells.fixed) else modes[:1]  # one naming
    return [mode.state for mode in distinct_modes(modes) if mode.objective > modes[0].objective - 2]


def best_first(modes: Iterable[Mode]) -> list[Mode]:
    """The modes by falling objective."""
    return sorted(modes, key=lambda mode: -mode.objective)


def distinct_modes(modes: list[Mode]) -> list[Mode]:
    """One of each group of equally high modes, which are given best first."""
    kept = modes[:1]
    for mode in modes[1:]:
        if mode.objective < kept[-1].objective - _SAME:
            kept.append(mode)
    return kept


def agree_with_labels(cells: Cells, state: Floats) -> Floats:
    """The state, with its populations in the order that makes the labelled rows likeliest."""
    return state[:, best_order(cells.known_counts(state.shape[1]).T @ np.log(state))]
