"""Sensitivity ranges: the leader's draws, moved to what other candidates say."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from histmix_bayes.binning.binned import distinct_cells
from histmix_bayes.binning.partition import Partition
from histmix_bayes.efficiency.correction import corrected_draws, project_to_simplex
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.chain import Chain
from histmix_bayes.kernels.em import climb
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.likelihood import responsibilities
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.relabel import relabel
from histmix_bayes.reading.table import Table

_TUNE, _DRAWS = 100, 400
_MOST_CORRECTED = 5000  # rows in a sample; with more, the prior's bias is small beside a shift's


class Disagreement:
    """How each candidate's memberships of some individuals differ from the fitted leader's."""

    def __init__(
        self,
        rows: Table,
        memberships: Mapping[str, Floats],
        leading: str,
        partition: Partition,
        state: Floats,
        labels_in_shares: bool,
    ) -> None:
        """`state` is the leader's estimate on `partition`. `memberships` ignore the samples."""
        n, k = rows.n_rows, state.shape[1]
        labels = np.full(n, -1) if rows.labels is None else rows.labels
        samples = np.zeros(n, int) if rows.samples is None else rows.samples
        self._rows, self._samples, self._counted = rows, samples, (labels < 0) | labels_in_shares
        cells, cell_of = distinct_cells(partition, rows)
        own = responsibilities(cells, state)[0][cell_of]
        own = np.where(labels[:, None] < 0, own, np.eye(k)[labels])
        self._leader = list(memberships).index(leading)
        self._members = [
            own if name == leading else self._in_own_sample(members)
            for name, members in memberships.items()
        ]
        shares = np.array([self._shares(members) for members in self._members])
        self.offsets = shares - shares[self._leader]  # (candidates, samples, k)

    def shares(self, draws: Floats) -> Floats:
        """The range of (m, samples, k) draws."""
        return project_to_simplex(draws + np.tensordot(self._mixing(len(draws)), self.offsets, 1))

    def histograms(self, draws: Floats, partition: Partition) -> Floats:
        """The range of (m, bins, k) draws on `partition`. Draw i goes with the shares' draw i."""
        cells, cell_of = distinct_cells(partition, self._rows)
        layout, uses = cells.layout, cells.indicators[cell_of].T
        implied = np.array([layout.normalise(uses @ members) for members in self._members])
        offsets = (implied - implied[self._leader])[:, layout.n_samples :]
        return draws + np.tensordot(self._mixing(len(draws)), offsets, 1)

    def _mixing(self, m: int) -> Floats:
        """(m, candidates): how much of each candidate's offset a draw gets."""
        return np.eye(len(self._members))[np.arange(m) % len(self._members)]

    def _shares(self, members: Floats) -> Floats:
        totals = np.stack([np.bincount(self._samples, r * self._counted) for r in members.T], 1)
        return (totals + 1e-12) / (totals + 1e-12).sum(axis=1, keepdims=True)

    def _in_own_sample(self, members: Floats) -> Floats:
        """Pooled memberships with each sample's own shares as their prior, by EM."""
        pooled, adjusted = members[self._counted].mean(axis=0) + 1e-12, members
        for _ in range(30 if self._rows.sample_names else 0):
            adjusted = members * (self._shares(adjusted) / pooled)[self._samples]
            adjusted /= adjusted.sum(axis=1, keepdims=True)
        return adjusted


def with_own_histograms(
    cells: Cells,
    state: Floats,
    draws: Floats,
    shifted: Ints,
    prior: Prior,
    rng: np.random.Generator,
    advance: Callable[[float], object],
) -> Floats:
    """The (m, samples, k) `draws`, with each `shifted` sample fitted alone in half of them."""
    layout, draws = replace(cells.layout, n_samples=1), draws.copy()
    replaced = rng.random(len(draws)) < 0.5
    for s in shifted:
        rows = cells.samples == s
        own = Cells.count(layout, cells.codes[rows], cells.counts[rows])
        concentrations = prior.concentrations(own, state.shape[1])
        shared = np.vstack([state[s], state[cells.layout.n_samples :]])
        chain = Chain(own, concentrations, climb(own, shared, concentrations, 1e-3, 200).state, rng)
        chain.draw(_TUNE, tune=True)
        states = chain.draw(_DRAWS)
        relabel(layout, states, shared)
        alone = corrected_draws(own, states, rng) if own.n <= _MOST_CORRECTED else states
        draws[replaced, s] = rng.choice(alone[:, 0], replaced.sum())
        advance(1 / len(shifted))
    return draws
