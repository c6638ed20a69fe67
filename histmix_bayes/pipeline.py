"""The one path from a table to a result: search, check, repair, sample, correct and order."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.cutting import cut
from histmix_bayes.binning.partition import Partition
from histmix_bayes.checks.independence import check_fit
from histmix_bayes.checks.shifts import Shifts, shift_strength
from histmix_bayes.efficiency.correction import corrected_draws, project_to_simplex
from histmix_bayes.efficiency.shrinkage import learned_prior, learns
from histmix_bayes.kernels.em import climb
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.search import chain_starts, find_modes
from histmix_bayes.model.histogram_model import HistogramModel, Posterior, model_of
from histmix_bayes.model.sampling import SamplerOptions, posterior_of, sample_states, states_of
from histmix_bayes.progress import progress
from histmix_bayes.reading.table import Table
from histmix_bayes.repair.propose import Proposal, propose
from histmix_bayes.repair.ranges import (
    Disagreement,
    enclosing,
    enclosing_shares,
    with_own_histograms,
)
from histmix_bayes.repair.result import Repair
from histmix_bayes.results.draws import (
    N_STATES,
    Draws,
    draw_margins,
    following,
    normalised,
    spaced,
)
from histmix_bayes.results.record import Record
from histmix_bayes.results.setup import Setup
from histmix_bayes.selection.bins import choose_bins
from histmix_bayes.selection.result import BinSelection

# Groups of a trace that do not depend on the order of the populations.
_KEPT_GROUPS = ("sample_stats", "observed_data", "log_likelihood", "posterior_predictive")


class Plan(NamedTuple):
    """The model that the user asks for. The fields are `fit`'s arguments."""

    k: int
    bins: Any
    prior: Prior
    tied: Any = None
    blocks: Any = None
    scheme: str | None = None
    labels_in_shares: bool = False
    repair: bool = False

    def cut(
        self, table: Table, rng: np.random.Generator, show: bool = False
    ) -> tuple[Binned, BinSelection | None]:
        """The binned rows, and how their bins were chosen if `bins` is "auto"."""
        k, bins, prior, tied, blocks, scheme, labels_in_shares, _ = self
        if isinstance(bins, str) and bins == "auto":
            selection = choose_bins(
                table, k, prior, rng, scheme=scheme, tied=tied, blocks=blocks, progressbar=show
            )
            return Binned.of(table, selection.best, k, labels_in_shares), selection
        if scheme is not None:
            raise ValueError("`scheme` says how to choose the bins, so it needs bins='auto'.")
        return Binned.of(table, cut(table, bins, tied, blocks), k, labels_in_shares), None


def run(
    table: Table, plan: Plan, options: SamplerOptions, random_seed: Any, by: Hashable = None
) -> Record:
    """Fits any number of samples. The check comes before sampling, so one model is sampled."""
    # With a stream for each stage, the same bins give the same fit however they were chosen.
    choosing, checking, rng = streams(random_seed, 3)
    k, prior, show = plan.k, plan.prior, options.progressbar
    binned, selection = plan.cut(table, choosing, show)
    partition = binned.partition
    options.require_room(binned.layout, k)
    first, starts = search(binned, prior, rng)

    # Where the populations are the same in all samples, the pooled rows are one mixture of them.
    pooled = binned.cells.pool(first.start)
    dependence = check_fit(binned.pooled, pooled, checking)
    leader, proposal = first, None
    has_blocks = len(partition.coordinates) < len(table.columns)
    if plan.repair and partition.chosen and not has_blocks and not dependence.ok:
        with progress("Allowing for dependent columns", show) as advance:
            proposal = propose(table, partition, pooled, dependence, prior, checking, advance)
    if proposal is not None:
        binned = Binned.of(table, proposal.partition, k, plan.labels_in_shares)
        options.require_room(binned.layout, k)
        leader, starts = search(binned, prior, rng, proposal.state)

    model = model_of(leader, Setup.of(table, binned, by))
    trace, states = sample_states(model, starts, options, rng, binned.labelled)
    fit = corrected(model, trace, states, rng, show)
    fit = replace(fit, selection=selection, dependence=dependence)
    fit = _with_margins(fit, table, first.binned, prior, rng)
    fit = _with_shifts(fit, first.binned, rng)
    if plan.repair:
        fit = _widened(fit, binned, proposal, prior, rng, show)
    return by_falling_share(fit)


def from_trace(model: HistogramModel, trace: xr.DataTree, rng: np.random.Generator) -> Record:
    """The stages after sampling, for a model that the user has sampled. Nothing is repaired."""
    binned = model.binned
    fit = corrected(model, trace, states_of(model, trace, model.start, binned.labelled), rng, True)
    dependence = check_fit(binned.pooled, binned.cells.pool(fit.states().mean(axis=0)), rng)
    return by_falling_share(_with_shifts(replace(fit, dependence=dependence), binned, rng))


def streams(random_seed: Any, n: int) -> list[np.random.Generator]:
    """Independent generators from any seed, also from a legacy one that cannot spawn."""
    return np.random.default_rng(np.random.default_rng(random_seed).integers(2**63)).spawn(n)


def search(
    binned: Binned, prior: Prior, rng: np.random.Generator, pooled: Floats | None = None
) -> tuple[Posterior, list[Floats]]:
    """The posterior, and the optima that could hold its mass; or that near a `pooled` state."""
    cells, k = binned.cells, binned.k
    concentrations = prior.concentrations(cells, k)
    starts = chain_starts(cells, concentrations, rng) if pooled is None else []
    if pooled is None and binned.sample_names:
        # A large shift can make the best fit spend its populations on telling the samples apart,
        # which would hide the shift from the check. The pooled rows do not know their samples.
        rows = binned.pooled.cells
        own = prior.concentrations(rows, k)
        blind = find_modes(rows, k, rng, own, 6, 1e-2)[0]
        reached = climb(rows, cells.pool(starts[0]), own, max_cycles=0).objective
        pooled = blind.state if blind.objective - reached > rows.layout.n_parameters(k) else None
    if pooled is not None:
        start = np.vstack([pooled[[0] * cells.layout.n_samples], pooled[1:]])
        starts = [climb(cells, start, concentrations, 1e-3, 200).state]
    if learns(prior, cells):
        concentrations, start = learned_prior(cells, concentrations, starts[0], rng)
        starts = [climb(cells, start, concentrations, 1e-3, 200).state]
    return Posterior(binned, concentrations, starts[0]), starts


def corrected(
    model: HistogramModel,
    trace: xr.DataTree,
    states: Floats,
    rng: np.random.Generator,
    show: bool,
) -> Record:
    """The exact and the corrected draws of relabelled (chain, draw, rows, k) states."""
    setup, exact = model.setup, posterior_of(model, states, trace["posterior"].attrs)
    exact = exact.assign_coords({dim: trace["posterior"][dim].values for dim in ("chain", "draw")})
    states = states.reshape(-1, *states.shape[2:])
    with progress("Correcting the draws", show) as advance:
        shares = corrected_draws(model.cells, states, rng, advance)
    theta, dims = states[:, : len(setup.sizes)].copy(), exact["theta"].dims
    groups = {name: trace[name].to_dataset() for name in _KEPT_GROUPS if name in trace}
    groups["corrected"] = xr.Dataset(
        {"theta_corrected": (dims, shares.reshape(1, -1, *exact["theta"].shape[2:]))},
        {"chain": [0], "draw": np.arange(len(shares))} | {dim: exact[dim] for dim in dims[2:]},
    )
    moved = normalised(setup.partition, following(setup, spaced(states, N_STATES), shares))
    return Record(
        setup,
        xr.DataTree.from_dict({"posterior": exact, **groups}),
        {
            "posterior": Draws(theta.mean(axis=0), theta),
            "corrected": Draws(shares.mean(axis=0), shares, moved),
        },
        Posterior(model.binned, model.concentrations, model.start, model.sampler),
    )


def by_falling_share(fit: Record) -> Record:
    return fit.reordered(np.argsort(-fit.setup.overall(fit.of_kind(None).estimate), kind="stable"))


def _with_margins(
    fit: Record, table: Table, first: Binned, prior: Prior, rng: np.random.Generator
) -> Record:
    """Adds histograms on the user's own bins, if the model has others, or has learned its prior.

    A learned prior has seen the rows, so its own intervals for the bins would be too narrow.
    """
    own, plain, kinds = first.partition, prior.concentrations(first.cells, first.k), {**fit.kinds}
    recut = fit.setup.partition.coordinates != own.coordinates
    if not recut and not learns(prior, first.cells):
        return fit
    drawn = draw_margins(table, fit.setup.partition, fit.states(), own, plain, rng)
    moved = normalised(own, following(fit.setup, drawn, kinds["corrected"].shares))
    kinds["corrected"] = replace(kinds["corrected"], margins=moved)
    kinds["posterior"] = replace(kinds["posterior"], margins=drawn if recut else None)
    return replace(fit, kinds=kinds, margins=own)


def _with_shifts(fit: Record, first: Binned, rng: np.random.Generator) -> Record:
    """Compares the fit's populations between the samples, on the user's own columns."""
    if not first.sample_names:
        return fit
    margins, columns = fit.kinds["posterior"].margins, tuple(first.partition.names)
    state = (fit.states() if margins is None else margins).mean(axis=0)
    strength = shift_strength(first.cells, state, rng)
    return replace(fit, shifts=Shifts(first.sample_names, first.populations, columns, strength))


def _widened(
    fit: Record,
    binned: Binned,
    proposal: Proposal | None,
    prior: Prior,
    rng: np.random.Generator,
    show: bool,
) -> Record:
    """Adds the sensitivity range of the whole state, if a check has failed."""
    setup, own = fit.setup, fit.kinds["corrected"]
    shifted = np.arange(0) if fit.shifts is None else fit.shifts.shifted
    if proposal is None and not len(shifted):
        return fit
    assert own.states is not None
    centre, shares, repair, others = own.states.mean(axis=0), own.shares, None, None
    if len(shifted):
        with progress("Fitting samples on their own", show) as advance:
            shares = with_own_histograms(binned.cells, centre, shares, shifted, prior, rng, advance)
    ranges = enclosing_shares(shares, own.shares) if proposal is None else shares
    if proposal is not None:
        others = Disagreement(proposal, binned, centre)
        ranges = enclosing_shares(others.shares(shares, rng), own.shares)
        repair = Repair(
            tuple(proposal.memberships),
            proposal.roles,
            setup.overall(project_to_simplex(own.estimate + others.offsets)),
            proposal.leading,
            setup.overall(own.estimate),
            setup.overall(ranges),
            setup.populations,
        )
        fit.idata.attrs["candidate"] = proposal.leading

    def whole(states: Floats | None, partition: Partition | None) -> Floats | None:
        if states is None or partition is None:
            return None
        bins = following(setup, states, shares)[:, len(setup.sizes) :]
        bins = bins if others is None else others.histograms(bins, partition)
        bins = enclosing(bins, states[:, len(setup.sizes) :])
        return normalised(partition, np.hstack([ranges[: len(bins)], bins]))

    states, margins = whole(own.states, setup.partition), whole(own.margins, fit.margins)
    kinds = {**fit.kinds, "sensitivity": Draws(own.estimate, ranges, states, margins)}
    return replace(fit, kinds=kinds, repair=repair)  # type: ignore[arg-type]
