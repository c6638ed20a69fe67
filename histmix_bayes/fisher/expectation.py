"""Weighted cells that stand for the model's distribution, without a table of all M^d cells."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats, Layout
from histmix_bayes.kernels.patterns import rank_rows
from histmix_bayes.kernels.responsibilities import responsibilities
from histmix_bayes.kernels.simulate import draw_codes, stratified_codes

_WELL_FILLED = 20.0  # rows in a cell


class Design(NamedTuple):
    """A sum over `cells` with these `weights` stands for an expected sum over the individuals."""

    cells: Cells
    weights: Floats
    members: Floats  # (cells, k) membership probabilities
    resolution: float  # individuals for each simulated row; 0 where the sum is exact


def design(data: Cells, state: Floats, size: int, rng: np.random.Generator) -> Design:
    """Every possible cell if there are at most `size`, or else `size` simulated ones.

    `data` gives the sample sizes and the patterns of missing values.
    """
    layout, k = data.layout, state.shape[1]
    possible = layout.n_samples * math.prod(layout.column_levels.tolist())
    if possible <= size and not data.has_missing:
        cells = _all_cells(layout) if possible <= 2**15 else _all_cells.__wrapped__(layout)
        members, log_density = responsibilities(cells, state)
        return Design(cells, data.sizes[cells.samples] * np.exp(log_density), members, 0.0)

    # As many rows from each population, however rare, reweighted to the mixture.
    each = max(size // (k * layout.n_samples), 128)
    samples = np.tile(np.arange(layout.n_samples, dtype=np.int16), k * each)
    if data.has_missing:
        codes = draw_codes(data, state, samples, np.arange(k).repeat(len(samples) // k), rng)
    else:
        codes = stratified_codes(layout, state, each * layout.n_samples, rng)
    cells = Cells(layout, codes, np.ones(len(codes)), samples)
    members, log_density = responsibilities(cells, state)
    weights = data.sizes[samples] / (each * (members / state[samples]).sum(axis=1))
    simulated = Design(cells, weights, members, data.n / len(codes))
    if not data.has_missing:
        return simulated
    return _with_observed_gaps(simulated, log_density, data, state, rng)


def _with_observed_gaps(
    simulated: Design, log_density: Floats, data: Cells, state: Floats, rng: np.random.Generator
) -> Design:
    """Lets the observed counts take over in cells that are expected to be well filled.

    Simulated gaps are independent of the values, which real ones need not be. Counts in sparse
    cells cannot be used: they are correlated with the scores, and would bias the step.
    """
    rows = data.thinned(4 * len(log_density), rng)
    counts = rows.counts * data.n / rows.n
    members, own_log_density = responsibilities(rows, state)
    codes = np.vstack([simulated.cells.codes, rows.codes])
    samples = np.concatenate([simulated.cells.samples, rows.samples])
    observed = np.arange(len(codes)) >= len(log_density)

    masks = np.packbits(codes < 0, axis=1).T
    gaps, _ = rank_rows([samples, *masks], [data.layout.n_samples] + [256] * len(masks))
    with_these_gaps = np.bincount(gaps[observed], rows.counts, gaps.max() + 1)[gaps]
    expected = with_these_gaps * np.exp(np.concatenate([log_density, own_log_density]))
    trust = expected / (expected + _WELL_FILLED)
    weights = np.concatenate([simulated.weights, counts]) * np.where(observed, trust, 1 - trust)
    cells = Cells(data.layout, codes, np.ones(len(codes)), samples)
    return Design(cells, weights, np.vstack([simulated.members, members]), simulated.resolution)


@lru_cache(maxsize=8)
def _all_cells(layout: Layout) -> Cells:
    shape = (layout.n_samples, *layout.column_levels)
    grid = np.indices(shape, np.int16).reshape(len(shape), -1)
    return Cells(layout, grid[1:].T, np.ones(grid.shape[1]), grid[0])
