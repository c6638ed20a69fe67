"""Two classifiers of each row: a linear one, and a t mixture that also sees the unlabelled rows."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from histmix_bayes.kernels.kmeans import k_means
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.shares import expected_sizes
from histmix_bayes.kernels.student import log_densities
from histmix_bayes.reading.table import Table
from histmix_bayes.reference.constants import LEAST_PROBABILITY, MIXTURE_STEPS, OUTLYING_PART
from histmix_bayes.reference.features import Features
from histmix_bayes.reference.supplied import SuppliedClassifier, each_class, fit_supplied
from histmix_bayes.sensitivity.constants import MOST_MIXTURE_COLUMNS
from histmix_bayes.sensitivity.mixture import MixtureRows, mixture_em
from histmix_bayes.sensitivity.warp import Warp, Warps, clip_infinities


@dataclass(frozen=True, eq=False)
class MixtureClassifier:
    """A t mixture on d of the features."""

    features: Ints  # (d,): their places
    warp: Warp
    means: Floats  # (k, d)
    scatters: Floats  # (k, d, d)

    def log_densities(self, values: Floats) -> Floats:
        """(rows, k), from the values of all features."""
        return log_densities(self.warp.apply(values[:, self.features]), self.means, self.scatters)


@dataclass(frozen=True, eq=False)
class Classifier:
    """A logistic regression, or the user's classifier in its place; and perhaps a t mixture."""

    scale: Warp  # standardises the features for the regression
    linear: Floats | None = None  # (features and 1, labelled classes)
    supplied: tuple[SuppliedClassifier, ...] = ()
    mixture: MixtureClassifier | None = None

    @classmethod
    def average(cls, folds: Sequence["Classifier"]) -> "Classifier":
        """The classifier for new rows, which has the mean of the folds' parameters."""
        linears = [fold.linear for fold in folds if fold.linear is not None]
        mixtures = [fold.mixture for fold in folds if fold.mixture]
        mixture = folds[0].mixture and replace(
            mixtures[0],
            means=np.mean([each.means for each in mixtures], axis=0),
            scatters=np.mean([each.scatters for each in mixtures], axis=0),
        )
        supplied = tuple(each for fold in folds for each in fold.supplied)
        return cls(folds[0].scale, np.mean(linears, axis=0) if linears else None, supplied, mixture)

    def log_probabilities(self, rows: Table, values: Floats) -> Floats:
        """(1 or 2 classifiers, rows, k), as if all classes were equally common.

        `values` are the rows' features.
        """
        if self.linear is not None:
            logs = np.nan_to_num(self.scale.apply(values)) @ self.linear[:-1] + self.linear[-1]
        elif self.supplied:
            logs = np.mean([each.log_probabilities(rows) for each in self.supplied], axis=0)
        else:
            raise ValueError(
                "This fit was cut by your own `classifier`, which a saved file does not hold. "
                "To predict later, keep the fit with joblib, or fit the scores as a column."
            )
        found = [log_softmax(logs, axis=1)]
        if self.mixture is not None:
            of_mixture = log_softmax(self.mixture.log_densities(values), axis=1)
            # The first classifier knows no class without labels, so it must not count against one.
            n_unknown = of_mixture.shape[1] - logs.shape[1]
            found = [np.pad(found[0], [(0, 0), (0, n_unknown)], "maximum"), of_mixture]
        return np.logaddexp(found, np.log(LEAST_PROBABILITY))


def train(
    table: Table,
    drawn: Table,
    features: Features,
    folds: Ints,
    k: int,
    supplied: Any,
    rng: np.random.Generator,
) -> list[Classifier]:
    """A classifier for each fold, to which that fold's labelled rows are like any unlabelled row.

    They are trained on the rows that were `drawn` from the table, each of which is in one of the
    `folds`. `supplied` is the user's scikit-learn classifier, or None.
    """
    assert drawn.labels is not None
    values, labels = clip_infinities(features.values(drawn)), drawn.labels
    n_classes, scale = labels.max() + 1, Warp.linear(values)
    points = np.nan_to_num(scale.apply(values))
    labels_by_fold = [np.where(folds == fold, -1, labels) for fold in range(folds.max() + 1)]
    if supplied is None:
        supervised = [Classifier(scale, _logistic(points, seen)) for seen in labels_by_fold]
    else:
        copies = fit_supplied(supplied, table, drawn, labels_by_fold, (features, scale), rng)
        supervised = [Classifier(scale, supplied=(copy,)) for copy in copies]
        if k == n_classes:
            return supervised

    centres = np.array([points[labels == j].mean(axis=0) for j in range(n_classes)])
    kept = np.sort(np.argsort(-centres.var(axis=0), kind="stable")[:MOST_MIXTURE_COLUMNS])
    rows = MixtureRows(Warps(values[:, kept]), labels)
    steps = MIXTURE_STEPS * (1 if k == n_classes else 4)  # a class without labels must be found
    warp, others, found = None, None, []  # the first fold settles the warp and the others' starts
    for classifier, seen in zip(supervised, labels_by_fold, strict=True):
        start = np.eye(n_classes)[seen]
        logs = classifier.log_probabilities(drawn.take(seen < 0), values[seen < 0])[0]
        start[seen < 0] = adjusted_to_shares(logs)
        warp = warp or rows.warps.best(start)
        others = _classes_without_labels(rows, start, warp, k, rng) if others is None else others
        start = np.hstack([start * (1 - others.sum(axis=1, keepdims=True)), others])
        fit = mixture_em(rows._replace(labels=seen), start, False, warp, steps)
        mixture = MixtureClassifier(kept, warp, fit.means, fit.scatters)
        found.append(replace(classifier, mixture=mixture))
    return found


def adjusted_to_shares(logs: Floats) -> Floats:
    """(rows, k) responsibilities from log-likelihoods, at the shares that EM finds for these rows.

    Each class is given 1% of the rows more, so that none vanishes.
    """
    likelihoods = softmax(logs, axis=1)
    joint = likelihoods * expected_sizes(likelihoods, np.ones((1, len(logs))), 0.01 * len(logs))
    return joint / joint.sum(axis=1, keepdims=True)


def _logistic(points: Floats, labels: Ints) -> Floats:
    """The (features and 1, classes) coefficients of a balanced regression on the labelled rows."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(class_weight="balanced", tol=1e-3)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # any score will do
        model.fit(points[labels >= 0], labels[labels >= 0])
    return each_class(np.vstack([model.coef_.T, model.intercept_]))


def _classes_without_labels(
    rows: MixtureRows, responsibilities: Floats, warp: Warp, k: int, rng: np.random.Generator
) -> Floats:
    """(rows, such classes): indicators of k-means clusters of the rows least like any class."""
    n_others = k - responsibilities.shape[1]
    indicators = np.zeros((len(responsibilities), n_others))
    if n_others:
        values, unlabelled = warp.apply(rows.warps.values), np.flatnonzero(rows.labels < 0)
        of_labelled = responsibilities * np.where(rows.labels < 0, 1e-6, 1)[:, None]
        classes = mixture_em(rows, of_labelled, True, warp, 1)
        likeness = log_densities(values[unlabelled], classes.means, classes.scatters).max(axis=1)
        n_outlying = max(n_others, int(OUTLYING_PART * len(unlabelled)))
        outlying = unlabelled[likeness.argsort()[:n_outlying]]
        indicators[outlying, k_means(np.nan_to_num(values[outlying]), n_others, rng)] = 1
    return indicators
