"""What the user's priors say, against the posterior, and how much the shares rest on them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from histmix_bayes.binning.partition import Block, Coordinate
from histmix_bayes.binning.user_priors import is_fixed
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.model.emissions.dependent_pairs import CELLS
from histmix_bayes.results.record import Record
from histmix_bayes.results.setup import Setup
from histmix_bayes.tables.accuracy import rates_of


class Belief(NamedTuple):
    """One quantity's Beta(a, b) prior, and its exact posterior draws."""

    name: str
    a: float
    b: float
    draws: Floats

    @property
    def is_fixed(self) -> bool:
        """Whether it stands for a fixed value."""
        return bool(is_fixed(np.array([self.a, self.b])))

    def __str__(self) -> str:
        a, b = self.a, self.b
        prior = (
            f"fixed at {round(a / (a + b), 6):g}" if self.is_fixed else f"Beta({a:.4g}, {b:.4g})"
        )
        return f"{self.name}, {prior}"


class ColumnPrior(NamedTuple):
    """The user's prior of one column's bins."""

    column: Coordinate
    concentrations: Floats  # (bins, k), and 0 in a population for which none was given
    rows: Ints  # (bins, cells): the rows of a state that each bin's probability is the sum of


def column_priors(setup: Setup) -> Iterator[ColumnPrior]:
    """Of each column that has a user prior. A dependent pair gives one for each of its tests."""
    if setup.user_prior is None:
        return
    of_pairs = setup.pair_priors
    for column, first in zip(setup.partition.coordinates, setup.layout.column_rows, strict=True):
        rows = first + np.arange(column.n_bins)
        if isinstance(column, Block) and column.columns[0] in of_pairs:
            for test, cells in zip(column.parts, CELLS, strict=True):
                yield ColumnPrior(test, of_pairs[test.name], first + cells)
        elif setup.user_prior[first].any():
            yield ColumnPrior(column, setup.user_prior[rows], rows[:, None])


def has_fixed_values(setup: Setup) -> bool:
    """Whether the user fixed a share, or the probabilities of a column's bins."""
    assert setup.user_prior is not None
    priors = [setup.user_prior[: len(setup.sizes)].T, *(p[1] for p in column_priors(setup))]
    return any(is_fixed(prior).any() for prior in priors)


def plot_priors(fit: Record) -> Any:
    """Draw each prior that you gave over its exact posterior.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        One for each share, and for each probability that has a prior of yours and is not fixed.
    """
    from histmix_bayes.plots.diagnostic import plot_beliefs

    if (user_prior := fit.setup.user_prior) is None:
        raise ValueError("This fit has the default priors. There is none of yours to show.")
    beliefs = [*_of_shares(fit, user_prior), *beliefs_about_bins(fit)]
    beliefs = [belief for belief in beliefs if not belief.is_fixed]
    if not beliefs:
        raise ValueError("Every value that you gave is fixed, so there is no prior to show.")
    return plot_beliefs(beliefs)


def _of_shares(fit: Record, user_prior: Floats) -> Iterator[Belief]:
    setup, shares = fit.setup, fit.kinds["posterior"].shares
    for s, given in enumerate(user_prior[: len(setup.sizes)]):
        if setup.samples and not given.any():
            continue
        prior = np.where(given == 0, 1, given)
        where = f" in {setup.samples[s]}" if setup.samples else ""
        for j, name in enumerate(setup.populations[: 1 if len(prior) == 2 else None]):
            subject = "prevalence" if setup.tests else f"share of {name}"
            yield Belief(subject + where, prior[j], prior.sum() - prior[j], shares[:, s, j])


def beliefs_about_bins(fit: Record) -> Iterator[Belief]:
    """Each accuracy or bin probability that has a user prior. A sum of a Dirichlet is Beta."""
    setup, states = fit.setup, fit.states()
    tests = rates_of(fit, None, "posterior") if setup.tests else {}
    for column, concentrations, rows in column_priors(setup):
        bins, drawn = np.arange(column.n_bins), states[:, rows].sum(axis=2)
        for j in np.flatnonzero(concentrations[0]).tolist():
            if column.name in tests and not (rates := tests[column.name]).graded:
                correct = np.isin(bins, rates.order[: rates.negative.shape[1]]) == (j == 1)
                sums = [(f"{('sensitivity', 'specificity')[j]} of {column.name}", correct)]
            else:
                sums = [
                    (f"{column.name} {label} in {setup.populations[j]}", bins == m)
                    for m, label in enumerate(column.bin_labels())
                ][column.n_bins == 2 :]
            prior = concentrations[:, j]
            for name, summed in sums:
                yield Belief(name, prior @ summed, prior @ ~summed, drawn[..., j] @ summed)


def part_from_priors(fit: Record) -> float:
    """The largest fraction of an overall share's posterior variance that the user's priors give.

    A Dirichlet prior counts as N pseudo-rows. One that falls in a bin of probability ω moves the
    share θ by about Cov(θ, ω) / E ω, so together they add N Σ Cov(θ, ω)² / E ω to its variance.
    """
    setup, states = fit.setup, fit.states()
    assert setup.user_prior is not None
    weights = states[:, : len(setup.sizes)]
    centred = (shares := setup.overall(weights)) - shares.mean(axis=0)

    def added(sizes: Floats, drawn: Floats) -> Floats:
        covariances = np.tensordot(centred, drawn, (0, 0)) / len(drawn)
        return (sizes * covariances**2 / drawn.mean(axis=0)).sum(axis=(1, 2))

    variances = added(setup.user_prior[: len(setup.sizes)].sum(axis=1, keepdims=True), weights)
    for prior in {p.rows.tobytes(): p for p in column_priors(setup)}.values():  # ties count once
        variances += added(prior.concentrations.sum(axis=0), states[:, prior.rows].sum(axis=2))
    return float(np.clip(variances / (shares.var(axis=0) + 1e-300), 0, 1).max())
