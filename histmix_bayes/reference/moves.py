"""One model of how far a class may have moved since the reference was labelled.

Order the bins by how much they favour class l over class j, and let F be class j's distribution
function in that order. In a new sample it is Φ(Φ⁻¹(F) − δⱼₗ): the class has moved δⱼₗ standard
deviations towards l. The moves towards all other classes add up, and

    δⱼₗ = τ (βⱼₗ + εⱼₗ) / √(k − 1),    βⱼₗ = −βₗⱼ ~ N(0, 1),    εⱼₗ ~ N(0, 1).

β is a drift of the score, which takes both classes the same way, and ε moves one class alone. The
new rows update the prior of the size τ, but not the moves themselves, since a real class changes
its shape too. Everything is to first order in δ.

In a sample that fails the check, rows unlike the class that they are counted in may be of none. So
a multiple U(0, 2) of them is taken out, and the other shares grow in proportion.
"""

import numpy as np
from scipy.special import softmax

from histmix_bayes.fisher.correction import project_to_simplex
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.labels.cut import counts_by_sample
from histmix_bayes.reference.constants import MOVE_PRIOR
from histmix_bayes.reference.differences import Differences
from histmix_bayes.sensitivity.ranges import Alternative, Departure
from histmix_bayes.sensitivity.shifts import shift_slopes


def moved_classes(
    cells: Cells, state: Floats, draws: Floats, differences: Differences, rng: np.random.Generator
) -> Alternative:
    """The (m, samples, k) `draws`, plus the error that moved classes would cause in them.

    `cells` have one coordinate with more bins than classes, and `state` is their posterior mean.
    The evidence on τ is how badly the classes' histograms fit a sample's bins, and the
    `differences` in its columns.
    """
    (m, n_samples, k), counts = draws.shape, counts_by_sample(cells)
    shares, omega = np.split(state, [n_samples])
    labelled = cells.known_counts(k)[n_samples:].sum(axis=0) + 1
    # Variances are taken at the histograms of all rows: a few labelled ones leave bins empty.
    pooled = omega * (labelled + (counts / (shares @ omega.T)).T @ shares)
    pooled /= pooled.sum(axis=0)
    taus, prior = np.array([*MOVE_PRIOR.items()]).T
    slopes, from_columns = _slopes(pooled), differences.log_likelihoods(taus)
    # The reference may be the one that differs, so the samples share half of a move's variance.
    common, levels = rng.standard_normal((m, k)), rng.random(m)
    sizes, errors = np.empty((m, n_samples, 1)), np.empty(draws.shape)
    for s, (theta, seen) in enumerate(zip(shares, counts, strict=True)):
        sampling = pooled @ (theta / seen.sum() + theta**2 / labelled)
        moves = _covariance(slopes * theta[:, None])
        from_bins = [
            _log_likelihood(seen / seen.sum(), omega, np.diag(sampling) + size**2 * moves)
            for size in taus
        ]
        posterior = softmax(np.log(prior) + from_bins + from_columns[s])
        sizes[:, s, 0] = taus[np.searchsorted(posterior.cumsum()[:-1], levels)]
        # The shares follow the bins' frequencies as their weighted least-squares estimate does.
        follows = np.linalg.pinv(omega / np.sqrt(sampling)[:, None]) / np.sqrt(sampling)
        variances, axes = np.linalg.eigh(follows @ moves @ follows.T)
        root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T
        errors[:, s] = (common + rng.standard_normal((m, k))) / np.sqrt(2) @ root
    outliers = differences.outliers * differences.fails[:, None]
    drawn = project_to_simplex(draws + sizes * errors)
    drawn *= np.maximum(1 - 2 * rng.random((m, 1, 1)) * outliers / shares, 1e-3)
    drawn /= drawn.sum(axis=2, keepdims=True)
    moved = sizes.any(axis=(1, 2)) | outliers.any()
    return Alternative(
        Departure.MOVED_CLASSES, moved.mean(), drawn[moved] if moved.any() else draws
    )


def _slopes(omega: Floats) -> Floats:
    """(bins, k, k): the derivative of class j's histogram in δⱼₗ."""
    order = np.argsort(omega[:, None, :] / omega[:, :, None], axis=0, kind="stable")
    slopes = np.empty(order.shape)
    ordered = np.take_along_axis(omega[:, :, None], order, axis=0)
    np.put_along_axis(slopes, order, shift_slopes(ordered), axis=0)
    return slopes * (1 - np.eye(omega.shape[1]))


def _covariance(slopes: Floats) -> Floats:
    """(bins, bins): that of the bins' probabilities at τ = 1, from their slopes in each δⱼₗ."""
    single, drift = (each.reshape(len(slopes), -1) for each in (slopes, slopes - slopes.mT))
    return (single @ single.T + drift @ drift.T / 2) / (slopes.shape[1] - 1)


def _log_likelihood(frequencies: Floats, omega: Floats, covariance: Floats) -> float:
    """Of frequencies ~ N(ωθ, covariance), with θ integrated out under a flat prior."""
    root = np.linalg.cholesky(covariance)
    white = np.linalg.solve(root, np.column_stack([omega, frequencies]))
    triangle = np.abs(np.diag(np.linalg.qr(white, mode="r")))
    return -np.log(np.diag(root)).sum() - np.log(triangle[:-1] + 1e-9).sum() - triangle[-1] ** 2 / 2
