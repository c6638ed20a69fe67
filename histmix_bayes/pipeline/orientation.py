"""Which of two populations is the positive one."""

from collections.abc import Hashable, Mapping

import numpy as np

from histmix_bayes.binning.partition import Block, Intervals, Levels, Partition
from histmix_bayes.kernels.em import climb
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.histogram_model import Posterior
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.results import Positive

_CLEAR = 0.1  # a difference in mean rank that shows which way a test points


def oriented(found: Posterior, tests: Mapping[Hashable, Positive]) -> Posterior:
    """Started where the first population is that in which the tests read positive."""
    binned = found.binned
    if len(binned.labelled):
        return found
    starts = (found.start, found.start[:, ::-1].copy())
    modes = [climb(binned.cells, start, found.concentrations, 1e-3, 200) for start in starts]
    right = [mode for mode in modes if _lead(binned.partition, mode.state, tests) > 0]
    if not right:
        raise ValueError(
            "With these priors and rows, the tests are no more often positive in the positive "
            "population than in the negative one. Check `positive=` and the priors' order."
        )
    return found._replace(start=max(right, key=lambda mode: mode.objective).state, oriented=True)


def youden(
    partition: Partition, state: Floats, tests: Mapping[Hashable, Positive]
) -> dict[Hashable, float]:
    """How much more each test reads positive in the first population. One of no known end: high."""
    bins, found = state[-sum(partition.layout.levels) :], {}
    for column, first in zip(partition.coordinates, partition.layout.column_rows - 1, strict=True):
        own = bins[None, first : first + column.n_bins]
        members = (
            zip(column.members, column.margins(own), strict=True)
            if isinstance(column, Block)
            else [(column, own)]
        )
        for member, (histograms,) in members:
            positive, overall = tests[member.name], histograms.mean(axis=1)
            scores = 2 * (overall.cumsum() - overall / 2) * (-1 if positive == "low" else 1)
            if isinstance(positive, tuple) and isinstance(member, Levels | Intervals):
                scores = np.array([level in positive for level in member.levels])
            found[member.name] = float(scores @ histograms @ [1, -1])
    return found


def _lead(partition: Partition, state: Floats, tests: Mapping[Hashable, Positive]) -> float:
    each = youden(partition, state, tests)
    if told := [lead for name, lead in each.items() if tests[name] is not None]:
        return sum(told)
    if max(each.values()) > _CLEAR > -_CLEAR > min(each.values()):
        high, low = ([n for n, lead in each.items() if sign * lead > 0] for sign in (1, -1))
        raise ValueError(
            f"It is not plain which population is positive: where {abridged(high)} read high, "
            f"{abridged(low)} read low. Say so with `positive={{{high[0]!r}: 'high'}}`, or 'low'."
        )
    return sum(each.values())
