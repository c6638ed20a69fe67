"""Find columns that were computed from several others, such as a total or "any positive".

Such a column is far from independent of its sources, and moves the shares. A regression ranks each
column's likely sources, and the column is derived if a summary of the first few puts it in order.
"""

from collections.abc import Callable, Collection, Hashable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.table import Table

type Floats = NDArray[np.float64]

MOST_COLUMNS = 128
_ROWS = 2000
_PROBE_ROWS = 128
_FEW_LEVELS = 12
_FEW_COLUMNS = 24
_LEAST_INFLATION = 1.2  # 1 / (1 - R²) of the regression
_MISFIT = 1e-4  # of the variance of the ranks: what rounding leaves
# Between accurate tests, a few rows fall in order by chance, and more where measurements separate
# the populations. So many must lie on both sides of a cut-off, or else need the last source.
_FEWEST_AT_CUT_OFF, _FEWEST_SETTLED = 15, 40


def _votes(sources: Floats) -> Floats:
    levels = np.unique(sources[:, 0])[:_FEW_LEVELS]
    return (sources[:, :_FEW_LEVELS, None] == levels).cumsum(axis=1).argmax(axis=2)


def _medians(sources: Floats) -> Floats:
    firsts = (np.sort(sources[:, :n]) for n in range(1, min(sources.shape[1], _FEW_LEVELS) + 1))
    return np.column_stack([x[:, x.shape[1] // 2] + x[:, (x.shape[1] - 1) // 2] for x in firsts])


def _sums(sources: Floats) -> Floats:
    return sources.cumsum(axis=1)


# Each summarises the first source, the first two, and so on. Whatever rises with a sum is found
# with it: a mean, "any", "all", a majority, a score above a cut-off. Logarithms find products.
_SUMMARIES: tuple[Callable[[Floats], Floats], ...] = (
    _sums,
    lambda sources: np.maximum.accumulate(sources, axis=1),
    lambda sources: np.minimum.accumulate(sources, axis=1),
    lambda sources: np.log(np.abs(sources) + 1e-300).cumsum(axis=1),
    _medians,
    _votes,
)


def derived_columns(sample: Table, chosen: Collection[Hashable]) -> dict[Hashable, str]:
    """The derived columns, each with the reason. `sample` has individuals in random order."""
    names, rows = _complete_rows(sample)
    derived = {}
    while found := next(_functions(rows), None):
        target, sources, certain = found
        listed = abridged([names[source] for source in sorted(sources)])
        if certain:
            derived[names[target]] = f"it is a function of {listed}"
        elif not chosen:
            raise ValueError(
                f"Column {names[target]!r} is a function of {listed}, so one of them was computed "
                "from the others, and would distort the shares. Name the columns that were "
                "measured with `columns=`."
            )
        del names[target]
        rows = np.delete(rows, target, axis=1)
    return derived


def _complete_rows(sample: Table) -> tuple[list[Hashable], Floats]:
    """The rows without gaps, in as many of the fullest columns as leave enough of them."""
    rows = np.column_stack([column.values[:_ROWS] for column in sample.columns])
    seen = np.abs(rows) < 1e100
    fullest = np.argsort(-seen.sum(axis=0), kind="stable")
    n_complete = np.logical_and.accumulate(seen[:, fullest], axis=1).sum(axis=0)
    kept = np.sort(fullest[n_complete >= max(min(len(rows) / 4, 100), 2 * len(fullest))])
    rows = rows[seen[:, kept].all(axis=1)][:, kept]
    varies = rows.std(axis=0) > 0
    return [sample.columns[c].name for c in kept[varies]], rows[:, varies]


def _functions(rows: Floats) -> Iterator[tuple[int, list[int], bool]]:
    """Columns with their sources, and whether it is plain which was computed from which."""
    d = rows.shape[1]
    if d < 3 or len(np.unique(rows @ np.sqrt(np.arange(2, d + 2) + np.pi))) <= d:
        return
    correlation: Any = np.corrcoef(rows.T)
    precision = np.linalg.inv(correlation + 1e-9 * np.eye(d))
    slopes = -precision / np.diag(precision)[:, None]
    # The product of two columns' slopes on each other is their squared partial correlation.
    related = (len(rows) * slopes * slopes.T > 1) & ~np.eye(d, dtype=bool)
    targets = [
        (t, np.flatnonzero(related[t]), rankdata(rows[:, t]))
        for t in reversed(range(d))
        if related[t].sum() >= 2 and precision[t, t] > _LEAST_INFLATION
    ]
    for t, others, ranks in targets:
        sign = np.sign(max(correlation[t, others], key=abs))
        orders = [others[np.argsort(-sign * slopes[t, others])]]
        if d <= _FEW_COLUMNS:  # a source that seldom decides has a slope lost in noise
            orders.append(np.array([c for c in np.argsort(-sign * correlation[t]) if c != t]))
        for order in orders:
            if n := _n_sources(sign * ranks, rows[:, order], _SUMMARIES):
                # A sum of two that stands first looks just like a measurement before a difference.
                yield t, list(order[:n]), n > 2 or t > order[:n].max()
    for t, others, ranks in targets:
        order = others[np.argsort(-np.abs(slopes[t, others]))]
        weighted = rows[:, order] * (slopes[t, order] / rows[:, order].std(axis=0))
        if n := _n_sources(ranks, weighted, [_sums]):
            yield t, list(order[:n]), False


def _n_sources(ranks: Floats, sources: Floats, summaries: Any) -> int:
    """How many of the first sources it takes to put the target in order; 0 if they do not."""
    probe = np.sort(np.argsort(ranks)[np.linspace(0, len(ranks) - 1, _PROBE_ROWS).astype(int)])
    for summary in summaries:
        if _disorder(ranks[probe], summary(sources[probe]))[0].min() > 10 * _MISFIT:
            continue
        scores = summary(sources)
        misfit, misplaced = _disorder(ranks, scores)
        last = int((misfit < _MISFIT).argmax())
        if last == 0 or misfit[last - 1] < 10 * _MISFIT:
            continue
        crowded = summary is _sums and _at_cut_offs(ranks, scores[:, last]) >= _FEWEST_AT_CUT_OFF
        if crowded or misplaced[last - 1] >= _FEWEST_SETTLED:
            return last + 1
    return 0


def _at_cut_offs(ranks: Floats, score: Floats) -> int:
    """The rows next to each step of the target, on the side that has fewer."""
    _, example, sizes = np.unique(score, return_index=True, return_counts=True)
    return int(np.minimum(sizes[1:], sizes[:-1])[np.diff(ranks[example]) != 0].sum())


def _disorder(ranks: Floats, scores: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """How far each column of scores is from sorting the ranks, and how many rows it misplaces."""
    errors = ranks[np.argsort(scores, axis=0, kind="stable")] - np.sort(ranks)[:, None]
    return (errors**2).mean(axis=0) / ranks.var(), np.count_nonzero(errors, axis=0)
