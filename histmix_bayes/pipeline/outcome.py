"""An outcome's mean in each population, with its correction and its range."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.fisher.constants import EXPECTED_ROWS_FOR_BINS
from histmix_bayes.fisher.correction import one_step_draws, project_to_simplex
from histmix_bayes.fisher.functionals import Expansion
from histmix_bayes.gibbs.convergence import Convergence
from histmix_bayes.gibbs.driver import Run, run_chains
from histmix_bayes.gibbs.options import SamplerOptions
from histmix_bayes.goodness_of_fit.covariates import DirectEffect, direct_effects, without_columns
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.relabel import match
from histmix_bayes.model.base import Model
from histmix_bayes.pipeline.covariates import class_means
from histmix_bayes.pipeline.designs import sandwich_of, unmerged_design
from histmix_bayes.pipeline.outcome_means import OutcomeMeans
from histmix_bayes.pipeline.outcome_model import read_outcome, with_outcome
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.design import DesignArguments
from histmix_bayes.reading.table import Column
from histmix_bayes.results.constants import N_STATES
from histmix_bayes.results.draws import Kind, with_student_tails
from histmix_bayes.results.record import Record
from histmix_bayes.sensitivity.ranges import averaged, enclosing
from histmix_bayes.tables.outcome import Outcome

_OPTIONS = SamplerOptions()


def outcome_of(
    fit: Record, data: Any, column: Any, missing: Any, rng: np.random.Generator
) -> Outcome:
    """See `Fit.outcome`. The outcome joins the model as a column, and that model is sampled."""
    if not fit.setup.label_model.independent:
        raise ValueError(
            "An outcome is fitted to independent rows, not to sequences. Add it to the columns of "
            "the hidden Markov model, and see `histograms()`."
        )
    if fit.definition is None:
        raise ValueError("This fit was saved without its rows, which an outcome needs.")
    y, original = read_outcome(fit, DesignArguments.of(data, missing), column)
    model, values, seen = with_outcome(fit, y, rng), y.values[:, None], ~np.isnan(y.values)
    if y.categories is not None:
        values = np.where(np.isnan(values), np.nan, values == np.arange(len(y.categories)))
    means = OutcomeMeans(model.binned, values)
    run = _sample(model, means, rng)
    states, convergence = run.pooled[:, : len(model.start)], Convergence.of(run.monitored)
    exact = run.monitored.reshape(len(states), *run.monitored.shape[2:])
    expansion = Expansion(means, states, n_expected=EXPECTED_ROWS_FOR_BINS)
    drawn = _corrected(fit, model, expansion, exact, rng)
    if len(np.unique(values[seen])) == 2:  # a proportion: no events would give it no variance
        drawn = enclosing(drawn, np.resize(exact, drawn.shape))

    notes = [] if convergence.ok else [convergence.warning(f"the means of {y.name!r}")]
    for j in _without_values(fit.definition.binned, fit.mean_state(), seen):
        exact[:, j], drawn[:, j] = (rng.choice(values[seen], len(m)) for m in (exact, drawn))
        notes.append(
            f"Population {fit.setup.populations[j]} may have no value of {y.name!r}, so its "
            "interval is that of all the values."
        )
    alternatives = [
        *_along_the_range(fit, original, values, drawn),
        *_without_related_columns(fit, model, y, values, drawn, rng),
        *_with_other_orders(fit, states.mean(axis=0), drawn),
    ]
    notes += [each.note for each in alternatives if each.note]
    kinds: dict[Kind, Floats] = {"posterior": exact, "corrected": drawn}
    if others := [each.draws for each in alternatives if each.draws is not None]:
        kinds["sensitivity"] = enclosing(averaged(drawn, [1.0] * len(others), others), drawn)
    for kind, draws in kinds.items():
        ends = np.nanmin(values), np.nanmax(values)
        kinds[kind] = draws.clip(*ends) if y.categories is None else project_to_simplex(draws)
    return Outcome(y.name, y.categories, fit.setup.populations, kinds, tuple(notes), convergence)


class _Doubt(NamedTuple):
    """A reason for the means to be other than the corrected ones."""

    draws: Floats | None  # (m, k, e) means under the alternative, if they can be estimated
    note: str = ""


def _sample(model: Model, means: OutcomeMeans, rng: np.random.Generator) -> Run:
    """Runs chains from the model's start until the means have converged."""
    n_chains = _OPTIONS.n_chains
    return run_chains(
        model.chains([model.parameters(model.start)] * n_chains, [rng] * n_chains),
        _OPTIONS.n_draws,
        _OPTIONS.n_tune,
        model.relabel,
        lambda parameters: means.of_draws(parameters[:, : len(model.start)]),
        most_thinning=_OPTIONS.most_thinning(model.cost),
    )


def _corrected(
    fit: Record, model: Model, expansion: Expansion, exact: Floats, rng: np.random.Generator
) -> Floats:
    """The (m, k, e) `exact` means, corrected as the shares are."""
    assert fit.definition is not None
    if not model.emission_model.one_step:
        return exact
    design = unmerged_design(model.binned, fit.definition)
    if fit.setup.needs_priors:
        drawn = design.adjusted(exact, expansion, rng)
    else:
        drawn, independent = one_step_draws(design, expansion, rng)
        sandwich = sandwich_of(model.binned, expansion.parameters, rng)
        drawn = sandwich.widened(drawn, exact, independent)
    freedom = design.freedom(expansion, rng)
    return drawn if freedom is None else with_student_tails(drawn, np.diag(freedom))


def _along_the_range(
    fit: Record, original: Binned, values: Floats, drawn: Floats
) -> Iterator[_Doubt]:
    """The means as they move with the fit's sensitivity range, if it has one."""
    if fit.kind == "sensitivity":
        counts = original.rows.counts * ~np.isnan(values[:, 0])
        centred = np.nan_to_num(values - np.average(np.nan_to_num(values), 0, counts))
        moves = np.diff(class_means(fit, original, centred, counts)[1], axis=0)[0]
        yield _Doubt(drawn + np.resize(moves, drawn.shape))


def _without_related_columns(
    fit: Record, model: Model, y: Column, values: Floats, drawn: Floats, rng: np.random.Generator
) -> Iterator[_Doubt]:
    """The means without the columns that the outcome depends on within the populations, if any."""
    if not (direct := _columns_that_go_with(y, fit, model, rng)):
        return
    columns = abridged([each.column for each in direct])
    finding = f"{y.name!r} goes with {columns} within the populations"
    if (fewer := without_columns(model.binned, direct)) is None:
        yield _Doubt(None, f"{finding}, which may bias this.")
        return
    other = run_em(fewer.cells, model.start, model.concentrations, 1e-3, 200).state
    before = OutcomeMeans(model.binned, values).of_draws(model.start[None])
    move = OutcomeMeans(fewer, values).of_draws(other[None]) - before
    yield _Doubt(drawn + move, f"{finding}, so the range spans a fit without that.")


def _with_other_orders(fit: Record, state: Floats, drawn: Floats) -> Iterator[_Doubt]:
    """The means under other matchings of the populations, if those can move a 95% interval."""
    orders = _other_orders(fit, state, len(drawn))
    if (orders != np.sort(orders)).any(axis=1).mean() > (1 - 0.95) / 2:
        yield _Doubt(
            np.take_along_axis(drawn, orders[..., None], axis=1),
            "The columns leave in doubt which population is which. The range spans that.",
        )


def _other_orders(fit: Record, state: Floats, m: int) -> Ints:
    """(m, k): in draws of the fit, which population of the outcome's `state` each is most like."""
    layout, draws = fit.setup.layout, fit.states(most=N_STATES)
    shapes = np.concatenate([state[None, : layout.n_rows], draws])
    shapes[:, : layout.n_samples] = 1
    assert fit.definition is not None
    orders = match(layout, shapes[1:], shapes[0], fit.definition.fixed).argsort(axis=1)
    return np.resize(orders, (m, orders.shape[1]))


def _without_values(binned: Binned, state: Floats, seen: np.ndarray) -> Ints:
    """Populations whose rate of having a value, by regression on the responsibilities, may be 0."""
    rows = binned.rows
    chances = binned.without_design().rows.responsibilities(state)
    influence = np.linalg.pinv((chances.T * rows.counts) @ chances) @ chances.T
    rates = influence @ (rows.counts * seen)
    errors = np.sqrt(influence**2 @ (rows.counts * (seen - chances @ rates) ** 2))
    return np.flatnonzero(rates < np.minimum(3 * errors, np.average(seen, weights=rows.counts) / 2))


def _columns_that_go_with(
    y: Column, fit: Record, model: Model, rng: np.random.Generator
) -> tuple[DirectEffect, ...]:
    """The columns whose histograms differ between the outcome's categories, or its thirds."""
    assert fit.definition is not None
    if len(fit.setup.partition.names) == 1 or not model.emission_model.one_step:
        return ()
    codes = model.binned.codes[:, -1:]
    groups = codes if y.categories else np.where(codes < 0, -1, 3 * codes // (codes.max() + 1))
    return direct_effects(fit.definition.binned, [y.name], groups, fit.mean_state(), rng)
