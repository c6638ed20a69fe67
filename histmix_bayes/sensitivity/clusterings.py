"""Standard clusterings of the columns' ranks, whose errors are unlike those of a mixture model."""

import numpy as np
from scipy import linalg, sparse, stats
from scipy.cluster import hierarchy
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.spatial.distance import pdist, squareform

from histmix_bayes.kernels.kmeans import k_means
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.reading.table import Table
from histmix_bayes.sensitivity.warp import clip_infinities

COMPARED_ROWS = 1000  # the clusterings cost the square of their rows
_NEIGHBOURS = 30
_REGULARISATION = 0.02  # of the mean degree, so that a few isolated rows do not claim a cluster


def standard_clusterings(rows: Table, k: int, rng: np.random.Generator) -> dict[str, Floats]:
    """Each method's (rows, k) indicators of its clusters. Equal rows are in the same cluster."""
    points, row_of = np.unique(_points(rows), axis=0, return_inverse=True)
    if len(points) <= k + 1:
        return {}
    distances = pdist(points).astype(np.float32)
    spectral = _spectral(distances, k, rng)
    ward = hierarchy.fcluster(hierarchy.ward(distances), k, "maxclust") - 1
    return {
        "spectral clustering of ranks": np.eye(k)[spectral[row_of]],
        "Ward's clustering of ranks": np.eye(k)[ward[row_of]],
    }


def value_means(rows: Table, k: int, rng: np.random.Generator) -> Floats:
    """The (rows, k) indicators of k-means on the standardised values, not on their ranks."""
    return np.eye(k)[k_means(_points(rows, ranked=False), k, rng, n_starts=3)]


def _points(rows: Table, ranked: bool = True) -> Floats:
    """(rows, coordinates) ranks or values, with variance 1 and missing values at the mean.

    An unordered column has an indicator for each category.
    """
    parts = []
    for column in rows.columns:
        values = clip_infinities(column.values[:, None])
        if column.categories is not None and not column.ordered:
            values = np.where(np.isnan(values), np.nan, values == np.unique(values[values >= 0]))
        elif ranked:
            values = stats.rankdata(values, axis=0, nan_policy="omit")
        seen = ~np.isnan(column.values)
        if seen.any() and (spread := np.ptp(values[seen], axis=0).max()):
            centred = np.nan_to_num((values - values[seen].mean(axis=0)) / spread)
            parts.append(centred / np.sqrt((centred[seen] ** 2).sum(axis=1).mean()))
    return np.hstack([np.zeros((rows.n_rows, 1)), *parts])


def _spectral(distances: Floats, k: int, rng: np.random.Generator) -> Ints:
    """Regularised spectral clustering of the nearest-neighbour graph, from condensed distances.

    The clusters are read from the leading k eigenvectors by a pivoted QR factorisation (Damle,
    Minden and Ying 2019), which needs no starts.
    """
    distances = squareform(distances)
    last = min(_NEIGHBOURS, len(distances) // 3 + 1)
    radius = np.partition(distances, last, axis=1)[:, [last]]
    graph = sparse.csr_array(distances <= radius * (1 + 1e-5), dtype=float)  # ties are all kept
    graph = graph + graph.T
    degrees, n = graph.sum(axis=1), len(distances)
    added = _REGULARISATION * degrees.mean()
    scale = (degrees + added) ** -0.5
    operator = LinearOperator(
        (n, n), lambda v: scale * (graph @ (scale * v) + added * (scale @ v) / n), dtype=float
    )
    vectors = eigsh(operator, k, which="LA", v0=rng.random(n), tol=1e-4)[1] * scale[:, None]
    pivots = linalg.qr(vectors.T, mode="r", pivoting=True)[1][:k]
    return np.abs(vectors @ linalg.polar(vectors[pivots].T)[0]).argmax(axis=1)
