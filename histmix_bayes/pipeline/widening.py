"""The sensitivity range of the whole state: the leader's draws, and those of its rivals."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from histmix_bayes.binning.binned import Binned, distinct_cells
from histmix_bayes.binning.partition import Partition
from histmix_bayes.binning.stated import FIXED
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.progress import progress
from histmix_bayes.reference.moves import Compared
from histmix_bayes.repair.blocks import closest_pair
from histmix_bayes.repair.disagreement import Disagreement
from histmix_bayes.repair.effects import random_effects
from histmix_bayes.repair.gaps import gaps_as_values
from histmix_bayes.repair.propose import FIRST_FIT, Proposal
from histmix_bayes.repair.ranges import Rivals, enclosing, enclosing_shares
from histmix_bayes.repair.result import FAINT, Repair, Role
from histmix_bayes.repair.shifts import samples_alone, small_shifts
from histmix_bayes.results.draws import Draws, following, normalised
from histmix_bayes.results.record import Record

_LIKELY = 0.6  # a shift so likely may be too large for its quadratic approximation
_MATTERS = 1.1  # times the leader's interval; less is within the error of a range's own draws


class Found(NamedTuple):
    """What the pipeline has at hand, beside the fit."""

    first: Binned  # the rows on the user's own bins
    prior: Prior
    proposal: Proposal | None
    compared: Compared | None


def rivals_of(fit: Record, found: Found, rng: np.random.Generator, show: bool) -> Iterator[Rivals]:
    """Those that a failed check calls for, and those that none rules out if they would matter."""
    assert fit.posterior is not None
    (first, prior, proposal, compared), binned = found, fit.posterior.binned
    own, centre = fit.kinds["corrected"].shares, fit.mean_state(whole=True)
    shifted = np.arange(0) if fit.shifts is None else fit.shifts.shifted
    if fit.setup.scored or len(first.partition.coordinates) == 1:
        if len(shifted) and compared is not None:
            yield compared.rivals(own, shifted, rng)
        return
    if proposal is not None:
        cells, cell_of = distinct_cells(proposal.partition, proposal.rows)
        members = fit.setup.members(cells, centre)[cell_of]
        yield from Disagreement(proposal, binned, members).rivals(own, rng)

    plain, state = prior.concentrations(first.cells, first.k), centre[: binned.layout.n_rows]
    unseen = [gaps_as_values(first, plain, fit.own_state, own, proposal is None, rng)]
    if proposal is not None or fit.dependence is None or fit.dependence.ok:  # else the user's model
        unseen.append(random_effects(first, prior, fit.own_state, own, _groups(fit, first), rng))
    if fit.dependence is not None and not fit.dependence.testable:
        unseen.append(closest_pair(first, prior, fit.own_state, own, rng))
    if fit.setup.samples or compared is not None:
        small, chances = small_shifts(binned.cells, state, own, compared is not None, rng)
        likely = np.flatnonzero((chances > _LIKELY) & _matters(small.shares, own))
        unseen, shifted = [*unseen, small], np.union1d(shifted, likely)
    if len(shifted):
        with progress("Fitting samples on their own", show) as advance:
            yield samples_alone(binned.cells, state, own, shifted, prior, rng, advance)
    yield from (rivals for rivals in unseen if rivals and _matters(rivals.shares, own).any())


def other_names(fit: Record, orders: Ints, chances: Floats, rng: np.random.Generator) -> Rivals:
    """These orders of the populations, each in its part of the draws."""
    own = fit.kinds["corrected"]
    taken = orders[rng.choice(len(orders), len(own.shares), p=chances), None]

    def renamed(_: Floats, partition: Partition) -> Floats:
        states = own.states if partition is fit.setup.partition else own.margins
        assert states is not None
        return np.take_along_axis(states[:, len(own.estimate) :], taken[: len(states)], 2)

    swapped = {f"names swapped ({n})": own.estimate[:, o] for n, o in enumerate(orders[1:], 1)}
    return Rivals(swapped, [1.0] * len(swapped), np.take_along_axis(own.shares, taken, 2), renamed)


def widened(fit: Record, every: list[Rivals], proposal: Proposal | None) -> Record:
    """Adds the range. Its draws come from the rivals in turn, and its tails enclose each one's."""
    if not every:
        return fit
    setup, own = fit.setup, fit.kinds["corrected"]

    shares = _spanning([rivals.shares for rivals in every], own.shares, enclosing_shares)

    def whole(states: Floats | None, partition: Partition | None) -> Floats | None:
        if states is None or partition is None:
            return None
        n = len(setup.sizes)
        each = [r.bins(following(setup, states, r.shares)[:, n:], partition) for r in every]
        bins = _spanning(each, states[:, n:], enclosing)
        return normalised(partition, np.hstack([shares[: len(bins)], bins]))

    states, margins = whole(own.states, setup.partition), whole(own.margins, fit.margins)
    leading = FIRST_FIT if proposal is None else proposal.leading
    candidates = {leading: own.estimate} | {n: s for r in every for n, s in r.candidates.items()}
    roles: list[Role] = ["range" if w > FAINT else "" for r in every for w in r.weights]
    repair = Repair(
        tuple(candidates),
        ("vote", *roles),
        setup.overall(np.array(list(candidates.values()))),
        leading,
        setup.overall(own.estimate),
        setup.overall(shares),
        setup.populations,
        *(() if proposal is None else (proposal.one_more, proposal.other_columns)),
    )
    if proposal is not None:
        fit.idata.attrs["candidate"] = leading
    kinds = {**fit.kinds, "sensitivity": Draws(own.estimate, shares, states, margins)}
    return replace(fit, kinds=kinds, repair=repair)  # type: ignore[arg-type]


def _groups(fit: Record, first: Binned) -> Ints | None:
    """Fifths of one sample's rows, along the direction in which covariates move its shares most."""
    coefficients = fit.kinds["posterior"].coefficients
    if coefficients is None or fit.setup.samples or first.stated is not None:
        return None
    slopes, rows = coefficients.mean(axis=0)[1:], first.rows
    logits = rows.covariates @ (slopes - slopes.mean(axis=1, keepdims=True))
    main = logits @ np.linalg.eigh(logits.T @ logits)[1][:, -1]
    live = main[rows.counts * (rows.labels < 0) > 0]
    starts = np.unique(np.quantile(live, [0, 0.2, 0.4, 0.6, 0.8], method="higher"))
    return np.searchsorted(starts[1:], main, side="right").astype(np.int16)


def _spanning(
    draws: list[Floats], leader: Floats, enclose: Callable[[Floats, Floats], Floats]
) -> Floats:
    places = np.arange(len(leader))
    pooled = np.array(draws)[places % len(draws), places]
    spanning = reduce(enclose, [*draws, leader] if len(draws) > 1 else [leader], pooled)
    fixed = (leader.std(axis=0) < 10 / np.sqrt(FIXED)) & (leader > 0).all(axis=0)
    return np.where(fixed, leader, spanning)


def _matters(rival: Floats, own: Floats) -> np.ndarray:
    """For each sample, whether the rival widens the interval of some share."""
    lower, upper = np.quantile([rival, own], [0.025, 0.975], axis=1)
    spans, widths = upper.max(axis=0) - lower.min(axis=0), upper[1] - lower[1]
    return (spans > _MATTERS * widths + 1e-9).any(axis=1)
