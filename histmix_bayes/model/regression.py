"""Covariates on the shares, as part of the model."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from histmix_bayes.binning.binned import Binned
from histmix_bayes.efficiency.rowwise import share_gradient, tilted
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.moments import centre
from histmix_bayes.kernels.patterns import rank_rows
from histmix_bayes.kernels.regression import SLOPE_SD, Lots, average_shares, regression_work
from histmix_bayes.kernels.regression_chain import (
    RegressionChain,
    regression_cost,
    regression_function,
    regression_metric,
)
from histmix_bayes.kernels.smooth import information_of, maximise


@dataclass(frozen=True, eq=False)
class Regression:
    """Slopes `beta` on standardised covariates. The Dirichlet weights are then the `baseline`."""

    terms: tuple[str, ...]
    start: Floats  # (terms, k)
    _kept: dict[Any, Any] = field(default_factory=dict, init=False)  # what all chains share

    variable: ClassVar[str] = "beta"
    weights: ClassVar[str] = "baseline"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.start.shape

    def reordered(self, order: Ints) -> "Regression":
        return replace(self, start=self.start[:, order])

    def lots(self, binned: Binned) -> Lots:
        if binned not in self._kept:
            self._kept[binned] = _lots(binned)
        return self._kept[binned]

    def cost(self, binned: Binned) -> float:
        return regression_cost(self.lots(binned), binned.k)

    def chain(
        self, binned: Binned, prior: Floats, mode: Floats, start: Floats, rng: np.random.Generator
    ) -> RegressionChain:
        lots, prior = self.lots(binned), prior + binned.cells.known_counts(binned.k)
        if "metric" not in self._kept:
            self._kept["metric"] = regression_metric(lots, prior, np.vstack([mode, self.start]))
        return RegressionChain(lots, prior, self._kept["metric"], start, rng)

    def mode(
        self, binned: Binned, prior: Floats, state: Floats, tolerance: float = 1e-2
    ) -> tuple[Floats, Floats, float]:
        """The state, slopes and objective at the nearest mode."""
        function = regression_function(regression_work(self.lots(binned), binned.k))
        prior = prior + binned.cells.known_counts(binned.k)
        return maximise(function, binned.layout, state, self.start, prior, tolerance)

    def shares(self, binned: Binned, states: Floats) -> Floats:
        """(m, samples, k): the weights of (m, rows and terms, k) states, averaged over the rows."""
        shares = np.zeros((len(states), binned.layout.n_samples, binned.k))
        work = regression_work(self.lots(binned), binned.k)
        for first in range(0, len(states), 64):
            flat = np.ascontiguousarray(states[first : first + 64]).reshape(-1, states[0].size)
            average_shares(work, flat, shares[first : first + 64])
        return shares / shares.sum(axis=2, keepdims=True)

    def gaussian(self, binned: Binned, state: Floats) -> tuple[Floats, Floats]:
        """The averaged shares at the nearest maximum, and their covariance by the delta method."""
        layout, lots, faint = binned.layout, self.lots(binned), np.full(state.shape, 1e-3)
        state, slopes, _ = self.mode(binned, faint, state, 1e-3)
        work = regression_work(lots, binned.k)
        information = information_of(regression_function(work), layout, state, slopes)
        known = layout.totals(binned.cells.informed.known_counts(binned.k)) * state
        information[: state.size, : state.size] += centre(layout, state, np.diag(known.ravel()))
        weights = tilted(state[lots.samples], lots.covariates, slopes)
        shares, gradient = share_gradient(weights, lots.samples, lots.covariates, work.sizes)
        gradient = np.insert(gradient, [shares.size] * (state.size - shares.size), 0, axis=0)
        return shares, gradient.T @ np.linalg.solve(
            information + 1e-2 * np.eye(len(gradient)), gradient
        )

    def add_variable(self, **options: Any) -> Any:
        pm.modelcontext(None).add_coord("term", self.terms)
        return pm.Normal(self.variable, 0, SLOPE_SD, dims=("term", "population"))

    def add_shares(self, binned: Binned, baseline: Any, beta: Any, dims: tuple[str, ...]) -> None:
        lots = self.lots(binned)
        sizes = np.bincount(lots.groups, lots.counts, len(lots.samples)) + lots.known.sum(axis=1)
        sizes /= np.bincount(lots.samples, sizes)[lots.samples]
        weights = self.row_weights(pt.atleast_2d(baseline)[lots.samples], lots.covariates, beta)
        shares = pt.zeros_like(pt.atleast_2d(baseline))[lots.samples].inc(sizes[:, None] * weights)
        if lots.known.any():  # the baseline's part of the labels' chances is in its own law
            tilts = weights / pt.atleast_2d(baseline)[lots.samples]
            pm.Potential("labels", (lots.known * pt.log(tilts)).sum())
        pm.Deterministic("theta", shares if len(dims) == 2 else shares[0], dims=dims)

    @staticmethod
    def row_weights(baselines: Any, covariates: Floats, beta: Any) -> Any:
        odds = baselines * pt.special.softmax(pt.dot(covariates, beta), axis=1)
        return odds / odds.sum(axis=1, keepdims=True)


def _lots(binned: Binned) -> Lots:
    rows = binned.rows
    columns: list[Ints] = [
        np.unique(column, return_inverse=True)[1] for column in rows.covariates.T
    ]
    live, samples = np.flatnonzero(rows.counts), rows.cells.samples[rows.cell_of]
    columns = [samples[live], *(column[live] for column in columns)]
    group, example = rank_rows(columns, [column.max() + 1 for column in columns])
    labels, counts, known = rows.labels[live], rows.counts[live], np.zeros((len(example), binned.k))
    np.add.at(known, (group[labels >= 0], labels[labels >= 0]), counts[labels >= 0])
    cell_of, group, counts = rows.cell_of[live][labels < 0], group[labels < 0], counts[labels < 0]
    lot, first = rank_rows([cell_of, group], [len(rows.cells.counts), len(example)])
    cells = rows.cells.with_counts(np.bincount(cell_of, counts, len(rows.cells.counts)))
    bounds = np.flatnonzero(np.diff(cell_of[first], prepend=-1, append=-1))
    groups = samples[live][example], rows.covariates[live][example], known
    return Lots(cells, bounds, group[first], np.bincount(lot, counts), *groups)
