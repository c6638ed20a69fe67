"""An outcome by population: one more histogram column, which helps to tell them apart."""

from dataclasses import replace
from typing import Any

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.cutting import cut
from histmix_bayes.binning.partition import Partition
from histmix_bayes.binning.quantiles import Quantiles
from histmix_bayes.checks.covariates import direct_effects, without_columns
from histmix_bayes.efficiency.correction import project_to_simplex
from histmix_bayes.kernels.em import climb
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.relabel import relabel
from histmix_bayes.model.histogram_model import Posterior
from histmix_bayes.pipeline.correct import informing
from histmix_bayes.pipeline.covariates import class_means
from histmix_bayes.pipeline.rowwise import corrected_values
from histmix_bayes.reading.beside import Given
from histmix_bayes.reading.codes import refuse_unnamed_codes
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.frames import read_new_rows
from histmix_bayes.reading.table import Column, Table
from histmix_bayes.repair.ranges import enclosing
from histmix_bayes.results.draws import Kind
from histmix_bayes.results.outcome import Outcome
from histmix_bayes.results.record import Record
from histmix_bayes.selection.guard import rule_of_thumb

_CHAINS, _TUNE, _DRAWS = 2, 150, 750
_MOST_CATEGORIES = 50


def outcome_of(
    fit: Record, data: Any, column: Any, missing: Any, rng: np.random.Generator
) -> Outcome:
    """See `Fit.outcome`."""
    if fit.posterior is None:
        raise ValueError("This fit was saved without its rows, which an outcome needs.")
    setup, binned = fit.setup, fit.posterior.binned
    y, own = _read(fit, Given.of(data, missing), column)
    model, values = _extended(fit, y)
    states = []
    for _ in range(_CHAINS):
        chain = model.chain(model.whole(model.start), rng, "auto")
        chain.draw(_TUNE // 2, tune=True)
        chain.draw(_TUNE // 2, tune=True)
        states.append(chain.draw(_DRAWS))
    drawn = np.concatenate(states)[:, : len(model.start)]
    relabel(model.binned.layout, drawn, model.start, model.fixed)

    means = _Means(model.binned, values)
    exact = means.of_draws(drawn)
    kinds: dict[Kind, Floats] = {"posterior": exact, "corrected": exact}
    if model.extension is None:
        kept = exact.reshape(len(exact), -1) if setup.needs_priors else None
        cells = informing(model.binned, fit.posterior)
        corrected = corrected_values(model.binned, cells, drawn, means, rng, kept)
        kinds["corrected"] = corrected.reshape(-1, *exact.shape[1:])

    moves, notes = [], []
    if fit.kind == "sensitivity":
        counts = own.rows.counts * ~np.isnan(values[:, 0])
        centred = np.nan_to_num(values - np.average(np.nan_to_num(values), 0, counts))
        moves.append(np.diff(class_means(fit, own, centred, counts)[1], axis=0)[0])
    if len(binned.partition.names) > 1:
        groups = _thirds(model.binned.codes[:, -1], y)
        if direct := direct_effects(
            binned, [y.name], groups[:, None], fit.states().mean(axis=0), rng
        ):
            columns = abridged([own.column for own in direct])
            notes.append(f"{y.name!r} goes with {columns} within the populations")
            if fewer := without_columns(model.binned, direct):
                other = climb(fewer.cells, model.start, model.concentrations, 1e-3, 200).state
                moves.append(
                    _Means(fewer, values).of_draws(other[None]) - means.of_draws(model.start[None])
                )
            notes[0] += (
                ", so the range spans a fit without that." if fewer else ", which may bias this."
            )
    if moves:
        ranges = own_draws = kinds["corrected"][: max(1000, len(moves[0]))]
        for move in moves:
            ranges = enclosing(own_draws + np.resize(move, own_draws.shape), ranges)
        kinds["sensitivity"] = ranges
    if y.categories is not None:
        kinds = {kind: project_to_simplex(draws) for kind, draws in kinds.items()}
    else:
        kinds = {
            kind: draws.clip(np.nanmin(values), np.nanmax(values)) for kind, draws in kinds.items()
        }
    return Outcome(y.name, y.categories, setup.populations, kinds, tuple(notes))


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


def _read(fit: Record, given: Given, column: Any) -> tuple[Column, Binned]:
    """The outcome of each fitted row, and those rows on the user's own bins."""
    assert fit.posterior is not None
    setup, binned, y = fit.setup, fit.posterior.binned, given.column(column, "outcome")
    if y.name in setup.categories:
        raise ValueError(
            f"{y.name!r} is one of the fitted columns. See `histograms()`, or fit without it."
        )
    origin = np.arange(len(binned.codes))
    if binned.beside is not None and binned.beside.origin is not None:
        origin = binned.beside.origin
    inside, partition = origin < given.n_rows, fit.margins or setup.partition
    needed = (binned.rows.counts > 0) | (binned.rows.weights > 0)
    tables = [
        read_new_rows(source, setup.categories, setup.missing) for source in given.sources.values()
    ]
    codes = np.vstack([partition.encode(table) for table in tables])[np.where(inside, origin, 0)]
    same = given.n_rows == (setup.n_rows or len(origin)) and inside[needed].all()
    if same and not setup.scored:
        own = np.vstack([setup.partition.encode(table) for table in tables])
        same = np.array_equal(own[origin[needed]], binned.codes[needed])
    if not same:
        raise ValueError(
            "`data` must be the table that was fitted, with its rows in the same order."
        )
    y = replace(y, values=np.where(needed, y.values[np.where(inside, origin, 0)], np.nan))
    seen = y.values[~np.isnan(y.values)]
    if (
        len(np.unique(seen)) < 2
        or np.isinf(seen).any()
        or len(y.categories or ()) > _MOST_CATEGORIES
    ):
        raise ValueError(
            f"The outcome {y.name!r} must vary, and be finite or have at most "
            f"{_MOST_CATEGORIES} categories."
        )
    refuse_unnamed_codes([y], None, given.missing)
    return y, replace(binned, partition=partition, codes=codes, stated=None)


def _extended(fit: Record, y: Column) -> tuple[Posterior, Floats]:
    """The model with the outcome as its last column and no covariates; the values to average."""
    assert fit.posterior is not None
    binned, prior, _, _, _, oriented = fit.posterior
    table, effect = Table((y,), binned.counts), fit.setup.extension
    (last,) = cut(table, Quantiles(rule_of_thumb(int(binned.cells.n)), fine_tails=True)).coordinates
    old = binned.partition
    partition = Partition((*old.coordinates, last), (*old.histogram_of, len(old.layout.levels)), "")
    beside = binned.beside and replace(binned.beside, covariates=None)
    stated = None if binned.stated is None else np.pad(binned.stated, ((0, last.n_bins), (0, 0)))
    codes = np.column_stack([binned.codes, last.encode(table)])
    wider = replace(binned, partition=partition, codes=codes, stated=stated, beside=beside)
    own = Prior().concentrations(wider.cells, wider.k)[len(prior) :] * 2 / last.n_bins
    prior, start = np.vstack([prior, own]), np.vstack([fit.states().mean(axis=0), own])
    if effect is None:
        start = climb(wider.cells, start, prior, 1e-3, 200).state
    else:
        effect, start = (
            replace(effect, signs=np.append(effect.signs, 0)),
            wider.layout.normalise(start),
        )
    values = y.values[:, None]
    if y.categories is not None:
        values = np.where(np.isnan(values), np.nan, values == np.arange(len(y.categories)))
    return Posterior(wider, prior, start, "gibbs", effect, oriented), values


def _thirds(codes: np.ndarray, y: Column) -> np.ndarray:
    """Groups of the outcome's bins, for the check. Categories are kept, and -1 is missing."""
    return codes if y.categories else np.where(codes < 0, -1, 3 * codes // (codes.max() + 1))
