"""Find columns that were computed from others, such as a total, a ratio or "any positive".

Such a column is far from independent of its sources within a population, so it moves the shares.
Each rule is a function here: `_equation`, `_summary`, `_lookup` and `_cut_offs`.
Throughout, `rows` is an (individuals, columns) array in random order, with no missing value.
"""

from collections.abc import Callable, Hashable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logsumexp
from scipy.stats import rankdata

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.constants import (
    FEW_COLUMNS,
    FEW_VALUES,
    MOST_ROUNDING_VARIANCE,
    PROBED_ROWS,
)
from histmix_bayes.reading.table import Table

type Found = tuple[int, list[int]]  # the positions of a column and of its sources
type Rule = Callable[[Floats], Iterator[Found]]
type Running = Callable[[Floats, int], Floats]  # summarises 1, 2, ... values along an axis

_RIDGE = 1e-12  # keeps a singular correlation matrix invertible


def computed_columns(sample: Table, keep_compositions: bool = False) -> dict[Hashable, str]:
    """The columns to leave out, each with the reason. `sample` has individuals in random order.

    A composition is a set of columns with a constant sum, such as a classifier's probabilities.
    """
    columns = sorted(sample.columns, key=lambda column: str(column.name))  # names settle ties
    values = np.column_stack([column.values[:PROBED_ROWS] for column in columns])
    values[np.abs(values) > 1e100] = np.nan  # whose squares could overflow
    # Zero has no logarithm, so such a row is skipped, as is a column that is mostly zeros.
    sizes = np.where((values == 0) | ((values == 0).mean(axis=0) > 0.5), np.nan, np.abs(values))
    rules: list[tuple[Rule, Floats]] = [
        (_equation, values),
        (partial(_equation, logs=True), sizes),
        *((rule, values) for rule in (_summary, _lookup, _cut_offs)),
    ]
    computed: dict[Hashable, str] = {}
    for rule, cells in rules:
        while found := _first_found(rule, cells, keep_compositions):
            target, sources = found
            names = {columns[source].name for source in sources}
            quoted = abridged([name for name in sample.names if name in names])
            computed[columns[target].name] = f"it is a function of {quoted}"
            values[:, target] = sizes[:, target] = np.nan
    return computed


def _first_found(rule: Rule, values: Floats, keep_compositions: bool) -> Found | None:
    """What `rule` finds on the complete rows, if it holds wherever its columns are observed."""
    kept, rows = _complete_rows(values)
    for target, sources in rule(rows) if len(kept) >= 3 else ():
        related = values[:, np.sort(kept[[target, *sources]])]
        related = related[~np.isnan(related).any(axis=1)]
        if (
            keep_compositions
            and related.sum(axis=1).var() < MOST_ROUNDING_VARIANCE * related.var(axis=0).sum()
        ):
            continue
        if len(related) == len(rows) or any(rule(related)):
            return kept[target], kept[sources].tolist()
    return None


def _complete_rows(values: Floats) -> tuple[NDArray[np.intp], Floats]:
    """As many of the fullest columns as leave enough complete rows, and those rows."""
    usable = ~np.isnan(values)
    fullest = np.argsort(-usable.sum(axis=0), kind="stable")
    n_complete = np.logical_and.accumulate(usable[:, fullest], axis=1).sum(axis=0)
    # A regression needs over twice as many rows as columns, and not a sliver of the table.
    enough = np.maximum(min(len(values) / 4, 100), 2 * np.arange(1, len(fullest) + 1) + 5)
    kept = np.sort(fullest[n_complete >= enough])
    rows = values[usable[:, kept].all(axis=1)][:, kept]
    varies = (rows != rows[:1]).any(axis=0)
    return kept[varies], rows[:, varies]


def _equation(rows: Floats, logs: bool = False) -> Iterator[Found]:
    """One of a set of columns that satisfy Σ aⱼxⱼ = c, up to the rounding of their values.

    With `logs` the equation is in log |xⱼ|, which finds products, ratios and powers.
    """
    distinct = [np.unique(column) for column in rows.T]
    steps = np.array([np.diff(x).min() if len(x) > FEW_VALUES else 0 for x in distinct])
    if logs:
        steps, rows = steps * np.sqrt((rows**-2.0).mean(axis=0)), np.log(rows)
        distinct = [np.log(x) for x in distinct]
    # Values kept to a few significant digits show no step, so allow 0.3% of a typical decile.
    deciles = [np.median(np.diff(np.quantile(x, np.linspace(0, 1, 11)))) for x in distinct]
    noise = np.maximum(steps, 0.003 * np.array(deciles)) ** 2 / 12 / rows.var(axis=0)
    correlation = np.corrcoef(rows.T) + _RIDGE * np.eye(len(noise))

    def slopes(target: int, sources: list[int]) -> Floats:
        return np.linalg.solve(correlation[np.ix_(sources, sources)], correlation[sources, target])

    def fits(target: int, sources: list[int]) -> bool:
        """Whether the regression leaves at most thrice the variance that rounding explains."""
        b = slopes(target, sources)
        residual = correlation[target, target] - b @ correlation[sources, target]
        residual *= len(rows) / (len(rows) - len(sources))
        return bool(
            residual <= min(MOST_ROUNDING_VARIANCE, 3 * (noise[target] + b**2 @ noise[sources]))
        )

    inflation = np.diag(np.linalg.inv(correlation))  # 1 / (1 − R²) of each column on the rest
    for target in np.argsort(-inflation)[: (inflation > 1 / MOST_ROUNDING_VARIANCE).sum()]:
        others = [c for c in range(len(noise)) if c != target]
        if not fits(target, others):
            continue
        others = [others[i] for i in np.argsort(-np.abs(slopes(target, others)))]
        sources = next(others[:n] for n in range(1, len(noise)) if fits(target, others[:n]))
        for source in sources[::-1]:
            if fits(target, fewer := [c for c in sources if c != source]):
                sources = fewer
        related, weights = [target, *sources], np.append(-1, slopes(target, sources))
        if np.linalg.eigvalsh(correlation[np.ix_(sources, sources)])[0] < MOST_ROUNDING_VARIANCE:
            continue  # neighbouring points of a smooth curve predict each other too
        # Accurate tests show so few patterns that these can satisfy an equation by chance.
        sizes = np.unique(rows[:, related], axis=0, return_counts=True)[1]
        convincing = len(sizes) >= 2 * len(related) or (sizes >= 5).sum() >= len(related)
        if convincing and (len(sources) > 1 or len(distinct[target]) > FEW_VALUES):
            yield _most_redundant(correlation, related, weights)


def _most_redundant(correlation: Floats, related: list[int], weights: Floats) -> Found:
    """Of standardised columns with Σ aⱼzⱼ = 0, the one whose removal leaves the least dependence.

    The correlation matrix of the rest has a determinant proportional to aⱼ² var(zⱼ), so this is
    the largest term: a total, not its parts. Variances are conditional on the table's other
    columns, which stand in for the population. Neither order nor units enter.
    """
    outside = [c for c in range(len(correlation)) if c not in related]
    across = correlation[np.ix_(outside, related)]
    within = correlation[np.ix_(outside, outside)] + MOST_ROUNDING_VARIANCE * np.eye(len(outside))
    variances = 1 - (across * np.linalg.solve(within, across)).sum(axis=0)
    target = related[int(np.argmax(weights**2 * variances))]
    return target, [c for c in related if c != target]


def _summary(rows: Floats) -> Iterator[Found]:
    """A column that rises or falls with the sum, maximum, minimum, product or median of others.

    That covers "any", "all", a majority, a rounded mean and a total above a cut-off. The likely
    sources are ranked by regression, and the first two are tried, then the first three, and so on.
    """
    d = rows.shape[1]
    correlation = np.asarray(np.corrcoef(rows.T))
    precision = np.linalg.inv(correlation + 1e-9 * np.eye(d))
    inflation = np.diag(precision)
    slopes = -precision / inflation[:, None]
    # The product of two columns' slopes on each other is their squared partial correlation.
    related = (len(rows) * slopes * slopes.T > 1) & ~np.eye(d, dtype=bool)
    summaries: list[Running] = [np.cumsum, np.maximum.accumulate, np.minimum.accumulate]
    summaries += [_running_product, _running_median] if d <= FEW_COLUMNS else []
    # A summary has an R² of at least 1/6 on the other columns.
    for target in np.argsort(-inflation)[: (inflation > 1.2).sum()]:
        if len(others := np.flatnonzero(related[target])) < 2:
            continue
        sign = np.sign(max(correlation[target, others], key=abs))
        orders = [others[np.argsort(-sign * slopes[target, others])]]
        if d <= FEW_COLUMNS:  # a source that seldom decides has a slope lost in noise
            orders.append(
                np.array([c for c in np.argsort(-sign * correlation[target]) if c != target])
            )
        ranks = sign * rankdata(rows[:, target])
        for order in orders:
            for combine in summaries:
                if n := _n_sources(ranks, rows, order, combine):
                    yield target, order[:n].tolist()


def _running_product(rows: Floats, axis: int) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.cumprod(rows, axis)


def _running_median(rows: Floats, axis: int) -> Floats:
    return np.stack([np.median(rows[:, : n + 1], axis) for n in range(rows.shape[1])], axis)


def _n_sources(ranks: Floats, rows: Floats, order: NDArray[np.intp], combine: Running) -> int:
    """How many of the columns in `order`, combined, sort the `ranks`; 0 if no number does.

    The misfit is the mean squared displacement of the ranks, over their variance. It must fall
    from above 10⁻³ to below 10⁻⁴ with the last source. A good marker of populations can be sorted
    by chance. So 40 rows must need that source, or 15 must lie on both sides of a sum's cut-offs.
    """

    def disorder(which: NDArray[np.intp]) -> tuple[Floats, Floats, Floats]:
        scores = combine(rows[np.ix_(which, order)], 1)
        sorted_by_score = ranks[which][np.argsort(scores, axis=0, kind="stable")]
        errors = sorted_by_score - np.sort(ranks[which])[:, None]
        return scores, errors, (errors**2).mean(axis=0) / ranks.var()

    probe = np.sort(np.argsort(ranks)[:: max(1, len(ranks) // 128)])
    if disorder(probe)[2].min() > 1e-3:
        return 0
    scores, errors, misfit = disorder(np.arange(len(ranks)))
    last = int((misfit < 1e-4).argmax())
    if last == 0 or misfit[last - 1] < 1e-3:
        return 0
    _, example, sizes = np.unique(scores[:, last], return_index=True, return_counts=True)
    at_cut_offs = np.minimum(sizes[1:], sizes[:-1])[np.diff(ranks[example]) != 0].sum()
    convincing = np.count_nonzero(errors[:, last - 1]) >= 40 or (
        combine is np.cumsum and at_cut_offs >= 15
    )
    return last + 1 if convincing else 0


def _lookup(rows: Floats) -> Iterator[Found]:
    """A column that is constant within each pattern of some columns with few values.

    Were it a perfect marker of populations, its sources would be independent at each of its
    values. It counts as computed if, on that model, the log chance of no exception is below −20.
    Also, three in four of the possible patterns must occur, or 25 patterns must need each source.
    """
    if rows.shape[1] > FEW_COLUMNS:
        return
    codes = np.array([pd.factorize(column)[0] for column in rows.T])
    n_levels = codes.max(axis=1) + 1
    # A sum of these random multiples names a pattern.
    keys = codes * np.random.default_rng(0).integers(2**56, size=(len(codes), 1))

    def exceptions(target: int, sources: set[int]) -> int:
        patterns = keys[list(sources)].sum(axis=0)
        return len(pd.unique(patterns + keys[target])) - len(pd.unique(patterns))

    for target in np.argsort(n_levels, kind="stable")[::-1]:
        sources = set(np.flatnonzero(n_levels <= FEW_VALUES).tolist()) - {target}
        if n_levels[target] > len(rows) / 10 or exceptions(target, sources):
            continue
        sizes, observed = np.bincount(codes[target]), (np.arange(len(rows)), codes[target])
        evidence = {}  # log P(source | target), less a constant: (rows, the target's values)
        for c in sources:
            joint = np.full((n_levels[c], n_levels[target]), 1e-9)
            np.add.at(joint, (codes[c], codes[target]), 1)
            evidence[c] = np.log(joint / joint.sum(axis=1, keepdims=True) / sizes)[codes[c]]
        for c in sorted(sources, key=lambda c: evidence[c][observed].sum()):
            if not exceptions(target, sources - {c}):
                sources.remove(c)
        log_joint = np.log(sizes) + sum(evidence[c] for c in sources)
        repeats = pd.Index(keys[list(sources)].sum(axis=0)).duplicated()
        log_chance = (log_joint[observed] - logsumexp(log_joint, axis=1))[repeats].sum()
        # Where few of the possible patterns occur, they may repeat only as copies of whole rows.
        dense = (~repeats).sum() >= 0.75 * n_levels[list(sources)].prod(dtype=float)
        if log_chance < -20 and (
            dense or min(exceptions(target, sources - {c}) for c in sources) >= 25
        ):
            yield target, list(sources)


def _cut_offs(rows: Floats) -> Iterator[Found]:
    """A column with a value that marks just the rows within a cut-off on each of several others.

    A good marker of populations also fills a box of its own, but the rows do not crowd its sides.
    So 15 rows must lie close to the cut-offs on both sides, and 3 at each of two of them.
    """
    for target in range(rows.shape[1] if rows.shape[1] <= FEW_COLUMNS else 0):
        levels = np.unique(rows[:, target])
        for level in levels if len(levels) <= FEW_VALUES else ():
            inner, outer = rows[rows[:, target] == level], rows[rows[:, target] != level]
            low, high = inner.min(axis=0), inner.max(axis=0)
            low[target], high[target] = -np.inf, np.inf
            within = (low <= outer) & (outer <= high)
            expected_in_box = len(outer) * within.mean(axis=0).prod()
            if within.all(axis=1).any() or expected_in_box < 10:
                continue
            barely = outer[(~within).sum(axis=1) == 1]  # outside by one column alone
            beyond = np.maximum(low - barely, barely - high)
            crowds = {}
            for c in np.flatnonzero((beyond > 0).sum(axis=0) >= 3):
                near = max(inner[:, c].std() / 2, 1.01 * np.diff(np.unique(rows[:, c])).min())
                outside = barely[(beyond[:, c] > 0) & (beyond[:, c] < near), c]
                inside = (np.abs(inner[:, c, None] - outside) < near).any(axis=1)
                crowds[int(c)] = min(len(outside), inside.sum())
            if sum(crowds.values()) >= 15 and sum(n >= 3 for n in crowds.values()) >= 2:
                yield target, list(crowds)
