"""The sensitivity range of the whole state: what is added when a check has failed."""

from dataclasses import replace

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Partition
from histmix_bayes.efficiency.correction import project_to_simplex
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.progress import progress
from histmix_bayes.reference.moves import Compared
from histmix_bayes.repair.propose import Proposal
from histmix_bayes.repair.ranges import (
    Disagreement,
    enclosing,
    enclosing_shares,
    with_own_histograms,
)
from histmix_bayes.repair.result import Repair
from histmix_bayes.results.draws import Draws, following, normalised
from histmix_bayes.results.record import Record


def widened(
    fit: Record,
    binned: Binned,
    proposal: Proposal | None,
    compared: Compared | None,
    prior: Prior,
    rng: np.random.Generator,
    show: bool,
) -> Record:
    """Spans the repair's candidates, and what shifted samples say on their own."""
    setup, own = fit.setup, fit.kinds["corrected"]
    shifted = np.arange(0) if fit.shifts is None else fit.shifts.shifted
    if proposal is None and not len(shifted):
        return fit
    assert own.states is not None
    centre, shares, repair, others = own.states.mean(axis=0), own.shares, None, None
    if len(shifted) and setup.scored and compared is not None:
        shares = compared.widened(shares, shifted, rng)
    elif len(shifted):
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


def with_other_names(
    fit: Record, orders: Ints, chances: Floats, rng: np.random.Generator
) -> Record:
    """Spans these orders of the populations, each in its part of the draws."""
    own = fit.of_kind(None)
    taken = orders[rng.choice(len(orders), len(own.shares), p=chances), None]

    def renamed(draws: Floats | None) -> Floats | None:
        return None if draws is None else np.take_along_axis(draws, taken[: len(draws)], 2)

    shares = enclosing_shares(
        np.take_along_axis(own.shares, taken, 2), fit.kinds["corrected"].shares
    )
    ranges = Draws(own.estimate, shares, renamed(own.states), renamed(own.margins))
    repair = fit.repair and replace(fit.repair, draws=fit.setup.overall(shares))
    return replace(fit, kinds={**fit.kinds, "sensitivity": ranges}, repair=repair)
