"""What the user's priors say, against the posterior, and how much the shares rest on them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from histmix_bayes.binning.constants import FIXED_CONCENTRATION
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.results.record import Record
from histmix_bayes.tables.accuracy import rates_of


class Belief(NamedTuple):
    """One quantity's Beta(a, b) prior, and its exact posterior draws."""

    name: str
    a: float
    b: float
    draws: Floats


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
    beliefs = [*_of_shares(fit, user_prior), *_of_bins(fit, user_prior)]
    beliefs = [belief for belief in beliefs if belief.a + belief.b < FIXED_CONCENTRATION / 2]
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


def _of_bins(fit: Record, user_prior: Floats) -> Iterator[Belief]:
    """A sum of a Dirichlet's entries is Beta, so each quantity is given by the bins it sums."""
    setup, states = fit.setup, fit.states()
    tests = rates_of(fit, None, "posterior") if setup.tests else {}
    for column, first in zip(setup.partition.coordinates, setup.layout.column_rows, strict=True):
        rows, bins = slice(first, first + column.n_bins), np.arange(column.n_bins)
        for j in np.flatnonzero(user_prior[first]).tolist():
            if column.name in tests and not (rates := tests[column.name]).graded:
                correct = np.isin(bins, rates.order[: rates.negative.shape[1]]) == (j == 1)
                sums = [(f"{('sensitivity', 'specificity')[j]} of {column.name}", correct)]
            else:
                sums = [
                    (f"{column.name} {label} in {setup.populations[j]}", bins == m)
                    for m, label in enumerate(column.bin_labels())
                ][column.n_bins == 2 :]
            prior = user_prior[rows, j]
            for name, summed in sums:
                yield Belief(name, prior @ summed, prior @ ~summed, states[:, rows, j] @ summed)


def part_from_priors(fit: Record) -> float:
    """The largest fraction of an overall share's posterior variance that the user's priors give.

    A Dirichlet prior counts as N pseudo-rows. One that falls in a bin of probability ω moves the
    share θ by about Cov(θ, ω) / E ω, so together they add N Σ Cov(θ, ω)² / E ω to its variance.
    """
    setup, states = fit.setup, fit.states()
    assert setup.user_prior is not None
    shares, layout = setup.overall(states[:, : len(setup.sizes)]), setup.layout
    mean, centred = states.mean(axis=0)[..., None], shares - shares.mean(axis=0)
    moves = np.tensordot(states, centred, (0, 0)) / len(states) / mean
    variances = (layout.totals(setup.user_prior)[..., None] * mean * moves**2).sum(axis=(0, 1))
    return float(np.clip(variances / (shares.var(axis=0) + 1e-300), 0, 1).max())
