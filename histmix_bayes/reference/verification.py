"""Finds the rule by which rows were verified, as in two-phase screening, if there was one."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import entr, xlogy

from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.reading.table import Table
from histmix_bayes.reference.features import Features
from histmix_bayes.reference.rows import some_rows
from histmix_bayes.repair.warp import Warp

_ROWS = 5000  # labelled, and as many others
_MOST_STRATA = 8
_GAP = -1e30  # so that a rule can ask whether a value is there


@dataclass(frozen=True, eq=False)
class Strata:
    """Boxes of values, in each of which every row had one chance of being verified."""

    features: Features
    low: Floats  # (strata, features)
    high: Floats

    @classmethod
    def found(cls, table: Table, rng: np.random.Generator) -> "Strata | None":
        """The leaves of a tree that predicts who is labelled, as far as its splits beat chance."""
        from sklearn.tree import DecisionTreeClassifier

        rows, weights = _weighted(table, rng)
        assert rows.labels is not None
        features = Features.of(rows)
        tree = DecisionTreeClassifier(
            criterion="entropy",
            max_leaf_nodes=_MOST_STRATA,
            min_impurity_decrease=_price(rows) / rows.n_rows / np.log(2),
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
            high[below, nodes.feature[node]] = low[above, nodes.feature[node]] = nodes.threshold[
                node
            ]
        used, leaves = np.unique(nodes.feature[nodes.feature >= 0]), nodes.feature < 0
        kept = (tuple(own[f] for f in used) for own in (features.columns, features.categories))
        return cls(Features(*kept), low[leaves][:, used], high[leaves][:, used])

    def of(self, table: Table) -> Ints:
        values = _filled(self.features, table)[:, None]
        return ((self.low < values) & (values <= self.high)).all(axis=2).argmax(axis=1)


def verified_by(table: Table, rng: np.random.Generator) -> tuple[Hashable, ...]:
    """The columns whose values decided who was verified; none unless the rows show such a rule.

    A rule must explain who is labelled better than their classes can, and better than a smooth
    trend in all columns, which is what a reference from another batch would leave.
    """
    from sklearn.linear_model import LogisticRegression

    if (strata := Strata.found(table, rng)) is None:
        return ()
    rows, weights = _weighted(table, rng)
    assert rows.labels is not None
    known, counts = rows.labels >= 0, np.zeros((len(table.label_names) + 1, len(strata.low)))
    np.add.at(counts, (rows.labels, strata.of(rows)), weights)
    price = _price(rows) * (len(strata.low) - 1)
    if _beyond_classes(counts[:-1], counts[-1]) < price:
        return ()

    values = np.clip(Features.of(rows).values(rows), _GAP, -_GAP)
    points = np.nan_to_num(Warp.of(values, 1e-6).apply(values))
    model = LogisticRegression(tol=1e-3, max_iter=1000).fit(points, known, weights)
    smooth = weights @ model.predict_log_proba(points)[np.arange(len(known)), known.astype(int)]
    both = np.array([counts[:-1].sum(axis=0), counts[-1]])
    stepped = xlogy(both, both / (both.sum(axis=0) + 1e-12)).sum()
    if stepped - price < smooth - points.shape[1] * np.log(len(known)) / 2:
        return ()
    return tuple(dict.fromkeys(strata.features.columns))


def _beyond_classes(classes: Floats, new: Floats) -> float:
    """The log-likelihood lost if the new rows' strata must be a mixture of the classes' own."""
    shares, taught = np.ones((len(classes), 1)), classes + 0.5
    for _ in range(200):
        joint = shares * taught / taught.sum(axis=1, keepdims=True)
        members = new * joint / (joint.sum(axis=0) + 1e-300)
        shares, taught = members.sum(axis=1, keepdims=True) / new.sum(), classes + members + 1e-12
    every = np.vstack([classes, new])
    fitted = np.vstack([taught / taught.sum(axis=1, keepdims=True), joint.sum(axis=0)])
    return float(entr(every.sum(axis=1)).sum() - entr(every).sum() - xlogy(every, fitted).sum())


def _weighted(table: Table, rng: np.random.Generator) -> tuple[Table, Floats]:
    """Some individuals, weighted so that the classes keep their proportions."""
    rows = replace(table.take(some_rows(table, _ROWS, _ROWS, rng)), counts=None)
    assert rows.labels is not None
    sizes, drawn = table.class_sizes, np.maximum(rows.class_sizes, 1)
    return rows, np.append(sizes / sizes.sum() * drawn.sum() / drawn, 1)[rows.labels]


def _price(rows: Table) -> float:
    """Of a split, in log-likelihood: it was the best of all columns and places."""
    return float(np.log(rows.n_rows * len(rows.columns)))


def _filled(features: Features, table: Table) -> Any:
    """In single precision, as the tree sees them."""
    values = np.clip(features.values(table), _GAP / 2, -_GAP)
    return np.nan_to_num(values, nan=_GAP).astype(np.float32)
