"""A mixture that lets continuous columns depend on each other: Student's t after a warp.

It is a second opinion on the shares, and it shows in which directions to cut the data. Columns of
few levels enter it as independent histograms.
"""

from dataclasses import dataclass

import numpy as np

from ..kernels.layout import Floats
from .sample import Sample
from .warp import Warp

_STEPS = 15
_FREEDOM = 8.0  # of the t distributions: outliers should not claim a population


@dataclass(frozen=True, eq=False)
class Mixture:
    """A fitted mixture, on the scale of its warp."""

    warp: Warp
    means: Floats  # (k, d)
    scatters: Floats  # (k, d, d)
    shared: bool  # whether the scatter matrices are all one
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
    trust, previous = np.ones((n, k)), -np.inf
    for _ in range(steps):
        sizes, weights = memberships.sum(axis=0) + 1e-9, (memberships * trust).T
        means = (weights[:, None] @ filled)[:, 0] / (weights.sum(axis=1)[:, None] + 1e-9)
        centred = (filled - means[:, None]) * np.sqrt(weights)[:, :, None]
        scatters = _shrink(centred.mT @ centred + unseen, sizes, shared)
        scatters += np.diag(sample.rounding)
        shares = sample.shares(memberships)

        joint, trust, filled, gaps = _densities(values, means, scatters)
        joint += np.log(shares + 1e-12) + sample.discrete_densities(memberships)
        memberships, logliks = sample.posterior(joint)
        unseen = np.stack([gap.total(r) for gap, r in zip(gaps, memberships.T, strict=True)])
        if abs(logliks.mean() - previous) < 1e-4:
            break
        previous = logliks.mean()
    loglik = float(logliks.mean() + warp.log_slopes(sample.values).sum())
    return Mixture(warp, means, scatters, shared, shares, memberships, loglik)


def extend(mixture: Mixture, sample: Sample) -> Mixture:
    """The mixture refitted to these rows, if they are more than it has seen."""
    if sample.table.n_rows == len(mixture.memberships):
        return mixture
    joint = _densities(mixture.warp.apply(sample.values), mixture.means, mixture.scatters)[0]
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


def _densities(
    values: Floats, means: Floats, scatters: Floats
) -> tuple[Floats, Floats, Floats, list[Gaps]]:
    """Log-densities and t weights (rows, k), and each population's filled-in rows."""
    precisions = np.linalg.inv(scatters)
    gaps = [Gaps(values - mean, p) for mean, p in zip(means, precisions, strict=True)]
    centred = np.stack([gap.filled for gap in gaps])
    distances = np.einsum("knd,knd->nk", centred @ precisions, centred)
    volumes = np.linalg.slogdet(scatters)[1] - np.stack([g.log_determinants for g in gaps], axis=1)
    power = _FREEDOM + values.shape[1] - gaps[0].n_missing[:, None]
    densities = -(volumes + power * np.log1p(distances / _FREEDOM)) / 2
    centred += means[:, None]
    return densities, power / (_FREEDOM + distances), centred, gaps
