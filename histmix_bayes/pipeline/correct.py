"""From the sampler's states to a record of exact and corrected draws."""

from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from histmix_bayes.binning.binned import Binned
from histmix_bayes.fisher.correction import (
    allowing,
    one_step_draws,
    project_to_simplex,
    unbiased_state,
)
from histmix_bayes.fisher.sandwich import Sandwich
from histmix_bayes.fisher.shrinkage import learns
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.base import Model
from histmix_bayes.model.labels.cut import CutShares, refitted
from histmix_bayes.model.sampling import parameters_of
from histmix_bayes.pipeline.analysis import Analysis
from histmix_bayes.pipeline.rowwise import corrected_values, shares_and_coefficients
from histmix_bayes.progress import progress
from histmix_bayes.reference.crossfit import with_prior_as_rows
from histmix_bayes.reference.score import score_of
from histmix_bayes.reference.subsample import is_poststratified, poststratified_draws
from histmix_bayes.results.draws import (
    LABEL_DRAWS,
    N_STATES,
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

_VAGUE = 0.5  # a slope with a larger standard deviation, as under separation, is far from normal


def correct_draws(analysis: Analysis) -> Analysis:
    """The stage that adds the corrected draws."""
    fit = corrected(analysis.fit, analysis.streams.draws, analysis.options.progressbar)
    return replace(analysis, fit=fit)


def corrected(fit: Record, rng: np.random.Generator, show: bool) -> Record:
    """With the corrected draws, made from the exact ones."""
    assert fit.definition is not None
    model, setup, exact, drawn = (
        fit.definition,
        fit.setup,
        fit.idata["posterior"].to_dataset(),
        fit.kinds["posterior"],
    )
    whole = parameters_of(model, fit.idata).reshape(len(drawn.shares), -1, model.binned.k)
    theta, dims, is_cut = (
        drawn.shares,
        exact["theta"].dims,
        isinstance(model.label_model, CutShares),
    )
    states = whole[:, : setup.layout.n_rows]
    if setup.covariates is not None:  # whose states hold the baseline in place of the shares
        states = np.hstack([theta, states[:, len(setup.sizes) :]])
    cells, binned = informing(model.binned, model), model.binned
    if setup.covariates is not None:
        logs = np.hstack([np.log(whole[:, : len(setup.sizes)]), whole[:, setup.layout.n_rows :]])
        drawn = replace(drawn, coefficients=logs)
    own, correcting = replace(drawn, states=states), needs_correcting(setup)
    if correcting and is_poststratified(binned) and not (setup.design or setup.covariates):
        shares, correcting = poststratified_draws(binned, theta), False
        own = Draws(shares.mean(axis=0), shares)
    elif correcting:
        if is_cut:
            whole = refitted(binned.cells, model.concentrations, whole, rng)
        sandwich = sandwich_of(binned, whole, rng)
        if setup.design or setup.covariates:
            own = _by_rows(binned, cells, whole, own, sandwich, rng)
        else:
            with progress("Correcting the draws", show) as advance:
                shares = one_step_draws(cells, whole, rng, advance)
            shares = sandwich.widened_shares(shares, theta, binned.sizes)
            shares = allowing(shares, cells, states.mean(axis=0), rng)
            own = Draws(shares.mean(axis=0), shares)
    elif setup.design:
        own = _by_rows(binned, cells, whole, own, None, rng)
    if own.states is None:
        moved = following(setup, spaced(states, N_STATES), own.shares, binned.design_effect)
        if correcting:  # as square roots, which keeps the histograms positive
            bins = slice(len(setup.sizes), None)
            roots, exact_roots = np.sqrt(moved[:, bins]), np.sqrt(states[:, bins])
            independent = roots / np.sqrt(binned.design_effect)
            moved[:, bins] = sandwich.widened(roots, exact_roots, independent) ** 2
        moved = normalised(setup.partition, moved)
        prior = model.concentrations
        own = replace(own, states=with_jeffreys_prior(moved, binned.cells, prior, rng))
    shares, unbiased = own.shares, None
    plain = model.emission_model.one_step and not setup.needs_priors and not is_cut
    if plain and max(setup.layout.levels) > 2:
        unbiased = unbiased_state(cells, states, rng.spawn(1)[0])
    fit.idata["corrected"] = xr.Dataset(
        {"theta_corrected": (dims, shares.reshape(1, -1, *exact["theta"].shape[2:]))},
        {"chain": [0], "draw": np.arange(len(shares))} | {dim: exact[dim] for dim in dims[2:]},
    )
    return replace(fit, kinds={"posterior": drawn, "corrected": own}, unbiased=unbiased)


def informing(binned: Binned, fitted: Model) -> Cells:
    """The cells with priors that the correction must not undo as known rows."""
    cells = binned.cells
    if score_of(fitted.binned.partition):
        known = with_prior_as_rows(fitted.binned, fitted.concentrations).known_counts(binned.k)
        cells = replace(cells, known=np.vstack([known, cells.known_counts(binned.k)[len(known) :]]))
    return cells.informed


def sandwich_of(binned: Binned, whole: Floats, rng: np.random.Generator) -> Sandwich:
    """From whole (draws, rows, k) states. Rows that have covariates cannot be merged into cells."""
    if binned.covariates is None:
        return Sandwich.of(binned.cells, whole, rng)
    rows = binned.rows
    counts = rows.counts * (rows.labels < 0)
    cells = replace(binned.cells, codes=binned.codes, counts=counts, samples=rows.samples)
    return Sandwich.of(cells, whole, rng, rows.covariates)


def _by_rows(
    binned: Binned,
    cells: Cells,
    whole: Floats,
    exact: Draws,
    sandwich: Sandwich | None,
    rng: np.random.Generator,
) -> Draws:
    """The shares and coefficients. With no `sandwich`, they get only what the design adds."""
    assert exact.states is not None
    (m, n_samples, k), logs = exact.shares.shape, exact.coefficients
    kept = np.hstack([exact.shares, _centred(np.log(exact.shares) if logs is None else logs)])
    functions, slopes = shares_and_coefficients(binned), whole[:, binned.layout.n_rows :]

    first, rest = slice(n_samples), slice(n_samples, None)
    values = partial(corrected_values, binned, cells, whole, functions, k, rng)

    def widen(drawn: Floats, independent: Floats) -> Floats:
        assert sandwich is not None
        shares = sandwich.widened_shares(
            drawn[:, first], exact.shares, binned.sizes, independent[:, first]
        )
        own, usual = _centred(drawn[:, rest]), _centred(independent[:, rest])
        return np.hstack([shares, sandwich.widened(own, kept[:, rest], usual)])

    if sandwich is None:
        drawn, freedom = values(kept.reshape(m, -1))
        normal = project_to_simplex(drawn[:, first])
    else:
        drawn, freedom = values(widen=widen)
        normal = allowing(drawn[:, first], cells, exact.states.mean(axis=0), rng)
        if _centred(slopes).std(axis=0).max(initial=0) > _VAGUE:
            drawn[:, rest] = np.resize(values(kept.reshape(m, -1)).normal, drawn.shape)[:, rest]
    drawn[:, first] = normal
    if freedom is not None:
        drawn = with_student_tails(drawn, np.diag(freedom))
    shares, coefficients = np.split(drawn, [n_samples], axis=1)
    own = Draws(normal.mean(axis=0), project_to_simplex(shares))
    if freedom is not None and n_samples > 1:
        own = replace(own, normal=normal, freedom=freedom[:n_samples, :n_samples])
    return own if logs is None else replace(own, coefficients=coefficients)


def _centred(coefficients: Floats) -> Floats:
    """Less their mean over the populations, which the data say nothing of."""
    return coefficients - coefficients.mean(axis=-1, keepdims=True)


def needs_correcting(setup: Setup) -> bool:
    """Not where the posterior is far from normal, nor where every prior is the user's own."""
    applies = setup.label_model.one_step and setup.emission_model.one_step
    if (user_prior := setup.user_prior) is not None and np.ptp(user_prior, axis=1).any():
        return applies and not (setup.needs_priors or user_prior[len(setup.sizes) :].all())
    return applies


def add_original_histograms(analysis: Analysis) -> Analysis:
    """Adds histograms on the user's own bins, if the model has others, or has learned its prior.

    A learned prior has seen the rows, so its own intervals for the bins would be too narrow.
    """
    fit, table, first = analysis.fit, analysis.table, analysis.original
    prior, rng = analysis.plan.prior, analysis.streams.draws
    own, plain, kinds = first.partition, prior.concentrations(first.cells, first.k), {**fit.kinds}
    recut = fit.setup.partition.coordinates != own.coordinates
    if not recut and not learns(prior, first.cells):
        return analysis
    plain = plain / 3 if fit.setup.scored else plain  # which a few labelled rows must outweigh
    drawn, unbiased = draw_margins(table, fit.setup, fit.states(True, LABEL_DRAWS), own, plain, rng)
    moved = normalised(
        own, following(fit.setup, drawn, kinds["corrected"].shares, first.design_effect)
    )
    if not fit.setup.scored:
        moved = with_jeffreys_prior(moved, first.cells, plain, rng)
    kinds["corrected"] = replace(kinds["corrected"], margins=moved)
    kinds["posterior"] = replace(kinds["posterior"], margins=drawn if recut else None)
    return replace(analysis, fit=replace(fit, kinds=kinds, margins=own, unbiased=unbiased))
