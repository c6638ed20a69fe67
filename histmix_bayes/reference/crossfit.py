"""Cross-fitting: every row is scored by a classifier that has not seen its label."""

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
from histmix_bayes.reading.dataset import N_FOLDS
from histmix_bayes.reading.table import Table
from histmix_bayes.reference.classifier import Classifier, adjusted_to_shares, train
from histmix_bayes.reference.constants import (
    EVEN_PRIOR_ROWS,
    EVEN_PRIOR_ROWS_IN_SHARES,
    FEWEST_LABELS,
    IMPLIED_PRIOR_ROWS,
    MARGIN_QUANTILES,
    MOST_LABELLED,
    MOST_UNLABELLED,
)
from histmix_bayes.reference.features import Features
from histmix_bayes.reference.missing_values import with_equal_missingness
from histmix_bayes.reference.rows import balanced_draw, for_sorting
from histmix_bayes.reference.score import Score, best_and_margin
from histmix_bayes.reference.verification import Strata
from histmix_bayes.sensitivity.warp import clip_infinities


class Scored(NamedTuple):
    """A table's rows on the bins of a score."""

    table: Table  # with a row for each fold that an original row's individuals reach
    binned: Binned
    concentrations: Floats  # the Dirichlet priors, laid out as a state


def can_score(table: Table) -> bool:
    """Whether there are two or more classes, each with enough labelled rows."""
    sizes = table.class_sizes
    return len(sizes) >= 2 and bool(sizes.min() >= FEWEST_LABELS)


def scored(
    table: Table, k: int, prior: Prior, in_shares: bool, supplied: Any, rng: np.random.Generator
) -> Scored:
    """Trains a classifier for each fold, and bins that fold's rows by its score.

    Unlabelled rows are dealt to the folds too, so that a class has the same distribution over the
    bins in all rows. The prior of its histogram is what the classifier's probabilities imply.
    `supplied` is the user's classifier or None, and `in_shares` is `fit`'s `labels_in_shares`.
    """
    if table.counts is not None:  # as if never there, since a survey's weights were rounded to 0
        table = table.take((table.counts > 0) | table.blank)
    table, folds = _dealt(table if in_shares else with_equal_missingness(table, rng))
    drawn = balanced_draw(table, MOST_LABELLED, MOST_UNLABELLED, rng)
    rows = table.take(drawn)
    features = Features.of(rows)
    assert rows.labels is not None
    values, drawn_folds = clip_infinities(features.values(rows)), folds[drawn]
    classifiers = train(table, rows, features, drawn_folds, k, supplied, rng)

    parts = [
        c.log_probabilities(rows.take(drawn_folds == fold), values[drawn_folds == fold])
        for fold, c in enumerate(classifiers)
    ]
    predictions = np.hstack(parts)[:, drawn_folds.argsort(kind="stable").argsort()]
    weights = _classifier_weights(predictions[:, rows.labels >= 0], rows.labels[rows.labels >= 0])
    logs = np.tensordot(weights, predictions, 1)
    best, margin = best_and_margin(logs)
    cuts = [
        np.quantile(margin[best == j] if j in best else [0], MARGIN_QUANTILES) for j in range(k)
    ]
    # A cut is often a value that many rows have, and rounding must not decide their side of it.
    above = np.array(cuts) + 1e-9
    strata = Strata.found(table, rng) if in_shares else None
    score = Score(features, Classifier.average(classifiers), weights, above, strata)

    codes = np.empty((table.n_rows, 1), np.int16)
    for fold in np.unique(folds):
        of_fold = replace(score, classifier=classifiers[fold % len(classifiers)])
        codes[folds == fold, 0] = of_fold.encode(table.take(folds == fold))
    partition = Partition((score,), (0,), "a cross-fitted score")
    binned = Binned.of(table, partition, k, in_shares, codes)
    concentrations = prior.concentrations(binned.cells, k)
    if prior.bins is None:
        implied = np.full((score.n_bins + 1, k), 1e-9)  # the last is for blank rows
        np.add.at(implied, codes[drawn, 0], adjusted_to_shares(logs))
        from_classifier = IMPLIED_PRIOR_ROWS * implied[:-1] / implied[:-1].sum(axis=0)
        # Each sample rewards a rare class for mimicking a common one, so the prior holds firmer.
        firmness = np.sqrt(n_samples := binned.layout.n_samples)
        even = EVEN_PRIOR_ROWS_IN_SHARES if in_shares else EVEN_PRIOR_ROWS
        concentrations[n_samples:] = firmness * (from_classifier + even / score.n_bins)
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
    """Deals the individuals to folds, class by class: the divided table, and its rows' folds."""
    rows, folds, counts = table.without_design().deal(N_FOLDS, for_sorting(table).row_order())
    return table if table.counts is None else replace(table.take(rows), counts=counts), folds


def _classifier_weights(predictions: Floats, labels: Ints) -> Floats:
    """The weights of (classifiers, rows, k) log-probabilities that best predict held-out labels.

    They are the posterior mode under a standard log-normal prior about equal weights.
    """
    indicators = np.eye(predictions.shape[2])[labels]
    log_sizes = np.log(np.maximum(indicators.sum(axis=0), 1))

    def loss(logs: Floats) -> tuple[float, Floats]:
        weights = np.exp(logs) / len(logs)
        predicted = log_softmax(np.tensordot(weights, predictions, 1) + log_sizes, axis=1)
        slopes = weights * np.tensordot(predictions, np.exp(predicted) - indicators, 2)
        return logs @ logs / 2 - (indicators * predicted).sum(), logs + slopes

    start = np.zeros(len(predictions))
    return np.exp(minimize(loss, start, jac=True, bounds=[(-9, 9)] * len(start)).x) / len(start)
