"""EM for a mixture of multivariate Student's t distributions with fixed degrees of freedom ν.

In the M-step a row has the weight (ν + d) / (ν + its squared Mahalanobis distance), which is low
for outliers. Rows may have missing values, known labels, and discrete columns, which enter as
independent histograms.
"""

import math
from typing import NamedTuple

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.compiler import fill, kernel, load, plus, store, subkernel, times
from histmix_bayes.kernels.elementary import exp, log
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.likelihood import normalise

FREEDOM = 4.5  # tails so heavy that outliers do not claim a population
_LANES = (0,) * 32  # the rows that one vector instruction treats


class _Work(NamedTuple):
    """Arrays along the rows have those last, padded to a multiple of the lanes."""

    values: Floats  # (d, rows), 0 where missing
    missing: Ints  # the missing columns of all rows, end to end
    bounds: Ints  # where each row's part of those starts
    means: Floats  # (k, d)
    scatters: Floats  # (k, d, d)
    precisions: Floats
    centred: Floats  # (k, d, rows), with each missing value at its expectation
    logs: Floats  # (k, rows): log-densities
    row_weights: Floats  # (k, rows): a row's weight, which is low for outliers
    scratch: Floats  # (2, rows)
    small: Floats  # (d + 1, d)


class _Discrete(NamedTuple):
    """Columns that enter as independent histograms. The fields are those of `Cells.uses`."""

    rows: Ints
    bounds: Ints
    simplex: Ints
    sums: Floats
    state: Floats


class StudentFit(NamedTuple):
    """Where EM stopped."""

    means: Floats  # (k, d)
    scatters: Floats  # (k, d, d)
    responsibilities: Floats  # (rows, k)
    loglik: float  # for one row, up to a constant


def fit_students(
    values: Floats,
    responsibilities: Floats,
    known: Ints,
    discrete: Cells | None,
    floor: Floats,
    common: bool,
    steps: int,
    tolerance: float,
) -> StudentFit:
    """Up to `steps` of EM on (rows, d) values, from their (rows, k) responsibilities.

    `known` is each row's label, or -1, and `discrete` has a cell for each row. `floor` (d,) is
    added to every scatter's diagonal. With `common`, all populations have one scatter matrix.
    """
    (n, d), k = values.shape, responsibilities.shape[1]
    work = _work(values, np.zeros((k, d)), np.empty((k, d, d)))
    work.centred[:], work.row_weights[:] = work.values, 1
    padded = np.zeros(work.logs.shape)
    padded[:, :n] = responsibilities.T
    uses: tuple[Ints, Ints] = np.zeros(0, np.int32), np.zeros(1, np.int32)
    simplex: Ints = np.zeros(0, np.uint32)
    if discrete is not None:
        uses, simplex = discrete.uses, discrete.layout.simplexes(k).ravel()
    others = _Discrete(*uses, simplex, np.empty(len(simplex)), np.empty(len(simplex)))
    labels = known.astype(np.int16)
    loglik = _em(work, others, labels, padded, floor, bool(common), int(steps), tolerance)
    return StudentFit(work.means, work.scatters, padded[:, :n].T, loglik)


def log_densities(values: Floats, means: Floats, scatters: Floats) -> Floats:
    """(rows, k) log-densities of each row's observed values, up to a constant of the row."""
    work = _work(values, means, scatters)
    _densities(work)
    return work.logs[:, : len(values)].T


def filled(values: Floats, precision: Floats) -> Floats:
    """Centred (rows, d) values, with each missing one at its regression on the rest of its row."""
    if not np.isnan(values).any():
        return values
    work = _work(values, np.zeros((1, len(precision))), np.linalg.inv(precision)[None])
    _densities(work)
    return work.centred[0, :, : len(values)].T


def _work(values: Floats, means: Floats, scatters: Floats) -> _Work:
    (n, d), k, is_missing = values.shape, len(means), np.isnan(values)
    size = n + -n % len(_LANES)
    columns, bounds, missing = np.zeros((d, size)), np.zeros(n + 1, np.intp), np.zeros(0, np.intp)
    columns[:, :n] = values.T
    if is_missing.any():
        columns[:, :n][is_missing.T], bounds[1:] = 0, is_missing.sum(axis=1).cumsum()
        missing = np.nonzero(is_missing)[1].copy()
    shapes = (k, d, d), (k, d, size), (k, size), (k, size), (2, size), (d + 1, d)
    given = np.array(means, float, order="C"), np.array(scatters, float, order="C")
    return _Work(columns, missing, bounds, *given, *map(np.empty, shapes))


@kernel
def _em(
    work: _Work,
    discrete: _Discrete,
    known: Ints,
    responsibilities: Floats,
    floor: Floats,
    common: bool,
    steps: int,
    tolerance: float,
) -> float:
    loglik = -math.inf
    for step in range(steps):
        for j in range(len(responsibilities)):
            _m_step(work, j, responsibilities[j], step > 0)
        _shrink(work, responsibilities, floor, common)
        _densities(work)
        if len(discrete.rows):
            _add_discrete(discrete, responsibilities, work.logs)
        previous, loglik = loglik, _e_step(work, known, responsibilities)
        if abs(loglik - previous) < tolerance:
            break
    return loglik


@subkernel
def _m_step(work: _Work, j: int, responsibilities: Floats, imputed: bool) -> None:
    """Moves population j's mean, and puts its sums of products in place of its scatter."""
    centred, sums, moves = work.centred[j], work.scatters[j], work.small[-1]
    weights, weighted, total = work.scratch[0], work.scratch[1], 1e-9
    for i in range(len(responsibilities)):
        weights[i] = responsibilities[i] * work.row_weights[j, i]
        total += weights[i]
    for a in range(len(sums)):
        moved = 0.0
        for i in range(len(responsibilities)):
            weighted[i] = weights[i] * centred[a, i]
            moved += weighted[i]
        moves[a] = moved / total
        work.means[j, a] += moves[a]
        for b in range(a + 1):
            product = 0.0
            for i in range(len(responsibilities)):
                product += weighted[i] * centred[b, i]
            sums[a, b] = sums[b, a] = product - moved * moves[b]
    for i in range(len(work.bounds) - 1 if imputed and len(work.missing) else 0):
        missing = work.missing[work.bounds[i] : work.bounds[i + 1]]
        _conditional_covariance(work.precisions[j], missing, work.small)
        for a in range(len(missing)):  # the covariance that filling in leaves out
            for b in range(len(missing)):
                sums[missing[a], missing[b]] += responsibilities[i] * work.small[a, b]


@subkernel
def _shrink(work: _Work, responsibilities: Floats, floor: Floats, common: bool) -> None:
    """Shrinks the scatters towards the pooled one and its diagonal, as far as rows are few."""
    sums, pooled, n = work.scatters, work.small, len(work.bounds) - 1
    k, d = work.means.shape
    n_all = 1e-9
    for j in range(k):
        n_all += _total(responsibilities[j, :n])
    for a in range(d):
        for b in range(d):
            pooled[a, b] = 0.0
            for j in range(k):
                pooled[a, b] += sums[j, a, b] / n_all
    for j in range(k):
        separate, borrowed = (0.0, n_all) if common else (1.0, d + 2.0)
        size = separate * _total(responsibilities[j, :n]) + borrowed + d / 4
        for a in range(d):
            for b in range(d):
                sums[j, a, b] = (separate * sums[j, a, b] + borrowed * pooled[a, b]) / size
            sums[j, a, a] += d / 4 * pooled[a, a] / size + floor[a]


@kernel
def _densities(work: _Work) -> None:
    """Sets `precisions`, `centred`, `logs` and `row_weights` from the means and scatters."""
    k, d, size = work.centred.shape
    squares, freedom, n_blocks = work.scratch[0], work.scratch[1], size // len(_LANES)
    for j in range(k):
        precision, centred, logs = work.precisions[j], work.centred[j], work.logs[j]
        for a in range(d):
            for b in range(d):
                precision[a, b] = work.scatters[j, a, b]
            for i in range(size):
                centred[a, i] = work.values[a, i] - work.means[j, a]
        log_det = _invert(precision, d)
        for i in range(size):
            logs[i], freedom[i] = log_det, FREEDOM + d
        for i in range(len(work.bounds) - 1 if len(work.missing) else 0):
            missing = work.missing[work.bounds[i] : work.bounds[i + 1]]
            logs[i] += _fill(precision, missing, centred[:, i], work.small)
            freedom[i] -= len(missing)

        for block in range(n_blocks):
            total = fill(0.0, _LANES)
            for a in range(d):
                deviation = load(centred, a * n_blocks + block, _LANES)
                pull = times(deviation, fill(precision[a, a] / 2, _LANES))
                for b in range(a):
                    other = load(centred, b * n_blocks + block, _LANES)
                    pull = plus(pull, times(other, fill(precision[a, b], _LANES)))
                total = plus(total, times(deviation, pull))
            store(squares, block, plus(total, total))
        for i in range(size):
            logs[i] = -(logs[i] + freedom[i] * log(1.0 + squares[i] / FREEDOM)) / 2
            work.row_weights[j, i] = freedom[i] / (FREEDOM + squares[i])


@subkernel
def _fill(precision: Floats, missing: Ints, row: Floats, small: Floats) -> float:
    """Fills in a centred row, and returns what its missing values add to the log-determinant."""
    log_det, pull = _conditional_covariance(precision, missing, small), small[-1]
    for column in missing:
        row[column] = 0.0
    for a in range(len(missing)):
        pull[a] = 0.0
        for c in range(len(row)):
            pull[a] += precision[missing[a], c] * row[c]
    for a in range(len(missing)):
        for b in range(len(missing)):
            row[missing[a]] -= small[a, b] * pull[b]
    return log_det


@subkernel
def _conditional_covariance(precision: Floats, missing: Ints, out: Floats) -> float:
    """Puts the missing values' covariance Σ in the corner of `out`, and returns −log det Σ."""
    for a in range(len(missing)):
        for b in range(len(missing)):
            out[a, b] = precision[missing[a], missing[b]]
    return _invert(out, len(missing))


@subkernel
def _invert(matrix: Floats, size: int) -> float:
    """Inverts a positive definite corner in place, and returns the log-determinant that it had."""
    log_det = 0.0
    for p in range(size):
        pivot = matrix[p, p]
        log_det, matrix[p, p] = log_det + math.log(pivot), 1.0
        for b in range(size):
            matrix[p, b] /= pivot
        for a in range(size):
            if a != p:
                factor, matrix[a, p] = matrix[a, p], 0.0
                for b in range(size):
                    matrix[a, b] -= factor * matrix[p, b]
    return log_det


@subkernel
def _add_discrete(discrete: _Discrete, responsibilities: Floats, logs: Floats) -> None:
    """Adds each row's log-probability under the histograms that the responsibilities imply."""
    rows, bounds, state, k = discrete.rows, discrete.bounds, discrete.state, len(responsibilities)
    for p in range(len(state)):
        state[p] = 0.5
    for j in range(k):
        for i in range(len(bounds) - 1):
            for m in range(bounds[i] + 1, bounds[i + 1]):
                state[rows[m] * k + j] += responsibilities[j, i]
    normalise(discrete.simplex, discrete.sums, state, state)
    for p in range(len(state)):
        state[p] = log(state[p])
    for j in range(k):
        for i in range(len(bounds) - 1):
            for m in range(bounds[i] + 1, bounds[i + 1]):
                logs[j, i] += state[rows[m] * k + j]


@subkernel
def _e_step(work: _Work, known: Ints, responsibilities: Floats) -> float:
    """Updates the responsibilities at the unlabelled rows' shares; returns the mean log-density."""
    logs, peaks, totals, n = work.logs, work.scratch[0], work.scratch[1], len(known)
    for i in range(n):
        peaks[i], totals[i] = -math.inf, 0.0
    for j in range(len(responsibilities)):
        size, unlabelled = 0.0, 1e-9
        for i in range(n):
            size += responsibilities[j, i] * (known[i] < 0)
            unlabelled += known[i] < 0
        share = math.log(size / unlabelled + 1e-12)
        for i in range(n):
            logs[j, i] = logs[j, i] + share if (known[i] < 0) | (known[i] == j) else -math.inf
            peaks[i] = logs[j, i] if logs[j, i] > peaks[i] else peaks[i]
    for j in range(len(responsibilities)):
        for i in range(n):
            responsibilities[j, i] = exp(logs[j, i] - peaks[i])
            totals[i] += responsibilities[j, i]
    for j in range(len(responsibilities)):
        for i in range(n):
            responsibilities[j, i] /= totals[i]
    for i in range(n):
        peaks[i] += log(totals[i])
    return _total(peaks[:n]) / n


@subkernel
def _total(values: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total
