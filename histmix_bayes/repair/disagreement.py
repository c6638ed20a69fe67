"""What the candidates after a failed check say, beside the leader as it was fitted to all rows."""

from collections.abc import Iterator

import numpy as np

from histmix_bayes.binning.binned import Binned, distinct_cells
from histmix_bayes.binning.partition import Partition
from histmix_bayes.efficiency.correction import project_to_simplex
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.repair.propose import Proposal
from histmix_bayes.repair.ranges import Rivals, moved, turns, with_disputed


class Disagreement:
    """How each candidate's memberships of some individuals differ from the fitted leader's."""

    def __init__(self, proposal: Proposal, binned: Binned, own: Floats) -> None:
        """`own` is the leader's memberships of the proposal's rows. `binned` has all the rows."""
        self._rows = rows = proposal.rows
        labels = np.full(rows.n_rows, -1) if rows.labels is None else rows.labels
        self._samples = np.zeros(rows.n_rows, int) if rows.samples is None else rows.samples
        self._unlabelled, self._weights = labels < 0, proposal.weights
        own = np.where(labels[:, None] < 0, own, np.eye(binned.k)[labels])
        self._names, self._spreads = list(proposal.memberships), proposal.spreads
        self._members = [own, *map(self._in_own_sample, list(proposal.memberships.values())[1:])]
        # (candidates, samples, k). No candidate can move the labelled part of a share.
        free = (binned.cells.sizes / binned.sizes)[:, None]
        self._offsets = free * np.array([self._means(members - own) for members in self._members])
        disputed = [self._means(np.abs(members - own)) for members in self._members]
        self._doubt = free * np.average(disputed, axis=0, weights=self._weights * proposal.voters)

    def rivals(self, draws: Floats, rng: np.random.Generator) -> Iterator[Rivals]:
        """Of the leader's (m, samples, k) draws. Candidates with their own errors stand apart."""
        self._estimate = draws.mean(axis=0)
        apart = np.array([name in self._spreads for name in self._names])
        yield self._among(with_disputed(draws, self._doubt, rng), self._weights * ~apart, ~apart)
        for c in np.flatnonzero(apart):
            own = np.arange(len(apart)) == c
            weights = np.append(1 - self._weights[c], (self._weights * own)[1:])
            errors = rng.choice(self._spreads[self._names[c]], len(draws))[:, None]
            errors[turns(weights, len(draws)) == 0] = 0
            yield self._among(draws + errors, weights, own)

    def _among(self, draws: Floats, weights: Floats, listed: np.ndarray) -> Rivals:
        def histograms(draws: Floats, partition: Partition) -> Floats:
            cells, cell_of = distinct_cells(partition, self._rows)
            layout, uses = cells.layout, cells.indicators[cell_of].T
            implied = np.array([layout.normalise(uses @ members) for members in self._members])
            return draws + (implied - implied[0])[turns(weights, len(draws)), layout.n_samples :]

        named = 1 + np.flatnonzero(listed[1:])
        estimates = project_to_simplex(self._estimate + self._offsets)
        candidates = {self._names[c]: estimates[c] for c in named}
        shares = moved(draws, self._offsets, weights)
        return Rivals(candidates, self._weights[named].tolist(), shares, histograms)

    def _means(self, values: Floats) -> Floats:
        """(samples, k) means of (rows, k) values, over the unlabelled rows."""
        totals = np.stack([np.bincount(self._samples, v * self._unlabelled) for v in values.T], 1)
        return totals / np.bincount(self._samples, self._unlabelled)[:, None]

    def _in_own_sample(self, members: Floats) -> Floats:
        """Pooled memberships with each sample's own shares as their prior, by EM."""
        pooled, adjusted = members[self._unlabelled].mean(axis=0) + 1e-12, members
        for _ in range(30 if self._rows.sample_names else 0):
            adjusted = members * ((self._means(adjusted) + 1e-12) / pooled)[self._samples]
            adjusted /= adjusted.sum(axis=1, keepdims=True)
        return adjusted
