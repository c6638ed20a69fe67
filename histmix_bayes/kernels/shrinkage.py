"""Draws from the model in which each column's histograms are Dirichlet about one unknown centre.

Each column takes its concentration from a grid, with chances that are themselves Dirichlet. The
concentration and the centre are drawn from Gaussian approximations to their conditionals.
"""

import math
from collections.abc import Iterator

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.compiler import kernel, subkernel
from histmix_bayes.kernels.constants import CONCENTRATION_GRID
from histmix_bayes.kernels.gibbs import count_labels
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.likelihood import Workspace, normalise, workspace


def hierarchical_draws(
    cells: Cells, plain: Floats, start: Floats, thin: int, rng: np.random.Generator
) -> Iterator[tuple[Floats, Floats]]:
    """Endless (rows, k) states, `thin` sweeps apart, each with its (rows, k) concentrations.

    The weights keep their concentrations in `plain`.
    """
    layout, k = cells.layout, start.shape[1]
    work, known = workspace(cells, k), cells.known_counts(k)
    state, prior, counts = start.copy(), plain.copy(), np.empty(start.shape)
    flat = known.ravel(), state.ravel(), prior.ravel(), counts.ravel()
    firsts, grid = layout.row_bounds, np.ones((2, len(CONCENTRATION_GRID)))
    scratch = np.empty((k + 2, k))
    while True:
        _advance(work, flat, counts, prior, firsts, cells.frequencies, grid, scratch, thin, rng)
        yield state.copy(), prior.copy()


@kernel
def _advance(
    work: Workspace,
    flat: tuple[Floats, Floats, Floats, Floats],
    counts: Floats,
    prior: Floats,
    firsts: Ints,
    overall: Floats,
    grid: Floats,
    scratch: Floats,
    n_sweeps: int,
    rng: np.random.Generator,
) -> None:
    """`grid` has each concentration's chance, and room to count its columns."""
    known, state, flat_prior, flat_counts = flat
    for _ in range(n_sweeps):
        count_labels(work, known, state, flat_counts, rng)
        for g in range(len(CONCENTRATION_GRID)):
            grid[1, g] = 0.5
        for h in range(len(firsts) - 1):
            bins = slice(firsts[h], firsts[h + 1])
            chosen = _draw_prior(counts[bins], overall[bins], grid[0], prior[bins], scratch, rng)
            grid[1, chosen] += 1.0
        for g in range(len(CONCENTRATION_GRID)):
            grid[0, g] = rng.standard_gamma(grid[1, g])
        for p in range(len(state)):
            flat_counts[p] = rng.standard_gamma(flat_counts[p] + flat_prior[p])
        normalise(work.simplex, work.sums, flat_counts, state)


@subkernel
def _draw_prior(
    counts: Floats,
    overall: Floats,
    chances: Floats,
    prior: Floats,
    scratch: Floats,
    rng: np.random.Generator,
) -> int:
    """Sets one column's (bins, k) `prior`, and returns the place of its concentration."""
    n_bins, k = counts.shape
    sizes, worth, overlaps = scratch[k], scratch[k + 1], scratch[:k]
    for j in range(k):
        sizes[j] = 1e-9
        for m in range(n_bins):
            sizes[j] += counts[m, j]
        for i in range(j + 1):
            overlap = 0.0
            for m in range(n_bins):
                overlap += counts[m, i] * counts[m, j] / overall[m]
            overlaps[i, j] = overlaps[j, i] = overlap / (sizes[i] * sizes[j])

    chosen, best = 0, -math.inf
    for g in range(len(CONCENTRATION_GRID)):
        total, evidence = 0.0, 0.0
        for j in range(k):  # what a population's frequencies say of the centre, in rows
            worth[j] = 1.0 / (1.0 / sizes[j] + 1.0 / (CONCENTRATION_GRID[g] * n_bins))
            total += worth[j]
            evidence += (n_bins - 1) * math.log(worth[j]) - worth[j] * overlaps[j, j]
        for j in range(k):
            for i in range(k):
                evidence += worth[i] * worth[j] * overlaps[i, j] / total
        evidence -= (n_bins - 1) * math.log(total)
        score = evidence / 2 + math.log(chances[g] / rng.standard_exponential())
        if score > best:
            chosen, best = g, score

    strength, total = CONCENTRATION_GRID[chosen] * n_bins, 0.0
    for m in range(n_bins):
        pooled = overall[m]
        for j in range(k):
            pooled += counts[m, j] / (1.0 + sizes[j] / strength)
        prior[m, 0] = rng.standard_gamma(pooled)
        total += prior[m, 0]
    for m in range(n_bins):
        concentration = prior[m, 0] * strength / total
        for j in range(k):
            prior[m, j] = concentration
    return chosen
