"""Starting states for EM. They use bin numbers only, so no scale or unit can change them."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.kmeans import k_means
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.separation import separation
from histmix_bayes.kernels.spectral import SpectralError, spectral_estimate

_KMEANS_CELLS = 2000
_LLOYD_STEPS = 6  # EM does the rest


def starts(cells: Cells, k: int, n: int, rng: np.random.Generator) -> Iterator[Floats]:
    """n (rows, k) states, of which k-means and random ones take turns after the first few.

    Those first are the one that labels or priors imply, and the spectral one, where they exist.
    """
    informed = []
    if len(cells.fixed):
        counts = cells.informed.known_counts(k) + 0.1 * pooled(cells, k)
        informed.append(cells.layout.normalise(counts))
    if k > 1 and n > 2:
        with suppress(SpectralError):
            informed.append(spectral_start(cells, k, rng))
    yield from informed[:n]
    few = cells.thinned(_KMEANS_CELLS, rng)
    points = _bin_scores(few)
    for i in range(n - len(informed)):
        if i % 2:
            yield random_start(cells, k, rng)
        else:
            clusters = k_means(points, k, rng, few.counts, max_steps=_LLOYD_STEPS)
            yield start_from_responsibilities(few, np.eye(k)[clusters])


def pooled(cells: Cells, k: int) -> Floats:
    """The state with equal weights in which every population has the overall bin frequencies."""
    state = np.repeat(cells.frequencies[:, None], k, axis=1)
    state[: cells.layout.n_samples] = 1 / k
    return state


def random_start(cells: Cells, k: int, rng: np.random.Generator) -> Floats:
    """The `pooled` state, with each bin multiplied by a standard exponential and normalised."""
    state = pooled(cells, k)
    state[cells.layout.n_samples :] *= rng.standard_exponential((sum(cells.layout.levels), k))
    return cells.layout.normalise(state)


def spectral_start(cells: Cells, k: int, rng: np.random.Generator) -> Floats:
    """The spectral estimate, moved off the boundary, where EM would stay."""
    layout = cells.layout
    theta, omega = spectral_estimate(cells.codes, cells.counts, layout.column_levels, k, rng)
    return 0.95 * layout.join(theta, omega) + 0.05 * pooled(cells, k)


def start_from_responsibilities(cells: Cells, responsibilities: Floats) -> Floats:
    """One M-step from (cells, k) responsibilities, moved off the boundary."""
    counts = cells.indicators.T @ (responsibilities * cells.counts[:, None])
    return 0.95 * cells.layout.normalise(counts) + 0.05 * pooled(cells, responsibilities.shape[1])


def split_start(cells: Cells, state: Floats, rng: np.random.Generator) -> Floats:
    """Drops a population that adds little, and splits another: the way out of most local optima."""
    n_samples, k = cells.layout.n_samples, state.shape[1]
    weights = state[:n_samples].mean(axis=0)
    needless = (weights * separation(cells, state) + 1e-4) ** -2.0
    dropped = rng.choice(k, p=needless / needless.sum())
    weights[dropped] = 0
    split = rng.choice(k, p=weights / weights.sum())
    state = 0.98 * state + 0.02 * pooled(cells, k)
    tilt = rng.uniform(0.1, 0.9, len(state))
    tilt[:n_samples] = 0.5
    state[:, dropped], state[:, split] = tilt * state[:, split], (1 - tilt) * state[:, split]
    return cells.layout.normalise(state)


def _bin_scores(cells: Cells) -> Floats:
    """(cells, columns): bin numbers, standardised. A missing value is put at the mean."""
    weights = (cells.codes >= 0) * cells.counts[:, None]
    weights /= np.maximum(weights.sum(axis=0), 1e-12)
    centred = np.where(cells.codes >= 0, cells.codes - (weights * cells.codes).sum(axis=0), 0)
    return centred / np.sqrt((weights * centred**2).sum(axis=0) + 1e-12)
