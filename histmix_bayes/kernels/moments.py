"""Second moments of the label counts, from which information and curvature both come."""

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.lanes import kernel
from histmix_bayes.kernels.layout import Floats, Ints, Layout


def second_moment(
    cells: Cells, weights: Floats, members: Floats, covariance: bool = False
) -> Floats:
    """Σ weight · φφ′ over cells, where φ holds one individual's expected label counts.

    `members` is (cells, k), and φ is laid out as a flattened state. With `covariance`, φφ′ is
    replaced by the covariance of that individual's label counts.
    """
    rows, k = cells.layout.n_rows, members.shape[1]
    if cells.codes.shape[1] >= rows:  # many tied columns: pairs of rows are fewer than of columns
        others = np.eye(k) - members[:, None] if covariance else members[:, None]
        chances = members[:, :, None] * others
        uses = cells.indicators.toarray()
        weighted = np.einsum("i,ia,ijl->iajl", weights, uses, chances).reshape(len(uses), -1)
        moment = (weighted.T @ uses).reshape(rows, k, k, rows)
        return moment.transpose(0, 1, 3, 2).reshape(rows * k, rows * k)
    blocks = np.zeros((rows, rows, k * k))
    uses = cells.indicators
    _add_pairs(uses.indices, uses.indptr, weights, members, covariance, np.empty(k * k), blocks)
    half = blocks.reshape(rows, rows, k, k).transpose(0, 2, 1, 3).reshape(rows * k, rows * k)
    return half + half.T


@kernel
def _add_pairs(
    rows: Ints,
    bounds: Ints,
    counts: Floats,
    members: Floats,
    covariance: bool,
    block: Floats,
    blocks: Floats,
) -> None:
    k = members.shape[1]
    for cell in range(len(counts)):
        for j in range(k):
            weight = counts[cell] * members[cell, j]
            for i in range(k):
                other = (i == j) - members[cell, i] if covariance else members[cell, i]
                block[j * k + i] = weight * other
        for a in range(bounds[cell], bounds[cell + 1]):
            for b in range(bounds[cell], a + 1):
                target = blocks[np.uint32(rows[a]), np.uint32(rows[b])]
                part = 0.5 if a == b else 1.0
                for q in range(len(block)):
                    target[q] += part * block[q]


def to_scores(layout: Layout, state: Floats, counts: Floats) -> Floats:
    """Turns label counts (rows · k, m) into scores for the log-probabilities.

    Each entry loses its expected part of its Dirichlet vector's total.
    """
    counts = counts.reshape(*state.shape, -1)
    return (counts - state[:, :, None] * layout.totals(counts)).reshape(state.size, -1)


def weight_gradient(layout: Layout, state: Floats) -> Floats:
    """(entries, weights): how each weight changes with the logarithm of each entry."""
    weights = np.eye(state.size, layout.n_samples * state.shape[1]) * state.reshape(-1, 1)
    return to_scores(layout, state, weights)


def centre(layout: Layout, state: Floats, moment: Floats) -> Floats:
    """Turns a second moment of label counts into that of the scores."""
    return to_scores(layout, state, to_scores(layout, state, moment).T)
