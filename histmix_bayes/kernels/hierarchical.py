"""Compiled updates of the model in which each sample's weights are Dirichlet(α), with α unknown.

α has the prior density k! / (1 + Σⱼ (αⱼ − least))ᵏ⁺¹ on αⱼ > least. It is moved by Metropolis
steps on log(α − least).

Small samples say little of their own weights, and then α given the weights would hardly move. So
`CollapsedChain` draws α given the labels, with the weights integrated out.
"""

import math
from typing import NamedTuple

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.chain import MOST_REPEATED_COST, sweep_cost
from histmix_bayes.kernels.compiled_chain import batch_size
from histmix_bayes.kernels.compiler import kernel, large_subkernel, subkernel
from histmix_bayes.kernels.constants import SLOPE_SD
from histmix_bayes.kernels.dependent_pairs import PAIR_COST, PairWork, redraw_pairs
from histmix_bayes.kernels.gibbs import count_labels
from histmix_bayes.kernels.layout import TINY, Floats, Ints
from histmix_bayes.kernels.likelihood import Workspace, workspace

_MOST_TABULATED = 256  # counts below this share one evaluation of log Γ


class Groups(NamedTuple):
    """Rows in groups that have one sample and one value of the covariates."""

    cells: Cells  # with the groups in place of the samples
    samples: Ints  # (groups,)
    covariates: Floats  # (groups, terms)
    n_pairs: int = 0  # of dependent tests with priors

    @property
    def n_samples(self) -> int:
        """The number of samples, each of which has one or more groups."""
        return int(self.samples.max()) + 1

    def sweep_cost(self, k: int) -> float:
        """Rough nanoseconds for one sweep."""
        slopes = 40 * self.covariates.size * k
        return (
            sweep_cost(self.cells, k) + 80 * self.n_samples * k + slopes + PAIR_COST * self.n_pairs
        )

    def repeats(self, k: int) -> int:
        """The sweeps in one transition. Labels mix slowly, so cheap sweeps are repeated."""
        return max(1, round(MOST_REPEATED_COST / self.sweep_cost(k)))


class _Work(NamedTuple):
    """The rows, the priors and the scratch arrays of one `CollapsedChain`."""

    base: Workspace
    samples: Ints
    covariates: Floats
    least: float
    mean_size: float  # of a sample
    n_steps: int  # of α, in a sweep
    fixed: Floats  # flattened (groups + bins, k): known labels, and the bins' prior
    state: Floats  # the same shape: each group's weights, and the histograms
    counts: Floats  # the same shape: `fixed` plus the labels' counts
    sample_counts: Floats  # (samples, k + 1): of each label, and of all
    latents: Floats  # (groups,): u
    exposures: Floats  # (samples, k): U
    frequencies: Floats  # (k + 1, counts): the samples with each count, and with each size
    proposal: Floats  # (k,)


class CollapsedChain:
    """Gibbs sweeps on (samples + bins + terms + 1, k) parameters, whose last row is α.

    A sweep draws the labels; α and the slopes, with the weights integrated out; and then the
    weights and the histograms from their conjugate laws. `bin_prior` is (bins, k). The tables of
    any dependent `pairs` are then drawn afresh, under their prior.
    """

    hamiltonian = False

    def __init__(
        self,
        groups: Groups,
        bin_prior: Floats,
        least: float,
        start: Floats,
        rng: np.random.Generator,
        pairs: PairWork | None = None,
    ) -> None:
        k, n_groups = start.shape[1], len(groups.samples)
        fixed = groups.cells.known_counts(k)
        fixed[n_groups:] += bin_prior
        tabulated = int(
            min(np.bincount(groups.samples, groups.cells.sizes).max() + 1, _MOST_TABULATED)
        )
        # The steps of α get about a tenth of the time.
        step_cost = (k + 1) * (groups.n_samples + 25 * min(tabulated, groups.n_samples))
        n_steps = int(np.clip(groups.sweep_cost(k) / step_cost / 10, 3, 8 * k))
        self._work = _Work(
            workspace(groups.cells, k),
            groups.samples.astype(np.int64),
            np.ascontiguousarray(groups.covariates),
            float(least),
            max(float(groups.cells.sizes.sum()) / groups.n_samples, 1.0),
            n_steps,
            fixed.ravel(),
            np.empty(fixed.size),
            np.empty(fixed.size),
            np.empty((groups.n_samples, k + 1)),
            np.empty(n_groups),
            np.empty((groups.n_samples, k)),
            np.empty((k + 1, tabulated)),
            np.empty(k),
        )
        self._parameters, self._rng, self._pairs = start.copy(), rng, pairs
        self._repeats, self._cost = groups.repeats(k), groups.sweep_cost(k)

    def draw(self, n: int, thin: int = 1, tune: bool = False) -> Floats:
        """The next (n, rows, k) parameters, `thin` transitions apart. There is nothing to tune."""
        draws, n_sweeps = np.empty((n, *self._parameters.shape)), int(thin) * self._repeats
        size = batch_size(self._cost, n_sweeps)
        for first in range(0, n, size):
            batch = draws[first : first + size]
            _advance(self._work, self._pairs, self._parameters, batch, n_sweeps, True, self._rng)
        return draws

    def given_histograms(self, states: Floats, n_sweeps: int) -> Floats:
        """(n, rows, k) parameters: each state after so many sweeps that leave its histograms.

        α keeps its sum from one state to the next, but its centre starts at the state's mean
        weights. Where samples are alike it moves slowly, and would lag behind the histograms.
        """
        draws, alpha = np.empty((len(states), *self._parameters.shape)), self._parameters[-1]
        n_samples, least = len(self._work.exposures), self._work.least
        for state, draw in zip(states, draws, strict=True):
            self._parameters[: len(state)] = state
            excess = (alpha - least).sum() * state[:n_samples].mean(axis=0)
            alpha[:] = np.maximum(least + excess, np.nextafter(least, np.inf))
            _advance(self._work, None, self._parameters, draw[None], n_sweeps, False, self._rng)
        return draws


@kernel
def update_given_weights(
    alpha: Floats, weights: Floats, least: float, proposal: Floats, rng: np.random.Generator
) -> None:
    """Moves the (k,) `alpha` in place, given the (samples, k) weights. `proposal` is scratch."""
    current = _given_weights(alpha, weights) + _log_prior(alpha, least)
    for step in range(6 * len(alpha)):  # enough for nearly independent draws
        _propose(alpha, least, len(weights), 1 / TINY, step % 2 == 0, proposal, rng)
        proposed = _given_weights(proposal, weights) + _log_prior(proposal, least)
        if proposed - current > -rng.standard_exponential():
            current = proposed
            for j in range(len(alpha)):
                alpha[j] = proposal[j]


@subkernel
def _given_weights(alpha: Floats, weights: Floats) -> float:
    """Σₛ log Dirichlet(weights[s] | α), less a constant."""
    total = len(weights) * math.lgamma(_sum(alpha))
    for j in range(len(alpha)):
        total -= len(weights) * math.lgamma(alpha[j])
        for s in range(len(weights)):
            total += alpha[j] * math.log(weights[s, j])
    return total


@subkernel
def _log_prior(alpha: Floats, least: float) -> float:
    """The log density of log(α − least), less a constant."""
    total = -(len(alpha) + 1) * math.log1p(_sum(alpha) - len(alpha) * least)
    for j in range(len(alpha)):
        total += math.log(alpha[j] - least)
    return total


@subkernel
def _propose(
    alpha: Floats,
    least: float,
    n_samples: int,
    size: float,
    spread: bool,
    proposal: Floats,
    rng: np.random.Generator,
) -> None:
    """Scales all of α − least, to change the `spread`; or one entry, at a fixed sum A of them.

    A sample of `size` rows says as much of the centre as (1 + A) / (1 + A / size) independent rows.
    The step's sd is mostly near what the samples can give, but reaches the prior's 2.
    """
    total = _sum(alpha) - len(alpha) * least
    information = n_samples * (1.0 if spread else (1.0 + total) / (1.0 + total / size))
    sd = 2.0 * information ** (-0.5 * math.sqrt(rng.random()))
    factor = math.exp(sd * rng.standard_normal())
    chosen = int(rng.random() * len(alpha))
    others = factor if spread else total / (total + (factor - 1.0) * (alpha[chosen] - least))
    for j in range(len(alpha)):
        moved = factor if j == chosen and not spread else 1.0
        proposal[j] = least + (alpha[j] - least) * others * moved


@subkernel
def _sum(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


@kernel
def _advance(
    work: _Work,
    pairs: PairWork | None,
    parameters: Floats,
    draws: Floats,
    n_sweeps: int,
    histograms_move: bool,
    rng: np.random.Generator,
) -> None:
    n_rows, k = parameters.shape
    n_samples, n_groups, n_terms = len(work.exposures), len(work.samples), work.covariates.shape[1]
    weights, bins = parameters[:n_samples], parameters[n_samples : n_rows - 1 - n_terms]
    slopes, alpha = parameters[n_rows - 1 - n_terms : n_rows - 1], parameters[n_rows - 1]
    for draw in range(len(draws)):
        for _ in range(n_sweeps):
            _count_labels(work, weights, bins, slopes, rng)
            if n_terms:
                _update_slopes(work, slopes, alpha, rng)
            _update_given_labels(work, alpha, rng)
            for s in range(n_samples):
                for j in range(k):
                    size = rng.standard_gamma(alpha[j] + work.sample_counts[s, j]) + TINY
                    weights[s, j] = size / (1.0 + work.exposures[s, j])
                total = _sum(weights[s])
                for j in range(k):
                    weights[s, j] = weights[s, j] / total + TINY
            if histograms_move:
                _draw_histograms(work.base, work.counts, n_groups * k, bins, rng)
            if pairs is not None:  # which is settled when it is compiled
                redraw_pairs(work.base, pairs, bins, rng)
        for row in range(n_rows):
            for j in range(k):
                draws[draw, row, j] = parameters[row, j]


@subkernel
def _count_labels(
    work: _Work, weights: Floats, bins: Floats, slopes: Floats, rng: np.random.Generator
) -> None:
    """Draws the labels, and counts them by group and bin, and by sample."""
    k, n_groups = weights.shape[1], len(work.samples)
    for g in range(n_groups):
        for j in range(k):
            work.state[g * k + j] = weights[work.samples[g], j] * _tilt(work, slopes, g, j)
    for row in range(len(bins)):
        for j in range(k):
            work.state[(n_groups + row) * k + j] = bins[row, j]
    count_labels(work.base, work.fixed, work.state, work.counts, rng)
    for s in range(len(weights)):
        work.sample_counts[s, k] = 0.0
        for j in range(k):
            work.sample_counts[s, j] = work.exposures[s, j] = 0.0
    for g in range(n_groups):
        for j in range(k):
            work.sample_counts[work.samples[g], j] += work.counts[g * k + j]
            work.sample_counts[work.samples[g], k] += work.counts[g * k + j]


@subkernel
def _tilt(work: _Work, slopes: Floats, g: int, j: int) -> float:
    """exp(w′βⱼ) for the covariates w of group g."""
    logit = 0.0
    for e in range(len(slopes)):
        logit += work.covariates[g, e] * slopes[e, j]
    return math.exp(logit) if len(slopes) else 1.0


@subkernel
def _draw_histograms(
    base: Workspace, counts: Floats, first: int, bins: Floats, rng: np.random.Generator
) -> None:
    """The conjugate draw from `counts`, in which the bins start at entry `first`."""
    k = bins.shape[1]
    for vector in range(len(base.sums)):
        base.sums[vector] = 0.0
    for p in range(first, len(counts)):
        counts[p] = rng.standard_gamma(counts[p]) + TINY
        base.sums[base.simplex[p]] += counts[p]
    for p in range(first, len(counts)):
        bins[(p - first) // k, p % k] = counts[p] / base.sums[base.simplex[p]] + TINY


@subkernel
def _update_given_labels(work: _Work, alpha: Floats, rng: np.random.Generator) -> None:
    for j in range(len(work.frequencies)):
        for count in range(work.frequencies.shape[1]):
            work.frequencies[j, count] = 0.0
        for s in range(len(work.sample_counts)):
            if work.sample_counts[s, j] < work.frequencies.shape[1]:
                work.frequencies[j, int(work.sample_counts[s, j])] += 1.0
    current = _given_labels(work, alpha) + _log_prior(alpha, work.least)
    n_samples = len(work.exposures)
    for step in range(work.n_steps):
        _propose(alpha, work.least, n_samples, work.mean_size, step % 3 == 0, work.proposal, rng)
        proposed = _given_labels(work, work.proposal) + _log_prior(work.proposal, work.least)
        if proposed - current > -rng.standard_exponential():
            current = proposed
            for j in range(len(alpha)):
                alpha[j] = work.proposal[j]


@large_subkernel
def _given_labels(work: _Work, alpha: Floats) -> float:
    """The log-likelihood of α, with the weights integrated out, given the label counts c.

    That is Dirichlet-multinomial: Σₛ [Σⱼ log Γ(αⱼ + cₛⱼ) / Γ(αⱼ) − log Γ(Σα + nₛ) / Γ(Σα)].
    With covariates, Σⱼ αⱼ log(1 + Uₛⱼ) replaces the last term; see `_update_slopes`.
    """
    total = 0.0
    for j in range(len(alpha)):
        total += _log_rising_factorials(work, j, alpha[j])
    if not work.covariates.shape[1]:
        return total - _log_rising_factorials(work, len(alpha), _sum(alpha))
    for s in range(len(work.exposures)):
        for j in range(len(alpha)):
            total -= alpha[j] * math.log1p(work.exposures[s, j])
    return total


@subkernel
def _log_rising_factorials(work: _Work, j: int, a: float) -> float:
    """Σₛ log Γ(a + cₛ) / Γ(a), for the counts c in column j of `sample_counts`."""
    total = -len(work.sample_counts) * math.lgamma(a)
    for count in range(work.frequencies.shape[1]):
        if work.frequencies[j, count]:
            total += work.frequencies[j, count] * math.lgamma(a + count)
    for s in range(len(work.sample_counts)):
        if work.sample_counts[s, j] >= work.frequencies.shape[1]:
            total += math.lgamma(a + work.sample_counts[s, j])
    return total


@large_subkernel
def _update_slopes(work: _Work, slopes: Floats, alpha: Floats, rng: np.random.Generator) -> None:
    """Moves the slopes with the weights integrated out, and leaves the exposures U filled.

    Write a sample's weights as proportional to λⱼ ~ Gamma(αⱼ). A group of n rows gets the latent
    u ~ Gamma(n, rate Σⱼ λⱼ exp(w′βⱼ)), which cancels the logit's denominator. Then λⱼ is
    Gamma(αⱼ + cⱼ, rate 1 + Uⱼ), where Uⱼ = Σ u exp(w′βⱼ) over the sample's groups.
    """
    k, scales = len(alpha), work.exposures[:, 0]
    for s in range(len(scales)):
        scales[s] = rng.standard_gamma(_sum(alpha)) + TINY  # Σλ
    for g in range(len(work.samples)):
        size, rate = _sum(work.counts[g * k : g * k + k]), _sum(work.state[g * k : g * k + k])
        work.latents[g] = rng.standard_gamma(size) / (rate * scales[work.samples[g]])
    for e in range(len(slopes)):  # only the prior sees a shift of all populations' slopes
        shift = SLOPE_SD / math.sqrt(k) * rng.standard_normal() - _sum(slopes[e]) / k
        for j in range(k):
            slopes[e, j] += shift
        for g in range(len(work.samples)):
            work.latents[g] *= math.exp(-shift * work.covariates[g, e])
    for j in range(k):
        current = _slopes_log_density(work, slopes, alpha, j)
        for e in range(len(slopes)):
            before, information = slopes[e, j], SLOPE_SD**-2
            for g in range(len(work.samples)):
                information += work.counts[g * k + j] * work.covariates[g, e] ** 2
            slopes[e, j] += (2.0 + 3.0 * rng.random()) * rng.standard_normal() / information**0.5
            proposed = _slopes_log_density(work, slopes, alpha, j)
            if proposed - current > -rng.standard_exponential():
                current = proposed
            else:
                slopes[e, j] = before
        _slopes_log_density(work, slopes, alpha, j)


@large_subkernel
def _slopes_log_density(work: _Work, slopes: Floats, alpha: Floats, j: int) -> float:
    """That of population j's slopes given the labels and u. It fills that column of U."""
    k, total = len(alpha), 0.0
    for s in range(len(work.exposures)):
        work.exposures[s, j] = 0.0
    for g in range(len(work.samples)):
        work.exposures[work.samples[g], j] += work.latents[g] * _tilt(work, slopes, g, j)
        for e in range(len(slopes)):
            total += work.counts[g * k + j] * work.covariates[g, e] * slopes[e, j]
    for s in range(len(work.exposures)):
        total -= (alpha[j] + work.sample_counts[s, j]) * math.log1p(work.exposures[s, j])
    for e in range(len(slopes)):
        total -= 0.5 * (slopes[e, j] / SLOPE_SD) ** 2
    return total
