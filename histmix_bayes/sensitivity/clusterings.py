"""Standard clusterings, whose errors are unlike those of a mixture model."""

import numpy as np
from scipy import linalg, sparse, stats
from scipy.cluster import hierarchy
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.spatial.distance import pdist, squareform

from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.reading.table import Table
from histmix_bayes.sensitivity.sample import finite

_REGULARISATION = 0.02  # of the mean degree, so that a few isolated rows do not claim a cluster


def standard_clusterings(rows: Table, k: int, rng: np.random.Generator) -> dict[str, Floats]:
    """Each method's (rows, k) indicators of its clusters. Equal rows are in the same cluster."""
    values, ranks = (_points(rows, ranked) for ranked in (False, True))
    _, distinct, row_of = np.unique(ranks, axis=0, return_index=True, return_inverse=True)
    if len(distinct) <= k + 1:
        return {}
    by_values, by_ranks = (pdist(points[distinct]).astype(np.float32) for points in (values, ranks))
    labels = {
        "spectral clustering, 5 neighbours": _spectral(by_values, 5, k, rng),
        "spectral clustering of ranks, 30 neighbours": _spectral(by_ranks, 30, k, rng),
        "Ward's clustering of ranks": hierarchy.fcluster(hierarchy.ward(by_ranks), k, "maxclust")
        - 1,
    }
    return {name: np.eye(k)[each[row_of]] for name, each in labels.items()}


def _points(rows: Table, ranked: bool) -> Floats:
    """(rows, coordinates), in which each column has variance 1 and a missing value is at the mean.

    An unordered column has an indicator for each category.
    """
    parts = []
    for column in rows.columns:
        values = finite(column.values[:, None])
        if column.categories is not None and not column.ordered:
            values = np.where(np.isnan(values), np.nan, values == np.unique(values[values >= 0]))
        elif ranked:
            values = stats.rankdata(values, axis=0, nan_policy="omit")
        seen = ~np.isnan(column.values)
        if seen.any() and (spread := np.ptp(values[seen], axis=0).max()):
            centred = np.nan_to_num((values - values[seen].mean(axis=0)) / spread)
            parts.append(centred / np.sqrt((centred[seen] ** 2).sum(axis=1).mean()))
    return np.hstack([np.zeros((rows.n_rows, 1)), *parts])


def _spectral(distances: Floats, n_neighbours: int, k: int, rng: np.random.Generator) -> Ints:
    """Regularised spectral clustering of the nearest-neighbour graph, from condensed distances.

    The clusters are read from the leading k eigenvectors by a pivoted QR factorisation (Damle,
    Minden and Ying 2019), which needs no starts.
    """
    distances = squareform(distances)
    last = min(n_neighbours, len(distances) // 3 + 1)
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
