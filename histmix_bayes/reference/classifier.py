"""Two opinions on each row's class: a linear one, and a t mixture's that has seen the new rows."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.student import log_densities
from histmix_bayes.reading.table import Table
from histmix_bayes.reference.features import Features
from histmix_bayes.reference.supplied import Supplied, each_class, fit_supplied
from histmix_bayes.sensitivity.mixture import run_em
from histmix_bayes.sensitivity.sample import Sample, finite
from histmix_bayes.sensitivity.warp import Warp

_MOST_CURVED = 64  # features in the t mixture, which costs their square
_STEPS = 5  # of EM: more would let the new rows overrule the labels
_LEAST = np.log(1e-6)  # no one opinion can rule a class out
_STRANGE = 0.1  # the part of the new rows at which classes without labels start


@dataclass(frozen=True, eq=False)
class MixtureClassifier:
    """A t mixture on some of the features."""

    features: Ints
    warp: Warp
    means: Floats
    scatters: Floats

    def logs(self, values: Floats) -> Floats:
        return log_densities(self.warp.apply(values[:, self.features]), self.means, self.scatters)


@dataclass(frozen=True, eq=False)
class Classifier:
    """The linear opinion is that of the user's own fitted classifiers, if there are any."""

    scale: Warp
    linear: Floats | None = None  # (features and 1, labelled classes)
    given: tuple[Supplied, ...] = ()
    mixture: MixtureClassifier | None = None

    @classmethod
    def average(cls, folds: Sequence["Classifier"]) -> "Classifier":
        first, curves = folds[0], [fold.mixture for fold in folds if fold.mixture]
        lines = [fold.linear for fold in folds if fold.linear is not None]
        mixture = first.mixture and replace(
            first.mixture,
            means=np.mean([c.means for c in curves], axis=0),
            scatters=np.mean([c.scatters for c in curves], axis=0),
        )
        given = tuple(own for fold in folds for own in fold.given)
        return cls(first.scale, np.mean(lines, axis=0) if lines else None, given, mixture)

    def opinions(self, rows: Table, values: Floats) -> Floats:
        """(opinions, rows, k) log-probabilities, as if all classes were equally common.

        `values` are the rows' features.
        """
        if self.linear is not None:
            logs = np.nan_to_num(self.scale.apply(values)) @ self.linear[:-1] + self.linear[-1]
        elif self.given:
            logs = np.mean([own.logs(rows) for own in self.given], axis=0)
        else:
            raise ValueError(
                "This fit was cut by your own `classifier`, which a saved file does not hold. "
                "To predict later, keep the fit with joblib, or fit the scores as a column."
            )
        found = [log_softmax(logs, axis=1)]
        if self.mixture is not None:
            mixture = log_softmax(self.mixture.logs(values), axis=1)
            others = mixture.shape[1] - logs.shape[1]  # on these the linear one has no opinion
            found = [np.pad(found[0], [(0, 0), (0, others)], "maximum"), mixture]
        return np.logaddexp(found, _LEAST)


def train(
    table: Table,
    drawn: Table,
    features: Features,
    folds: Ints,
    k: int,
    given: Any,
    rng: np.random.Generator,
) -> list[Classifier]:
    """A classifier for each fold, to which that fold's labelled rows are like any new row.

    They are trained on the rows that were `drawn` from the table, each of which is in one fold.
    """
    assert drawn.labels is not None
    values, labels = finite(features.values(drawn)), drawn.labels
    n_classes, scale = labels.max() + 1, Warp.of(values, 1e-6)
    points = np.nan_to_num(scale.apply(values))
    hidden = [np.where(folds == fold, -1, labels) for fold in range(folds.max() + 1)]
    if given is None:
        straight = [Classifier(scale, _logistic(points[own >= 0], own[own >= 0])) for own in hidden]
    else:
        supplied = fit_supplied(given, table, drawn, hidden, (features, scale), rng)
        straight = [Classifier(scale, given=(own,)) for own in supplied]
        if k == n_classes:
            return straight

    centres = np.array([points[labels == j].mean(axis=0) for j in range(n_classes)])
    kept = np.sort(np.argsort(-centres.var(axis=0), kind="stable")[:_MOST_CURVED])
    sample, warp, others, found = Sample.of_numbers(values, kept, labels), None, None, []
    for classifier, own in zip(straight, hidden, strict=True):
        members = np.eye(n_classes)[own]
        members[own < 0] = memberships(classifier.opinions(drawn.take(own < 0), values[own < 0])[0])
        warp = warp or sample.warps.best(members)
        others = _strangers(sample, members, warp, k, rng) if others is None else others
        members = np.hstack([members * (1 - others.sum(axis=1, keepdims=True)), others])
        steps = _STEPS * (1 if k == n_classes else 4)
        mixture = run_em(sample.with_labels(own), members, False, warp, steps)
        found.append(
            replace(
                classifier, mixture=MixtureClassifier(kept, warp, mixture.means, mixture.scatters)
            )
        )
    return found


def memberships(logs: Floats) -> Floats:
    """From (rows, k) log-likelihoods, under the shares that EM finds for these rows."""
    likelihoods, shares = softmax(logs, axis=1), np.ones(logs.shape[1])
    for _ in range(20):
        members = likelihoods * shares
        members /= members.sum(axis=1, keepdims=True)
        shares = members.mean(axis=0) + 0.01
    return members


def _logistic(points: Floats, labels: Ints) -> Floats:
    """The (features and 1, classes) coefficients of a logistic regression with balanced classes."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # any score will do
        model = LogisticRegression(class_weight="balanced", tol=1e-3).fit(points, labels)
    return each_class(np.vstack([model.coef_.T, model.intercept_]))


def _strangers(
    sample: Sample, members: Floats, warp: Warp, k: int, rng: np.random.Generator
) -> Floats:
    """(rows, classes without labels): clusters of the new rows that are least like any class."""
    from sklearn.cluster import KMeans

    others = np.zeros((len(members), k - members.shape[1]))
    if others.size:
        values, new = warp.apply(sample.values), np.flatnonzero(sample.known < 0)
        known = run_em(
            sample, members * np.where(sample.known < 0, 1e-6, 1)[:, None], True, warp, 1
        )
        likeness = log_densities(values[new], known.means, known.scatters).max(axis=1)
        rows = new[likeness.argsort()[: max(others.shape[1], int(_STRANGE * len(new)))]]
        means = KMeans(min(others.shape[1], len(rows)), random_state=int(rng.integers(2**31)))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # repeated points
            others[rows, means.fit_predict(np.nan_to_num(values[rows]))] = 1
    return others
