"""Which of two populations is the positive one."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from histmix_bayes.binning.partition import Block, Partition
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.base import Model
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.results import Positive

_CLEAR = 0.1  # a difference in mean rank that shows which way a test points


def oriented(mixture: Model, tests: Mapping[Hashable, Positive]) -> Model:
    """The mixture with an identifiability constraint that makes its first population positive.

    That is the one in which the tests read positive more often. Priors may favour one naming, so
    EM runs from both. Labelled rows name the populations themselves, and need no constraint.
    """
    binned = mixture.binned
    ends: dict[int, Positive] = {}
    for name, h in zip(binned.partition.names, binned.partition.histogram_of, strict=True):
        if ends.setdefault(h, tests.get(name)) != tests.get(name):
            raise ValueError(
                f"{name!r} is tied to a test with another `positive`. Code them alike."
            )
    if len(binned.labelled):
        return mixture
    starts = (mixture.start, mixture.start[:, ::-1].copy())
    modes = [run_em(binned.cells, start, mixture.concentrations, 1e-3, 200) for start in starts]
    indices = [_total_youden(binned.partition, mode.state, tests) for mode in modes]
    if max(indices) < -1e-3:
        raise ValueError(
            "With these priors and rows, the tests are less often positive in the positive "
            "population than in the negative one. Check `positive=` and the priors' order."
        )
    best = max(range(2), key=lambda m: (indices[m] >= min(max(indices), 0), modes[m].objective))
    constraint = constraint_of(binned.partition, modes[best].state, tests)
    start = modes[best].state
    if indices[best] < 1e-3:  # the populations are alike, so start just inside the constraint
        start = start * (1 + 0.05 * constraint)
    return replace(mixture, start=binned.layout.normalise(start), constraint=constraint)


def constraint_of(
    partition: Partition, state: Floats, tests: Mapping[Hashable, Positive]
) -> Floats:
    """The (rows, 2) array C of the constraint Σ C · state > 0.

    That sum is the total of the Youden indices of the tests whose positive end is known. Where no
    such test tells the populations of `state` apart, C is ±1 by which of them has more in a bin.
    """
    constraint, n_samples = np.zeros(state.shape), len(state) - sum(partition.layout.levels)
    for column, first in zip(partition.coordinates, partition.layout.column_rows, strict=True):
        rows = first + n_samples - 1 + np.arange(column.n_bins)
        if tests.get(column.name) is not None:
            constraint[rows] = np.outer(_scores(column, tests[column.name], state[rows]), [1, -1])
        elif isinstance(column, Block) and (column.combinations >= 0).all():
            margins = column.margins(state[None, rows])
            for part, bins, (margin,) in zip(
                column.parts, column.combinations.T, margins, strict=True
            ):
                if tests.get(part.name) is not None:
                    ends = _scores(part, tests[part.name], margin)
                    constraint[rows] += np.outer(ends[bins], [1, -1])
    if not constraint.any() or (constraint * state).sum() < -1e-3:
        signs = np.where(state[n_samples:, 0] >= state[n_samples:, 1], 1, -1)
        constraint[n_samples:] = np.outer(signs, [1, -1])
    return constraint


def _scores(column: Any, positive: Positive, histograms: Floats) -> Floats:
    """How positive each bin is. A test of no known end counts as positive where it is high."""
    if isinstance(positive, tuple):
        return np.array([level in positive for level in column.levels], float)
    overall = histograms.mean(axis=1)
    return 2 * (overall.cumsum() - overall / 2 - 0.5) * (-1 if positive == "low" else 1)


def _youden(
    partition: Partition, state: Floats, tests: Mapping[Hashable, Positive]
) -> dict[Hashable, float]:
    """Each test's Youden index, with the first population as positive."""
    bins, found = state[-sum(partition.layout.levels) :], {}
    for column, first in zip(partition.coordinates, partition.layout.column_rows - 1, strict=True):
        joint = bins[None, first : first + column.n_bins]
        parts = (
            zip(column.parts, column.margins(joint), strict=True)
            if isinstance(column, Block)
            else [(column, joint)]
        )
        for test, (histograms,) in parts:
            scores = _scores(test, tests[test.name], histograms)
            found[test.name] = float(scores @ histograms @ [1, -1])
    return found


def _total_youden(partition: Partition, state: Floats, tests: Mapping[Hashable, Positive]) -> float:
    """The sum of the indices of the tests whose positive end is known; or else of all tests."""
    each = _youden(partition, state, tests)
    if known := [index for name, index in each.items() if tests[name] is not None]:
        return sum(known)
    if max(each.values()) > _CLEAR > -_CLEAR > min(each.values()):
        high, low = ([n for n, index in each.items() if sign * index > 0] for sign in (1, -1))
        raise ValueError(
            f"It is not plain which population is positive: where {abridged(high)} read high, "
            f"{abridged(low)} read low. Say so with `positive={{{high[0]!r}: 'high'}}`, or 'low'."
        )
    return sum(each.values())
