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
from histmix_bayes.reference.features import Features
from histmix_bayes.reference.rows import balanced_draw
from histmix_bayes.reference.score import score_of
from histmix_bayes.sensitivity.sample import finite

TOGETHER = "(all columns)"

_FALSE_ALARMS = 0.01
_TAUGHT, _NEW = 10_000, (2000, 50_000)  # individuals compared: in each sample, and in all
_OUTER = 0.9  # the quantile of distance from its class beyond which a row is far out
_STRANGE = 0.99


class Differences(NamedTuple):
    """Each class's mean ranks in each sample, against those in the labelled rows.

    The last axis has the features, the direction away from other classes, and the far rows.
    """

    columns: tuple[Hashable, ...]  # each feature's
    deviates: Floats  # (samples, k, features + 2): standard normal, if nothing has moved
    precisions: Floats  # likewise: a move of δ standard deviations adds δ √precision to a deviate
    weights: Floats  # (k,) how much of an independent observation each feature is
    strangers: Floats  # (samples, k): the part of a sample that is likeliest in j, but unlike it

    @property
    def fails(self) -> np.ndarray:
        """(samples,): whether some difference is beyond chance."""
        return self.strength(self.columns).max(axis=(1, 2)) > 1

    def strength(self, columns: tuple[Hashable, ...]) -> Floats:
        """(samples, k, columns and TOGETHER), where 1 is the most by chance (Bonferroni)."""
        strength = np.zeros((*self.deviates.shape[:2], len(columns) + 1))
        places = [*map(columns.index, self.columns), -1, -1]
        np.maximum.at(strength.T, places, np.abs(self.deviates).T)
        return strength / stats.norm.isf(_FALSE_ALARMS / 2 / self.deviates.size)

    def log_likelihoods(self, sizes: Floats) -> Floats:
        """(samples, sizes): a composite likelihood, if each move is N(0, size²) in each feature."""
        variances = 1 + self.precisions[..., :-2, None] * sizes**2
        terms = np.log(variances) + self.deviates[..., :-2, None] ** 2 / variances
        return -self.weights @ terms.sum(axis=2) / 2


class ClassComparison:
    """Some labelled and new individuals, grouped by the class that the fit finds likeliest."""

    def __init__(
        self, table: Table, binned: Binned, state: Floats, rng: np.random.Generator
    ) -> None:
        """`binned` has the rows of `table`."""
        n_samples = binned.layout.n_samples
        drawn = balanced_draw(table, _TAUGHT, min(_NEW[0] * n_samples, _NEW[1]), rng)
        rows = table.take(drawn)
        assert rows.labels is not None
        self.features, self._labels = Features.of(rows), rows.labels
        self._values, self._shares = finite(self.features.values(rows)), state[:n_samples]
        self._samples = np.zeros(len(drawn), int) if rows.samples is None else rows.samples

        even = np.vstack([np.ones(binned.k), state[n_samples:]])
        cells = Cells(binned.pooled.layout, binned.codes[drawn], np.ones(len(drawn)), 0 * drawn)
        likelihoods = responsibilities(cells, even)[0]
        members = likelihoods * self._shares[self._samples] + 1e-300
        self._members = np.where(self._labels[:, None] < 0, members, np.eye(binned.k)[self._labels])
        self._members /= self._members.sum(axis=1, keepdims=True)
        self._best, self._scored = likelihoods.argmax(axis=1), bool(score_of(binned.partition))
        self._in_sample = (self._samples[:, None] == np.arange(n_samples)) & (
            self._labels[:, None] < 0
        )

    def differences(self, variances: Floats) -> Differences:
        """`variances` are those of the (samples, k) shares."""
        shape = (*self._shares.shape, len(self.features.columns) + 2)
        deviates, precisions, weights = np.zeros(shape), np.zeros(shape), np.zeros(shape[1])
        strangers = np.zeros(shape[:2])
        for j in np.intersect1d(self._labels, self._best).tolist():
            members = 1.0 * (self._best == j) if self._scored else self._members[:, j]
            signs = self._signs(j, members)
            gaps, errors = (
                self._among_likeliest(j, signs, variances)
                if self._scored
                else self._members_of(j, signs)
            )
            covariance = (signs.T * members) @ signs / members.sum()
            deviates[:, j], precisions[:, j] = gaps / errors, np.diag(covariance) / errors**2
            weights[j] = _weight_of_a_feature(covariance[:-2, :-2])
            strangers[:, j] = self._strangers(j)
        return Differences(self.features.columns, deviates, precisions, weights, strangers)

    def _strangers(self, j: int) -> Floats:
        """(samples,): the rows likeliest in j that lie further out than 99% of its labelled rows.

        Each sample is centred on its own median, so that a mere move does not count.
        """
        taught, parts = self._values[self._labels == j], np.zeros(len(self._shares))
        limit = np.quantile((_standard(taught, taught, taught) ** 2).sum(axis=1), _STRANGE)
        for s in np.flatnonzero(self._in_sample[self._best == j].any(axis=0)):
            rows = self._values[self._in_sample[:, s] & (self._best == j)]
            far = (_standard(rows, rows, taught) ** 2).sum(axis=1) > limit
            parts[s] = (far.sum() - (1 - _STRANGE) * len(rows)) / self._in_sample[:, s].sum()
        return np.maximum(parts, 0)

    def _members_of(self, j: int, signs: Floats) -> tuple[Floats, Floats]:
        """(samples, signs): j's unlabelled members less its labelled rows; and standard errors.

        The memberships must allow for every column, as the full model's do.
        """
        weights, taught = self._members[:, j], self._labels == j
        own = self._in_sample.T * weights
        sizes = own.sum(axis=1, keepdims=True) + 1e-12
        variances = weights @ signs**2 / weights.sum() * (1 / sizes + 1 / taught.sum())
        variances += (1 / sizes**2 + 1 / taught.sum() ** 2) * (signs**2).max(axis=0) + 1e-300
        return own @ signs / sizes - signs[taught].mean(axis=0), np.sqrt(variances)

    def _among_likeliest(self, j: int, signs: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """The same, for the rows likeliest in j: a sample's against the classes' in its shares.

        This needs no independence. One row's worth is added to each variance, for rare values.
        """
        own, members = self._best == j, self._members
        signs, in_sample = signs[own], self._in_sample[own]
        taught = self._labels[:, None] == np.arange(members.shape[1])
        taught = np.where(taught.any(axis=0), taught, members + 1e-300)
        sizes = np.maximum(self._in_sample.sum(axis=0), 1)[:, None]
        parts = self._shares / np.maximum(taught.sum(axis=0), 1)
        gaps = in_sample.T @ signs / sizes - parts @ taught[own].T @ signs

        everyone = members[own] / (members.sum(axis=0) + 1e-300)
        means, squares = everyone.T @ signs, everyone.T @ signs**2
        spread = self._shares @ squares / sizes + self._shares * parts @ (squares - means**2)
        one_row = ((parts**2).sum(axis=1, keepdims=True) + sizes**-2.0) * (signs**2).max(axis=0)
        errors = np.sqrt(spread + variances @ means**2 + one_row + 1e-100)
        of_class = self._shares[:, [j]] * everyone[:, j].sum() + 1e-12  # the rows that it moves
        return gaps / of_class, errors / of_class

    def _signs(self, j: int, weights: Floats) -> Floats:
        """Centred ranks among the weighted rows: in each feature, and away from the other classes.

        The last sign is whether a row lies far out.
        """
        own = self._best == j
        points = _standard(self._values, self._values[own], self._values[own])
        away = points[own].mean(axis=0) - points[~own].sum(axis=0) / max((~own).sum(), 1)
        signs = np.zeros((len(points), points.shape[1] + 2))
        for sign, values in zip(
            signs.T, [*self._values.T, points @ away, (points**2).sum(1)], strict=True
        ):
            seen = ~np.isnan(values) & (weights > 0)
            level = np.unique(values[seen], return_inverse=True)[1]
            masses = np.bincount(level, weights[seen]) / (weights[seen].sum() + 1e-300)
            sign[seen] = (masses.cumsum() - masses / 2 - 0.5)[level]
        far = signs[:, -1] > _OUTER - 0.5
        signs[:, -1] = far - np.average(far, weights=weights)
        return signs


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
