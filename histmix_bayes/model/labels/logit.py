"""Latent class regression: a row's label follows a multinomial logit of its covariates.

    P(zᵢ = j) ∝ baseline[s, j] exp(wᵢ′ β[:, j]),    baseline[s] ~ Dirichlet,    β ~ N(0, 2²)

Here wᵢ are the standardised covariates of row i, which is in sample s. A sample's shares are the
mean of its rows' probabilities.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import is_coarse
from histmix_bayes.fisher.functionals import (
    Expansion,
    SharesAndCoefficients,
    logit_coefficients,
    share_gradient,
)
from histmix_bayes.fisher.rows import tilted
from histmix_bayes.gibbs.protocols import Chain
from histmix_bayes.kernels.chain import Moves
from histmix_bayes.kernels.constants import SLOPE_SD
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.moments import centre
from histmix_bayes.kernels.patterns import rank_rows
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.regression import Subcells, average_shares, regression_work
from histmix_bayes.kernels.regression_chain import (
    regression_chains,
    regression_cost,
    regression_function,
)
from histmix_bayes.kernels.separation import separation
from histmix_bayes.kernels.smooth import information_of, maximise
from histmix_bayes.kernels.starts import random_start
from histmix_bayes.model.base import Description, Maximum, Model, Variables
from histmix_bayes.model.labels.dirichlet import DirichletShares
from histmix_bayes.model.variables import observe_rows, weight_dims
from histmix_bayes.permutation import ByPopulation


@dataclass(frozen=True, eq=False)
class LogitShares(DirichletShares):
    """Slopes `beta` on standardised covariates. The Dirichlet weights are then the `baseline`."""

    formula: str
    terms: tuple[str, ...]
    start: ByPopulation  # (terms, k): the slopes at the mode
    _subcells: dict[Binned, Subcells] = field(default_factory=dict, init=False)  # slow to count

    kind: ClassVar[str] = "logit"
    weights: ClassVar[str] = "baseline"

    @property
    def description(self) -> Description:
        """The regression and the slopes' prior."""
        return Description(
            f"Membership followed a multinomial logistic regression on {self.formula}, and the "
            "shares are averages over the individuals.",
            f"The slopes of standardised covariates had normal priors with sd {SLOPE_SD:g}.",
            summary=f"The shares are averaged over the rows' covariates: {self.formula}.",
            weights="baseline shares",
        )

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """`beta` is (terms, k)."""
        return {"beta": self.start.shape}

    def start_rows(self, k: int) -> Floats:
        """(terms, k): the slopes."""
        return self.start

    def n_parameters(self, k: int) -> int:
        """Adding a constant to all populations' slopes changes nothing, so k − 1 for each term."""
        return len(self.terms) * (k - 1)

    def subcells(self, binned: Binned) -> Subcells:
        """The rows, merged by sample, covariates and cell."""
        if binned not in self._subcells:
            self._subcells[binned] = _count_subcells(binned)
        return self._subcells[binned]

    def attached(
        self, mixture: Model, optima: Sequence[Floats], prior: Prior, rng: Generator | None
    ) -> tuple[Model, Sequence[Floats]]:
        """Covariates may favour another optimum than the columns alone, so several are tried."""
        binned, concentrations, starts = mixture.binned, mixture.concentrations, [*optima[:3]]
        cells, k = binned.cells, binned.k
        if prior.bins is None and is_coarse(binned.partition, k):
            concentrations = np.maximum(concentrations, prior.flat.concentrations(cells, k))
        if rng and not len(mixture.fixed) and separation(cells, mixture.start).min() < 0.6:
            starts += [random_start(cells, k, rng) for _ in range(3)]
        modes = (self.mode(binned, concentrations, start) for start in starts)
        start, slopes, _ = max(modes, key=lambda mode: mode[2])
        fitted = replace(self, start=slopes)
        model = replace(mixture, concentrations=concentrations, start=start, label_model=fitted)
        return model, [start]

    def mode(
        self, binned: Binned, prior: Floats, state: Floats, tolerance: float = 1e-2
    ) -> tuple[Floats, Floats, float]:
        """The state, the (terms, k) slopes and the log posterior at the mode nearest `state`."""
        function = regression_function(regression_work(self.subcells(binned), binned.k))
        prior = prior + binned.cells.known_counts(binned.k)
        return maximise(function, binned.layout, state, self.start, prior, tolerance)

    def shares(self, model: Model, parameters: Floats) -> Floats:
        """(m, samples, k): the rows' probabilities of each label, averaged in each sample."""
        binned, parameters = model.binned, self._regression_rows(model, parameters)
        shares = np.zeros((len(parameters), binned.layout.n_samples, binned.k))
        work = regression_work(self.subcells(binned), binned.k)
        for first in range(0, len(parameters), 64):  # in parts, between which Ctrl-C is seen
            part = np.ascontiguousarray(parameters[first : first + 64])
            average_shares(work, part.reshape(len(part), -1), shares[first : first + 64])
        return shares / shares.sum(axis=2, keepdims=True)

    def coefficients(self, model: Model, parameters: Floats) -> Floats:
        """(m, samples + terms, k): the log baseline and the slopes, each centred."""
        return logit_coefficients(model.binned.layout, self._regression_rows(model, parameters))

    def expansion(self, model: Model, parameters: Floats, rng: Generator) -> Expansion:
        """The averaged shares and the coefficients, expanded at the posterior's draws."""
        functional = SharesAndCoefficients(model.binned.rows)
        return Expansion(functional, self._regression_rows(model, parameters))

    def _regression_rows(self, model: Model, parameters: Floats) -> Floats:
        """The state and the slopes of (m, rows, k) parameters, which may have further rows."""
        return parameters[:, : model.binned.layout.n_rows + len(self.terms)]

    def monitored(self, model: Model, parameters: Floats) -> Floats:
        """The shares, the baseline, and the slopes less their mean over the populations."""
        n_samples = model.binned.layout.n_samples
        baseline, centred = (
            parameters[:, :n_samples],
            self.coefficients(model, parameters)[:, n_samples:],
        )
        return np.hstack([self.shares(model, parameters), baseline, centred])

    def add_variables(self, model: Model) -> Variables:
        """Adds `baseline`, `beta` (term, population), and the shares `theta` that they give."""
        variables, subcells = super().add_variables(model), self.subcells(model.binned)
        pm.modelcontext(None).add_coord("term", self.terms)
        beta = pm.Normal("beta", 0, SLOPE_SD, dims=("term", "population"))
        baseline, dims = pt.atleast_2d(variables["baseline"]), weight_dims(model.binned)
        sizes = subcells.sizes / np.bincount(subcells.samples, subcells.sizes)[subcells.samples]
        samples = pt.constant(subcells.samples)
        weights = _row_weights(baseline[samples], subcells.covariates, beta)
        shares = pt.zeros_like(baseline)[samples].inc(sizes[:, None] * weights)
        if subcells.known.any():  # the baseline's part of the labels' chances is in its own law
            pm.Potential("labels", (subcells.known * pt.log(weights / baseline[samples])).sum())
        pm.Deterministic("theta", shares if len(dims) == 2 else shares[0], dims=dims)
        return variables | {"beta": beta}

    def observe(self, model: Model, variables: Variables) -> None:
        """Each row is a mixture with the weights that its covariates give."""

        def of_rows(baselines: Any, rows: Any) -> Any:
            return _row_weights(baselines, model.binned.rows.covariates[rows], variables["beta"])

        observe_rows(model, variables["baseline"], variables, of_rows)

    def cost(self, model: Model) -> float:
        """That of one Hamiltonian move."""
        return regression_cost(self.subcells(model.binned), model.binned.k)

    def chains(
        self, model: Model, starts: Sequence[Floats], rngs: Sequence[Generator], moves: Moves
    ) -> Sequence[Chain]:
        """Hamiltonian moves with one metric, and Gibbs sweeps of the histograms."""
        binned, subcells = model.binned, self.subcells(model.binned)
        prior = model.concentrations + binned.cells.known_counts(binned.k)
        return regression_chains(
            subcells, prior, model.parameters(model.start), starts, rngs, moves
        )

    def maximum(self, model: Model, state: Floats) -> Maximum:
        """By L-BFGS. The slopes keep their prior, without which separation has no maximum."""
        faint = np.full(state.shape, 1e-6)
        state, slopes, objective = self.mode(model.binned, faint, model.start, 1e-4)
        parameters, log_prior = np.vstack([state, slopes]), -(slopes**2).sum() / SLOPE_SD**2 / 2
        return Maximum(
            parameters, objective - log_prior, model.binned.rows.responsibilities(parameters)
        )

    def gaussian(self, model: Model, states: Floats) -> tuple[Floats, Floats]:
        """The averaged shares at the nearest maximum, and their covariance by the delta method."""
        binned, state = model.binned, model.start
        layout, subcells, faint = binned.layout, self.subcells(binned), np.full(state.shape, 1e-3)
        state, slopes, _ = self.mode(binned, faint, state, 1e-3)
        work = regression_work(subcells, binned.k)
        information = information_of(regression_function(work), layout, state, slopes)
        known = layout.totals(binned.cells.informed.known_counts(binned.k)) * state
        information[: state.size, : state.size] += centre(layout, state, np.diag(known.ravel()))
        weights = tilted(state[subcells.samples], subcells.covariates, slopes)
        shares, gradient = share_gradient(
            weights, subcells.samples, subcells.covariates, work.sizes
        )
        gradient = np.insert(gradient, [shares.size] * (state.size - shares.size), 0, axis=0)
        return shares, gradient.T @ np.linalg.solve(
            information + 1e-2 * np.eye(len(gradient)), gradient
        )


def _row_weights(baselines: Any, covariates: Floats, beta: Any) -> Any:
    """(rows, k): each row's probability of each label."""
    odds = baselines * pt.special.softmax(pt.dot(covariates, beta), axis=1)
    return odds / odds.sum(axis=1, keepdims=True)


def _count_subcells(binned: Binned) -> Subcells:
    rows = binned.rows
    live = np.flatnonzero(rows.counts)
    live = live[np.argsort(rows.cell_of[live], kind="stable")]
    cell_of, labels, counts = rows.cell_of[live], rows.labels[live], rows.counts[live]
    samples, covariates = rows.cells.samples[cell_of], rows.covariates[live]
    columns: list[Ints] = [samples, *(np.unique(c, return_inverse=True)[1] for c in covariates.T)]
    rank, example = rank_rows(columns, [column.max() + 1 for column in columns])
    # Groups take the order of the cells, so that a pass reads memory in sequence.
    order = np.lexsort([cell_of[example], samples[example]])
    group, example = order.argsort()[rank], example[order]

    known, is_known = np.zeros((len(example), binned.k)), labels >= 0
    np.add.at(known, (group[is_known], labels[is_known]), counts[is_known])
    cell_of, group, counts = cell_of[~is_known], group[~is_known], counts[~is_known]
    subcell, first = rank_rows([cell_of, group], [len(rows.cells.counts), len(example)])
    return Subcells(
        rows.cells.with_counts(np.bincount(cell_of, counts, len(rows.cells.counts))),
        np.flatnonzero(np.diff(cell_of[first], prepend=-1, append=-1)),
        group[first],
        np.bincount(subcell, counts),
        samples[example],
        covariates[example],
        known,
    )
