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


def oriented(found: Model, tests: Mapping[Hashable, Positive]) -> Model:
    """Started where the first population is that in which the tests read positive."""
    binned = found.binned
    ends: dict[int, Positive] = {}
    for name, h in zip(binned.partition.names, binned.partition.histogram_of, strict=True):
        if ends.setdefault(h, tests.get(name)) != tests.get(name):
            raise ValueError(
                f"{name!r} is tied to a test with another `positive`. Code them alike."
            )
    if len(binned.labelled):
        return found
    starts = (found.start, found.start[:, ::-1].copy())
    modes = [run_em(binned.cells, start, found.concentrations, 1e-3, 200) for start in starts]
    leads = [_lead(binned.partition, mode.state, tests) for mode in modes]
    if max(leads) < -1e-3:
        raise ValueError(
            "With these priors and rows, the tests are less often positive in the positive "
            "population than in the negative one. Check `positive=` and the priors' order."
        )
    best = max(range(2), key=lambda m: (leads[m] >= min(max(leads), 0), modes[m].objective))
    constraint = constraint_of(binned.partition, modes[best].state, tests)
    nudged = modes[best].state * (
        1 + 0.05 * constraint * (leads[best] < 1e-3)
    )  # where they are alike
    return replace(found, start=binned.layout.normalise(nudged), constraint=constraint)


def constraint_of(
    partition: Partition, state: Floats, tests: Mapping[Hashable, Positive]
) -> Floats:
    """Its product with a state is the sum of the Youden indices of tests whose coding is known.

    If those do not tell the populations of `state` apart, it is how far a state is like that one.
    """
    constraint, n_samples = np.zeros(state.shape), len(state) - sum(partition.layout.levels)
    for column, first in zip(partition.coordinates, partition.layout.column_rows, strict=True):
        if tests.get(column.name) is not None:
            rows = first + n_samples - 1 + np.arange(column.n_bins)
            constraint[rows] = np.outer(_scores(column, tests[column.name], state[rows]), [1, -1])
    if not constraint.any() or (constraint * state).sum() < -1e-3:
        constraint[n_samples:] = np.where(state[n_samples:, :1] >= state[n_samples:, 1:], 1, -1) * [
            1,
            -1,
        ]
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
    """How much more each test reads positive in the first population."""
    bins, found = state[-sum(partition.layout.levels) :], {}
    for column, first in zip(partition.coordinates, partition.layout.column_rows - 1, strict=True):
        own = bins[None, first : first + column.n_bins]
        members = (
            zip(column.parts, column.margins(own), strict=True)
            if isinstance(column, Block)
            else [(column, own)]
        )
        for member, (histograms,) in members:
            scores = _scores(member, tests[member.name], histograms)
            found[member.name] = float(scores @ histograms @ [1, -1])
    return found


def _lead(partition: Partition, state: Floats, tests: Mapping[Hashable, Positive]) -> float:
    each = _youden(partition, state, tests)
    if told := [lead for name, lead in each.items() if tests[name] is not None]:
        return sum(told)
    if max(each.values()) > _CLEAR > -_CLEAR > min(each.values()):
        high, low = ([n for n, lead in each.items() if sign * lead > 0] for sign in (1, -1))
        raise ValueError(
            f"It is not plain which population is positive: where {abridged(high)} read high, "
            f"{abridged(low)} read low. Say so with `positive={{{high[0]!r}: 'high'}}`, or 'low'."
        )
    return sum(each.values())
