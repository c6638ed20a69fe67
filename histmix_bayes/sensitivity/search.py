"""Finds the best t mixtures, from several starts on a subsample."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import entr

from histmix_bayes.kernels.kmeans import k_means
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.relabel import best_order
from histmix_bayes.sensitivity.constants import OVERLAP_PENALTY
from histmix_bayes.sensitivity.local_mode import LocalMode
from histmix_bayes.sensitivity.mixture import (
    Mixture,
    MixtureRows,
    extend,
    fit_mixture,
    mixture_em,
    with_labels,
)

_ROWS = 2000


def best_mixtures(
    initial: LocalMode, rng: np.random.Generator, advance: Callable[[float], object]
) -> dict[str, Mixture]:
    """The best t mixture with separate covariances, and that with a common one, by name.

    Each starts from the `initial` fit, from k-means, and from the best of the other kind. They are
    ranked by their likelihood less a penalty for overlap.
    """
    rows, table = initial.rows, initial.rows.table
    if table.n_rows > _ROWS:
        rows = replace(rows, table=table.subsample(_ROWS, rng, table.groups))
    few = rows.for_mixture

    @cache
    def score(mixture: Mixture) -> float:
        """Both kinds are judged by the fit of separate covariances, two steps of EM later."""
        found = mixture.responsibilities
        refit = mixture_em(few, found, False, few.warps.best(found), steps=2)
        entropy, of_shares = entr(found).sum(axis=1).mean(), entr(found.mean(axis=0)).sum()
        # A rare population has little entropy however it overlaps, so that is scaled up.
        return refit.log_likelihood - OVERLAP_PENALTY * entropy / np.clip(of_shares, 1e-9, 1)

    refitted = LocalMode.near(rows, initial.prior, initial.partition, initial.state)
    starts = [refitted.responsibilities, *_k_means_starts(few, initial.binned.k, rng)]
    separate, common = [], []
    for start in starts:
        separate.append(fit_mixture(few, start, common=False))
        common.append(fit_mixture(few, start, common=True))
        advance(1 / (len(starts) + 1))
    separate.append(fit_mixture(few, max(common, key=score).responsibilities, common=False))
    common.append(fit_mixture(few, max(separate, key=score).responsibilities, common=True))
    return {
        f"t mixture ({name})": extend(max(fits, key=score), initial.rows.for_mixture)
        for name, fits in (("separate covariances", separate), ("a common covariance", common))
    }


def joined(responsibilities: Floats, kept: int, absorbed: int) -> Floats:
    """The (rows, k) responsibilities as (rows, k − 1), with two populations made one."""
    result = responsibilities.copy()
    result[:, kept] += result[:, absorbed]
    return np.delete(result, absorbed, axis=1)


def _k_means_starts(rows: MixtureRows, k: int, rng: np.random.Generator) -> Iterator[Floats]:
    """(rows, k) responsibilities: from k-means, the labelled rows' means, and spare clusters."""
    linear, labels = rows.warps.linear, rows.labels
    points = np.nan_to_num(linear.apply(rows.warps.values))

    def labelled(start: Floats) -> Floats:
        order = best_order((labels == np.arange(k)[:, None]) @ start)
        return with_labels(start[:, order], labels)

    def clusters(size: int) -> Floats:
        return _softened(k_means(points, size, rng, n_starts=3), size)

    yield (start := labelled(clusters(k)))
    if (labels >= 0).any():
        centres = np.linalg.lstsq(start, points)[0]
        for j in np.unique(labels[labels >= 0]):
            centres[j] = points[labels == j].mean(axis=0)
        yield labelled(_softened(cdist(points, centres).argmin(axis=1), k))
    # With clusters to spare, a small population gets one before a large one is split. Those that
    # overlap most are then joined.
    unlabelled = rows._replace(labels=np.full(len(labels), -1))
    for size in sorted({k + 1, k + 2, 2 * k + 1}):
        start = mixture_em(unlabelled, clusters(size), False, linear).responsibilities
        while start.shape[1] > k:
            unit = start / (np.linalg.norm(start, axis=0) + 1e-9)
            overlap = unit.T @ unit - 2 * np.eye(unit.shape[1])
            start = joined(start, *divmod(int(overlap.argmax()), len(overlap)))
        yield labelled(start)


def _softened(clusters: Ints, k: int) -> Floats:
    """(rows, k) indicators, moved off 0 so that no population starts empty."""
    return 0.98 * np.eye(k)[clusters] + 0.02 / k
