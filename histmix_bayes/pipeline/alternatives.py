"""The alternative models of a sensitivity range. Each function gives those of one departure."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from histmix_bayes.checks.direct_effects import DirectEffects
from histmix_bayes.checks.naming import NamesInDoubt
from histmix_bayes.checks.shifts import Shifts
from histmix_bayes.fisher.correction import project_to_simplex
from histmix_bayes.goodness_of_fit.covariates import without_columns
from histmix_bayes.goodness_of_fit.independence import is_saturated
from histmix_bayes.model.labels.logit import LogitShares
from histmix_bayes.pipeline.analysis import Analysis
from histmix_bayes.pipeline.covariates import with_ranges_of_effects
from histmix_bayes.pipeline.sensitivity_range import widened
from histmix_bayes.progress import progress
from histmix_bayes.reference.moves import moved_classes
from histmix_bayes.reference.names import namings
from histmix_bayes.results.constants import N_STATES
from histmix_bayes.results.record import Record
from histmix_bayes.sensitivity.blocks import closest_pair
from histmix_bayes.sensitivity.effects import hides_an_effect, random_effects
from histmix_bayes.sensitivity.missing import informative_missingness
from histmix_bayes.sensitivity.ranges import Alternative, Departure
from histmix_bayes.sensitivity.shifts import samples_alone, small_shifts

type Alternatives = Iterator[Alternative | None]


def _moved_classes(analysis: Analysis) -> Alternatives:
    """Classes that have moved since they were labelled, where only labels tell them apart.

    With no more bins than classes, a class's rates are taken to hold, as a test's accuracy is.
    """
    fit, cells = analysis.fit, analysis.model.binned.cells
    differences = analysis.evidence.differences
    if not _assumes_independence(fit) and differences and cells.layout.levels[0] > analysis.plan.k:
        shares, rng = fit.kinds["corrected"].shares, analysis.streams.draws.spawn(1)[0]
        yield moved_classes(cells.informed, fit.mean_state(), shares, differences, rng)


def _informative_missingness(analysis: Analysis) -> Alternatives:
    """Values that are missing because of what they would have been."""
    fit, original, repaired = analysis.fit, analysis.original, analysis.repaired is not None
    if _assumes_independence(fit):
        prior = analysis.plan.prior.concentrations(original.cells, original.k)
        shares, rng = fit.kinds["corrected"].shares, analysis.streams.draws
        yield informative_missingness(original, prior, fit.original_state, shares, repaired, rng)


def _hidden_dependence(analysis: Analysis) -> Alternatives:
    """Dependence among coarse columns, of which the check sees little or nothing."""
    fit, original, repaired = analysis.fit, analysis.original, analysis.repaired is not None
    if not _assumes_independence(fit):
        return
    partition, k, rng = original.partition, original.k, analysis.streams.draws
    if repaired or (fit.dependence and fit.dependence.ok):  # or else the user chose the model
        yield random_effects(original, analysis.plan.prior, fit.original_state, rng)
    unchecked = is_saturated(partition.layout, k) and original.labels is None
    if unchecked or (repaired and hides_an_effect(partition, k)):
        yield closest_pair(original, fit.original_state, rng)


def _shifted_samples(analysis: Analysis) -> Alternatives:
    """Small shifts of the populations; and for large ones, each sample fitted alone."""
    fit, cells, rng = analysis.fit, analysis.model.binned.cells, analysis.streams.draws
    if not _assumes_independence(fit) or (shifts := fit.finding(Shifts)) is None:
        return
    shares, state = fit.kinds["corrected"].shares, fit.mean_state()
    small, chances = small_shifts(cells, state, shares, shifts.reference, rng)
    yield small
    chances[shifts.shifted] = 1
    if chances.any():
        with progress("Fitting samples on their own", analysis.options.progressbar) as advance:
            yield samples_alone(cells, state, shares, chances, analysis.plan.prior, rng, advance)


def _swapped_names(analysis: Analysis) -> Alternatives:
    """The fit itself, with its populations in each other order that the labels leave open."""
    fit, draws = analysis.fit, analysis.fit.kinds["corrected"]
    if fit.finding(NamesInDoubt) is None:
        return
    orders, chances = namings(analysis.model.binned.cells, fit.states(most=N_STATES))
    states = {fit.setup.partition: draws.states, fit.margins: draws.margins}
    bins = slice(len(fit.setup.sizes), None)
    for number, (order, chance) in enumerate(zip(orders[1:], chances[1:], strict=True), 1):
        histograms = {
            p.coordinates: s[:, bins, order] for p, s in states.items() if p and s is not None
        }
        shares = draws.shares[..., order]
        yield Alternative(Departure.SWAPPED_NAMES, chance, shares, histograms, detail=str(number))


def _direct_effects(analysis: Analysis) -> Alternatives:
    """The fit without the columns that a covariate moves, if the others identify the shares."""
    model, found = analysis.model, analysis.fit.finding(DirectEffects)
    if found is None or (fewer := without_columns(model.binned, found.effects)) is None:
        return
    logit = getattr(model.label_model, "within", model.label_model)
    assert isinstance(logit, LogitShares)
    modes = (logit.mode(rows, model.concentrations, model.start) for rows in (model.binned, fewer))
    parameters, layout = np.array([np.vstack(mode[:2]) for mode in modes]), model.binned.layout
    before, after = logit.shares(model, parameters)
    logs = np.hstack([np.log(parameters[:, : layout.n_samples]), parameters[:, layout.n_rows :]])
    moved = project_to_simplex(analysis.fit.kinds["corrected"].shares + after - before)
    yield Alternative(Departure.DIRECT_EFFECTS, 1.0, moved, coefficients=logs[1] - logs[0])


ALTERNATIVES: tuple[Callable[[Analysis], Alternatives], ...] = (
    _moved_classes,
    _informative_missingness,
    _hidden_dependence,
    _shifted_samples,
    _swapped_names,
    _direct_effects,
)


def average_alternatives(analysis: Analysis) -> Analysis:
    """The stage that adds the sensitivity range, unless `repair=False`."""
    if not analysis.plan.repair or analysis.many_and_small:
        return analysis
    models = [model for family in ALTERNATIVES for model in family(analysis) if model]
    fit = widened(analysis.fit, models, analysis.repaired, analysis.streams.draws)
    return replace(analysis, fit=with_ranges_of_effects(fit, analysis.original, models))


def _assumes_independence(fit: Record) -> bool:
    return not fit.setup.scored and fit.dependence is not None
