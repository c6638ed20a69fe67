"""The checked fit: the exact model where its columns are independent, or else a repair."""

from dataclasses import replace

import numpy as np

from histmix_bayes.api.exact import best_starts, fit_binned
from histmix_bayes.binning.binned import Binned
from histmix_bayes.checks.independence import check_fit
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.relabel import match
from histmix_bayes.model.sampling import SamplerOptions
from histmix_bayes.progress import progress
from histmix_bayes.reading.table import Table
from histmix_bayes.repair.repair import repair_fit
from histmix_bayes.repair.result import Repair
from histmix_bayes.results.fit import Fit
from histmix_bayes.results.histograms import Margins


def fit_checked(
    table: Table,
    binned: Binned,
    prior: Prior,
    options: SamplerOptions,
    rng: np.random.Generator,
    may_repair: bool,
) -> Fit:
    """Checks the best optimum before sampling, so that only one model is ever sampled."""
    options.require_room(binned.partition.layout, binned.k)
    starts = best_starts(binned, prior, rng)
    side = np.random.default_rng(rng.integers(2**62))  # the sampler's draws never depend on it
    check = check_fit(binned, starts[0], side)
    found = None
    if may_repair and not check.ok:
        with progress("Allowing for dependent columns", options.progressbar) as advance:
            found = repair_fit(table, binned, starts[0], check, prior, side, advance)
    if found is None:
        return replace(fit_binned(binned, prior, options, rng, starts), dependence=check)

    repair, partition, start = found
    leading = Binned.of(table, partition, binned.k, binned.labels_in_shares)
    result = fit_binned(leading, prior, options, rng, [start])
    result = replace(_with_repair(result, repair, start), dependence=check)
    if partition.coordinates == binned.partition.coordinates:
        return result
    return replace(result, margins=Margins.of(result, table, binned.partition, rng))


def _with_repair(result: Fit, repair: Repair, start: Floats) -> Fit:
    """Puts the leading fit and the repair in one order: by falling estimate."""
    falling = np.argsort(-repair.shares, kind="stable")
    state = result.states().mean(axis=(0, 1))
    result = result.reordered(match(result.model.cells.layout, state[None], start)[0][falling])
    result.idata.attrs["candidate"] = repair.leading
    return replace(result, repair=repair.reordered(falling, result.populations))
