"""How a fit's rows were sampled, which decides the variance of its corrected draws."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from histmix_bayes.binning.binned import Binned
from histmix_bayes.fisher.bootstrap import BayesianBootstrap
from histmix_bayes.fisher.correction import Design, Step, influence_along, normal_draws
from histmix_bayes.fisher.functionals import Expansion
from histmix_bayes.fisher.influence import Influence
from histmix_bayes.fisher.rows import Rows
from histmix_bayes.fisher.sandwich import Sandwich
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.constants import SLOPE_SD
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.base import Model
from histmix_bayes.reading.survey import Survey
from histmix_bayes.reference.crossfit import with_prior_as_rows
from histmix_bayes.reference.score import score_of
from histmix_bayes.reference.subsample import is_poststratified, poststratified_draws


class SamplingDesign(Design):
    """A design, with what it means for draws that get no step, and for the tails of any draws."""

    one_step: ClassVar[bool] = True  # whether the prior biases estimates from such rows
    ignorable: ClassVar[bool] = True  # whether the exact posterior has the right variance for them

    def adjusted(self, exact: Floats, expansion: Expansion, rng: Generator) -> Floats:
        """The functional's `exact` (m, groups, e) draws, with what the design adds to them."""
        return exact

    def freedom(self, expansion: Expansion, rng: Generator) -> Floats | None:
        """(groups, groups) degrees of freedom as `Survey.satterthwaite` has them; None for many."""
        return None


class MergedRows(BayesianBootstrap, SamplingDesign):
    """A simple random sample whose rows are merged into cells."""


@dataclass(frozen=True, eq=False)
class Poststratified(MergedRows):
    """One coordinate and a labelled subsample: the posterior is that of a post-stratified mean."""

    binned: Binned

    one_step: ClassVar[bool] = False
    ignorable: ClassVar[bool] = False

    def adjusted(self, exact: Floats, expansion: Expansion, rng: Generator) -> Floats:
        """Widened if the strata were learned from the labelled rows."""
        return poststratified_draws(self.binned, exact)


@dataclass(frozen=True, eq=False)
class UnmergedRows(SamplingDesign):
    """A simple random sample whose rows each have covariates or an outcome.

    Σ wᵢ ψ(xᵢ) is taken as normal, with the variance of a total over independent units.
    """

    binned: Binned

    @property
    def rows(self) -> Rows:
        """All rows of the table."""
        return self.binned.rows

    @property
    def most_expansions(self) -> int:
        """From 25 down to 2, as more rows cost more and make ψ the same at every draw."""
        return int(np.clip(2e5 / len(self.rows.counts), 2, 25))

    def step(self, psi: Influence, m: int, rng: Generator) -> Step:
        """The weighted total of ψ, with what the priors and the known rows outside it add."""
        values, (given, root) = psi.of(self.rows), self._outside_rows(psi)
        cov = self._covariance(values) + root.T @ root
        errors = _normal(cov, m, rng)
        independent = errors
        if not self.ignorable:
            independent = normal_draws(np.vstack([self._independent_root(values), root]), m, rng)
        return Step(self.rows.weights @ values + given, np.sqrt(np.diag(cov)), errors, independent)

    def _covariance(self, values: Floats) -> Floats:
        """(f, f): that of the weighted total of (rows, f) values."""
        return Survey.simple(self.rows.counts).covariance(self._residuals(values))

    def _independent_root(self, values: Floats) -> Floats:
        """Z, where Z′Z is the covariance that the posterior allows for."""
        return values * np.sqrt(self.rows.counts)[:, None]

    def _residuals(self, values: Floats) -> Floats:
        """(rows, f) values less their sample's weighted mean, times the rows' weights."""
        samples, weights = self.rows.samples, self.rows.weights
        totals = np.column_stack([np.bincount(samples, weights * column) for column in values.T])
        means = totals / np.bincount(samples, weights)[:, None]
        return weights[:, None] * (values - means[samples])

    def _outside_rows(self, psi: Influence) -> tuple[Floats, Floats]:
        """What reference rows, kept priors and the slopes' prior add: its mean (f,) and root."""
        binned = self.binned
        counts = (psi.known - binned.labels_in_shares * binned.cells.known_counts(binned.k)).clip(0)
        slopes = psi.parameters[len(counts) :].ravel()
        mean = psi.step(counts) - slopes @ psi.by_slope / SLOPE_SD**2
        by_count = psi.by_count * np.sqrt(counts).reshape(-1, 1)
        return mean, np.vstack([by_count, psi.by_slope / SLOPE_SD])


@dataclass(frozen=True, eq=False)
class ComplexSurvey(UnmergedRows):
    """Rows with weights, clusters or strata, whose variance is found by linearisation."""

    survey: Survey

    ignorable: ClassVar[bool] = False

    def adjusted(self, exact: Floats, expansion: Expansion, rng: Generator) -> Floats:
        """Moved from the rounded weights to the exact ones, and given the design's variance."""
        values = influence_along(self, expansion)(slice(None), rng).of(self.rows)
        root = self._independent_root(values)
        errors = _normal(self._covariance(values) - root.T @ root, len(exact), rng)
        move = (self.rows.weights - self.rows.counts) @ values
        return exact + (move + errors).reshape(exact.shape)

    def freedom(self, expansion: Expansion, rng: Generator) -> Floats:
        """Satterthwaite's, from ψ at the posterior mean."""
        psi = influence_along(self, expansion)(slice(None), rng)
        values = psi.of(self.rows)

        def by_group(squares: Floats) -> Floats:
            return squares.reshape(*squares.shape[:-1], *psi.tangent.value.shape).sum(axis=-1)

        freedom = self.survey.satterthwaite(by_group(self._residuals(values) ** 2), self._leverages)
        # The variance that priors and reference rows add is not estimated from the units.
        known = by_group((self._outside_rows(psi)[1] ** 2).sum(axis=0))
        estimated = np.maximum(np.diag(self._covariance(values)), self.rows.counts @ values**2)
        np.fill_diagonal(
            freedom, np.diag(freedom) * (1 + known / by_group(estimated + 1e-100)) ** 2
        )
        return freedom

    @cached_property
    def _leverages(self) -> Floats:
        in_sample = np.eye(self.cells.layout.n_samples)[self.rows.samples]
        return self.survey.leverages(np.hstack([in_sample, self.rows.covariates]))

    def _covariance(self, values: Floats) -> Floats:
        return self.survey.covariance(self._residuals(values), self._leverages)


def design_of(model: Model) -> SamplingDesign:
    """The design of a model's rows, which are merged into cells wherever they can be."""
    binned = model.binned
    if binned.has_design:
        return unmerged_design(binned, model)
    cells = _with_kept_priors(binned, model)
    return Poststratified(cells, binned) if is_poststratified(binned) else MergedRows(cells)


def unmerged_design(binned: Binned, fitted: Model) -> SamplingDesign:
    """The design of these rows one by one. They may have more columns than `fitted`."""
    cells = _with_kept_priors(binned, fitted)
    if binned.survey is None:
        return UnmergedRows(cells, binned)
    return ComplexSurvey(cells, binned, replace(binned.survey, weights=binned.rows.weights))


def sandwich_of(binned: Binned, parameters: Floats, rng: Generator) -> Sandwich:
    """The rows' log-likelihoods at (draws, state rows + terms, k) parameters."""
    if binned.covariates is None:
        return Sandwich.of(binned.cells, parameters, rng)
    rows = binned.rows
    counts = rows.counts * (rows.labels < 0)
    cells = replace(binned.cells, codes=binned.codes, counts=counts, samples=rows.samples)
    return Sandwich.of(cells, parameters, rng, rows.covariates)


def _with_kept_priors(binned: Binned, fitted: Model) -> Cells:
    """The cells, with the priors that the correction must not undo as rows of known label."""
    cells = binned.cells
    if score_of(fitted.binned.partition):
        known = with_prior_as_rows(fitted.binned, fitted.concentrations).known_counts(binned.k)
        cells = replace(cells, known=np.vstack([known, cells.known_counts(binned.k)[len(known) :]]))
    return cells.informed


def _normal(cov: Floats, m: int, rng: Generator) -> Floats:
    """(m, f) centred normal draws, with the positive part of `cov` as their covariance."""
    values, axes = np.linalg.eigh(cov)
    return rng.standard_normal((m, len(cov))) * np.sqrt(values.clip(0)) @ axes.T
