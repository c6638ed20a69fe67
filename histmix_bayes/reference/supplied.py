"""The user's scikit-learn classifier, which gets the labels and columns as the user has them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softplus

from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.table import Column, Table
from histmix_bayes.reference.features import Features
from histmix_bayes.sensitivity.warp import Warp

_REFUSALS = (LookupError, TypeError, ValueError)  # how scikit-learn turns input down


@dataclass(frozen=True, eq=False)
class UserColumns:
    """Makes a data frame of the columns as the user has them, with NaN where missing.

    A classifier meets no kind of value later that it did not meet in the fit: an infinity becomes
    the column's extreme, and a column that was complete has its missing values filled in.
    """

    ends: Mapping[Hashable, tuple[float, float]]  # each column's least and greatest finite value
    fills: Mapping[Hashable, float]  # the median or commonest code; NaN if it had missing values
    declared: frozenset[Hashable]  # the columns that have a categorical dtype
    named: bool  # scikit-learn takes only text as the names of columns

    @classmethod
    def of(cls, table: Table, drawn: Table, classifier: Any) -> "UserColumns":
        """For a classifier that is to be trained on the rows `drawn` from the table."""
        names = list(getattr(classifier, "feature_names_in_", table.names))
        if absent := [name for name in names if name not in table.names]:
            raise ValueError(
                f"The `classifier` was fitted on {abridged(absent)}, but the usable columns are "
                f"{abridged(table.names)}."
            )
        ends, fills = {}, {}
        for name in names:
            values, trained_on = table[name].values, drawn[name].values
            seen = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
            ends[name] = seen.min(), seen.max()
            if np.isnan(values[~table.blank]).any():
                fills[name] = np.nan
            elif table[name].categories is None:
                fills[name] = np.median(np.clip(trained_on, *ends[name]))
            else:
                fills[name] = float(np.bincount(trained_on.astype(int)).argmax())
        unnamed = hasattr(classifier, "n_features_in_") > hasattr(classifier, "feature_names_in_")
        declared = frozenset(name for name in names if table[name].declared)
        return cls(
            ends, fills, declared, not unnamed and all(isinstance(name, str) for name in names)
        )

    def __call__(self, rows: Table) -> Any:
        frame = pd.DataFrame({name: self._values(rows[name]) for name in self.ends})
        return frame if self.named else frame.to_numpy()

    def _values(self, column: Column) -> Any:
        values = np.where(np.isnan(column.values), self.fills[column.name], column.values)
        if column.categories is None:
            return np.clip(values, *self.ends[column.name])
        coded = pd.Categorical.from_codes(
            np.nan_to_num(values, nan=-1).astype(int), column.categories
        )
        return pd.Series(coded) if column.name in self.declared else pd.Series(np.asarray(coded))


@dataclass(frozen=True, eq=False)
class Standardised:
    """Makes the default classifier's input: indicators for categories, and 0 where missing."""

    features: Features
    scale: Warp
    positive: bool  # for a classifier that takes no negative numbers

    def __call__(self, rows: Table) -> Floats:
        points = np.nan_to_num(self.scale.apply(self.features.values(rows)))
        return softplus(points) if self.positive else points


@dataclass(frozen=True, eq=False)
class SuppliedClassifier:
    """The classifier as fitted to one fold's labelled rows."""

    model: Any
    inputs: UserColumns | Standardised
    places: Ints  # of the labelled classes among the model's `classes_`
    log_shares: Floats  # the log-shares of the classes among those rows

    def log_probabilities(self, rows: Table) -> Floats:
        """(rows, labelled classes) log-probabilities, as if all classes were equally common."""
        try:
            return _logs(self.model, self.inputs(rows))[:, self.places] - self.log_shares
        except _REFUSALS as error:
            raise ValueError(f"The `classifier` cannot score these rows: {error}") from error


def fit_supplied(
    classifier: Any,
    table: Table,
    drawn: Table,
    labels_by_fold: Sequence[Ints],
    default: tuple[Features, Warp],
    rng: np.random.Generator,
) -> list[SuppliedClassifier]:
    """A copy for each fold, fitted to the `drawn` rows that have a label in that fold.

    One that cannot take the user's columns, because of their text or missing values, is given the
    `default` classifier's. A frozen one never is, since it was not fitted to those.
    """
    from sklearn.base import clone, is_classifier
    from sklearn.frozen import FrozenEstimator
    from sklearn.utils import get_tags

    is_estimator = hasattr(classifier, "get_params") and not isinstance(classifier, type)
    if not (is_estimator and is_classifier(classifier)):
        raise ValueError(f"`classifier` must be a scikit-learn classifier, not {classifier!r}.")
    model, names = clone(classifier), _targets(table.label_names)
    unseeded = [n for n, v in model.get_params().items() if "random_state" in n and v is None]
    seeds = rng.integers(2**31, size=len(labels_by_fold)).tolist()
    incomplete = {(np.isnan(column.values) & ~table.blank).argmax() for column in table.columns}
    trial = table.take(np.array(sorted(incomplete), int))

    def fitted(inputs: UserColumns | Standardised, labels: Ints, seed: int) -> SuppliedClassifier:
        copy, known = clone(model), labels >= 0
        copy.set_params(**dict.fromkeys(unseeded, seed))
        copy.fit(inputs(drawn.take(known)), names[labels[known]])
        _logs(copy, inputs(trial))  # the labelled rows may be the only complete ones
        classes = np.asarray(copy.classes_).tolist()
        if absent := [name for name in names.tolist() if name not in classes]:
            raise ValueError(f"its classes are {abridged(classes)}, without {abridged(absent)}.")
        log_shares = np.log(np.bincount(labels[known]) / known.sum())
        return SuppliedClassifier(
            copy, inputs, np.array([*map(classes.index, names.tolist())]), log_shares
        )

    choices: list[UserColumns | Standardised] = [UserColumns.of(table, drawn, model)]
    if not any(isinstance(part, FrozenEstimator) for part in (model, *model.get_params().values())):
        choices.append(Standardised(*default, get_tags(model).input_tags.positive_only))
    errors = []
    for inputs in choices:
        try:
            return [fitted(inputs, *fold) for fold in zip(labels_by_fold, seeds, strict=True)]
        except _REFUSALS as error:
            errors.append(error)
    raise ValueError(
        f"The `classifier` fails on the columns {abridged(table.names)}: {errors[0]}"
    ) from errors[0]


def each_class(logits: Floats) -> Floats:
    """(rows, classes) logits, from scikit-learn's, which give two classes only one column."""
    return np.hstack([0 * logits, logits]) if logits.shape[1] == 1 else logits


def _targets(names: Sequence[Any]) -> np.ndarray:
    """The classes' names; as text unless they are all whole numbers, as scikit-learn needs."""
    return np.array(names if all(isinstance(name, int) for name in names) else [*map(str, names)])


def _logs(model: Any, inputs: Any) -> Floats:
    if hasattr(model, "predict_proba"):
        return np.log(model.predict_proba(inputs) + 1e-12)
    if hasattr(model, "decision_function"):
        logits = each_class(model.decision_function(inputs).reshape(len(inputs), -1))
        if getattr(model, "decision_function_shape", None) != "ovo":
            return logits
    return (np.asarray(model.predict(inputs))[:, None] == model.classes_).astype(float)
