"""Tries several starts on a few rows, and finds each model's best optimum."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import special
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.sensitivity.histograms import Optimum
from histmix_bayes.sensitivity.mixture import Mixture, extend, fit_mixture, run_em
from histmix_bayes.sensitivity.sample import Sample

_ROWS = 2000
# The best likelihood often splits a large, oddly shaped population and merges two small ones.
# Such a split overlaps, so mixtures pay this much for each unit of entropy in their memberships.
_OVERLAP_PENALTY = 2.0


def best_mixtures(
    first: Optimum, rng: np.random.Generator, advance: Callable[[float], object]
) -> dict[str, Mixture]:
    """The best t mixtures, with separate covariances and with a common one."""
    sample = few = first.sample
    if sample.table.n_rows > _ROWS:
        few = replace(sample, table=sample.table.subsample(_ROWS, rng, sample.table.groups))
    again = Optimum.near(few, first.prior, first.partition, first.state)

    @cache
    def score(mixture: Mixture) -> float:
        """On one scale for both kinds: the fit of separate covariances, two EM steps on."""
        loglik = run_em(few, mixture.memberships, shared=False, steps=2).loglik
        entropy = special.entr(mixture.memberships).sum(axis=1).mean()
        overall = special.entr(mixture.memberships.mean(axis=0)).sum()
        # A rare population has little entropy however it overlaps, so that is scaled up.
        return loglik - _OVERLAP_PENALTY * entropy / np.clip(overall, 1e-9, 1)

    starts = [again.memberships, *map(few.agreeing, _clusterings(few, first.binned.k, rng))]
    own, shared = [], []
    for start in starts:
        own.append(fit_mixture(few, start, shared=False))
        shared.append(fit_mixture(few, start, shared=True))
        advance(1 / (len(starts) + 1))
    own.append(fit_mixture(few, max(shared, key=score).memberships, shared=False))
    shared.append(fit_mixture(few, max(own, key=score).memberships, shared=True))
    return {
        "t mixture (separate covariances)": extend(max(own, key=score), sample),
        "t mixture (a common covariance)": extend(max(shared, key=score), sample),
    }


def merged(memberships: Floats, kept: int, absorbed: int) -> Floats:
    """With two populations made one."""
    merged = memberships.copy()
    merged[:, kept] += merged[:, absorbed]
    return np.delete(merged, absorbed, axis=1)


def matching(memberships: Floats, reference: Floats, fixed: Iterable[int] = ()) -> Ints:
    """The order of the populations that agrees best with `reference`. The `fixed` ones stay."""
    agreement = reference.T @ memberships
    agreement[[*fixed], [*fixed]] += 2 * len(reference)
    return linear_sum_assignment(agreement, maximize=True)[1]


def _clusterings(sample: Sample, k: int, rng: np.random.Generator) -> Iterator[Floats]:
    """Rough (rows, k) responsibilities, from k-means with k clusters and with more."""
    from sklearn.cluster import KMeans

    plain = sample.warps.straight
    points = np.nan_to_num(plain.apply(sample.values))

    def k_means(points: Floats, size: int) -> Floats:
        means = KMeans(min(size, len(points)), n_init=3, random_state=int(rng.integers(2**31)))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # repeated points
            return _soften(means.fit_predict(points), size)

    if sample.table.labels is not None:  # each labelled population starts at its examples
        centres = np.linalg.lstsq(sample.agreeing(k_means(points, k)), points)[0]
        for j in np.unique(sample.known[sample.known >= 0]):
            centres[j] = points[sample.known == j].mean(axis=0)
        yield _soften(cdist(points, centres).argmin(axis=1), k)
    yield k_means(points, k)
    # With clusters to spare, a small population gets one before a large one is split.
    unlabelled = replace(sample, table=replace(sample.table, labels=None))
    for size in sorted({k + 1, k + 2, 2 * k + 1}):
        memberships = run_em(unlabelled, k_means(points, size), False, plain).memberships
        while memberships.shape[1] > k:
            unit = memberships / (np.linalg.norm(memberships, axis=0) + 1e-9)
            overlap = unit.T @ unit - 2 * np.eye(unit.shape[1])
            memberships = merged(memberships, *divmod(int(overlap.argmax()), len(overlap)))
        yield memberships


def _soften(labels: Ints, k: int) -> Floats:
    return 0.98 * np.eye(k)[labels] + 0.02 / k
