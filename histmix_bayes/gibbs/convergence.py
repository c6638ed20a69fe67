"""When chains have run long enough: the effective size and R-hat of Vehtari et al. (2021)."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import ndtri

from histmix_bayes.gibbs.constants import LEAST_ESS, LEAST_ESS_FOR_R_HAT, MOST_R_HAT
from histmix_bayes.kernels.layout import Floats

_CHUNK = 16  # quantities, whose draws then stay in the processor's cache


class Convergence(NamedTuple):
    """The bulk effective size and the rank-normalised R-hat of each of some quantities."""

    ess: Floats
    r_hat: Floats

    @classmethod
    def of(cls, draws: Floats) -> "Convergence":
        """From (chains, draws, ...) values. They are ArviZ's, for many quantities at once."""
        values = np.moveaxis(draws.reshape(*draws.shape[:2], -1), 2, 0)
        parts = [_diagnose(values[i : i + _CHUNK]) for i in range(0, len(values), _CHUNK)]
        return cls(*np.hstack(parts).reshape(2, *draws.shape[2:]))

    @property
    def ok(self) -> bool:
        """Whether every quantity has enough effective draws, on which the chains agree."""
        return bool(self.ess.min() >= LEAST_ESS and self.r_hat.max() <= MOST_R_HAT)

    def warning(self, subject: str) -> str:
        """What is wrong where it is not `ok`, in words. `subject` names the quantities."""
        ess, r_hat = self.ess.min(), self.r_hat.max()
        found = f"{subject} have {ess:.0f} effective draws and R-hat {r_hat:.3f}"
        if r_hat <= MOST_R_HAT and ess >= LEAST_ESS_FOR_R_HAT:
            return (
                f"The chains agree, but are short: {found}. Ask for more draws, since "
                f"{LEAST_ESS:,} effective ones are wanted for the ends of an interval."
            )
        return (
            f"The chains have not converged: {found}, where {LEAST_ESS:,} and at most "
            f"{MOST_R_HAT} are wanted. Ask for more draws, or check that k is not too large."
        )


def _diagnose(values: Floats) -> Floats:
    """(2, quantities): the effective size and R-hat of (quantities, chains, draws) values."""
    n = values.shape[2] // 2
    halves = np.hstack([values[..., :n], values[..., -n:]])
    scores = _normal_scores(halves)
    distances = np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant has no R-hat
        r_hat = np.maximum(_r_hat(scores), _r_hat(_normal_scores(distances)))
        ess = _effective_size(scores)
    return np.array([np.where(np.isnan(ess), halves[0].size, ess), r_hat])


def _normal_scores(values: Floats) -> Floats:
    """Each quantity's draws as Blom's scores of their ranks. Ties get their mean rank."""
    flat = values.reshape(len(values), -1)
    order, size = flat.argsort(), flat.shape[1]
    differs = np.diff(np.take_along_axis(flat, order, 1), prepend=-np.inf, append=np.inf) > 0
    twice_ranks = np.broadcast_to(2 * np.arange(size), flat.shape)
    if not differs.all():
        first = np.maximum.accumulate(np.arange(size) * differs[:, :-1], axis=1)
        last = np.minimum.accumulate(np.where(differs[:, 1:], np.arange(size), size)[:, ::-1], 1)
        twice_ranks = first + last[:, ::-1]
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, order, _blom(size)[twice_ranks], 1)
    return scores.reshape(values.shape)


@lru_cache(maxsize=1)
def _blom(size: int) -> Floats:
    """Φ⁻¹((r − 3/8) / (size + 1/4)) for the ranks r = 1, 1½, 2, ..., size."""
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


def _variances(scores: Floats) -> tuple[Floats, Floats]:
    """W, the mean variance within a chain; and var⁺, which adds that between the chains' means."""
    n, within = scores.shape[2], scores.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (n - 1) / n + scores.mean(axis=2).var(axis=1, ddof=1)


def _r_hat(scores: Floats) -> Floats:
    within, total = _variances(scores)
    return np.sqrt(total / within)


def _effective_size(scores: Floats) -> Floats:
    """The draws over 1 + 2 Σ ρₜ, summed by Geyer's initial monotone sequence of pairs of lags."""
    n, size, (within, total) = scores.shape[2], scores[0].size, _variances(scores)
    length = fft.next_fast_len(2 * n, real=True)
    spectra = fft.rfft(scores - scores.mean(axis=2, keepdims=True), length)
    covariances = fft.irfft((spectra.real**2 + spectra.imag**2).mean(axis=1), length)[:, :n] / n
    correlations = 1 - (within[:, None] - covariances) / total[:, None]
    correlations[:, 0] = 1
    n_pairs = max((n - 1) // 2, 1)
    evens, odds = correlations[:, 0::2][:, :n_pairs], correlations[:, 1::2][:, :n_pairs]
    stops = (evens + odds <= 0) | (np.arange(n_pairs) == n_pairs - 1)
    pairs = np.minimum.accumulate(evens + odds, axis=1) * (stops.cumsum(axis=1) == 0)
    last = evens[np.arange(len(evens)), stops.argmax(axis=1)].clip(0)
    times = np.maximum(2 * pairs.sum(axis=1) + last - 1, 1 / np.log10(size))
    return np.where(total > 0, size / times, np.nan)
