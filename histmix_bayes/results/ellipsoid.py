"""The joint credible region of the weights."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.results.summary import figures, require_prob


@dataclass(frozen=True, eq=False, repr=False)
class Ellipsoid:
    """The weights within Mahalanobis distance `radius` of `center`.

    Attributes
    ----------
    center : (k,) ndarray
        The summary's mean. For a sensitivity range, which may reach far to one side of the
        estimate, it is the middle of the summary's intervals.
    cov : (k, k) ndarray
        The draws' covariance. It has rank k − 1, because weights sum to one.
    radius : float
        The distance within which a share `prob` of the draws lie.
    """

    center: Floats
    cov: Floats
    radius: float
    prob: float
    kind: str
    populations: tuple[Hashable, ...]
    draws: Floats

    @classmethod
    def around(
        cls, draws: Floats, prob: float, kind: str, populations: tuple[Hashable, ...]
    ) -> "Ellipsoid":
        """The region that holds a share `prob` of the draws."""
        require_prob(prob)
        center, cov = draws.mean(axis=0), np.cov(draws.T, bias=True)
        if kind == "sensitivity":
            middles = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0).mean(axis=0)
            spreads = np.diag(cov) + 1e-300
            center = middles + (1 - middles.sum()) * spreads / spreads.sum()
        radius = float(np.quantile(_distance(draws, center, cov), prob))
        return cls(center, cov, radius, prob, kind, populations, draws)

    def __repr__(self) -> str:
        return (
            f"Ellipsoid({100 * self.prob:g}% {self.kind}, center={figures(self.center)}, "
            f"radius={self.radius:.3f})"
        )

    def contains(self, theta: ArrayLike) -> Any:
        """Whether k weights, or each row of an (m, k) array, lie in the region."""
        theta = np.asarray(theta, float)
        if theta.shape[-1:] != self.center.shape or (abs(theta.sum(axis=-1) - 1) > 0.02).any():
            raise ValueError(f"theta must be {len(self.center)} weights that sum to 1.")
        theta = theta / theta.sum(axis=-1, keepdims=True)  # they may have been rounded
        inside = _distance(theta, self.center, self.cov) <= self.radius
        return inside if theta.ndim > 1 else bool(inside)

    def plot(self, truth: ArrayLike | None = None, ax: Any = None) -> Any:
        """Draws an interval for k = 2, the simplex for k = 3, and pairs of weights above that.

        `truth` marks k weights. Returns the axes: a grid of them for k > 3.
        """
        from histmix_bayes.plots.regions import Region, plot_regions

        label = f"{100 * self.prob:g}% {self.kind}"
        region = Region(label, self.center, self.cov, self.radius, self.draws)
        title = (
            f"{'Sensitivity' if self.kind == 'sensitivity' else 'Credible'} region of the shares"
        )
        return plot_regions([region], self.populations, truth, ax, title)


def _distance(theta: Floats, center: Floats, cov: Floats) -> Floats:
    variances, axes = np.linalg.eigh(cov[:-1, :-1])
    return np.sqrt(
        (((theta - center)[..., :-1] @ axes) ** 2 / np.maximum(variances, 1e-24)).sum(-1)
    )
