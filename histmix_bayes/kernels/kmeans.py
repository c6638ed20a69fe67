"""k-means, which only ever gives starting values. Small calls cost far less than a library's."""

import numpy as np
from scipy.spatial.distance import cdist

from histmix_bayes.kernels.layout import Floats, Ints


def k_means(
    points: Floats,
    k: int,
    rng: np.random.Generator,
    weights: Floats | None = None,
    n_starts: int = 1,
    max_steps: int = 50,
) -> Ints:
    """The cluster of each of (n, d) points, by Lloyd's algorithm from greedy k-means++ centres.

    Of `n_starts` runs, that with the least weighted sum of squares within its clusters is kept.
    """
    weights = np.ones(len(points)) if weights is None else weights
    runs = [
        _lloyd(points, weights, _initial_centres(points, weights, k, rng), max_steps)
        for _ in range(n_starts)
    ]
    return max(runs, key=lambda run: run[1])[0]


def _initial_centres(points: Floats, weights: Floats, k: int, rng: np.random.Generator) -> Floats:
    """(k, d): each is the best of a few points drawn by their squared distance from the others."""
    centres = np.empty((k, points.shape[1]))
    distance = np.full(len(points), 1e12)
    for j in range(k):
        cumulative = np.cumsum(weights * (distance + 1e-12))
        tried = points[np.searchsorted(cumulative, rng.random(1 + j) * cumulative[-1])]
        distances = np.minimum(distance, cdist(tried, points, "sqeuclidean"))
        best = (distances @ weights).argmin()
        centres[j], distance = tried[best], distances[best]
    return centres


def _lloyd(points: Floats, weights: Floats, centres: Floats, max_steps: int) -> tuple[Ints, float]:
    """Each point's cluster, and the sum of squares that the centres explain."""
    nearest = np.full(len(points), -1)
    for _ in range(max_steps):
        previous = nearest
        nearest = (points @ centres.T - 0.5 * (centres**2).sum(axis=1)).argmax(axis=1)
        if (nearest == previous).all():
            break
        assigned = (nearest == np.arange(len(centres))[:, None]) * weights
        sizes = assigned.sum(axis=1)
        centres = assigned @ points / (sizes[:, None] + 1e-12)
    return nearest, float(sizes @ (centres**2).sum(axis=1))
