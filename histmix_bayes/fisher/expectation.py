"""Weighted rows that stand for the model's distribution, without a table of all M^d cells."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from histmix_bayes.fisher.constants import WELL_FILLED
from histmix_bayes.fisher.rows import Rows
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats, Layout
from histmix_bayes.kernels.patterns import rank_rows
from histmix_bayes.kernels.responsibilities import responsibilities
from histmix_bayes.kernels.simulate import draw_codes, stratified_codes


class ExpectedRows(NamedTuple):
    """A sum over `cells` with these `weights` stands for an expected sum over the individuals."""

    cells: Cells
    weights: Floats  # (cells,)
    responsibilities: Floats  # (cells, k)
    resolution: float  # individuals for each simulated row; 0 where the sum is exact


def expected_rows(data: Cells, state: Floats, size: int, rng: np.random.Generator) -> ExpectedRows:
    """Every possible cell if there are at most `size`, or else about `size` simulated ones.

    `data` gives the sample sizes and the patterns of missing values.
    """
    layout, k = data.layout, state.shape[1]
    possible = layout.n_samples * math.prod(layout.column_levels.tolist())
    if possible <= size and not data.has_missing:
        cells = _all_cells(layout) if possible <= 2**15 else _all_cells.__wrapped__(layout)
        chances, log_density = responsibilities(cells, state)
        return ExpectedRows(cells, data.sizes[cells.samples] * np.exp(log_density), chances, 0.0)

    # As many rows from each population, however rare, reweighted to the mixture. Even one of many
    # samples gets enough for its own block of the information.
    each = max(size // (k * layout.n_samples), 128)
    samples = np.tile(np.arange(layout.n_samples, dtype=np.int16), k * each)
    if data.has_missing:
        codes = draw_codes(data, state, samples, np.arange(k).repeat(len(samples) // k), rng)
    else:
        codes = stratified_codes(layout, state, each * layout.n_samples, rng)
    cells = Cells(layout, codes, np.ones(len(codes)), samples)
    chances, log_density = responsibilities(cells, state)
    weights = data.sizes[samples] / (each * (chances / state[samples]).sum(axis=1))
    simulated = ExpectedRows(cells, weights, chances, data.n / len(codes))
    if not data.has_missing:
        return simulated
    return _with_observed_counts(simulated, log_density, data, state, rng)


def expected_rows_with_covariates(
    data: Cells, rows: Rows, parameters: Floats, size: int, rng: np.random.Generator
) -> tuple[ExpectedRows, Floats, Floats]:
    """The same, with each row's (cells, k) prior probabilities and (cells, terms) covariates.

    Bins are drawn at the samples' mean shares, and covariates from the sample's unlabelled `rows`.
    Importance weights then give the pair its joint law.
    """
    layout, samples = data.layout, rows.samples
    counts, priors = rows.counts * (rows.labels < 0), rows.prior_probabilities(parameters)
    totals = np.column_stack([np.bincount(samples, (counts + 1e-12) * p) for p in priors.T])
    shares, bins = (
        totals / totals.sum(axis=1, keepdims=True),
        slice(layout.n_samples, layout.n_rows),
    )
    marginal = expected_rows(data, np.vstack([shares, parameters[bins]]), size, rng)

    # A likely cell is repeated, so that it meets many values of the covariates.
    repeats = 1 + (marginal.weights * size / data.n).astype(int)
    cell_of = np.arange(len(repeats)).repeat(repeats)
    sample_of = marginal.cells.samples[cell_of]
    cells = Cells(layout, marginal.cells.codes[cell_of], np.ones(len(cell_of)), sample_of)

    sizes, order = np.bincount(samples, counts), np.argsort(samples, kind="stable")
    places = sizes.cumsum()[sample_of] - (1 - rng.random(len(cell_of))) * sizes[sample_of]
    donors = order[np.searchsorted(counts[order].cumsum()[:-1], places, side="right")]
    joint = marginal.responsibilities[cell_of] * priors[donors] / shares[sample_of]
    ratios = joint.sum(axis=1)
    weights = ratios * (marginal.weights / repeats)[cell_of]
    expected = ExpectedRows(cells, weights, joint / ratios[:, None], marginal.resolution)
    return expected, priors[donors], rows.covariates[donors]


def _with_observed_counts(
    simulated: ExpectedRows,
    log_density: Floats,
    data: Cells,
    state: Floats,
    rng: np.random.Generator,
) -> ExpectedRows:
    """Lets the observed counts take over in cells that are expected to be well filled.

    Simulated values go missing completely at random, which real ones need not. Counts in sparse
    cells cannot be used: they are correlated with the scores, and would bias the step.
    """
    rows = data.thinned(4 * len(log_density), rng)
    counts = rows.counts * data.n / rows.n
    chances, observed_log_density = responsibilities(rows, state)
    codes = np.vstack([simulated.cells.codes, rows.codes])
    samples = np.concatenate([simulated.cells.samples, rows.samples])
    observed = np.arange(len(codes)) >= len(log_density)

    masks = np.packbits(codes < 0, axis=1).T
    patterns, _ = rank_rows([samples, *masks], [data.layout.n_samples] + [256] * len(masks))
    pattern_sizes = np.bincount(patterns[observed], rows.counts, patterns.max() + 1)[patterns]
    expected = pattern_sizes * np.exp(np.concatenate([log_density, observed_log_density]))
    trust = expected / (expected + WELL_FILLED)
    weights = np.concatenate([simulated.weights, counts]) * np.where(observed, trust, 1 - trust)
    cells = Cells(data.layout, codes, np.ones(len(codes)), samples)
    chances = np.vstack([simulated.responsibilities, chances])
    return ExpectedRows(cells, weights, chances, simulated.resolution)


@lru_cache(maxsize=8)
def _all_cells(layout: Layout) -> Cells:
    shape = (layout.n_samples, *layout.column_levels)
    grid = np.indices(shape, np.int16).reshape(len(shape), -1)
    return Cells(layout, grid[1:].T, np.ones(grid.shape[1]), grid[0])
