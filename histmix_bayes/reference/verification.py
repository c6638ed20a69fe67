"""Finds the rule by which rows were verified, as in two-phase screening, if there was one."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import rel_entr

from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.reading.table import Table
from histmix_bayes.reference.constants import (
    COMPETING_GAIN,
    MOST_LABELLED,
    MOST_LAPSES,
    MOST_STRATA,
)
from histmix_bayes.reference.features import Features
from histmix_bayes.reference.rows import balanced_draw
from histmix_bayes.sensitivity.warp import Warp, clip_infinities

_MISSING = -1e30  # so that a rule can ask whether a value is there


@dataclass(frozen=True, eq=False)
class Strata:
    """Boxes of values, in each of which every row had one chance of being verified."""

    features: Features
    low: Floats  # (strata, features)
    high: Floats

    @classmethod
    def found(cls, table: Table, rng: np.random.Generator) -> "Strata | None":
        """The strata `among` a subsample of the table."""
        return cls.among(*_weighted(table, rng))

    @classmethod
    def among(cls, rows: Table, weights: Floats) -> "Strata | None":
        """The leaves of a tree that predicts who is labelled, as far as its splits beat chance."""
        from sklearn.tree import DecisionTreeClassifier

        assert rows.labels is not None
        features = Features.of(rows)
        tree = DecisionTreeClassifier(
            criterion="entropy",
            max_leaf_nodes=MOST_STRATA,
            min_impurity_decrease=_penalty(rows) / rows.n_rows / np.log(2),
            random_state=0,
        )
        nodes = tree.fit(_filled(features, rows), rows.labels >= 0, weights).tree_
        if nodes.node_count == 1:
            return None
        high = np.full((nodes.node_count, len(features.columns)), np.inf)
        low = -high
        for node in np.flatnonzero(nodes.feature >= 0):
            below, above = nodes.children_left[node], nodes.children_right[node]
            low[[below, above]], high[[below, above]] = low[node], high[node]
            feature = nodes.feature[node]
            high[below, feature] = low[above, feature] = nodes.threshold[node]
        used, leaves = np.unique(nodes.feature[nodes.feature >= 0]), nodes.feature < 0
        kept = (tuple(field[f] for f in used) for field in (features.columns, features.categories))
        return cls(Features(*kept), low[leaves][:, used], high[leaves][:, used])

    def of(self, table: Table) -> Ints:
        """(rows,): each row's stratum."""
        values = _filled(self.features, table)[:, None]
        return ((self.low < values) & (values <= self.high)).all(axis=2).argmax(axis=1)


def verified_by(table: Table, rng: np.random.Generator) -> tuple[Hashable, ...]:
    """The columns whose values decided who was verified; none unless the rows show such a rule.

    A rule is one cut-off, or is kept almost without lapse. It must explain who is labelled far
    better than their classes can, and beat what a reference from another batch would leave: a
    smooth trend, or as good a rule in other columns.
    """
    rows, weights = _weighted(table, rng)
    if (strata := Strata.among(rows, weights)) is None:
        return ()
    counts, columns = _tally(strata, rows, weights), tuple(dict.fromkeys(strata.features.columns))
    penalty, known = 2 * _penalty(rows) * (len(strata.low) - 1), counts[:-1].sum(axis=0)
    if len(strata.low) > 2 and np.minimum(known, counts[-1]).sum() > MOST_LAPSES * known.sum():
        return ()
    if _beyond_classes(counts[:-1], counts[-1]) < penalty:
        return ()
    rest = rows.without(dict.fromkeys(columns, ""))
    second = Strata.among(rest, weights) if Features.shared(rest) else None
    if second is not None and _gain(_tally(second, rest, weights)) > COMPETING_GAIN * _gain(counts):
        return ()
    return columns if _gain(counts) - penalty / 2 > _smooth_gain(rows, weights) else ()


def leaves_some_unverified(table: Table, rng: np.random.Generator) -> bool:
    """Whether rows of some kind were never verified, as where only positive results are."""
    rows, weights = _weighted(table, rng)
    strata = Strata.among(rows, weights)
    return strata is not None and not _tally(strata, rows, weights)[:-1].any(axis=0).all()


def verification_weights(rows: Table, strata: Strata | None) -> Floats:
    """For each labelled row, the inverse of its stratum's fraction of verified rows.

    The rows are individuals. A class's weights w sum to its effective size, (Σw)² / Σw².
    """
    assert rows.labels is not None
    known, stratum = rows.labels >= 0, strata.of(rows) if strata else 0 * rows.labels
    weights = (np.bincount(stratum) / np.maximum(np.bincount(stratum, known), 1))[stratum[known]]
    sums, squares = (np.bincount(rows.labels[known], weights**power) for power in (1, 2))
    return weights * sums[rows.labels[known]] / squares[rows.labels[known]]


def _tally(strata: Strata, rows: Table, weights: Floats) -> Floats:
    """The weighted (classes + 1, strata) counts, with those of the unlabelled rows last."""
    assert rows.labels is not None
    counts = np.zeros((len(rows.label_names) + 1, len(strata.low)))
    np.add.at(counts, (rows.labels, strata.of(rows)), weights)
    return counts


def _gain(counts: Floats) -> float:
    """What the strata add to the log-likelihood of who is labelled."""
    both = np.array([counts[:-1].sum(axis=0), counts[-1]])
    return float(rel_entr(both, np.outer(both.sum(axis=1), both.sum(axis=0)) / both.sum()).sum())


def _smooth_gain(rows: Table, weights: Floats) -> float:
    """What a logistic regression adds to that log-likelihood, less BIC's penalty."""
    from sklearn.linear_model import LogisticRegression

    assert rows.labels is not None
    values, known = clip_infinities(Features.of(rows).values(rows)), (rows.labels >= 0).astype(int)
    points = np.nan_to_num(Warp.linear(values).apply(values))
    model = LogisticRegression(tol=1e-3, max_iter=1000).fit(points, known, weights)
    fitted = weights @ np.log(model.predict_proba(points)[np.arange(len(known)), known] + 1e-300)
    blind = weights @ np.log(np.bincount(known, weights)[known] / weights.sum())
    return float(fitted - blind - points.shape[1] * np.log(len(known)) / 2)


def _beyond_classes(classes: Floats, new: Floats) -> float:
    """The log-likelihood lost if half of the new rows' strata must be a mixture of the classes'.

    The other half may be of a new class, which also makes a stratum without labels.
    """
    shares = np.append(np.full(len(classes), 0.5 / len(classes)), 0.5)[:, None]
    known = np.vstack([classes, 0 * new])
    totals = known + 0.5
    for _ in range(200):
        rates = totals / totals.sum(axis=1, keepdims=True)
        expected = new * shares * rates / ((shares * rates).sum(axis=0) + 1e-300) + 1e-12
        shares[:-1, 0], totals = (
            expected[:-1].sum(axis=1) / expected[:-1].sum() / 2,
            known + expected,
        )
    every, fitted = np.vstack([classes, new]), np.vstack([rates[:-1], (shares * rates).sum(axis=0)])
    return float(rel_entr(every, fitted * every.sum(axis=1, keepdims=True)).sum())


def _weighted(table: Table, rng: np.random.Generator) -> tuple[Table, Floats]:
    """Some individuals, weighted so that the classes keep their proportions."""
    rows = replace(
        table.take(balanced_draw(table, MOST_LABELLED // 2, MOST_LABELLED // 2, rng)), counts=None
    )
    assert rows.labels is not None
    sizes, drawn = table.class_sizes, np.maximum(rows.class_sizes, 1)
    return rows, np.append(sizes / sizes.sum() * drawn.sum() / drawn, 1)[rows.labels]


def _penalty(rows: Table) -> float:
    """A split's penalty in log-likelihood: log(places tried), and BIC's for one more rate."""
    places = sum(len(np.unique(column.values)) - 1 for column in rows.columns)
    return float(np.log(places) + np.log(rows.n_rows) / 2)


def _filled(features: Features, table: Table) -> Any:
    """In single precision, as the tree sees them."""
    values = np.clip(features.values(table), _MISSING / 2, -_MISSING)
    return np.nan_to_num(values, nan=_MISSING).astype(np.float32)
