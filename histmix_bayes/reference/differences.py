"""Whether the classes are the same in each sample as in the labelled rows, column by column."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from scipy import stats

from histmix_bayes.binning.binned import Binned
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.responsibilities import responsibilities
from histmix_bayes.reading.table import Table
from histmix_bayes.reference.constants import (
    FALSE_ALARMS,
    FAR_QUANTILE,
    MOST_LABELLED,
    OUTLIER_QUANTILE,
)
from histmix_bayes.reference.features import Features
from histmix_bayes.reference.rows import balanced_draw
from histmix_bayes.reference.score import score_of
from histmix_bayes.sensitivity.mixture import with_labels
from histmix_bayes.sensitivity.warp import clip_infinities

TOGETHER = "(all columns)"

_MOST_UNLABELLED = 2000, 50_000  # individuals compared: in each sample, and in all


class Differences(NamedTuple):
    """Each class's mean ranks in each sample, against those in the labelled rows.

    The last axis has the statistics: the mean rank in each feature, that along the line away from
    the other classes, and the part of the rows that lie far from their class.
    """

    columns: tuple[Hashable, ...]  # each feature's
    deviates: Floats  # (samples, k, features + 2): standard normal, if nothing has moved
    precisions: Floats  # likewise: a move of δ standard deviations adds δ √precision to a deviate
    weights: Floats  # (k,) how much of an independent observation each feature is
    outliers: Floats  # (samples, k): the part of a sample that is likeliest in j, but unlike it

    @property
    def fails(self) -> np.ndarray:
        """(samples,): whether some difference is beyond chance."""
        return self.strength(self.columns).max(axis=(1, 2)) > 1

    def strength(self, columns: tuple[Hashable, ...]) -> Floats:
        """(samples, k, columns and TOGETHER), where 1 is the most by chance (Bonferroni)."""
        strength = np.zeros((*self.deviates.shape[:2], len(columns) + 1))
        places = [*map(columns.index, self.columns), -1, -1]
        np.maximum.at(strength.T, places, np.abs(self.deviates).T)
        return strength / stats.norm.isf(FALSE_ALARMS / 2 / self.deviates.size)

    def log_likelihoods(self, sizes: Floats) -> Floats:
        """(samples, sizes): a composite likelihood, if each move is N(0, size²) in each feature."""
        variances = 1 + self.precisions[..., :-2, None] * sizes**2
        terms = np.log(variances) + self.deviates[..., :-2, None] ** 2 / variances
        return -self.weights @ terms.sum(axis=2) / 2


class ClassComparison:
    """Some labelled and unlabelled individuals, grouped by the class that is likeliest."""

    def __init__(
        self, table: Table, binned: Binned, state: Floats, rng: np.random.Generator
    ) -> None:
        """`binned` has the rows of `table`, and `state` is their posterior mean."""
        n_samples = binned.layout.n_samples
        drawn = balanced_draw(
            table, MOST_LABELLED, min(_MOST_UNLABELLED[0] * n_samples, _MOST_UNLABELLED[1]), rng
        )
        rows = table.take(drawn)
        assert rows.labels is not None
        self.features, self._labels = Features.of(rows), rows.labels
        self._values, self._shares = clip_infinities(self.features.values(rows)), state[:n_samples]
        self._samples = np.zeros(len(drawn), int) if rows.samples is None else rows.samples

        even = np.vstack([np.ones(binned.k), state[n_samples:]])
        cells = Cells(binned.pooled.layout, binned.codes[drawn], np.ones(len(drawn)), 0 * drawn)
        likelihoods = responsibilities(cells, even)[0]
        joint = likelihoods * self._shares[self._samples] + 1e-300
        self._responsibilities = with_labels(joint / joint.sum(axis=1, keepdims=True), self._labels)
        self._best, self._scored = likelihoods.argmax(axis=1), bool(score_of(binned.partition))
        self._in_sample = (self._samples[:, None] == np.arange(n_samples)) & (
            self._labels[:, None] < 0
        )

    def differences(self, variances: Floats) -> Differences:
        """Compares each class in each sample. `variances` are those of the (samples, k) shares."""
        shape = (*self._shares.shape, len(self.features.columns) + 2)
        deviates, precisions, weights = np.zeros(shape), np.zeros(shape), np.zeros(shape[1])
        outliers = np.zeros(shape[:2])
        for j in np.intersect1d(self._labels, self._best).tolist():
            row_weights = 1.0 * (self._best == j) if self._scored else self._responsibilities[:, j]
            terms = self._terms(j, row_weights)
            differences, errors = (
                self._among_likeliest(j, terms, variances)
                if self._scored
                else self._by_responsibility(j, terms)
            )
            covariance = (terms.T * row_weights) @ terms / row_weights.sum()
            deviates[:, j], precisions[:, j] = differences / errors, np.diag(covariance) / errors**2
            weights[j] = _weight_of_a_feature(covariance[:-2, :-2])
            outliers[:, j] = self._outliers(j)
        return Differences(self.features.columns, deviates, precisions, weights, outliers)

    def _outliers(self, j: int) -> Floats:
        """(samples,): the part of a sample that is likeliest in j, but is an outlier of it.

        That is the excess of rows further out than 99% of j's labelled rows.
        Each sample is centred on its own median, so that a mere move does not count.
        """
        labelled, parts = self._values[self._labels == j], np.zeros(len(self._shares))
        limit = np.quantile(
            (_standard(labelled, labelled, labelled) ** 2).sum(axis=1), OUTLIER_QUANTILE
        )
        for s in np.flatnonzero(self._in_sample[self._best == j].any(axis=0)):
            rows = self._values[self._in_sample[:, s] & (self._best == j)]
            far = (_standard(rows, rows, labelled) ** 2).sum(axis=1) > limit
            parts[s] = (far.sum() - (1 - OUTLIER_QUANTILE) * len(rows)) / self._in_sample[
                :, s
            ].sum()
        return np.maximum(parts, 0)

    def _by_responsibility(self, j: int, terms: Floats) -> tuple[Floats, Floats]:
        """(samples, statistics): j's unlabelled mean less its labelled one; and standard errors.

        Unlabelled rows are weighted by their responsibilities, which must allow for every column.
        """
        weights, labelled = self._responsibilities[:, j], self._labels == j
        by_sample = self._in_sample.T * weights
        sizes = by_sample.sum(axis=1, keepdims=True) + 1e-12
        variances = weights @ terms**2 / weights.sum() * (1 / sizes + 1 / labelled.sum())
        variances += (1 / sizes**2 + 1 / labelled.sum() ** 2) * (terms**2).max(axis=0) + 1e-300
        return by_sample @ terms / sizes - terms[labelled].mean(axis=0), np.sqrt(variances)

    def _among_likeliest(self, j: int, terms: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """The same among the rows likeliest in j: a sample's against its mixture of the classes'.

        This needs no independence. One row's worth is added to each variance, for rare values.
        """
        likeliest, row_weights = self._best == j, self._responsibilities
        terms, in_sample = terms[likeliest], self._in_sample[likeliest]
        labelled = self._labels[:, None] == np.arange(row_weights.shape[1])
        labelled = np.where(labelled.any(axis=0), labelled, row_weights + 1e-300)
        sizes = np.maximum(self._in_sample.sum(axis=0), 1)[:, None]
        parts = self._shares / np.maximum(labelled.sum(axis=0), 1)
        differences = in_sample.T @ terms / sizes - parts @ labelled[likeliest].T @ terms

        by_class = row_weights[likeliest] / (row_weights.sum(axis=0) + 1e-300)
        means, squares = by_class.T @ terms, by_class.T @ terms**2
        spread = self._shares @ squares / sizes + self._shares * parts @ (squares - means**2)
        one_row = ((parts**2).sum(axis=1, keepdims=True) + sizes**-2.0) * (terms**2).max(axis=0)
        errors = np.sqrt(spread + variances @ means**2 + one_row + 1e-100)
        of_class = self._shares[:, [j]] * by_class[:, j].sum() + 1e-12  # the rows that it moves
        return differences / of_class, errors / of_class

    def _terms(self, j: int, weights: Floats) -> Floats:
        """(rows, statistics): each row's terms of the statistics, centred on the weighted rows."""
        likeliest = self._best == j
        points = _standard(self._values, self._values[likeliest], self._values[likeliest])
        away = points[likeliest].mean(axis=0) - points[~likeliest].sum(axis=0) / max(
            (~likeliest).sum(), 1
        )
        terms = np.zeros((len(points), points.shape[1] + 2))
        for term, values in zip(
            terms.T, [*self._values.T, points @ away, (points**2).sum(1)], strict=True
        ):
            seen = ~np.isnan(values) & (weights > 0)
            level = np.unique(values[seen], return_inverse=True)[1]
            masses = np.bincount(level, weights[seen]) / (weights[seen].sum() + 1e-300)
            term[seen] = (masses.cumsum() - masses / 2 - 0.5)[level]
        far = terms[:, -1] > FAR_QUANTILE - 0.5
        terms[:, -1] = far - np.average(far, weights=weights)
        return terms


def _weight_of_a_feature(covariance: Floats) -> float:
    """(r − 1) / d, where d features with correlations R are worth r = d² / ΣR² independent ones.

    One is left out since a move along the score can pass for a change of shares.
    """
    varied = np.flatnonzero(np.diag(covariance) > 1e-12)
    sds = np.sqrt(np.diag(covariance)[varied])
    squares = ((covariance[np.ix_(varied, varied)] / np.outer(sds, sds)) ** 2).sum()
    return float(len(varied) / squares - 1 / len(varied)) if len(varied) else 0.0


def _standard(values: Floats, centred_on: Floats, scaled_on: Floats) -> Floats:
    """Distances from some rows' median in some rows' standard deviations; 0 where missing."""
    centre = np.ma.median(np.ma.masked_invalid(centred_on), axis=0)
    scale = np.ma.masked_invalid(scaled_on).std(axis=0)
    return np.clip(np.nan_to_num(np.ma.filled((values - centre) / scale, 0)), -10, 10)
