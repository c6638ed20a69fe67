"""An outcome's mean in each population, with its correction and its range."""

from typing import Any

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.fisher.correction import project_to_simplex
from histmix_bayes.gibbs.convergence import Convergence
from histmix_bayes.gibbs.driver import run_chains
from histmix_bayes.gibbs.options import SamplerOptions
from histmix_bayes.goodness_of_fit.covariates import DirectEffect, direct_effects, without_columns
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.relabel import match
from histmix_bayes.model.base import Model
from histmix_bayes.pipeline.correct import informing, sandwich_of
from histmix_bayes.pipeline.covariates import class_means
from histmix_bayes.pipeline.outcome_model import read_outcome, with_outcome
from histmix_bayes.pipeline.rowwise import corrected_values
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.design import DesignArguments
from histmix_bayes.reading.table import Column
from histmix_bayes.results.draws import N_STATES, Kind, with_student_tails
from histmix_bayes.results.record import Record
from histmix_bayes.sensitivity.ranges import averaged, enclosing
from histmix_bayes.tables.outcome import Outcome

_OPTIONS = SamplerOptions()
_TAIL = 0.025  # fewer draws do not move a 95% interval


def outcome_of(
    fit: Record, data: Any, column: Any, missing: Any, rng: np.random.Generator
) -> Outcome:
    """See `Fit.outcome`."""
    if fit.definition is None:
        raise ValueError("This fit was saved without its rows, which an outcome needs.")
    y, own = read_outcome(fit, DesignArguments.of(data, missing), column)
    model, values = with_outcome(fit, y, rng), y.values[:, None]
    if y.categories is not None:
        values = np.where(np.isnan(values), np.nan, values == np.arange(len(y.categories)))
    means = _Means(model.binned, values)
    run = run_chains(
        model.chains(
            [model.parameters(model.start)] * _OPTIONS.n_chains, [rng] * _OPTIONS.n_chains
        ),
        _OPTIONS.n_draws,
        _OPTIONS.n_tune,
        model.relabel,
        lambda parameters: means.of_draws(parameters[:, : len(model.start)]),
        most_thinning=_OPTIONS.most_thinning(model.cost),
    )
    states, convergence = run.pooled[:, : len(model.start)], Convergence.of(run.monitored)
    exact = drawn = run.monitored.reshape(len(states), *run.monitored.shape[2:])
    if model.emission_model.one_step:
        kept = exact.reshape(len(exact), -1) if fit.setup.needs_priors else None
        cells, size = informing(model.binned, fit.definition), values.shape[1]
        sandwich = sandwich_of(model.binned, states, rng)

        def widen(draws: Floats, independent: Floats) -> Floats:
            return sandwich.widened(draws, exact, independent)

        drawn, freedom = corrected_values(
            model.binned, cells, states, means, size, rng, kept, widen
        )
        drawn = drawn if freedom is None else with_student_tails(drawn, np.diag(freedom))
    if y.categories is not None or len(np.unique(values[~np.isnan(values)])) == 2:
        drawn = enclosing(drawn, np.resize(exact, drawn.shape))  # no events give no variance
    alternatives, notes, seen = [], [], ~np.isnan(y.values)
    if not convergence.ok:
        notes.append(convergence.warning(f"the means of {y.name!r}"))
    for j in _without_values(fit.definition.binned, fit.mean_state(), seen):
        exact[:, j], drawn[:, j] = (rng.choice(values[seen], len(m)) for m in (exact, drawn))
        notes.append(
            f"Population {fit.setup.populations[j]} may have no value of {y.name!r}, so its "
            "interval is that of all the values."
        )
    kinds: dict[Kind, Floats] = {"posterior": exact, "corrected": drawn}
    if fit.kind == "sensitivity":
        counts = own.rows.counts * ~np.isnan(values[:, 0])
        centred = np.nan_to_num(values - np.average(np.nan_to_num(values), 0, counts))
        moves = np.diff(class_means(fit, own, centred, counts)[1], axis=0)[0]
        alternatives.append(drawn + np.resize(moves, drawn.shape))
    if direct := _columns_that_go_with(y, fit, model, rng):
        fewer = without_columns(model.binned, direct)
        if fewer is not None:
            other = run_em(fewer.cells, model.start, model.concentrations, 1e-3, 200).state
            move = _Means(fewer, values).of_draws(other[None]) - means.of_draws(model.start[None])
            alternatives.append(drawn + move)
        then = "which may bias this" if fewer is None else "so the range spans a fit without that"
        columns = abridged([each.column for each in direct])
        notes.append(f"{y.name!r} goes with {columns} within the populations, {then}.")
    orders = _other_orders(fit, states.mean(axis=0), len(drawn))
    if (orders != np.sort(orders)).any(axis=1).mean() > _TAIL:
        alternatives.append(np.take_along_axis(drawn, orders[..., None], axis=1))
        notes.append("The columns leave in doubt which population is which. The range spans that.")
    if alternatives:
        kinds["sensitivity"] = enclosing(
            averaged(drawn, [1.0] * len(alternatives), alternatives), drawn
        )
    for kind, draws in kinds.items():
        ends = np.nanmin(values), np.nanmax(values)
        kinds[kind] = draws.clip(*ends) if y.categories is None else project_to_simplex(draws)
    return Outcome(y.name, y.categories, fit.setup.populations, kinds, tuple(notes), convergence)


def _other_orders(fit: Record, state: Floats, m: int) -> Ints:
    """(m, k): in draws of the fit, which population of the outcome's `state` each is most like."""
    layout, draws = fit.setup.layout, fit.states(most=N_STATES)
    shapes = np.concatenate([state[None, : layout.n_rows], draws])
    shapes[:, : layout.n_samples] = 1
    assert fit.definition is not None
    orders = match(layout, shapes[1:], shapes[0], fit.definition.fixed).argsort(axis=1)
    return np.resize(orders, (m, orders.shape[1]))


def _without_values(binned: Binned, state: Floats, seen: np.ndarray) -> Ints:
    """Populations whose rate of having a value, by regression on the memberships, may be 0."""
    rows = binned.rows
    members = binned.without_design().rows.chances(state)[1]
    influence = np.linalg.pinv((members.T * rows.counts) @ members) @ members.T
    rates = influence @ (rows.counts * seen)
    errors = np.sqrt(influence**2 @ (rows.counts * (seen - members @ rates) ** 2))
    return np.flatnonzero(rates < np.minimum(3 * errors, np.average(seen, weights=rows.counts) / 2))


def _columns_that_go_with(
    y: Column, fit: Record, model: Model, rng: np.random.Generator
) -> tuple[DirectEffect, ...]:
    """By comparing the outcome's categories, or thirds of its bins."""
    assert fit.definition is not None
    if len(fit.setup.partition.names) == 1 or not model.emission_model.one_step:
        return ()
    codes = model.binned.codes[:, -1:]
    groups = codes if y.categories else np.where(codes < 0, -1, 3 * codes // (codes.max() + 1))
    return direct_effects(fit.definition.binned, [y.name], groups, fit.mean_state(), rng)


class _Means:
    """Each population's mean: over the outcome's bins, of its own mean within each.

    That is a regression on the memberships, which the other columns move within a bin.
    """

    def __init__(self, binned: Binned, values: Floats) -> None:
        self._rows, self._values, self._codes = binned.rows, values, binned.codes[:, -1]
        self._first, self._n_rows = binned.layout.first_rows[-1], binned.layout.n_rows

    def __call__(self, state: Floats) -> tuple[Floats, Floats, Floats]:
        """As `Functions`."""
        (within, beside), bins, k = self._within(state), state[self._first :], state.shape[1]
        gradient = np.zeros((self._n_rows, k, k, within.shape[2]))
        means = np.einsum("mj,mje->je", bins, within)
        gradient[self._first :, np.arange(k), np.arange(k)] = bins[..., None] * (within - means)
        return means.ravel(), gradient.reshape(state.size, -1), beside.reshape(len(beside), -1)

    def of_draws(self, states: Floats) -> Floats:
        return np.einsum("dmj,mje->dje", states[:, self._first :], self._within(states.mean(0))[0])

    def _within(self, state: Floats) -> tuple[Floats, Floats]:
        members, (n, e), k = self._rows.chances(state)[1], self._values.shape, state.shape[1]
        within, beside = np.zeros((self._n_rows - self._first, k, e)), np.zeros((n, k, e))
        for m, chances in enumerate(state[self._first :]):
            own = np.flatnonzero(self._codes == m)
            weights, r = self._rows.weights[own] + 1e-12, members[own]
            mean = weights @ self._values[own] / (weights.sum() + 1e-300)
            inverse = np.linalg.inv((r.T * weights) @ r + np.eye(k) / 2)
            within[m] = mean + inverse @ (r.T * weights) @ (self._values[own] - mean)
            beside[own] = (chances * (r @ inverse))[..., None] * (
                self._values[own] - r @ within[m]
            )[:, None]
        return within, beside
