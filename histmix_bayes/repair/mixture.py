"""A mixture that lets continuous columns depend on each other: Student's t after a warp.

It is a second opinion on the shares, and it shows in which directions to cut the data. Columns of
few levels enter it as independent histograms.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.repair.sample import Sample
from histmix_bayes.repair.warp import Warp

_STEPS = 15
_FREEDOMS = (2.0, 3.0, 4.5, 8.0, 16.0)  # never normal: outliers should not claim a population


@dataclass(frozen=True, eq=False)
class Mixture:
    """A fitted mixture, on the scale of its warp."""

    warp: Warp
    means: Floats  # (k, d)
    scatters: Floats  # (k, d, d)
    shared: bool  # whether the scatter matrices are all one
    freedom: float
    shares: Floats
    memberships: Floats  # (rows, k)
    loglik: float  # for one row, on the data's own scale and up to a constant


def fit_mixture(sample: Sample, memberships: Floats, shared: bool) -> Mixture:
    """Alternates between the warp and EM. `shared` gives all populations one scatter matrix."""
    for _ in range(3):
        mixture = run_em(sample, sample.warp(memberships), memberships, shared, _STEPS)
        settled = np.abs(mixture.memberships - memberships).mean() < 1e-3
        memberships = mixture.memberships
        if settled:
            break
    return mixture


def run_em(sample: Sample, warp: Warp, memberships: Floats, shared: bool, steps: int) -> Mixture:
    """At most `steps` steps of EM from these memberships, with the warp held fixed."""
    values = warp.apply(sample.values)
    (n, d), k = values.shape, memberships.shape[1]
    filled = np.broadcast_to(np.nan_to_num(values), (k, n, d))
    unseen = np.zeros((k, d, d))
    trust, freedom, previous = np.ones((n, k)), 8.0, -np.inf
    for step in range(steps):
        sizes, weights = memberships.sum(axis=0) + 1e-9, (memberships * trust).T
        means = (weights[:, None] @ filled)[:, 0] / (weights.sum(axis=1)[:, None] + 1e-9)
        centred = (filled - means[:, None]) * np.sqrt(weights)[:, :, None]
        scatters = _shrink(centred.mT @ centred + unseen, sizes, shared)
        scatters += np.diag(sample.rounding)
        shares = sample.shares(memberships)

        distances = Distances(values, means, scatters)
        if step % 4 == 1:
            freedom = distances.best_freedom(memberships)
        joint, trust = distances.log_densities(freedom), distances.trust(freedom)
        filled, gaps = distances.filled, distances.gaps
        joint += np.log(shares + 1e-12) + sample.discrete_densities(memberships)
        memberships, logliks = sample.posterior(joint)
        unseen = np.stack([gap.total(r) for gap, r in zip(gaps, memberships.T, strict=True)])
        if abs(logliks.mean() - previous) < 1e-4:
            break
        previous = logliks.mean()
    loglik = float(logliks.mean() + warp.log_slopes(sample.values).sum())
    return Mixture(warp, means, scatters, shared, freedom, shares, memberships, loglik)


def extend(mixture: Mixture, sample: Sample) -> Mixture:
    """The mixture refitted to these rows, if they are more than it has seen."""
    if sample.table.n_rows == len(mixture.memberships):
        return mixture
    distances = Distances(mixture.warp.apply(sample.values), mixture.means, mixture.scatters)
    joint = distances.log_densities(mixture.freedom)
    memberships = sample.posterior(joint + np.log(mixture.shares + 1e-12))[0]
    return run_em(sample, mixture.warp, memberships, mixture.shared, _STEPS)


def log_likelihood(sample: Sample, memberships: Floats) -> float:
    """One scale for any method's memberships: the fit of the mixture two EM steps from them."""
    return run_em(sample, sample.warp(memberships), memberships, False, 2).loglik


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


class Distances:
    """Each row's Mahalanobis distance from each population, over the columns that it has."""

    def __init__(self, values: Floats, means: Floats, scatters: Floats) -> None:
        precisions = np.linalg.inv(scatters)
        self.gaps = [Gaps(values - mean, p) for mean, p in zip(means, precisions, strict=True)]
        centred = np.stack([gap.filled for gap in self.gaps])
        self.filled = centred + means[:, None]
        self._squares = np.einsum("knd,knd->nk", centred @ precisions, centred)
        unseen = np.stack([gap.log_determinants for gap in self.gaps], axis=1)
        self._volumes = np.linalg.slogdet(scatters)[1] - unseen
        self._seen = values.shape[1] - self.gaps[0].n_missing[:, None]

    def log_densities(self, freedom: float) -> Floats:
        """(rows, k), under t distributions with these degrees of freedom."""
        halves = np.arange(self._seen.max() + 1) / 2
        constants = gammaln(freedom / 2 + halves) - gammaln(freedom / 2)
        constants -= halves * np.log(np.pi * freedom)
        tails = (freedom + self._seen) * np.log1p(self._squares / freedom)
        return constants[self._seen] - (self._volumes + tails) / 2

    def trust(self, freedom: float) -> Floats:
        """(rows, k) weights of the rows in EM: low for outliers."""
        return (freedom + self._seen) / (freedom + self._squares)

    def best_freedom(self, memberships: Floats) -> float:
        return max(_FREEDOMS, key=lambda freedom: np.vdot(memberships, self.log_densities(freedom)))
