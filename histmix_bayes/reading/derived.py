"""Find columns that were computed from several others, such as a total or "any positive".

Such a column is far from independent of its sources, and moves the shares. A regression ranks each
column's likely sources, and the column is derived if a summary of the first few puts it in order.
Two tests need no formula: the column is constant within each pattern of some others, or one of its
values marks just the rows within their cut-offs.
"""

from collections.abc import Callable, Collection, Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logsumexp
from scipy.stats import rankdata

from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.table import Table

type Floats = NDArray[np.float64]
type Function = tuple[
    int, list[int], bool
]  # a column, its sources, whether it is plain which is which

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
_SURPRISE = 20.0  # minus the log chance that a perfect marker of populations has no exception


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


def _functions(rows: Floats) -> Iterator[Function]:
    d = rows.shape[1]
    if d < 3 or len(np.unique(rows @ np.sqrt(np.arange(2, d + 2) + np.pi))) <= d:
        return
    yield from _summaries(rows)
    codes = np.column_stack([pd.factorize(column)[0] for column in rows.T])
    n_levels, positive = codes.max(axis=0) + 1, rows.min(axis=0) > 0
    if (n_levels[positive] > _FEW_LEVELS).any():
        logs = np.log(np.where(positive, rows, 1)) + rows * ~positive  # for ratios and powers
        for t, sources, _ in _summaries(logs):
            # A ratio of rounded measurements takes more values than they do.
            *fewer, most = sorted([*sources, t], key=n_levels.__getitem__)
            yield most, fewer, n_levels[fewer[-1]] < 0.95 * len(rows)
    if d <= _FEW_COLUMNS:
        for t in np.argsort(n_levels, kind="stable")[::-1]:
            yield from _by_patterns(codes, t)
            yield from _by_cut_offs(rows, codes[:, t], t)


def _by_patterns(codes: NDArray[np.intp], t: int) -> Iterator[Function]:
    """Column `t`, if it is constant within the patterns of some others, and not by chance."""
    n_levels, target = codes.max(axis=0) + 1, codes[:, t]
    keys = np.ascontiguousarray(
        (codes * np.random.default_rng(0).integers(2**56, size=len(n_levels))).T
    )

    def clashes(column: int, given: Collection[int]) -> int:
        patterns = keys[list(given)].sum(axis=0)
        return len(pd.unique(patterns + keys[column])) - len(pd.unique(patterns))

    sources = {c for c in range(len(n_levels)) if c != t and n_levels[c] <= _FEW_LEVELS}
    if n_levels[t] > len(codes) / 10 or clashes(t, sources):
        return
    # Were the target a population's marker, the sources would be independent at each of its values.
    sizes, scores = np.bincount(target), {}
    for c in sources:
        joint = np.full((n_levels[c], n_levels[t]), 1e-9)
        np.add.at(joint, (codes[:, c], target), 1)
        scores[c] = np.log(joint / joint.sum(axis=1, keepdims=True) / sizes)[codes[:, c]]
    own = np.arange(len(codes)), target
    for c in sorted(sources, key=lambda c: scores[c][own].sum()):
        if not clashes(t, sources - {c}):
            sources.remove(c)
    score, listed = np.log(sizes) + sum(scores[c] for c in sources), sorted(sources)
    repeated = pd.Index(keys[listed].sum(axis=0)).duplicated()
    surprise = (logsumexp(score, axis=1) - score[own])[repeated].sum()
    # Sparse patterns may repeat only because whole rows were copied.
    dense = (~repeated).sum() >= 0.75 * n_levels[listed].prod(dtype=float)
    if surprise > _SURPRISE and (dense or min(clashes(t, sources - {c}) for c in sources) >= 25):
        rivals = (c for c in sources if n_levels[c] >= n_levels[t])
        yield t, listed, all(clashes(c, sources - {c} | {t}) for c in rivals)


def _by_cut_offs(rows: Floats, target: NDArray[np.intp], t: int) -> Iterator[Function]:
    """Column `t`, if one of its values fills a box in the others, with rows crowding its sides."""
    for level in range(target.max() + 1 if target.max() < _FEW_LEVELS else 0):
        inner, outer = rows[target == level], rows[target != level]
        low, high = inner.min(axis=0), inner.max(axis=0)
        low[t], high[t] = -np.inf, np.inf
        within = (low <= outer) & (outer <= high)
        if within.all(axis=1).any() or len(outer) * within.mean(axis=0).prod() < _SURPRISE / 2:
            continue
        barely = outer[(~within).sum(axis=1) == 1]  # outside by one column alone
        beyond = np.maximum(low - barely, barely - high)
        crowds = {}
        for c in np.flatnonzero((beyond > 0).sum(axis=0) >= 3):
            near = max(inner[:, c].std() / 2, 1.01 * np.diff(np.unique(rows[:, c])).min())
            outside = barely[(beyond[:, c] > 0) & (beyond[:, c] < near), c]
            crowds[int(c)] = min(
                len(outside), (abs(inner[:, c, None] - outside) < near).any(axis=1).sum()
            )
        if sum(crowds.values()) >= _FEWEST_AT_CUT_OFF and sorted(crowds.values())[-2:-1] >= [3]:
            yield t, list(crowds), True


def _summaries(rows: Floats) -> Iterator[Function]:
    d = rows.shape[1]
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
