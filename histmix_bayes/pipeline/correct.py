"""From the exact posterior's draws to the corrected ones.

The label model says what is estimated and where the correction starts, and the design of the rows
gives the variance. docs/method/correction.md explains each step.
"""

from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.random import Generator

from histmix_bayes.fisher.constants import VAGUE_SLOPE
from histmix_bayes.fisher.correction import one_step_draws, project_to_simplex, unbiased_state
from histmix_bayes.fisher.functionals import Expansion
from histmix_bayes.fisher.sandwich import Sandwich
from histmix_bayes.fisher.small_samples import allow_for_overlap, allow_for_small_counts
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.base import Model
from histmix_bayes.model.learned_prior import learns
from histmix_bayes.model.sampling import parameters_of
from histmix_bayes.pipeline.analysis import Analysis
from histmix_bayes.pipeline.designs import SamplingDesign, design_of, sandwich_of
from histmix_bayes.pipeline.sequences import sequence_draws
from histmix_bayes.progress import progress
from histmix_bayes.results.constants import LABEL_DRAWS, N_STATES
from histmix_bayes.results.draws import (
    Draws,
    draw_margins,
    following,
    normalised,
    spaced,
    with_jeffreys_prior,
    with_student_tails,
)
from histmix_bayes.results.record import Record
from histmix_bayes.results.setup import Setup

_CHUNK = 200  # bins, so that a wide table's draws are not copied all at once


def correct_draws(analysis: Analysis) -> Analysis:
    """The stage that adds the corrected draws."""
    rng, show = analysis.streams.draws, analysis.options.progressbar
    fit = corrected(analysis.fit, rng, show, one_step=not analysis.many_and_small)
    return replace(analysis, fit=fit)


def corrected(fit: Record, rng: Generator, show: bool, one_step: bool = True) -> Record:
    """The fit with its corrected draws, made from the exact ones. `one_step` allows that step."""
    if fit.setup.label_model.independent:
        fit = _of_independent_rows(fit, rng, show, one_step)
    else:
        fit = replace(fit, kinds=sequence_draws(fit, rng))
    fit.idata["corrected"] = corrected_group(fit, fit.kinds["corrected"].shares)
    return fit


def _of_independent_rows(fit: Record, rng: Generator, show: bool, one_step: bool) -> Record:
    assert fit.definition is not None
    model, setup, shares = fit.definition, fit.setup, fit.kinds["posterior"].shares
    label_model, design, layout = model.label_model, design_of(model), setup.layout
    parameters = parameters_of(model, fit.idata).reshape(len(shares), -1, model.binned.k)
    expansion = label_model.expansion(model, parameters, rng)
    exact = np.hstack([shares, label_model.coefficients(model, parameters)])
    states = _with_shares(parameters[:, : layout.n_rows], shares)

    posterior = _draws_of(exact, layout.n_samples)
    if one_step and needs_correcting(setup) and design.one_step:
        sandwich = sandwich_of(model.binned, expansion.parameters, rng)
        with progress("Correcting the draws", show) as advance:
            values, independent = one_step_draws(design, expansion, rng, advance)
        values = sandwich.widened_shares(values, exact, model.binned.sizes, independent)
        _allow_for_small_samples(values, exact, states, design, expansion, rng)
        draws = _draws_of(values, layout.n_samples, design.freedom(expansion, rng))
        draws = replace(draws, states=_histograms(fit, states, draws.shares, sandwich, rng))
    elif design.ignorable:
        draws = replace(posterior, states=states)
    else:
        values = design.adjusted(exact, expansion, rng)
        values[:, : layout.n_samples] = project_to_simplex(values[:, : layout.n_samples])
        draws = _draws_of(values, layout.n_samples, design.freedom(expansion, rng))
        draws = replace(draws, states=_histograms(fit, states, draws.shares, None, rng))

    unbiased = None  # for a ROC curve's area, which yes/no tests lack
    scoring = one_step and label_model.full_likelihood and label_model.one_step
    if scoring and not setup.needs_priors and max(layout.levels) > 2:
        unbiased = _without_default_prior(model, design, states, expansion, rng)
    return replace(fit, kinds={"posterior": posterior, "corrected": draws}, unbiased=unbiased)


def _without_default_prior(
    model: Model, design: SamplingDesign, states: Floats, expansion: Expansion, rng: Generator
) -> Floats | None:
    """A (rows, k) state: one scoring step from the posterior mean, or else the nearest maximum."""
    if model.emission_model.one_step:
        return unbiased_state(design.cells, states, expansion.pseudo_counts, rng.spawn(1)[0])
    if model.binned.user_prior is not None:  # which a maximum of the likelihood would drop too
        return None
    return model.emission_model.maximum(model, states.mean(axis=0)).parameters[: states.shape[1]]


def needs_correcting(setup: Setup) -> bool:
    """Whether the one-step correction applies.

    It does not where the posterior is far from normal, as when only the user's priors identify the
    shares, nor where the user has given every bin's prior.
    """
    applies = setup.label_model.one_step and setup.emission_model.one_step
    if (user_prior := setup.user_prior) is not None and np.ptp(user_prior, axis=1).any():
        return applies and not (setup.needs_priors or user_prior[len(setup.sizes) :].all())
    return applies


def add_original_histograms(analysis: Analysis) -> Analysis:
    """Adds histograms on the user's own bins, if the model has others, or has learned its prior.

    A learned prior has seen the rows, so its own intervals for the bins would be too narrow.
    """
    fit, original, prior = analysis.fit, analysis.original, analysis.plan.prior
    setup, partition, rng = fit.setup, original.partition, analysis.streams.draws
    recut = setup.partition.coordinates != partition.coordinates
    if not recut and not learns(prior, original.cells):
        return analysis
    concentrations = prior.concentrations(original.cells, original.k)
    if setup.scored:  # a few labelled rows must outweigh the prior
        concentrations = concentrations / 3
    states, kinds = fit.states(True, LABEL_DRAWS), {**fit.kinds}
    drawn, unbiased = draw_margins(analysis.table, setup, states, partition, concentrations, rng)
    moved = following(setup, drawn, kinds["corrected"].shares, original.design_effect)
    moved = normalised(partition, moved)
    if not setup.scored:
        moved = with_jeffreys_prior(moved, original.cells, concentrations, rng)
    kinds["corrected"] = replace(kinds["corrected"], margins=moved)
    kinds["posterior"] = replace(kinds["posterior"], margins=drawn if recut else None)
    return replace(analysis, fit=replace(fit, kinds=kinds, margins=partition, unbiased=unbiased))


def _with_shares(states: Floats, shares: Floats) -> Floats:
    """(m, rows, k) states with the reported shares as their weights. They are seldom copied."""
    if np.array_equal(states[:, : shares.shape[1]], shares):
        return states
    return np.hstack([shares, states[:, shares.shape[1] :]])


def _allow_for_small_samples(
    values: Floats,
    exact: Floats,
    states: Floats,
    design: SamplingDesign,
    expansion: Expansion,
    rng: Generator,
) -> None:
    """Changes the one-step (draws, samples + coefficients, k) `values` in place."""
    n_samples = design.cells.layout.n_samples
    shares = allow_for_overlap(values[:, :n_samples], design.cells, states.mean(axis=0))
    values[:, :n_samples] = allow_for_small_counts(shares, design.cells, rng)
    if exact[:, 2 * n_samples :].std(axis=0).max(initial=0) > VAGUE_SLOPE:
        unstepped = np.resize(design.adjusted(exact, expansion, rng), values.shape)
        values[:, n_samples:] = unstepped[:, n_samples:]


def _draws_of(values: Floats, n_samples: int, freedom: Floats | None = None) -> Draws:
    """From (m, samples + coefficients, k) values, with Student's tails of any `freedom`."""
    shares = values[:, :n_samples]
    draws = Draws(shares.mean(axis=0), shares)
    if freedom is not None:
        values = with_student_tails(values, np.diag(freedom))
        draws = replace(draws, shares=project_to_simplex(values[:, :n_samples]))
        if n_samples > 1:
            draws = replace(draws, normal=shares, freedom=freedom[:n_samples, :n_samples])
    coefficients = values[:, n_samples:]
    return replace(draws, coefficients=coefficients if coefficients.size else None)


def _histograms(
    fit: Record, exact: Floats, shares: Floats, sandwich: Sandwich | None, rng: Generator
) -> Floats:
    """`exact` states that follow these corrected shares, with at least the sandwich variance."""
    assert fit.definition is not None
    binned = fit.definition.binned
    states = following(fit.setup, spaced(exact, N_STATES), shares, binned.design_effect)
    if sandwich is not None:  # as square roots, which keeps the histograms positive
        for first in range(shares.shape[1], states.shape[1], _CHUNK):
            roots = np.sqrt(states[:, (bins := slice(first, first + _CHUNK))])
            independent = roots / np.sqrt(binned.design_effect)
            states[:, bins] = sandwich.widened(roots, np.sqrt(exact[:, bins]), independent) ** 2
    states = normalised(binned.partition, states)
    return with_jeffreys_prior(states, binned.cells, fit.definition.concentrations, rng)


def corrected_group(fit: Record, shares: Floats) -> xr.Dataset:
    """ArviZ's group of the corrected shares, as one chain with the dimensions of `theta`."""
    theta = fit.idata["posterior"].dataset["theta"]
    coords = {dim: theta[dim] for dim in theta.dims[2:]}
    return xr.Dataset(
        {"theta_corrected": (theta.dims, shares.reshape(1, -1, *theta.shape[2:]))},
        {"chain": [0], "draw": np.arange(len(shares))} | coords,
    )
