"""Rough clusterings to start from. Each kind finds populations that another kind misses."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.repair.mixture import Mixture, run_em
from histmix_bayes.repair.sample import Sample

_MOST_SPLITS = 6


def rough_starts(sample: Sample, k: int, rng: np.random.Generator) -> Iterator[Floats]:
    """(rows, k) memberships from clusterings of the continuous columns."""
    from scipy.cluster import hierarchy
    from sklearn.cluster import KMeans, SpectralClustering

    plain = sample.warps.straight
    points = np.nan_to_num(plain.apply(sample.values))

    def seed() -> int:
        return int(rng.integers(2**31))

    def k_means(points: Floats, size: int, tries: int = 3, steps: int = 100) -> Floats:
        means = KMeans(min(size, len(points)), n_init=tries, max_iter=steps, random_state=seed())
        return _soften(_cluster(means, points), size)

    if sample.table.labels is not None:  # each labelled population starts at its examples
        centres = np.linalg.lstsq(sample.agreeing(k_means(points, k)), points)[0]
        for j in np.unique(sample.known[sample.known >= 0]):
            centres[j] = points[sample.known == j].mean(axis=0)
        yield _soften(cdist(points, centres).argmin(axis=1), k)
    yield k_means(points, k, tries=10)
    units = plain.scale * (plain.high - plain.low)
    yield k_means(points * units / units.max(), k)
    variances, axes = np.linalg.eigh(points.T @ points / len(points))
    yield k_means((points @ axes / np.sqrt(variances + 0.01))[:, -(k + 2) :], k)
    yield _soften(hierarchy.fcluster(hierarchy.ward(points), k, "maxclust") - 1, k)
    if len(points) > 10 * k:
        graph = SpectralClustering(
            k, affinity="nearest_neighbors", assign_labels="cluster_qr", random_state=seed()
        )
        yield _soften(_cluster(graph, points), k)
    # With clusters to spare, a small population gets one before a large one is split.
    for size in (k + 1, k + 2, 2 * k + 1):
        memberships = run_em(sample.unlabelled, plain, k_means(points, size), False, 20).memberships
        while memberships.shape[1] > k:
            memberships = merge(memberships, *_most_overlapping(memberships))
        yield memberships
    for _ in range(2):
        yield k_means(points, k, tries=1, steps=2)


def regrouped_starts(sample: Sample, mixture: Mixture) -> Iterator[Floats]:
    """Joins the two populations that overlap most, and splits each other one along its length."""
    kept, absorbed = _most_overlapping(mixture.memberships)
    points = np.nan_to_num(mixture.warp.apply(sample.values))
    others = [j for j in np.argsort(-mixture.shares) if j not in (kept, absorbed)]
    for split in others[:_MOST_SPLITS]:
        memberships = mixture.memberships.copy()
        centred = points - mixture.means[split]
        axis = np.linalg.eigh((centred.T * memberships[:, split]) @ centred)[1][:, -1]
        memberships[:, kept] += memberships[:, absorbed]
        memberships[:, absorbed] = memberships[:, split] * (centred @ axis > 0)
        memberships[:, split] -= memberships[:, absorbed]
        yield memberships


def merge(memberships: Floats, kept: int, absorbed: int) -> Floats:
    """Memberships or shares, with two populations made one."""
    merged = memberships.copy()
    merged[..., kept] += merged[..., absorbed]
    return np.delete(merged, absorbed, axis=-1)


def distance(memberships: Floats, other: Floats) -> float:
    """The share of the rows that two methods assign differently, however they number them."""
    return float(np.abs(memberships[:, matching(memberships, other)] - other).sum(1).mean() / 2)


def matching(memberships: Floats, reference: Floats, fixed: Sequence[int] = ()) -> Ints:
    """The order of the populations that agrees best with `reference`. The `fixed` ones stay."""
    agreement = reference.T @ memberships
    agreement[list(fixed), list(fixed)] += 2 * len(reference)
    return linear_sum_assignment(agreement, maximize=True)[1]


def _most_overlapping(memberships: Floats) -> tuple[int, int]:
    overlap = memberships.T @ memberships
    norms = np.sqrt(np.diag(overlap)) + 1e-9
    overlap /= np.outer(norms, norms)
    np.fill_diagonal(overlap, -1)
    return divmod(int(overlap.argmax()), len(overlap))


def _soften(labels: Ints, k: int) -> Floats:
    return 0.98 * np.eye(k)[labels] + 0.02 / k


def _cluster(method: object, points: Floats) -> Ints:
    # Repeated points and disconnected graphs draw warnings, but any clustering will do as a start.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return method.fit_predict(points)  # type: ignore[attr-defined]
