"""The sandwich variance of a posterior mean, which holds whether or not the model does.

Giving individual i a little more weight moves the posterior mean of any quantity g by
ψᵢ = Cov(g, log p(xᵢ | parameters)), a covariance over the posterior draws. So the mean's variance
over samples is Σ ψᵢ²: Giordano's Bayesian infinitesimal jackknife (2020). In large
samples it is H⁻¹ K H⁻¹, with H the observed information and K the variance of the scores. If the
model is true then H = K, and it is the posterior's own variance.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from histmix_bayes.fisher.constants import SANDWICH_CELLS, SANDWICH_DRAWS, SANDWICH_RATIO_SD
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import TINY, Floats, Ints
from histmix_bayes.kernels.responsibilities import responsibilities

_CHUNK = 128  # cells, whose terms then stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Sandwich:
    """The individuals' log-likelihoods at some posterior draws."""

    draws: Ints  # (m,) which draws
    logliks: NDArray[np.float32]  # (cells, m), less a constant for each cell
    counts: Floats  # (cells,) how many individuals each stands for

    @classmethod
    def of(
        cls, cells: Cells, parameters: Floats, rng: np.random.Generator, terms: Floats | None = None
    ) -> "Sandwich":
        """log p(xᵢ | parameters) at some relabelled (draws, rows, k) draws, chain after chain.

        With covariates, `terms` is (cells, terms), and the slopes are the last rows.
        """
        m, n_rows, k = (
            min(len(parameters), SANDWICH_DRAWS) // 2 * 2,
            cells.layout.n_rows,
            parameters.shape[2],
        )
        draws = np.linspace(0, len(parameters) - 1, m).astype(int)
        states, slopes = np.split(parameters[draws].transpose(1, 2, 0), [n_rows])
        kept, counts = _some_cells(cells, states.mean(axis=2), rng)
        logs = np.maximum(states, TINY, out=states)  # in place, since a wide table's are large
        np.log(logs, out=logs)

        logliks, indicators = np.empty((len(kept), m), np.float32), cells.indicators
        # Single precision is quicker, and enough once each cell's mean has been taken out.
        means = logs.mean(axis=2)
        deviations = np.empty((n_rows, k * m), np.float32)
        np.subtract(logs, means[..., None], out=deviations.reshape(logs.shape), casting="same_kind")
        for start in range(0, len(kept), _CHUNK):
            part = kept[start : start + _CHUNK]
            uses = indicators[part].astype(np.float32)
            joint, typical = (uses @ deviations).reshape(-1, k, m), uses @ means
            joint += (typical - typical.max(axis=1, keepdims=True))[..., None].astype(np.float32)
            if terms is not None:
                logits = np.tensordot(terms[part], slopes, 1)
                joint += logits - _log_sum_exp(logits + logs[cells.samples[part]])[:, None]
            logliks[start : start + _CHUNK] = _log_sum_exp(joint)

        known = cells.known_counts(k).ravel()  # each is a draw from one Dirichlet vector
        logliks = np.vstack([logliks, deviations.reshape(-1, m)[known > 0]])
        return cls(draws, logliks, np.append(counts, known[known > 0]))

    def variances(self, exact: Floats) -> tuple[Floats, Floats]:
        """Σ ψᵢ² for each entry of the exact (draws, ...) values of some quantities, and its noise.

        The two factors a and b come from different chains, or their Monte Carlo error would add to
        the sum. The product of their errors leaves a variance of (a − b)⁴ / 12 in each term. That
        grows with the parameters, and in a wide table its root, the noise, can exceed the sum.
        """
        values = exact[self.draws].reshape(len(self.draws), -1)
        one_half, other_half = (
            (logliks - logliks.mean(axis=1, keepdims=True))
            @ ((part - part.mean(axis=0)) / max(len(part) - 1, 1)).astype(np.float32)
            for logliks, part in zip(np.hsplit(self.logliks, 2), np.split(values, 2), strict=True)
        )
        variances = np.einsum("i,iq,iq->q", self.counts, one_half, other_half)
        errors = self.counts[:, None] * np.square(one_half - other_half)
        noise = np.sqrt(np.einsum("iq,iq->q", errors, errors) / 12)
        return variances.reshape(exact.shape[1:]), noise.reshape(exact.shape[1:])

    def widened(self, draws: Floats, exact: Floats, independent: Floats) -> Floats:
        """Corrected `draws`, stretched about their mean to at least the sandwich variance.

        `exact` are the posterior draws of the same quantities. A survey's draws are stretched as
        far as the `independent` ones would be, which were made without its design. The ratio of
        the variances is shrunk towards 1 by its noise, as a normal mean is under a normal prior.
        """
        centre, usual = draws.mean(axis=0), np.maximum(independent.var(axis=0), TINY)
        variances, noise = self.variances(exact)
        ratios = 1 + (variances / usual - 1) / (1 + (noise / usual / SANDWICH_RATIO_SD) ** 2)
        return centre + (draws - centre) * np.sqrt(np.maximum(ratios, 1))

    def widened_shares(
        self, draws: Floats, exact: Floats, sizes: Floats, independent: Floats
    ) -> Floats:
        """The same for (draws, samples + more, k) shares in samples of these `sizes`, and the rest.

        Doubt about where one population ends moves all samples together. So the shares among all
        rows are stretched separately from the samples' departures from them, which alone enter a
        difference between samples.
        """
        is_share = (np.arange(draws.shape[1]) < len(sizes))[:, None]

        def decomposed(values: Floats) -> Floats:
            overall = (sizes / sizes.sum() @ values[:, : len(sizes)])[:, None]
            return np.hstack([overall, values - is_share * overall])

        parts = self.widened(decomposed(draws), decomposed(exact), decomposed(independent))
        return is_share * parts[:, :1] + parts[:, 1:]


def _some_cells(cells: Cells, state: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """The occupied cells or a sample of them, and their weights.

    A cell's chance goes with its leverage, so that rare populations and bins are not missed.
    """
    most = SANDWICH_CELLS * 100 // max(cells.codes.shape[1], 100)
    chances = 1.0 * (cells.counts > 0)
    if chances.sum() > most:
        sizes = responsibilities(cells, state)[0] * cells.counts[:, None]
        leverages = (sizes * cells.sums(1 / (cells.indicators.T @ sizes + 1))).sum(axis=1)
        chances = np.minimum(most * leverages / leverages.sum(), 1)
    kept = np.flatnonzero(rng.random(len(chances)) < chances)
    return kept, cells.counts[kept] / chances[kept]


def _log_sum_exp(joint: Floats) -> Floats:
    """Over the populations, in (cells, k, m). SciPy's takes several times as long."""
    peak = joint.max(axis=1)
    return peak + np.log(np.exp(joint - peak[:, None]).sum(axis=1))
