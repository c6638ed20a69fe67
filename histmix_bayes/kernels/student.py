"""EM for a mixture of Student's t, on rows that may have gaps, known labels or discrete columns."""

import math
from typing import NamedTuple

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.compiler import fill, kernel, load, plus, store, subkernel, times
from histmix_bayes.kernels.elementary import exp, log
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.likelihood import normalise

FREEDOM = 4.5  # tails so heavy that outliers do not claim a population
_BLOCK = (0,) * 32  # here a lane is a row


class _Work(NamedTuple):
    """Arrays along the rows have those last, padded to whole blocks."""

    values: Floats  # (d, rows), 0 in a gap
    gaps: Ints  # the missing columns of all rows, end to end
    bounds: Ints
    means: Floats  # (k, d)
    scatters: Floats  # (k, d, d)
    precisions: Floats
    centred: Floats  # (k, d, rows), with each gap at its expectation
    logs: Floats  # (k, rows)
    trust: Floats  # (k, rows): a row's weight, which is low for outliers
    scratch: Floats  # (2, rows)
    small: Floats  # (d + 1, d)


class _Discrete(NamedTuple):
    """Columns that enter as independent histograms. The fields are those of `Cells.uses`."""

    rows: Ints
    bounds: Ints
    simplex: Ints
    sums: Floats
    state: Floats


class Fitted(NamedTuple):
    means: Floats
    scatters: Floats
    memberships: Floats  # (rows, k)
    loglik: float  # for one row, up to a constant


def fit_students(
    values: Floats,
    memberships: Floats,
    known: Ints,
    discrete: Cells | None,
    floor: Floats,
    shared: bool,
    steps: int,
    tolerance: float,
) -> Fitted:
    """From these memberships of (rows, d) values. `floor` is added to every scatter's diagonal."""
    (n, d), k = values.shape, memberships.shape[1]
    work = _work(values, np.zeros((k, d)), np.empty((k, d, d)))
    work.centred[:], work.trust[:] = work.values, 1
    members = np.zeros(work.logs.shape)
    members[:, :n] = memberships.T
    uses: tuple[Ints, Ints] = np.zeros(0, np.int32), np.zeros(1, np.int32)
    simplex: Ints = np.zeros(0, np.uint32)
    if discrete is not None:
        uses, simplex = discrete.uses, discrete.layout.simplexes(k).ravel()
    others = _Discrete(*uses, simplex, np.empty(len(simplex)), np.empty(len(simplex)))
    labels = known.astype(np.int16)
    loglik = _em(work, others, labels, members, floor, bool(shared), int(steps), tolerance)
    return Fitted(work.means, work.scatters, members[:, :n].T, loglik)


def log_densities(values: Floats, means: Floats, scatters: Floats) -> Floats:
    """(rows, k), over the columns that each row has, less a constant that all populations share."""
    work = _work(values, means, scatters)
    _densities(work)
    return work.logs[:, : len(values)].T


def filled(values: Floats, precision: Floats) -> Floats:
    """Centred (rows, d) values, with each gap at its regression on the rest of its row."""
    if not np.isnan(values).any():
        return values
    work = _work(values, np.zeros((1, len(precision))), np.linalg.inv(precision)[None])
    _densities(work)
    return work.centred[0, :, : len(values)].T


def _work(values: Floats, means: Floats, scatters: Floats) -> _Work:
    (n, d), k, missing = values.shape, len(means), np.isnan(values)
    size = n + -n % len(_BLOCK)
    columns, bounds, gaps = np.zeros((d, size)), np.zeros(n + 1, np.intp), np.zeros(0, np.intp)
    columns[:, :n] = values.T
    if missing.any():
        columns[:, :n][missing.T], bounds[1:] = 0, missing.sum(axis=1).cumsum()
        gaps = np.nonzero(missing)[1].copy()
    shapes = (k, d, d), (k, d, size), (k, size), (k, size), (2, size), (d + 1, d)
    given = np.array(means, float, order="C"), np.array(scatters, float, order="C")
    return _Work(columns, gaps, bounds, *given, *map(np.empty, shapes))


@kernel
def _em(
    work: _Work,
    discrete: _Discrete,
    known: Ints,
    members: Floats,
    floor: Floats,
    shared: bool,
    steps: int,
    tolerance: float,
) -> float:
    loglik = -math.inf
    for step in range(steps):
        for j in range(len(members)):
            _moments(work, j, members[j], step > 0)
        _shrink(work, members, floor, shared)
        _densities(work)
        if len(discrete.rows):
            _add_discrete(discrete, members, work.logs)
        previous, loglik = loglik, _posterior(work, known, members)
        if abs(loglik - previous) < tolerance:
            break
    return loglik


@subkernel
def _moments(work: _Work, j: int, members: Floats, imputed: bool) -> None:
    """Moves population j's mean, and puts its sums of products in place of its scatter."""
    centred, sums, moves = work.centred[j], work.scatters[j], work.small[-1]
    weights, weighted, total = work.scratch[0], work.scratch[1], 1e-9
    for i in range(len(members)):
        weights[i] = members[i] * work.trust[j, i]
        total += weights[i]
    for a in range(len(sums)):
        moved = 0.0
        for i in range(len(members)):
            weighted[i] = weights[i] * centred[a, i]
            moved += weighted[i]
        moves[a] = moved / total
        work.means[j, a] += moves[a]
        for b in range(a + 1):
            product = 0.0
            for i in range(len(members)):
                product += weighted[i] * centred[b, i]
            sums[a, b] = sums[b, a] = product - moved * moves[b]
    for i in range(len(work.bounds) - 1 if imputed and len(work.gaps) else 0):
        gaps = work.gaps[work.bounds[i] : work.bounds[i + 1]]
        _given_the_rest(work.precisions[j], gaps, work.small)
        for a in range(len(gaps)):  # the covariance that filling in leaves out
            for b in range(len(gaps)):
                sums[gaps[a], gaps[b]] += members[i] * work.small[a, b]


@subkernel
def _shrink(work: _Work, members: Floats, floor: Floats, shared: bool) -> None:
    """Draws the scatters towards the pooled one and its diagonal, as far as rows are few."""
    sums, pooled, n = work.scatters, work.small, len(work.bounds) - 1
    k, d = work.means.shape
    everyone = 1e-9
    for j in range(k):
        everyone += _total(members[j, :n])
    for a in range(d):
        for b in range(d):
            pooled[a, b] = 0.0
            for j in range(k):
                pooled[a, b] += sums[j, a, b] / everyone
    for j in range(k):
        own, borrowed = (0.0, everyone) if shared else (1.0, d + 2.0)
        size = own * _total(members[j, :n]) + borrowed + d / 4
        for a in range(d):
            for b in range(d):
                sums[j, a, b] = (own * sums[j, a, b] + borrowed * pooled[a, b]) / size
            sums[j, a, a] += d / 4 * pooled[a, a] / size + floor[a]


@kernel
def _densities(work: _Work) -> None:
    """Sets `precisions`, `centred`, `logs` and `trust` from the means and scatters."""
    k, d, size = work.centred.shape
    squares, freedom, n_blocks = work.scratch[0], work.scratch[1], size // len(_BLOCK)
    for j in range(k):
        precision, centred, logs = work.precisions[j], work.centred[j], work.logs[j]
        for a in range(d):
            for b in range(d):
                precision[a, b] = work.scatters[j, a, b]
            for i in range(size):
                centred[a, i] = work.values[a, i] - work.means[j, a]
        volume = _invert(precision, d)
        for i in range(size):
            logs[i], freedom[i] = volume, FREEDOM + d
        for i in range(len(work.bounds) - 1 if len(work.gaps) else 0):
            gaps = work.gaps[work.bounds[i] : work.bounds[i + 1]]
            logs[i] += _fill(precision, gaps, centred[:, i], work.small)
            freedom[i] -= len(gaps)

        for block in range(n_blocks):
            total = fill(0.0, _BLOCK)
            for a in range(d):
                own = load(centred, a * n_blocks + block, _BLOCK)
                pull = times(own, fill(precision[a, a] / 2, _BLOCK))
                for b in range(a):
                    other = load(centred, b * n_blocks + block, _BLOCK)
                    pull = plus(pull, times(other, fill(precision[a, b], _BLOCK)))
                total = plus(total, times(own, pull))
            store(squares, block, plus(total, total))
        for i in range(size):
            logs[i] = -(logs[i] + freedom[i] * log(1.0 + squares[i] / FREEDOM)) / 2
            work.trust[j, i] = freedom[i] / (FREEDOM + squares[i])


@subkernel
def _fill(precision: Floats, gaps: Ints, row: Floats, small: Floats) -> float:
    """Fills in a centred row, and returns what its gaps add to the log-determinant."""
    volume, pull = _given_the_rest(precision, gaps, small), small[-1]
    for gap in gaps:
        row[gap] = 0.0
    for a in range(len(gaps)):
        pull[a] = 0.0
        for c in range(len(row)):
            pull[a] += precision[gaps[a], c] * row[c]
    for a in range(len(gaps)):
        for b in range(len(gaps)):
            row[gaps[a]] -= small[a, b] * pull[b]
    return volume


@subkernel
def _given_the_rest(precision: Floats, gaps: Ints, out: Floats) -> float:
    """Puts the gaps' covariance in the corner of `out`. Returns its inverse's log-determinant."""
    for a in range(len(gaps)):
        for b in range(len(gaps)):
            out[a, b] = precision[gaps[a], gaps[b]]
    return _invert(out, len(gaps))


@subkernel
def _invert(matrix: Floats, size: int) -> float:
    """Inverts a positive definite corner in place, and returns the log-determinant that it had."""
    volume = 0.0
    for p in range(size):
        pivot = matrix[p, p]
        volume, matrix[p, p] = volume + math.log(pivot), 1.0
        for b in range(size):
            matrix[p, b] /= pivot
        for a in range(size):
            if a != p:
                factor, matrix[a, p] = matrix[a, p], 0.0
                for b in range(size):
                    matrix[a, b] -= factor * matrix[p, b]
    return volume


@subkernel
def _add_discrete(discrete: _Discrete, members: Floats, logs: Floats) -> None:
    """Adds each row's log-probability under these members' histograms."""
    rows, bounds, state, k = discrete.rows, discrete.bounds, discrete.state, len(members)
    for p in range(len(state)):
        state[p] = 0.5
    for j in range(k):
        for i in range(len(bounds) - 1):
            for m in range(bounds[i] + 1, bounds[i + 1]):
                state[rows[m] * k + j] += members[j, i]
    normalise(discrete.simplex, discrete.sums, state, state)
    for p in range(len(state)):
        state[p] = log(state[p])
    for j in range(k):
        for i in range(len(bounds) - 1):
            for m in range(bounds[i] + 1, bounds[i + 1]):
                logs[j, i] += state[rows[m] * k + j]


@subkernel
def _posterior(work: _Work, known: Ints, members: Floats) -> float:
    """Updates `members`, at the unlabelled rows' shares. Returns the mean log-likelihood."""
    logs, peaks, totals, n = work.logs, work.scratch[0], work.scratch[1], len(known)
    for i in range(n):
        peaks[i], totals[i] = -math.inf, 0.0
    for j in range(len(members)):
        size, unlabelled = 0.0, 1e-9
        for i in range(n):
            size += members[j, i] * (known[i] < 0)
            unlabelled += known[i] < 0
        share = math.log(size / unlabelled + 1e-12)
        for i in range(n):
            logs[j, i] = logs[j, i] + share if (known[i] < 0) | (known[i] == j) else -math.inf
            peaks[i] = logs[j, i] if logs[j, i] > peaks[i] else peaks[i]
    for j in range(len(members)):
        for i in range(n):
            members[j, i] = exp(logs[j, i] - peaks[i])
            totals[i] += members[j, i]
    for j in range(len(members)):
        for i in range(n):
            members[j, i] /= totals[i]
    for i in range(n):
        peaks[i] += log(totals[i])
    return _total(peaks[:n]) / n


@subkernel
def _total(values: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total
