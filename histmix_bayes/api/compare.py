"""`compare`: the shares of the same populations in several samples, and their differences."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from histmix_bayes.api.partitions import resolve_bins
from histmix_bayes.binning.binned import Binned, require_k
from histmix_bayes.checks.independence import check_fit
from histmix_bayes.checks.shifts import Shifts, shift_strength
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import climb
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.likelihood import responsibilities
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.search import chain_starts, find_modes
from histmix_bayes.kernels.starts import start_from_members
from histmix_bayes.model.histogram_model import HistogramModel
from histmix_bayes.model.samples_model import samples_model
from histmix_bayes.model.sampling import SamplerOptions, posterior_of, sample_states
from histmix_bayes.progress import progress
from histmix_bayes.reading.samples import read_samples
from histmix_bayes.reading.table import Table
from histmix_bayes.repair.ranges import carried_over, with_own_histograms
from histmix_bayes.repair.repair import repair_fit
from histmix_bayes.results.comparison import Comparison, ComparisonCheck
from histmix_bayes.results.draws import correct
from histmix_bayes.results.verdict import FitWarning


def compare(
    samples: Any,
    k: int,
    bins: Any = "auto",
    *,
    columns: Any = None,
    counts: Any = None,
    missing: Any = None,
    tied: Any = None,
    blocks: Any = None,
    repair: bool = True,
    weight_prior: float = 1.0,
    bin_prior: float | None = None,
    draws: int | None = None,
    tune: int | None = None,
    chains: int | None = None,
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: bool = True,
) -> Comparison:
    """Estimate the shares of the same k populations in several independent samples.

    The samples share the populations' histograms, on bins cut from all rows together, and each
    has its own weights. It checks that the populations are the same in all samples, and that the
    columns are independent within each.

    Parameters
    ----------
    samples : mapping from name to data frame or array_like, shape (rows, columns)
        Two or more. Columns are matched by name, and categories by value.
    k : int
        The number of populations in all samples together. A sample may lack some.
    counts : column name, or mapping from sample to array_like, optional
        How many individuals each row stands for.
    repair : bool
        Whether a failed check widens the intervals to a sensitivity range. Bins or blocks that
        you give are never replaced, so with them dependence is only reported.
    bins, columns, missing, tied, blocks, weight_prior, bin_prior
        As in `fit`.
    draws, tune, chains, cores, random_seed, progressbar
        As in `fit`.

    Returns
    -------
    Comparison

    Warns
    -----
    FitWarning
        If a population differs between samples, columns are dependent and were not repaired,
        the data do not determine the weights, or the chains have not converged.
    """
    require_k(k)
    prior, rng = Prior(weight_prior, bin_prior), np.random.default_rng(random_seed)
    options = SamplerOptions(draws, tune, chains, cores, progressbar)
    data = read_samples(samples, k, columns=columns, counts=counts, missing=missing)
    partition, selection = resolve_bins(
        data, k, bins, prior, rng, tied=tied, blocks=blocks, progressbar=progressbar
    )
    own_choice = selection is None or len(partition.coordinates) < len(data.columns)
    first = _Cut(data, Binned.of(data, partition, k), prior)
    options.require_room(first.cells.layout, k)
    result = _compare(first, options, rng, repair, repair and not own_choice)
    result = replace(result, selection=selection)
    for note in result.notes:
        warnings.warn(note, FitWarning, stacklevel=2)
    return result


class _Cut:
    """The samples under one partition."""

    def __init__(self, data: Table, pooled: Binned, prior: Prior) -> None:
        self.data, self.pooled, self.prior = data, pooled, prior
        layout = replace(pooled.partition.layout, n_samples=len(data.sample_names))
        assert data.samples is not None
        self.of_row = data.samples
        self.cells = Cells.count(layout, pooled.codes, pooled.counts, self.of_row)
        self.sizes = np.bincount(self.cells.samples, self.cells.counts, layout.n_samples)
        self.concentrations = prior.concentrations(self.cells, pooled.k)

    @property
    def rows(self) -> Cells:
        counts = self.pooled.counts
        counts = np.ones(len(self.pooled.codes), int) if counts is None else counts
        return Cells(self.cells.layout, self.pooled.codes, counts.astype(float), self.of_row)

    def overall(self, shares: Floats) -> Floats:
        """The shares (..., k) among all rows, from (..., samples, k)."""
        return self.sizes @ shares / self.sizes.sum()

    def pool(self, state: Floats) -> Floats:
        """The state of the pooled rows."""
        return np.vstack([self.overall(state[: len(self.sizes)]), state[len(self.sizes) :]])

    def mode_from_pooled(self, state: Floats) -> Floats:
        start = np.vstack([state[[0] * len(self.sizes)], state[1:]])
        return climb(self.cells, start, self.concentrations, 1e-3, 200).state


def _compare(
    first: _Cut, options: SamplerOptions, rng: np.random.Generator, widen: bool, recut: bool
) -> Comparison:
    data, prior, k = first.data, first.prior, first.pooled.k
    starts = _starts(first, rng)

    # Where the populations are the same in all samples, the pooled rows are one mixture of them.
    cut, repair, pooled_state = first, None, first.pool(starts[0])
    dependence = check_fit(first.pooled, pooled_state, rng)
    if recut and not dependence.ok:
        with progress("Allowing for dependent columns", options.progressbar) as advance:
            found = repair_fit(data, first.pooled, pooled_state, dependence, prior, rng, advance)
        if found is not None:
            repair, partition, pooled_state = found
            cut = _Cut(data, Binned.of(data, partition, k), prior)
            options.require_room(cut.cells.layout, k)
            starts = [cut.mode_from_pooled(pooled_state)]

    model = samples_model(cut.pooled, cut.cells, data.sample_names, prior, starts[0])
    trace, states = sample_states(model, starts, options, rng)
    state = states.mean(axis=(0, 1))
    corrected = _with_unseen(correct(model, states, rng, options.progressbar), cut.sizes, rng)
    shifts = _check_shifts(first, cut, state, rng)

    ranges = corrected
    if widen and not shifts.ok:
        with progress("Fitting samples on their own", options.progressbar) as advance:
            alone = with_own_histograms(
                cut.cells, state, corrected, shifts.shifted, prior, rng, advance
            )
        ranges = np.concatenate([corrected, alone])
    shares = ranges.mean(axis=0)
    if repair is not None:
        overall = cut.overall(shares)
        shares = carried_over(shares, overall, repair.shares)
        ranges = carried_over(ranges, overall, rng.choice(repair.draws, len(ranges)))

    order = np.argsort(-cut.overall(shares), kind="stable")
    return Comparison(
        samples=data.sample_names,
        partition=cut.pooled.partition,
        model=model,
        idata=_arrange(model, trace, states, corrected, order),
        checks=ComparisonCheck(shifts.reordered(order), dependence),
        sensitivity=None if ranges is corrected else (shares[:, order], ranges[..., order]),
        repair=repair and repair.reordered(order, cut.pooled.populations),
    )


def _starts(cut: _Cut, rng: np.random.Generator) -> list[Floats]:
    """The best optima, unless they describe the pooled rows far worse than another does.

    A large shift can make the best fit spend its populations on telling the samples apart, which
    would hide the shift from the check. The pooled rows do not know their samples.
    """
    k, pooled = cut.pooled.k, cut.pooled.cells
    starts = chain_starts(cut.cells, cut.concentrations, rng)
    concentrations = cut.prior.concentrations(pooled, k)
    blind = find_modes(pooled, k, rng.spawn(1)[0], concentrations, 6, 1e-2)[0]
    reached = climb(pooled, cut.pool(starts[0]), concentrations, max_cycles=0).objective
    if blind.objective - reached > pooled.layout.n_parameters(k):
        return [cut.mode_from_pooled(blind.state)]
    return starts


def _with_unseen(draws: Floats, sizes: Floats, rng: np.random.Generator) -> Floats:
    """Gives each population of each sample one more row, in half of the draws.

    The bootstrap behind the correction is sure that a population with no row in a sample has no
    share in it. With known labels this gives the mid-p interval of a binomial share.
    """
    seen = draws * rng.standard_gamma(sizes[:, None], (*draws.shape[:2], 1))
    seen += rng.standard_exponential(draws.shape) * (rng.random(draws.shape) < 0.5)
    return seen / seen.sum(axis=2, keepdims=True)


def _check_shifts(first: _Cut, cut: _Cut, state: Floats, rng: np.random.Generator) -> Shifts:
    """Checks the populations of `state`, which is fitted to `cut`, on the user's own columns."""
    if cut is not first:
        state = start_from_members(first.rows, responsibilities(cut.rows, state)[0])
    strength = shift_strength(first.cells, state, rng)
    return Shifts(first.data.sample_names, tuple(first.pooled.partition.names), strength)


def _arrange(
    model: HistogramModel, trace: xr.DataTree, states: Floats, corrected: Floats, order: Ints
) -> xr.DataTree:
    posterior = posterior_of(model, states[..., order], trace["posterior"].attrs)
    groups = {name: trace[name].to_dataset() for name in ("sample_stats", "observed_data")}
    groups["corrected"] = xr.Dataset(
        {"theta_corrected": (posterior["theta"].dims, corrected[None][..., order])},
        {"chain": [0], "draw": np.arange(len(corrected))}
        | {dim: posterior[dim] for dim in posterior["theta"].dims[2:]},
    )
    return xr.DataTree.from_dict({"posterior": posterior, **groups})
