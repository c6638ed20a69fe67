"""A probabilistic bias analysis of the rows that other clusterings put in another population.

F[j, l] is the fraction of all rows that the fitted model puts in population j and another
clustering in l, averaged over the clusterings. The fraction that really moves from j to l is

    δ[j, l] = w (F[j, l] / 2 + √(κ F[j, l] √(θ̄ⱼ θ̄ₗ)) Z),   Z standard normal.

Its mean gives each side of a dispute even odds. Its variance grows as F, not as F², because rows
are misplaced in groups whose size goes with the populations'; θ̄ is the fitted share, or the
clusterings' mean share if that is larger. w is the weight of the dependence.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm, qmc

from histmix_bayes.binning.binned import distinct_cells
from histmix_bayes.binning.partition import Partition
from histmix_bayes.fisher.correction import project_to_simplex
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading.table import Table
from histmix_bayes.sensitivity.constants import GROUP_SIZE


@dataclass(frozen=True, eq=False)
class Misclassification:
    """Which of some unlabelled rows are disputed, and between which populations."""

    rows: Table
    shares: Floats  # θ: (k,), among these rows
    disputed: Floats  # (rows, k, k), whose mean over the rows is F
    weight: float  # w, from 0 to 1

    @classmethod
    def of(
        cls, rows: Table, fitted: Floats, others: list[Floats], weights: Floats, weight: float
    ) -> "Misclassification":
        """From (rows, k) responsibilities: the fitted model's, and the clusterings' in its order.

        The clusterings are averaged in proportion to their `weights`.
        """
        disputed = np.zeros((*fitted.shape, fitted.shape[1]))
        for other, part in zip(others, weights / weights.sum(), strict=True):
            lost, gained = np.maximum(fitted - other, 0), np.maximum(other - fitted, 0)
            gained /= gained.sum(axis=1, keepdims=True) + 1e-12
            disputed += lost[:, :, None] * gained[:, None] * part
        return cls(rows, fitted.mean(axis=0) + 1e-12, disputed, weight)

    def transfers(self, m: int, rng: np.random.Generator) -> Floats:
        """(m, k, k) draws of δ. A Latin hypercube keeps the seed from moving their quantiles."""
        disputed = self.disputed.mean(axis=0)
        sizes = self.shares + np.maximum(disputed.sum(axis=0) - disputed.sum(axis=1), 0)
        variances = GROUP_SIZE * disputed * np.sqrt(np.outer(sizes, sizes))
        normals = norm.ppf(qmc.LatinHypercube(disputed.size, rng=rng).random(m))
        return self.weight * (
            disputed / 2 + np.sqrt(variances) * normals.reshape(m, *disputed.shape)
        )

    @staticmethod
    def moved_shares(shares: Floats, transfers: Floats, movable: Floats) -> Floats:
        """(m, samples, k) shares after the transfers, which take δ[j, l] / θⱼ of j in each sample.

        `movable` (samples, k) is each sample's share over θⱼ, times its unlabelled fraction.
        """
        gained, lost = movable @ transfers, movable * transfers.sum(axis=2)[:, None]
        return project_to_simplex(shares + gained - lost)

    def moved_histograms(
        self, bins: Floats, shares: Floats, transfers: Floats, partition: Partition
    ) -> Floats:
        """(m, bins, k) histograms ω after the transfers, up to their normalisation.

        That is θⱼ ωⱼ + Σₗ (δ[l, j] h[l, j] − δ[j, l] h[j, l]), where h[j, l] is the histogram of
        the rows that are disputed between j and l.
        The (k,) `shares` θ are in units of all unlabelled rows, as δ is.
        """
        cells, cell_of = distinct_cells(partition, self.rows)
        counts = cells.indicators[cell_of].T @ self.disputed.reshape(len(cell_of), -1)
        h = cells.layout.normalise(counts)[1:].reshape(-1, *transfers.shape[1:])
        gained, lost = (
            np.einsum(f"m{pair},b{pair}->mbj", transfers[: len(bins)], h, optimize=True)
            for pair in ("lj", "jl")
        )
        return shares * bins + gained - lost
