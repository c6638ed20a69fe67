"""Whether the classes are the same in each sample as in the labelled rows, and what if not."""

from collections.abc import Hashable

import numpy as np
from scipy import stats

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Partition
from histmix_bayes.efficiency.correction import project_to_simplex
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.likelihood import responsibilities
from histmix_bayes.reading.table import Column, Table
from histmix_bayes.reference.features import Features, finite
from histmix_bayes.reference.rows import some_rows
from histmix_bayes.repair.mixture import run_em
from histmix_bayes.repair.sample import Sample

TOGETHER = "(all columns)"

_FALSE_ALARMS = 0.01
_TAUGHT, _NEW = 10_000, (2000, 50_000)  # individuals compared: in each sample, and in all
_OUTER = 0.9  # the quantile of distance from its class beyond which a row is far out
_MOST_REFITTED = 64  # features


class Compared:
    """Some labelled and new individuals, grouped by the class that the fit finds likeliest."""

    def __init__(
        self, table: Table, binned: Binned, state: Floats, rng: np.random.Generator
    ) -> None:
        """`binned` has the rows of `table`."""
        n_samples = binned.layout.n_samples
        drawn = some_rows(table, _TAUGHT, min(_NEW[0] * n_samples, _NEW[1]), rng)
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
        self._best = likelihoods.argmax(axis=1)

    def strength(self, columns: tuple[Hashable, ...], variances: Floats) -> Floats:
        """(samples, k, columns and TOGETHER) differences, where 1 is the most by chance.

        Among the rows likeliest in a class, a sample's mean ranks must be those of the labelled
        rows, mixed in that sample's shares. This holds whether or not columns are independent.
        `variances` are those of the shares.
        """
        (n_samples, k), known = self._shares.shape, self._labels >= 0
        taught = (self._labels[:, None] == np.arange(k)).astype(float)
        taught = np.where(taught.any(axis=0), taught, self._members + 1e-300)
        sizes, everyone = taught.sum(axis=0), self._members / (self._members.sum(axis=0) + 1e-300)
        in_sample = (self._samples[:, None] == np.arange(n_samples)) & ~known[:, None]
        n_new, parts = np.maximum(in_sample.sum(axis=0), 1)[:, None], self._shares / (sizes + 1e-9)
        places = [*map(columns.index, self.features.columns), -1, -1]

        strength = np.zeros((n_samples, k, len(columns) + 1))
        for j in np.intersect1d(self._labels[known], self._best):
            own, signs = self._best == j, self._signs(j)
            gap = in_sample[own].T @ signs / n_new - parts @ taught[own].T @ signs
            means, squares = everyone[own].T @ signs, everyone[own].T @ signs**2
            variance = self._shares @ squares / n_new + self._shares * parts @ (squares - means**2)
            one_row = (parts**2).sum(axis=1, keepdims=True) + n_new**-2.0
            variance += variances @ means**2 + one_row * (signs**2).max(axis=0) + 1e-300
            np.maximum.at(strength[:, j].T, places, (np.abs(gap) / np.sqrt(variance)).T)
        return strength / stats.norm.isf(_FALSE_ALARMS / 2 / (n_samples * k * len(places)))

    def widened(self, draws: Floats, shifted: Ints, rng: np.random.Generator) -> Floats:
        """(m, samples, k) draws that also span what each `shifted` sample says on its own.

        That is: t mixtures started from the fit, and the fit less the rows unlike any class.
        """
        draws = draws.copy()
        for s in shifted:
            own = (self._samples == s) & (self._labels < 0)
            members = self._members[own]
            others = [members, *self._alone(own), self._without_strangers(own)]
            offsets = np.array([(other - members).mean(axis=0) for other in others])
            draws[:, s] += offsets[rng.integers(len(others), size=len(draws))]
            disputed = np.abs(np.array(others[1:]) - members).mean(axis=(0, 1))
            noise = disputed * rng.standard_normal(draws[:, s].shape)
            draws[:, s] += noise - noise.sum(1, keepdims=True) * disputed / (disputed.sum() + 1e-12)
        return project_to_simplex(draws)

    def _signs(self, j: int) -> Floats:
        """For the rows likeliest in j: their ranks, towards the other classes too; who is far."""
        own = self._best == j
        points = _standard(self._values, self._values[own])
        away = points[own].mean(axis=0) - points[~own].sum(axis=0) / max((~own).sum(), 1)
        distances = (points[own] ** 2).sum(axis=1)
        ranked = np.column_stack([self._values[own], points[own] @ away])
        ranks = stats.rankdata(ranked, axis=0, nan_policy="omit") - 0.5
        ranks = np.nan_to_num(ranks / np.maximum((~np.isnan(ranks)).sum(axis=0), 1) - 0.5)
        far = distances > np.quantile(distances, _OUTER)
        return np.column_stack([ranks, far - far.mean()])

    def _alone(self, own: Ints) -> list[Floats]:
        values, members = self._values[own], self._members[own]
        points = _standard(self._values, self._values)
        spread = (self._members.T @ points / (self._members.sum(axis=0)[:, None] + 1)).var(axis=0)
        varied = np.flatnonzero(np.fmin.reduce(values) < np.fmax.reduce(values))
        kept = varied[np.argsort(-spread[varied], kind="stable")[:_MOST_REFITTED]]
        if not len(kept):
            return []
        table = Table(tuple(Column(f, values[:, f]) for f in kept))
        sample = Sample(table, Partition((), (), ""), (*kept,), ())
        return [run_em(sample, members, shared).memberships for shared in (False, True)]

    def _without_strangers(self, own: Ints) -> Floats:
        """Memberships with the rows that lie further out than labelled ones given to the rest."""
        members = self._members.copy()
        for j in np.unique(self._best[own]):
            taught, rows = self._labels == j, own & (self._best == j)
            if taught.any():
                centred = _standard(self._values[rows], self._values[rows], self._values[taught])
                usual = (_standard(self._values[taught], self._values[taught]) ** 2).sum(axis=1)
                far = np.flatnonzero(rows)[(centred**2).sum(axis=1) > np.quantile(usual, 0.99)]
                rest = np.where(
                    np.arange(members.shape[1]) == j, 0, members[own].mean(axis=0) + 0.01
                )
                members[far] = rest / rest.sum()
        return members[own]


def _standard(values: Floats, centred_on: Floats, scaled_on: Floats | None = None) -> Floats:
    """Distances from some rows' median in some rows' standard deviations; 0 where missing."""
    centre = np.ma.median(np.ma.masked_invalid(centred_on), axis=0)
    scale = np.ma.masked_invalid(centred_on if scaled_on is None else scaled_on).std(axis=0)
    return np.clip(np.nan_to_num(np.ma.filled((values - centre) / scale, 0)), -10, 10)
