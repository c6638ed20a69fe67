"""Sensitivity ranges: the leader's draws, moved to what other candidates say."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.constants import golden

from histmix_bayes.binning.binned import Binned, distinct_cells
from histmix_bayes.binning.partition import Partition
from histmix_bayes.efficiency.correction import corrected_draws, project_to_simplex
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.chain import short_chain
from histmix_bayes.kernels.em import climb
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.likelihood import responsibilities
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.relabel import relabel
from histmix_bayes.repair.propose import Proposal

_TAIL = 0.1  # so a range of 80% or more encloses the same interval of the leader
_DRAWS = 400
_MOST_CORRECTED = 5000  # rows in a sample; with more, the prior's bias is small beside a shift's


class Disagreement:
    """How each candidate's memberships of some individuals differ from the fitted leader's."""

    def __init__(self, proposal: Proposal, binned: Binned, state: Floats) -> None:
        """`state` is the leader's estimate for `binned`, which has all the rows."""
        self._rows = rows = proposal.rows
        labels = np.full(rows.n_rows, -1) if rows.labels is None else rows.labels
        self._samples = np.zeros(rows.n_rows, int) if rows.samples is None else rows.samples
        self._unlabelled, self._weights = labels < 0, proposal.weights
        cells, cell_of = distinct_cells(proposal.partition, rows)
        own = responsibilities(cells, state)[0][cell_of]
        own = np.where(labels[:, None] < 0, own, np.eye(binned.k)[labels])
        self._members = [own, *map(self._in_own_sample, list(proposal.memberships.values())[1:])]
        # (candidates, samples, k). No candidate can move the labelled part of a share.
        free = (binned.cells.sizes / binned.sizes)[:, None]
        self.offsets = free * np.array([self._means(members - own) for members in self._members])
        disputed = [self._means(np.abs(members - own)) for members in self._members]
        self._doubt = free * np.average(disputed, axis=0, weights=self._weights * proposal.voters)

    def shares(self, draws: Floats, rng: np.random.Generator) -> Floats:
        """The range of (m, samples, k) draws.

        Models that assign rows differently agree on the shares partly by luck, and may all err
        alike. So the disputed part of each share is added as noise, common to all samples.
        """
        noise = self._doubt * rng.standard_normal((len(draws), 1, draws.shape[2]))
        takers = self._doubt**2 + 1e-24  # of what must be given back, for a sum of zero
        noise -= noise.sum(axis=2, keepdims=True) * takers / takers.sum(axis=1, keepdims=True)
        return project_to_simplex(draws + self.offsets[self._turns(len(draws))] + noise)

    def histograms(self, draws: Floats, partition: Partition) -> Floats:
        """The range of (m, bins, k) draws on `partition`. Draw i goes with the shares' draw i."""
        cells, cell_of = distinct_cells(partition, self._rows)
        layout, uses = cells.layout, cells.indicators[cell_of].T
        implied = np.array([layout.normalise(uses @ members) for members in self._members])
        return draws + (implied - implied[0])[self._turns(len(draws)), layout.n_samples :]

    def _turns(self, m: int) -> Ints:
        """Each draw's candidate. Any run of draws is shared in proportion to the weights."""
        evenly = np.arange(m) * golden % 1
        return np.searchsorted(self._weights.cumsum(), evenly * self._weights.sum())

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


def enclosing(draws: Floats, own: Floats) -> Floats:
    """The draws, with the tails of every entry moved out to those of `own` where they fall short.

    Moving the middle too would part the samples, which one candidate moves together.
    """
    ranks = draws.argsort(axis=0).argsort(axis=0)
    theirs, tail = np.take_along_axis(np.sort(own, axis=0), ranks, axis=0), _TAIL * len(draws)
    draws = np.where(ranks < tail, np.minimum(draws, theirs), draws)
    return np.where(ranks >= len(draws) - tail, np.maximum(draws, theirs), draws)


def enclosing_shares(draws: Floats, own: Floats) -> Floats:
    """The same for (m, samples, k) shares. Those near their medians restore each draw's sum."""
    moved = enclosing(draws, own)
    owed = 1 - moved.sum(axis=2, keepdims=True)
    low, middle, high = np.quantile(draws, [_TAIL, 0.5, 1 - _TAIL], axis=0)
    stays_out = np.where(owed > 0, draws > low, draws < high)
    spread = draws.var(axis=0) + 1e-24
    room = stays_out * spread / (1 + (draws - middle) ** 2 / spread) + 1e-300
    return project_to_simplex(moved + owed * room / room.sum(axis=2, keepdims=True))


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
        start = climb(own, shared, concentrations, 1e-3, 200).state
        states = short_chain(own, concentrations, start, rng, _DRAWS)
        relabel(layout, states, shared)
        alone = corrected_draws(own, states, rng) if own.n <= _MOST_CORRECTED else states
        draws[replaced, s] = rng.choice(alone[:, 0], replaced.sum())
        advance(1 / len(shifted))
    return draws
