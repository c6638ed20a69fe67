"""The sensitivity range: the average of the fitted model and its alternatives."""

from dataclasses import replace
from typing import Any

import numpy as np

from histmix_bayes.binning.constants import FIXED_CONCENTRATION
from histmix_bayes.binning.partition import Partition
from histmix_bayes.fisher.correction import project_to_simplex
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.results.draws import Draws, following, normalised
from histmix_bayes.results.record import Record
from histmix_bayes.sensitivity.constants import LEAST_WEIGHT, NEGLIGIBLE_WIDENING
from histmix_bayes.sensitivity.ranges import Alternative, averaged, enclosing, enclosing_shares
from histmix_bayes.sensitivity.repair import RepairedModel
from histmix_bayes.sensitivity.result import FIRST_FIT, Repair, Role


def widened(
    fit: Record, models: list[Alternative], repaired: RepairedModel | None, rng: np.random.Generator
) -> Record:
    """With the range: the average over the models, plus the misclassification of a repaired fit.

    It is left out if it would change next to nothing: no share's interval, no bin's that an
    alternative model has drawn, and no effect.
    """
    if not models and repaired is None:
        return fit
    assert fit.definition is not None
    setup, fitted, binned = fit.setup, fit.kinds["corrected"], fit.definition.binned
    weights, n_samples = [model.weight for model in models], len(setup.sizes)
    mixed = shares = averaged(fitted.shares, weights, [model.shares for model in models])
    if repaired is not None:
        unlabelled, errors = binned.cells.sizes / binned.sizes, repaired.misclassification
        transfers = errors.transfers(len(shares), rng)
        theta = setup.overall(fitted.estimate) + 1e-12
        shares = errors.moved_shares(
            shares, transfers, unlabelled[:, None] * fitted.estimate / theta
        )
        theta /= setup.overall(unlabelled)
    shares = _unless_fixed(enclosing_shares(shares, fitted.shares), fitted.shares)

    def with_histograms(states: Floats | None, partition: Partition | None) -> Floats | None:
        if states is None or partition is None:
            return None
        drawn = [model.histograms.get(partition.coordinates) for model in models]
        moved = following(setup, states, mixed)
        moved[:, n_samples:] = averaged(moved[:, n_samples:], weights, drawn)
        if repaired is not None:
            moved[:, n_samples:] = errors.moved_histograms(
                moved[:, n_samples:], theta, transfers, partition
            )
        moved = _unless_fixed(enclosing(normalised(partition, moved), states), states)
        moved[:, :n_samples] = shares[: len(moved)]
        return normalised(partition, moved)

    matters = repaired is not None or any(model.coefficients is not None for model in models)
    matters = matters or _widens(shares, fitted.shares)
    if not matters and not any(model.histograms for model in models):
        return fit
    states = with_histograms(fitted.states, setup.partition)
    if not matters and not _widens(states, fitted.states):
        return fit
    ranges = Draws(fitted.estimate, shares, states, with_histograms(fitted.margins, fit.margins))
    if fitted.markov is not None and repaired is not None:
        # Misplaced rows also add or hide moves, so their rate has a log-normal error.
        rates = rng.lognormal(0, errors.weight, len(shares))
        chain = fitted.markov.following(fitted.shares[:, 0], shares[:, 0], rates)
        ranges = replace(ranges, markov=chain)
    if repaired is not None:
        fit.idata.attrs["candidate"] = repaired.name
    repair = _described(fit, ranges, models, repaired)
    return replace(fit, kinds={**fit.kinds, "sensitivity": ranges}, repair=repair)


def _described(
    fit: Record, ranges: Draws, models: list[Alternative], repaired: RepairedModel | None
) -> Repair:
    """The list of what the range was made from, with the fitted model first."""
    overall, estimate = fit.setup.overall, fit.setup.overall(ranges.estimate)
    total = sum(model.weight for model in models)
    leading = FIRST_FIT if repaired is None else repaired.name
    listed = {leading: (estimate, max(1 - total, 0))}
    listed |= {m.name: (overall(m.shares.mean(axis=0)), m.weight / max(total, 1)) for m in models}
    found: dict[str, Any] = {}
    if repaired is not None:
        errors = repaired.misclassification
        for name, difference in repaired.differences.items():
            listed[name] = project_to_simplex(estimate + difference), np.nan
        found = {
            "replaced": repaired.replaced,
            "one_more": repaired.one_more,
            "other_columns": repaired.other_columns,
            "disputed": errors.disputed.mean(axis=0),
            "dependence_weight": errors.weight,
        }
    shares, weights = map(np.array, zip(*listed.values(), strict=True))
    roles: list[Role] = ["" if weight < LEAST_WEIGHT else "range" for weight in weights[1:]]
    draws, populations = overall(ranges.shares), fit.setup.populations
    return Repair(
        tuple(listed),
        ("vote", *roles),
        shares,
        leading,
        estimate,
        draws,
        populations,
        weights=weights,
        departures=tuple(str(model.departure) for model in models),
        reselected=repaired is not None,
        **found,
    )


def _unless_fixed(ranges: Floats, fitted: Floats) -> Floats:
    """A value that the user fixed is taken as exact in every model."""
    fixed = (fitted.std(axis=0) < 10 / np.sqrt(FIXED_CONCENTRATION)) & (fitted > 0).all(axis=0)
    return np.where(fixed, fitted, ranges)


def _widens(ranges: Any, fitted: Any) -> bool:
    """Whether any entry's 95% interval is more than negligibly wider."""
    wide, narrow = (
        np.ptp(np.quantile(d, [0.025, 0.975], axis=0), axis=0) for d in (ranges, fitted)
    )
    return bool((wide > NEGLIGIBLE_WIDENING * narrow + 1e-9).any())
