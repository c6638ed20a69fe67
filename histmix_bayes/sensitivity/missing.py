"""Values that are missing not at random, as where readings beyond a limit are lost.

If being missing depends only on the value itself and the population, a bin for "missing" is exact.
If it depends on other columns, integrating it out is. The first loses weight as it fits worse.
"""

from dataclasses import replace

import numpy as np
from scipy import stats

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Levels
from histmix_bayes.fisher.correction import project_to_simplex
from histmix_bayes.fisher.quick import quick_draws
from histmix_bayes.goodness_of_fit.constants import MOST_TESTED_CELLS
from histmix_bayes.goodness_of_fit.residuals import Residuals, View, views_of
from histmix_bayes.goodness_of_fit.shifts import shift_deviates
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.sensitivity.constants import LEAST_WEIGHT, SLIGHT_MOVE
from histmix_bayes.sensitivity.ranges import Alternative, Departure


def informative_missingness(
    binned: Binned,
    prior: Floats,
    state: Floats,
    draws: Floats,
    repaired: bool,
    rng: np.random.Generator,
) -> Alternative | None:
    """The model with one more bin in each column, for "missing".

    `draws` are the fit's (m, samples, k) shares. If a repair has replaced the model of `binned`,
    the alternative is those draws, moved as far as the new bins move the mode of `binned`.
    """
    layout, n_samples = binned.layout, binned.layout.n_samples
    # A prior for a column's values says nothing of missing ones, so such a column gets no new bin.
    free = np.ones(len(layout.column_rows), bool)
    if binned.user_prior is not None:
        first_bins = layout.column_rows
        free = ~((binned.user_prior[first_bins] != 0) & (prior[first_bins] != 1)).any(axis=1)
    if not (binned.cells.codes[:, free] < 0).any():
        return None
    plain = run_em(binned.cells, state, prior, 1e-2, 100).state
    ends = layout.row_bounds[1:]
    coordinates = [Levels(c.name, (*range(c.n_bins), None)) for c in binned.partition.coordinates]
    partition = replace(binned.partition, coordinates=tuple(coordinates))
    user_prior = (
        None if binned.user_prior is None else np.insert(binned.user_prior, ends, 0, axis=0)
    )
    codes = np.where(free, binned.codes % (layout.column_levels + 1).astype(np.int16), binned.codes)
    cells = replace(binned, partition=partition, codes=codes, user_prior=user_prior).cells
    rates = cells.frequencies[ends + np.arange(len(ends)), None]
    other = np.insert(plain, ends, rates / (1 - rates), axis=0)
    pseudo_counts = np.insert(prior, ends, 1.0, axis=0)

    # Rows with no value count only as far as this model expects them: others are empty lines.
    blank = ((cells.codes == layout.column_levels) | (cells.codes < 0)).all(axis=1)
    missing_bins = (cells.layout.column_rows + layout.column_levels)[free]
    for _ in range(4 if blank.any() else 1):
        other = cells.layout.normalise(other)
        p_blank = other[:n_samples] @ other[missing_bins].prod(0)
        expected = (binned.cells.sizes * p_blank / (1 - p_blank))[cells.samples]
        counts = np.where(blank, np.minimum(cells.counts, np.ceil(expected)), cells.counts)
        other = run_em(cells.with_counts(counts), other, pseudo_counts, 1e-2, 100).state

    cells = cells.with_counts(counts)
    offset = (other - np.insert(plain, ends, 0, axis=0))[:n_samples]
    if (np.abs(offset) < SLIGHT_MOVE * draws.std(axis=0) + 1e-12).all():
        return None
    weight = _plausibility(binned, plain, cells.thinned(MOST_TESTED_CELLS, rng), other, rng)
    drawn = (
        quick_draws(cells, pseudo_counts, other, rng)
        if not repaired and weight > LEAST_WEIGHT
        else draws + offset
    )
    return Alternative(Departure.INFORMATIVE_MISSINGNESS, weight, project_to_simplex(drawn))


def _plausibility(
    binned: Binned, plain: Floats, cells: Cells, state: Floats, rng: np.random.Generator
) -> float:
    """The weight min(1, exp((a² − z²) / 2)), which falls as the bins for "missing" fit worse.

    z is the largest deviate of dependence, between columns or on the samples, in the model with
    those bins (`cells`, `state`). a is that of the `plain` model, or the limit of chance if larger.
    """
    values, k, n_samples = views_of(binned.partition), binned.k, binned.layout.n_samples
    fewer = binned.cells.thinned(MOST_TESTED_CELLS, rng)
    before = Residuals(values, fewer, plain).measure(fewer, plain)[0].max()
    indicators = [View(None, v.coordinate, np.append(0 * v.bins, 1)) for v in values]
    values = [replace(v, bins=np.append(v.bins, len(v.bins) // 2)) for v in values]
    after = Residuals(indicators + values, cells, state).measure(cells, state)[0].max()
    if n_samples > 1:
        before = max(before, shift_deviates(fewer, plain, np.ones(n_samples)).max())
        after = max(after, shift_deviates(cells, state, np.ones(n_samples)).max())
    allowed = max(before, stats.chi(k).isf(0.01 / len(indicators) ** 2))
    return float(np.exp(min(allowed**2 - after**2, 0) / 2))
