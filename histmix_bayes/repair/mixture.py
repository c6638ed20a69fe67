"""A mixture that lets continuous columns depend on each other: Student's t after a warp.

It is a second opinion on the shares, and it shows in which directions to cut the data. Columns of
few levels enter it as independent histograms.
"""

from dataclasses import dataclass

import numpy as np

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.repair.sample import Sample
from histmix_bayes.repair.warp import Warp

_FREEDOM = 4.5  # tails so heavy that outliers do not claim a population
_WARPS, _STEPS, _TOLERANCE = 3, 15, 1e-4


@dataclass(frozen=True, eq=False)
class Mixture:
    """A fitted mixture, on the scale of its warp."""

    warp: Warp
    means: Floats  # (k, d)
    scatters: Floats  # (k, d, d)
    shared: bool  # whether the scatter matrices are all one
    memberships: Floats  # (rows, k)
    loglik: float  # for one row, on the data's own scale and up to a constant


def fit_mixture(sample: Sample, memberships: Floats, shared: bool) -> Mixture:
    """Alternates between the warp and EM. `shared` gives all populations one scatter matrix."""
    for _ in range(_WARPS):
        mixture = run_em(sample, memberships, shared)
        settled = np.abs(mixture.memberships - memberships).mean() < 10 * _TOLERANCE
        memberships = mixture.memberships
        if settled:
            break
    return mixture


def run_em(
    sample: Sample, memberships: Floats, shared: bool, warp: Warp | None = None, steps: int = _STEPS
) -> Mixture:
    """EM from these memberships, under a fixed warp: by default, the one that suits them."""
    warp = warp or sample.warps.best(memberships)
    values = warp.apply(sample.values)
    (n, d), k = values.shape, memberships.shape[1]
    filled = np.broadcast_to(np.nan_to_num(values), (k, n, d))
    unseen, trust, previous = np.zeros((k, d, d)), np.ones((n, k)), -np.inf
    for _ in range(steps):
        sizes, weights = memberships.sum(axis=0) + 1e-9, (memberships * trust).T
        means = (weights[:, None] @ filled)[:, 0] / (weights.sum(axis=1)[:, None] + 1e-9)
        centred = (filled - means[:, None]) * np.sqrt(weights)[:, :, None]
        scatters = _shrink(centred.mT @ centred + unseen, sizes, shared)
        scatters += np.diag(sample.warps.rounding)

        rows = Densities(values, means, scatters)
        joint = rows.logs + np.log(memberships[sample.known < 0].mean(axis=0) + 1e-12)
        memberships, logliks = sample.posterior(joint + sample.discrete_densities(memberships))
        filled, trust = rows.filled, rows.trust
        for j, gap in enumerate(rows.gaps):
            unseen[j] = gap.total(memberships[:, j])
        if abs(logliks.mean() - previous) < _TOLERANCE:
            break
        previous = logliks.mean()
    loglik = float(logliks.mean() + warp.log_slopes(sample.values).sum())
    return Mixture(warp, means, scatters, shared, memberships, loglik)


def extend(mixture: Mixture, sample: Sample) -> Mixture:
    """The mixture refitted to these rows, if they are more than it has seen."""
    if sample.table.n_rows == len(mixture.memberships):
        return mixture
    rows = Densities(mixture.warp.apply(sample.values), mixture.means, mixture.scatters)
    memberships = sample.posterior(rows.logs + np.log(mixture.memberships.mean(axis=0) + 1e-12))[0]
    return run_em(sample, memberships, mixture.shared, mixture.warp)


def _shrink(sums: Floats, sizes: Floats, shared: bool) -> Floats:
    """Scatter matrices, drawn towards the pooled one and its diagonal as far as rows are few."""
    d, pooled = sums.shape[1], sums.sum(axis=0) / sizes.sum()
    diagonal = d / 4 * np.diag(np.diag(pooled))
    if shared:
        return np.stack([(sums.sum(axis=0) + diagonal) / (sizes.sum() + d / 4)] * len(sums))
    return (sums + (d + 2) * pooled + diagonal) / (sizes + d + 2 + d / 4)[:, None, None]


class Gaps:
    """The missing entries of centred rows, given the others, under one precision matrix."""

    def __init__(self, centred: Floats, precision: Floats) -> None:
        missing = np.isnan(centred)
        self.n_missing = missing.sum(axis=1)
        self.filled = np.where(missing, 0.0, centred)
        self.log_determinants = np.zeros(len(centred))
        self._parts = []
        for m in np.flatnonzero(np.bincount(self.n_missing)[1:]) + 1:
            rows = np.flatnonzero(self.n_missing == m)
            columns = np.nonzero(missing[rows])[1].reshape(-1, m)
            entries = columns[:, :, None] * len(precision) + columns[:, None]
            covariance = np.linalg.inv(precision.ravel()[entries])
            pull = np.take_along_axis(self.filled[rows] @ precision, columns, axis=1)
            self.filled[rows[:, None], columns] = -(covariance @ pull[:, :, None])[:, :, 0]
            self.log_determinants[rows] = np.linalg.slogdet(covariance)[1]
            self._parts.append((rows, entries, covariance))

    def total(self, weights: Floats) -> Floats:
        """(d, d): the weighted sum of the covariances that filling in leaves out."""
        d = self.filled.shape[1]
        total = np.zeros(d * d)
        for rows, entries, covariance in self._parts:
            weighted = covariance * weights[rows, None, None]
            total += np.bincount(entries.ravel(), weighted.ravel(), d * d)
        return total.reshape(d, d)


class Densities:
    """Each row's log-density under each population's t, over the columns that the row has."""

    def __init__(self, values: Floats, means: Floats, scatters: Floats) -> None:
        precisions, missing = np.linalg.inv(scatters), np.isnan(values)
        volumes, seen = np.linalg.slogdet(scatters)[1], values.shape[1]
        if missing.any():
            self.gaps = [Gaps(values - mean, p) for mean, p in zip(means, precisions, strict=True)]
            centred = np.stack([gap.filled for gap in self.gaps])
            self.filled = centred + means[:, None]
            volumes = volumes - np.stack([gap.log_determinants for gap in self.gaps], axis=1)
            seen = seen - missing.sum(axis=1, keepdims=True)
        else:
            self.gaps, centred = [], values - means[:, None]
            self.filled = np.broadcast_to(values, centred.shape)
        squares = np.einsum("knd,knd->nk", centred @ precisions, centred)
        # The constant is left out: it is the same for every population and every fit.
        self.logs = -(volumes + (_FREEDOM + seen) * np.log1p(squares / _FREEDOM)) / 2
        self.trust = (_FREEDOM + seen) / (_FREEDOM + squares)  # a row's weight: low for outliers
