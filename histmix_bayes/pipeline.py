"""The one path from a table to a result: search, check, repair, sample, correct and order."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from histmix_bayes.binning.binned import NOTHING_UNLABELLED, Binned
from histmix_bayes.binning.cutting import cut
from histmix_bayes.binning.partition import Partition
from histmix_bayes.binning.quantiles import Quantiles
from histmix_bayes.binning.stated import with_stated
from histmix_bayes.checks.independence import NARROW_FAILURE, Check, check_fit
from histmix_bayes.checks.shifts import NEW_ROWS, Shifts, shift_strength
from histmix_bayes.efficiency.correction import corrected_draws, unbiased_state
from histmix_bayes.efficiency.identification import (
    NotIdentified,
    fixes_shares,
    is_identified,
    require_shares,
)
from histmix_bayes.efficiency.shrinkage import learned_prior, learns
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import climb
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.search import chain_starts, find_modes
from histmix_bayes.model.histogram_model import HistogramModel, Posterior, model_of
from histmix_bayes.model.sampling import SamplerOptions, posterior_of, sample_states, states_of
from histmix_bayes.orientation import oriented
from histmix_bayes.progress import progress
from histmix_bayes.reading.results import POPULATIONS, Positive
from histmix_bayes.reading.table import Table
from histmix_bayes.reference.crossfit import FEWEST_LABELS, can_score, scored, with_prior_as_rows
from histmix_bayes.reference.moves import TOGETHER, Compared
from histmix_bayes.reference.names import namings
from histmix_bayes.reference.score import score_of
from histmix_bayes.reference.verification import verified_by
from histmix_bayes.repair.effects import fits_one_trait, is_coarse
from histmix_bayes.repair.propose import Proposal, propose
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
from histmix_bayes.selection.guard import rule_of_thumb
from histmix_bayes.selection.result import BinSelection
from histmix_bayes.widening import Found, other_names, rivals_of, widened

# Groups of a trace that do not depend on the order of the populations.
_KEPT_GROUPS = ("sample_stats", "observed_data", "log_likelihood", "posterior_predictive")
_SHOWN_BINS = 8  # in the histograms of a fit that does not rest on them


class Plan(NamedTuple):
    """The model that the user asks for. The fields are `fit`'s arguments."""

    k: int
    bins: Any
    prior: Prior
    tied: Any = None
    blocks: Any = None
    scheme: str | None = None
    labels_in_shares: bool | None = False
    repair: bool = False
    classifier: Any = None
    tests: Mapping[Hashable, Positive] = MappingProxyType({})  # from `prevalence`

    @property
    def automatic(self) -> bool:
        return isinstance(self.bins, str) and self.bins == "auto"

    def cut(
        self, table: Table, rng: np.random.Generator, show: bool = False
    ) -> tuple[Binned, BinSelection | None]:
        """The binned rows, and how their bins were chosen if `bins` is "auto"."""
        partition, selection = self._partition(table, rng, show)
        binned = self.binned(table, partition)
        require_shares(binned.cells, self.k)
        return binned, selection

    def binned(self, table: Table, partition: Partition) -> Binned:
        binned = Binned.of(table, partition, self.k, bool(self.labels_in_shares))
        return with_stated(
            replace(binned, populations=POPULATIONS) if self.tests else binned, self.prior
        )

    def may_score(self, table: Table) -> bool:
        """A score has no place for a prior on a column."""
        return can_score(table) and not self.prior.columns

    def _partition(
        self, table: Table, rng: np.random.Generator, show: bool
    ) -> tuple[Partition, BinSelection | None]:
        k, bins, prior, tied, blocks, scheme, *_ = self
        if isinstance(bins, Partition) and score_of(bins):
            raise ValueError("A score is exact only for the rows that made it. Leave `bins` out.")
        if (
            len(table.columns) < 3
            and np.count_nonzero(table.class_sizes) == k
            and not prior.columns
        ):
            # Labels need no independence, so columns too few to be checked are one coordinate.
            bins, blocks = 2 * k if self.automatic else bins, [table.names]
        elif self.automatic:
            # Blocks of pooled rows may leave open what samples, labels or priors identify.
            with suppress(NotIdentified):
                selection = choose_bins(
                    table, k, prior, rng, scheme=scheme, tied=tied, blocks=blocks, progressbar=show
                )
                return selection.best, selection
            usual = Quantiles(max(rule_of_thumb(table.n_individuals), k + 1), fine_tails=True)
            return cut(table, usual, tied, blocks), None
        if scheme is not None:
            raise ValueError("`scheme` says how to choose the bins, so it needs bins='auto'.")
        return cut(table, bins, tied, blocks), None


class Choice(NamedTuple):
    """The model to sample, and what was found on the way to it."""

    table: Table  # the leader's rows
    leader: Posterior
    starts: list[Floats]
    own: Binned  # on the user's own columns
    selection: BinSelection | None = None
    dependence: Check | None = None
    proposal: Proposal | None = None


def run(
    table: Table, plan: Plan, options: SamplerOptions, random_seed: Any, by: Hashable = None
) -> Record:
    """Fits any number of samples. The check comes before sampling, so one model is sampled."""
    # With a stream for each stage, the same bins give the same fit however they were chosen.
    choosing, checking, rng, verifying = streams(random_seed, 4)
    prior, show = plan.prior, options.progressbar
    rule: tuple[Hashable, ...] = ()
    if plan.labels_in_shares not in (None, True, False):
        raise ValueError(f"labels_in_shares must be True or False, not {plan.labels_in_shares!r}.")
    if table.label_names and table.class_sizes.sum() == table.row_counts[~table.blank].sum():
        raise ValueError(NOTHING_UNLABELLED)
    if plan.labels_in_shares is None and not table.sample_names and can_score(table):
        rule = verified_by(table, verifying)
    plan = plan._replace(labels_in_shares=bool(plan.labels_in_shares or rule))
    choice = _choose(table, plan, options, choosing, checking, rng)
    binned = choice.leader.binned
    options.require_room(binned.layout, plan.k)

    setup = replace(
        setup_of(table, choice.own, choice.leader, by), verified_by=rule, tests=plan.tests
    )
    model = model_of(choice.leader, setup)
    trace, states = sample_states(model, choice.starts, options, rng, choice.leader.fixed)
    fit = corrected(model, trace, states, rng, show)
    fit = replace(fit, selection=choice.selection, dependence=choice.dependence)
    fit = _with_margins(fit, table, choice.own, prior, rng)
    if not setup.scored:  # this check takes the columns to be independent
        fit = _with_shifts(fit, choice.own, rng)
    compared = None
    if setup.n_labelled and not setup.labels_in_shares and table.class_sizes.any():
        compared = Compared(choice.table, binned, fit.states().mean(axis=0), checking)
        fit = _with_moves(fit, compared)
    fit = replace(fit, one_trait=_is_one_trait(fit, choice.own, checking))
    rivals = []
    if len(binned.cells.fixed) and not setup.scored and not choice.leader.oriented:
        orders, chances = namings(binned.cells, spaced(fit.states(), N_STATES))
        fit = replace(fit, names_in_doubt=len(orders) > 1)
        rivals += [other_names(fit, orders, chances, rng)] if fit.names_in_doubt else []
    if plan.repair:
        found = Found(choice.own, prior, choice.proposal, compared)
        fit = widened(fit, [*rivals_of(fit, found, rng, show), *rivals], choice.proposal)
    return by_falling_share(fit)


def setup_of(table: Table, own: Binned, leader: Posterior, by: Hashable = None) -> Setup:
    binned = leader.binned
    return replace(
        Setup.of(table, own, by),
        partition=binned.partition,
        sizes=binned.sizes,
        extension=leader.extension,
        stated=binned.stated,
        needs_priors=binned.stated is not None and not fixes_shares(binned.cells, binned.k),
    )


def _choose(
    table: Table,
    plan: Plan,
    options: SamplerOptions,
    choosing: np.random.Generator,
    checking: np.random.Generator,
    rng: np.random.Generator,
) -> Choice:
    """The user's own columns if they pass the check; or else a score; or else a repair."""
    k, prior, show, in_shares = plan.k, plan.prior, options.progressbar, bool(plan.labels_in_shares)

    def by_score(own: Binned, *found: Any) -> Choice:
        rows, binned, concentrations = scored(table, k, prior, in_shares, plan.classifier, rng)
        binned = with_stated(binned, replace(prior, bins=None))
        if binned.stated is not None:
            concentrations = np.where(binned.stated > 0, binned.stated, concentrations)
        start = _taught(binned.cells, concentrations, 200)
        return Choice(rows, Posterior(binned, concentrations, start), [start], own, *found)

    if found := _plainly_needs_a_score(table, plan, checking):
        return by_score(*found)
    binned, selection = plan.cut(table, choosing, show)
    partition = binned.partition
    options.require_room(binned.layout, k)
    first, starts = search(binned, prior, rng)
    if plan.tests:
        first = oriented(first, plan.tests)
        starts = [first.start] if first.oriented else starts
    if len(partition.coordinates) == 1:
        return Choice(table, first, starts, binned)

    # Where the populations are the same in all samples, the pooled rows are one mixture of them.
    pooled = binned.cells.pool(first.start)
    check = check_fit(binned.pooled, pooled, checking)
    has_blocks = len(partition.coordinates) < len(table.columns)
    ours = plan.repair and partition.chosen and not has_blocks
    coarse = partition.is_cut and partition.size < k  # such bins can run classes together
    if ours and plan.may_score(table) and (coarse or not check.ok):
        return by_score(binned, selection, check)
    if check.ok or not ours:
        return Choice(table, first, starts, binned, selection, check)
    with progress("Allowing for dependent columns", show) as advance:
        proposal = propose(table, partition, pooled, check, prior, checking, advance)
    recut, effect = plan.binned(table, proposal.partition), proposal.effect
    leader, starts = search(recut, prior if effect is None else prior.flat, rng, proposal.state)
    if effect is not None:
        start = np.vstack([proposal.state[[0] * recut.layout.n_samples], proposal.state[1:]])
        starts = [effect.mode(recut, leader.concentrations, start, effect.start[0])[0]]
        leader = leader._replace(start=starts[0], extension=effect)
    leader = leader._replace(oriented=first.oriented)
    return Choice(table, leader, starts, binned, selection, check, proposal)


def _plainly_needs_a_score(
    table: Table, plan: Plan, rng: np.random.Generator
) -> tuple[Binned, None, Check | None] | None:
    """What is known of the user's own columns, if a glance shows that they will not serve."""
    k, asked = plan.k, plan.classifier is not None
    if asked and not can_score(table):
        raise ValueError(
            f"A `classifier` needs `labels` of two or more classes, with {FEWEST_LABELS} or more "
            "rows in each."
        )
    if asked and (plan.scheme or plan.tied or plan.blocks or plan.prior.columns):
        raise ValueError(
            "A `classifier` takes the place of `scheme`, `tied`, `blocks` and column priors."
        )
    if not asked and not (
        plan.automatic and not plan.scheme and len(table.label_names) == k and plan.may_score(table)
    ):
        return None
    bins = cut(table, _SHOWN_BINS if plan.automatic else plan.bins, plan.tied, plan.blocks)
    own = Binned.of(table, bins, k, bool(plan.labels_in_shares), bins.encode(table))
    if asked or not is_identified(bins.layout, k):
        return own, None, None
    if plan.repair and not plan.blocks:  # which spares a search for bins that would not be used
        cells = own.pooled.cells
        check = check_fit(own.pooled, _taught(cells, plan.prior.concentrations(cells, k), 20), rng)
        return (own, None, check) if check.excess > NARROW_FAILURE else None
    return None


def _taught(cells: Cells, concentrations: Floats, cycles: int) -> Floats:
    """The mode that the labelled rows lead to."""
    start = cells.layout.normalise(concentrations + cells.known_counts(concentrations.shape[1]))
    return climb(cells, start, concentrations, 1e-3, cycles).state


def from_trace(model: HistogramModel, trace: xr.DataTree, rng: np.random.Generator) -> Record:
    """The stages after sampling, for a model that the user has sampled. Nothing is repaired."""
    binned = model.binned
    fit = corrected(
        model, trace, states_of(model, trace, model.start, model.posterior.fixed), rng, True
    )
    if len(binned.partition.coordinates) > 1:
        dependence = check_fit(binned.pooled, binned.cells.pool(fit.states().mean(axis=0)), rng)
        fit = _with_shifts(replace(fit, dependence=dependence), binned, rng)
    return by_falling_share(fit)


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
    states = states.reshape(-1, *states.shape[2:])[:, : setup.layout.n_rows]
    theta, dims = states[:, : len(setup.sizes)].copy(), exact["theta"].dims
    cells = with_prior_as_rows(model.binned, model.concentrations) if setup.scored else model.cells
    shares, moved, unbiased = theta, states, None
    if _needs_correcting(setup):
        with progress("Correcting the draws", show) as advance:
            shares = corrected_draws(cells.informed, states, rng, advance)
        moved = normalised(setup.partition, following(setup, spaced(states, N_STATES), shares))
    if setup.extension is None and not setup.needs_priors and max(setup.layout.levels) > 2:
        unbiased = unbiased_state(cells.informed, states, rng.spawn(1)[0])
    groups = {name: trace[name].to_dataset() for name in _KEPT_GROUPS if name in trace}
    groups["corrected"] = xr.Dataset(
        {"theta_corrected": (dims, shares.reshape(1, -1, *exact["theta"].shape[2:]))},
        {"chain": [0], "draw": np.arange(len(shares))} | {dim: exact[dim] for dim in dims[2:]},
    )
    return Record(
        setup,
        xr.DataTree.from_dict({"posterior": exact, **groups}),
        {
            "posterior": Draws(theta.mean(axis=0), theta),
            "corrected": Draws(shares.mean(axis=0), shares, moved),
        },
        model.posterior,
        unbiased=unbiased,
    )


def _needs_correcting(setup: Setup) -> bool:
    """Not where the posterior is far from normal, nor where every prior is the user's own."""
    all_stated = setup.stated is not None and setup.stated[len(setup.sizes) :].all()
    return not (
        setup.extension or setup.needs_priors or (all_stated and np.ptp(setup.stated, axis=1).any())
    )  # type: ignore[arg-type]


def order_of(shares: Floats, stated: Floats | None) -> Ints:
    """By falling share, unless priors have given each population its place."""
    if stated is not None and np.ptp(stated, axis=1).any():
        return np.arange(len(shares))
    return np.argsort(-shares, kind="stable")


def by_falling_share(fit: Record) -> Record:
    if fit.setup.tests:
        return fit
    return fit.reordered(order_of(fit.setup.overall(fit.of_kind(None).estimate), fit.setup.stated))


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
    plain = plain / 3 if fit.setup.scored else plain  # which a few labelled rows must outweigh
    drawn, unbiased = draw_margins(table, fit.setup, fit.states(whole=True), own, plain, rng)
    moved = normalised(own, following(fit.setup, drawn, kinds["corrected"].shares))
    kinds["corrected"] = replace(kinds["corrected"], margins=moved)
    kinds["posterior"] = replace(kinds["posterior"], margins=drawn if recut else None)
    return replace(fit, kinds=kinds, margins=own, unbiased=unbiased)


def _is_one_trait(fit: Record, first: Binned, rng: np.random.Generator) -> bool:
    """Asked where columns are coarse or dependent, unless labels show that populations exist."""
    if fit.dependence is None or len(first.cells.fixed) or fit.setup.samples:
        return False
    doubted = not fit.dependence.ok or is_coarse(first.partition, first.k)
    return doubted and fits_one_trait(first, fit.own_state, not fit.dependence.ok, rng)


def _with_shifts(fit: Record, first: Binned, rng: np.random.Generator) -> Record:
    """Compares the fit's populations between the samples, on the user's own columns."""
    if not first.sample_names:
        return fit
    columns, strength = (
        tuple(first.partition.names),
        shift_strength(first.cells, fit.own_state, rng),
    )
    return replace(fit, shifts=Shifts(first.sample_names, first.populations, columns, strength))


def _with_moves(fit: Record, compared: Compared) -> Record:
    """Compares each sample with the labelled rows too."""
    setup = fit.setup
    columns = (*setup.categories, TOGETHER)
    strength = compared.strength(columns[:-1], fit.kinds["posterior"].shares.var(axis=0))
    if fit.shifts is not None:  # a block's strength goes to all columns together
        places = [columns.index(c) if c in columns else -1 for c in fit.shifts.columns]
        np.maximum.at(strength.T, places, fit.shifts.strength.T)
    shifts = Shifts(setup.samples or (NEW_ROWS,), setup.populations, columns, strength, True)
    return replace(fit, shifts=shifts)
