"""Checks that a saved fit's arrays agree with each other.

The compiled kernels use shapes and bin numbers as positions in memory, and do not check them. The
checksums find damage, but not a file that was crafted with checksums to match.
"""

import math
from typing import Any

import numpy as np

from histmix_bayes.model.base import Model
from histmix_bayes.model.emissions.dependent_pairs import DependentPairs
from histmix_bayes.results.record import Record
from histmix_bayes.results.setup import Setup


def require_shape(array: Any, shape: tuple[int, ...], subject: str) -> None:
    """Raises a ValueError unless the array has this shape, or is None."""
    if array is not None and np.shape(array) != shape:
        raise ValueError(
            f"{subject} do not suit the model: their shape is {np.shape(array)}, not {shape}"
        )


def require_consistent(fit: Record) -> None:
    """Raises a ValueError unless the parameters, draws and rows all suit the fit's bins."""
    setup, k = fit.setup, len(fit.setup.populations)
    require_shape(setup.sizes, (len(setup.samples) or 1,), "the samples' sizes")
    require_shape(setup.user_prior, (setup.layout.n_rows, k), "the priors")
    _require_parts(setup)
    _require_chain(fit)
    for draws in fit.kinds.values():
        # Below the state there may be rows of further parameters.
        if draws.states is not None:
            state = draws.states[:, : setup.layout.n_rows]
            require_shape(state, (len(state), setup.layout.n_rows, k), "the draws")
    if fit.margins is not None:
        n_rows = len(setup.sizes) + sum(fit.margins.layout.levels)
        for states in (draws.margins for draws in fit.kinds.values() if draws.margins is not None):
            require_shape(states, (len(states), n_rows, k), "the draws")
    if fit.definition is not None:
        _require_rows(fit.definition, setup)


def _require_parts(setup: Setup) -> None:
    """Each part's starting rows must hold just the variables that it declares."""
    k = len(setup.populations)
    for part in (setup.label_model, setup.emission_model):
        subject = f"the parameters of the part {part.kind!r}"
        n_entries = sum(map(math.prod, part.shapes.values()))
        require_shape(part.start_rows(k), (math.ceil(n_entries / k), k), subject)
        # A part's shapes cannot show how many histograms or covariates there are.
        require_shape(getattr(part, "signs", None), (len(setup.layout.levels),), subject)
        if isinstance(part, DependentPairs):
            require_shape(part.priors, (len(part.histograms), 2, 2, k), subject)
            if not np.isin(part.histograms, np.flatnonzero(np.equal(setup.layout.levels, 4))).all():
                raise ValueError(f"{subject} do not suit the model: a pair has four bins")
        if "beta" in part.shapes:
            require_shape(np.empty(part.shapes["beta"]), (_n_terms(setup), k), subject)


def _require_chain(fit: Record) -> None:
    """A hidden Markov model has a clock, whose number of matrices all its parts must have."""
    clock, label_model, k = fit.setup.clock, fit.setup.label_model, len(fit.setup.populations)
    if label_model.independent != (clock is None):
        raise ValueError("the clock does not suit the model")
    if clock is None:
        return
    require_shape(fit.setup.sizes, (1,), "the samples' sizes")
    require_shape(getattr(label_model, "start", ()), (clock.n_matrices, k, k), "the transitions")
    for draws in fit.kinds.values():
        m, chain = len(draws.shares), draws.markov
        require_shape(chain.initial if chain else (), (m, k), "the draws")
        require_shape(chain and chain.transitions, (m, clock.n_matrices, k, k), "the draws")
    if fit.definition is not None:
        rows = fit.definition.binned
        _require_positions(rows.sequences, rows.n_rows, 0, rows.n_rows, "the rows' sequences")
        _require_positions(rows.steps, rows.n_rows, 0, 2**31, "the rows' steps")


def _require_rows(model: Model, setup: Setup) -> None:
    binned, layout, k = model.binned, setup.layout, model.binned.k
    n = len(binned.codes)
    for state in (model.start, model.concentrations, model.constraint):
        require_shape(state, (layout.n_rows, k), "the start, priors or constraint")
    _require_positions(binned.codes, n, -1, layout.column_levels, "the rows' codes")
    _require_positions(binned.labels, n, -1, k, "the rows' labels")
    _require_positions(binned.samples, n, 0, layout.n_samples, "the rows' samples")
    _require_positions(binned.counts, n, 0, np.inf, "the rows' counts")
    _require_positions(binned.origin, n, 0, np.inf, "the rows' origins")
    covariates = np.empty((n, 0)) if binned.covariates is None else binned.covariates
    require_shape(covariates, (n, _n_terms(setup)), "the rows' covariates")
    if (survey := binned.survey) is not None:
        n_units = len(survey.multiplicities)
        require_shape(survey.weights, (n,), "the survey's weights")
        _require_positions(survey.units, n, 0, n_units, "the survey's units")
        _require_positions(survey.strata, n_units, 0, np.inf, "the survey's strata")


def _n_terms(setup: Setup) -> int:
    return 0 if setup.covariates is None else len(setup.covariates.terms)


def _require_positions(array: Any, n: int, least: int, beyond: Any, subject: str) -> None:
    """The array has n rows, with least ≤ value < beyond. `beyond` may differ by column."""
    require_shape(array, (n, *np.shape(beyond)), subject)
    if array is not None and not ((least <= array) & (array < beyond)).all():
        raise ValueError(f"{subject} do not suit the model: some are out of range")
