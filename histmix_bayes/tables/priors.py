"""What the user's priors say, beside the posterior, and how much the shares rest on them."""

from typing import NamedTuple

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


def beliefs(fit: Record) -> list[Belief]:
    """Of the shares, and of whatever else has a stated prior and is not fixed."""
    setup, states, found = fit.setup, fit.states(), []
    layout, user_prior = setup.layout, setup.user_prior
    if user_prior is None:
        raise ValueError("This fit has the default priors. There is none of yours to show.")
    for s in range(layout.n_samples):
        prior, where = (
            user_prior[s] + (user_prior[s] == 0),
            f" in {setup.samples[s]}" if setup.samples else "",
        )
        for j, name in enumerate(setup.populations[: 1 if len(prior) == 2 else None]):
            subject = "prevalence" if setup.tests else f"share of {name}"
            if user_prior[s].any() or layout.n_samples == 1:
                found.append(
                    Belief(subject + where, prior[j], prior.sum() - prior[j], states[:, s, j])
                )
    tests = rates_of(fit, setup.populations[0], "posterior") if setup.tests else {}
    for column, first in zip(setup.partition.coordinates, layout.column_rows, strict=True):
        for j in np.flatnonzero(user_prior[first]).tolist():
            prior = user_prior[first : first + column.n_bins, j]
            if column.name in tests and not (rates := tests[column.name]).graded:
                negative = rates.order[: rates.below.shape[1]]
                right = np.isin(range(len(prior)), negative) == (j == 1)
                groups = {f"{('sensitivity', 'specificity')[j]} of {column.name}": right}
            else:
                names = (
                    f"{column.name} {bin} in {setup.populations[j]}" for bin in column.bin_labels()
                )
                groups = dict(
                    list(zip(names, np.eye(len(prior), dtype=bool), strict=True))[len(prior) == 2 :]
                )
            for title, bins in groups.items():
                draws = states[:, first : first + len(prior), j] @ bins
                found.append(Belief(title, prior @ bins, prior @ ~bins, draws))
    return [belief for belief in found if belief.a + belief.b < FIXED_CONCENTRATION / 2]


def part_from_priors(fit: Record) -> float:
    """The largest part of an overall share's posterior variance that is the stated priors' own.

    A prior counts as so many rows. Each moves the share by its covariance with the logarithm of
    the probability that the row is in, so their variance adds to it as the real rows' does.
    """
    setup, states = fit.setup, fit.states()
    assert setup.user_prior is not None
    shares, layout = setup.overall(states[:, : len(setup.sizes)]), setup.layout
    mean, centred = states.mean(axis=0)[..., None], shares - shares.mean(axis=0)
    pulls = np.tensordot(states, centred, (0, 0)) / len(states) / mean
    variances = (layout.totals(setup.user_prior)[..., None] * mean * pulls**2).sum(axis=(0, 1))
    return float(np.clip(variances / (shares.var(axis=0) + 1e-300), 0, 1).max())
