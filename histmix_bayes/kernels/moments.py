"""Second moments of the label counts, from which information and curvature both come."""

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.compiler import QUAD, add, fill, kernel, load, times
from histmix_bayes.kernels.layout import Floats, Ints, Layout


def second_moment(
    cells: Cells, weights: Floats, responsibilities: Floats, covariance: bool = False
) -> Floats:
    """Σ weight · φφ′ over cells, where φ holds one individual's expected label counts.

    `responsibilities` is (cells, k), and φ is laid out as a flattened state. With `covariance`,
    φφ′ is replaced by the covariance of that individual's label counts.
    """
    rows, k = cells.layout.n_rows, responsibilities.shape[1]
    if cells.codes.shape[1] >= rows:  # many tied columns: pairs of rows are fewer than of columns
        others = np.eye(k) - responsibilities[:, None] if covariance else responsibilities[:, None]
        chances = responsibilities[:, :, None] * others
        uses = cells.indicators.toarray()
        weighted = np.einsum("i,ia,ijl->iajl", weights, uses, chances).reshape(len(uses), -1)
        moment = (weighted.T @ uses).reshape(rows, k, k, rows)
        return moment.transpose(0, 1, 3, 2).reshape(rows * k, rows * k)
    block = np.zeros(k * k + -(k * k) % len(QUAD))
    blocks = np.zeros((rows, rows, len(block)))
    _add_pairs(*cells.uses, weights, responsibilities, covariance, block, blocks)
    moment = np.empty((rows * k, rows * k))
    _unfold(blocks, moment)
    return moment


@kernel
def _unfold(blocks: Floats, moment: Floats) -> None:
    """Lays out the k × k blocks as a matrix, and adds its transpose."""
    k = len(moment) // len(blocks)
    for a in range(len(blocks)):
        for j in range(k):
            for i in range(k):
                for b in range(len(blocks)):
                    moment[a * k + j, b * k + i] = blocks[a, b, j * k + i]
    for start in range(0, len(moment), 16):  # in stripes, which the cache can hold
        for q in range(start, len(moment)):
            for p in range(start, start + 16 if start + 16 <= q else q + 1):
                moment[p, q] = moment[q, p] = moment[p, q] + moment[q, p]


@kernel
def _add_pairs(
    rows: Ints,
    bounds: Ints,
    counts: Floats,
    responsibilities: Floats,
    covariance: bool,
    block: Floats,
    blocks: Floats,
) -> None:
    k, n_quads = responsibilities.shape[1], len(block) // 4
    for cell in range(len(counts)):
        for j in range(k):
            weight = counts[cell] * responsibilities[cell, j]
            for i in range(k):
                other = (
                    (i == j) - responsibilities[cell, i]
                    if covariance
                    else responsibilities[cell, i]
                )
                block[j * k + i] = weight * other
        for a in range(np.uint64(bounds[cell]), np.uint64(bounds[cell + 1])):
            for b in range(np.uint64(bounds[cell]), a + np.uint64(1)):
                first = (rows[a] * len(blocks) + rows[b]) * n_quads
                part = fill(0.5 if a == b else 1.0, QUAD)
                for quad in range(n_quads):
                    add(blocks, first + quad, times(part, load(block, quad, QUAD)))


def to_scores(layout: Layout, state: Floats, counts: Floats) -> Floats:
    """Turns label counts (rows · k, m) into scores for the log-probabilities.

    Each entry loses its expected part of its Dirichlet vector's total.
    """
    return _centred(
        layout, state, np.array(counts.reshape(state.size, -1), float, order="C"), False
    )


def _centred(layout: Layout, state: Floats, values: Floats, both_ways: bool) -> Floats:
    simplex = layout.simplexes(state.shape[1]).ravel()
    totals = np.zeros((simplex.max() + 1, values.shape[1]))
    _take_parts(values, state.flatten(), simplex, totals, both_ways)
    return values


@kernel
def _take_parts(values: Floats, parts: Floats, simplex: Ints, totals: Floats, across: bool) -> None:
    for p in range(len(values)):
        for q in range(values.shape[1]):
            totals[simplex[p], q] += values[p, q]
    for p in range(len(values)):
        for q in range(values.shape[1]):
            values[p, q] -= parts[p] * totals[simplex[p], q]
    for p in range(len(values) if across else 0):
        for g in range(len(totals)):
            totals[0, g] = 0.0
        for q in range(len(values)):
            totals[0, simplex[q]] += values[p, q]
        for q in range(len(values)):
            values[p, q] -= parts[q] * totals[0, simplex[q]]


def weight_gradient(layout: Layout, state: Floats) -> Floats:
    """(entries, weights): how each weight changes with the logarithm of each entry."""
    weights = np.eye(state.size, layout.n_samples * state.shape[1]) * state.reshape(-1, 1)
    return to_scores(layout, state, weights)


def centre(layout: Layout, state: Floats, moment: Floats) -> Floats:
    """Turns a second moment of label counts into that of the scores, in place."""
    return _centred(layout, state, moment, True)
