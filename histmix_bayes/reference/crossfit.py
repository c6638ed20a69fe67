"""Cuts every row by a classifier that has not seen its label, so that the model stays exact."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Partition
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.reading.table import Table
from histmix_bayes.reference.classifier import Classifier, memberships, train
from histmix_bayes.reference.features import Features
from histmix_bayes.reference.missing_values import with_even_gaps
from histmix_bayes.reference.rows import balanced_draw, for_sorting
from histmix_bayes.reference.score import Score, leads
from histmix_bayes.reference.verification import Strata
from histmix_bayes.sensitivity.sample import finite

FEWEST_LABELS = 3  # in a class: with two, the repair gives narrower intervals

_FOLDS = 5
_TAUGHT, _NEW = 10_000, 3000  # the most individuals that classifiers are trained on
_CUTS = (0.1, 0.3)  # quantiles of a class's lead: its errors lie among the least clear rows
_OWN_WORD, _ANYWHERE = 6.0, 0.25  # a histogram's prior, in rows
_ANYWHERE_IN_SHARES = 0.75  # where a few labels may show none of a strong classifier's errors


class Scored(NamedTuple):
    """A table, with a row for each fold that its counts reach, and its model on the score."""

    table: Table
    binned: Binned
    concentrations: Floats


def can_score(table: Table) -> bool:
    sizes = table.class_sizes
    return len(sizes) >= 2 and bool(sizes.min() >= FEWEST_LABELS)


def scored(
    table: Table, k: int, prior: Prior, in_shares: bool, given: Any, rng: np.random.Generator
) -> Scored:
    """New rows are dealt to the folds too, so a class has one law of bins in all rows.

    The prior of a class's histogram is what the classifier's own probabilities imply.
    """
    if table.counts is not None:  # as if never there, since a survey's weights were rounded to 0
        table = table.take((table.counts > 0) | table.blank)
    table, folds = _dealt(table if in_shares else with_even_gaps(table, rng))
    drawn = balanced_draw(table, _TAUGHT, _NEW, rng)
    rows = table.take(drawn)
    features = Features.of(rows)
    assert rows.labels is not None
    values, own_fold = finite(features.values(rows)), folds[drawn]
    classifiers = train(table, rows, features, own_fold, k, given, rng)

    parts = [
        c.opinions(rows.take(own_fold == fold), values[own_fold == fold])
        for fold, c in enumerate(classifiers)
    ]
    opinions = np.hstack(parts)[:, own_fold.argsort(kind="stable").argsort()]
    weights = _trust(opinions[:, rows.labels >= 0], rows.labels[rows.labels >= 0])
    logs = np.tensordot(weights, opinions, 1)
    best, lead = leads(logs)
    cuts = [np.quantile(lead[best == j] if j in best else [0], _CUTS) for j in range(k)]
    # A cut is often a value that many rows have, and rounding must not decide their side of it.
    above = np.array(cuts) + 1e-9
    strata = Strata.found(table, rng) if in_shares else None
    score = Score(features, Classifier.average(classifiers), weights, above, strata)

    codes = np.empty((table.n_rows, 1), np.int16)
    for fold in np.unique(folds):
        own = replace(score, classifier=classifiers[fold % len(classifiers)])
        codes[folds == fold, 0] = own.encode(table.take(folds == fold))
    partition = Partition((score,), (0,), "a cross-fitted score")
    binned = Binned.of(table, partition, k, in_shares, codes)
    concentrations = prior.concentrations(binned.cells, k)
    if prior.bins is None:
        implied = np.full((score.n_bins + 1, k), 1e-9)  # the last is for blank rows
        np.add.at(implied, codes[drawn, 0], memberships(logs))
        own_word = _OWN_WORD * implied[:-1] / implied[:-1].sum(axis=0)
        # Each sample rewards a rare class for mimicking a common one, so the prior holds firmer.
        firmness = np.sqrt(n_samples := binned.layout.n_samples)
        anywhere = _ANYWHERE_IN_SHARES if in_shares else _ANYWHERE
        concentrations[n_samples:] = firmness * (own_word + anywhere / score.n_bins)
    return Scored(table, binned, concentrations)


def with_prior_as_rows(binned: Binned, concentrations: Floats) -> Cells:
    """The cells as the correction must see them, so that it does not undo the histograms' prior.

    That prior was learned from the labelled rows, so it must not make them worth more. They count
    for less, since their held-out errors come from classifiers that share most of their training.
    """
    known, n_samples = binned.cells.known_counts(binned.k), binned.layout.n_samples
    sizes, prior = known[n_samples:].sum(axis=0), concentrations[n_samples:]
    known[n_samples:] += prior
    if not binned.labels_in_shares:
        known *= np.where(sizes > 0, sizes / (sizes + 2 * prior.sum(axis=0)), 1)
    return replace(binned.cells, known=known)


def _dealt(table: Table) -> tuple[Table, Ints]:
    """Deals the individuals to the folds in turn, class by class."""
    rows, folds, counts = table.without_design().deal(_FOLDS, for_sorting(table).row_order())
    return table if table.counts is None else replace(table.take(rows), counts=counts), folds


def _trust(opinions: Floats, labels: Ints) -> Floats:
    """The weights of the opinions that predict these held-out labels best, log-normal a priori."""
    chosen = np.eye(opinions.shape[2])[labels]
    shown = np.log(np.maximum(chosen.sum(axis=0), 1))

    def loss(logs: Floats) -> tuple[float, Floats]:
        weights = np.exp(logs) / len(logs)
        predicted = log_softmax(np.tensordot(weights, opinions, 1) + shown, axis=1)
        slopes = weights * np.tensordot(opinions, np.exp(predicted) - chosen, 2)
        return logs @ logs / 2 - (chosen * predicted).sum(), logs + slopes

    start = np.zeros(len(opinions))
    return np.exp(minimize(loss, start, jac=True, bounds=[(-9, 9)] * len(start)).x) / len(start)
