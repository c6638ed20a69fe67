"""Finds the mode of the histogram mixture on the user's own columns."""

from dataclasses import replace

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.ordering import in_canonical_order
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.search import chain_starts, find_modes
from histmix_bayes.model.base import Model
from histmix_bayes.model.learned_prior import learned_prior, learns
from histmix_bayes.model.mixture import histogram_mixture
from histmix_bayes.pipeline.analysis import Analysis
from histmix_bayes.pipeline.dependent_pairs import emission_model_of
from histmix_bayes.pipeline.orientation import oriented


def find_mode(analysis: Analysis) -> Analysis:
    """By EM from many starts, in an order of the columns that depends only on their values."""
    if analysis.scored_rows is not None:
        return analysis
    plan, canonical = analysis.plan, in_canonical_order(analysis.original)
    found, starts = search(canonical.binned, plan.prior, analysis.streams.checks)
    back = canonical.rows.argsort()
    model = histogram_mixture(analysis.original, found.concentrations[back], found.start[back])
    model = replace(model, emission_model=emission_model_of(model.binned, plan.prior))
    model = oriented(model, plan.tests) if plan.tests else model
    starts = [start[back] for start in starts] if model.constraint is None else [model.start]
    return replace(analysis, canonical=canonical, model=model, starts=starts)


def search(
    binned: Binned, prior: Prior, rng: np.random.Generator, pooled: Floats | None = None
) -> tuple[Model, list[Floats]]:
    """The mixture at its mode, and the optima that could hold its mass; or that near `pooled`."""
    cells, k = binned.cells, binned.k
    concentrations = prior.concentrations(cells, k)
    starts = chain_starts(cells, concentrations, rng) if pooled is None else []
    if pooled is None and binned.sample_names:
        # A large shift can make the best fit spend its populations on telling the samples apart,
        # which would hide the shift from the check. The pooled rows do not know their samples.
        rows = binned.pooled.cells
        pooled_prior = prior.concentrations(rows, k)
        blind = find_modes(rows, k, rng, pooled_prior, 6, 1e-2)[0]
        reached = run_em(rows, cells.pool(starts[0]), pooled_prior, max_cycles=0).objective
        pooled = blind.state if blind.objective - reached > rows.layout.n_parameters(k) else None
    if pooled is not None:
        start = np.vstack([pooled[[0] * cells.layout.n_samples], pooled[1:]])
        starts = [run_em(cells, start, concentrations, 1e-3, 200).state]
    elif not len(cells.fixed):  # the order that the fit is likely to end in
        starts = [start[:, np.argsort(-cells.pool(start)[0], kind="stable")] for start in starts]
    if learns(prior, cells):
        concentrations, start = learned_prior(cells, concentrations, starts[0], rng)
        starts = [run_em(cells, start, concentrations, 1e-3, 200).state]
    return histogram_mixture(binned, concentrations, starts[0]), starts
