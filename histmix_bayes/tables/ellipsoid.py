"""The joint credible region of the shares."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.results.draws import Kind
from histmix_bayes.results.record import Record
from histmix_bayes.tables.estimates import figures, interval, require_prob
from histmix_bayes.tables.sequences import chain_of, transition_row


@dataclass(frozen=True, eq=False, repr=False)
class Ellipsoid:
    """The shares within Mahalanobis distance `radius` of `center`.

    Attributes
    ----------
    center : (k,) ndarray
        The summary's mean. For a sensitivity range, which may reach far to one side of the
        estimate, it is the middle of the summary's intervals.
    cov : (k, k) ndarray
        The draws' covariance. It has rank k − 1, because shares sum to one.
    radius : float
        The distance within which a fraction `prob` of the draws lie.

    Notes
    -----
    The region is (θ − center)′ cov⁻¹ (θ − center) ≤ radius², in the first k − 1 shares.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> region = hb.fit(data, k=2, bins=4).ellipsoid(0.9)
    >>> region.contains(region.center), region.contains([0.05, 0.95])
    (True, False)
    """

    center: Floats
    cov: Floats
    radius: float
    prob: float
    kind: str
    populations: tuple[Hashable, ...]
    draws: Floats | None  # None for a Gaussian

    @classmethod
    def around(
        cls, draws: Floats, prob: float, kind: str, populations: tuple[Hashable, ...]
    ) -> "Ellipsoid":
        """The region that holds a fraction `prob` of (m, k) draws."""
        require_prob(prob)
        center, cov = draws.mean(axis=0), np.cov(draws.T, bias=True)
        if kind == "sensitivity":
            middles = interval(draws, prob).mean(axis=0)
            spreads = np.diag(cov) + 1e-300
            center = middles + (1 - middles.sum()) * spreads / spreads.sum()
        radius = float(np.quantile(mahalanobis(draws, center, cov), prob))
        return cls(center, cov, radius, prob, kind, populations, draws)

    @classmethod
    def gaussian(
        cls, mean: Floats, cov: Floats, prob: float, populations: tuple[Hashable, ...]
    ) -> "Ellipsoid":
        """The region of a Gaussian. Its squared radius is a quantile of χ² with k − 1 degrees."""
        require_prob(prob)
        radius = float(stats.chi(len(mean) - 1).ppf(prob))
        return cls(mean, cov, radius, prob, "Gaussian", populations, None)

    def __repr__(self) -> str:
        return (
            f"Ellipsoid({100 * self.prob:g}% {self.kind}, center={figures(self.center)}, "
            f"radius={self.radius:.3f})"
        )

    def contains(self, theta: ArrayLike) -> Any:
        """Say whether shares lie in the region.

        Parameters
        ----------
        theta : array_like, shape (k,) or (m, k)

        Returns
        -------
        bool, or ndarray of m bools
        """
        theta = np.asarray(theta, float)
        if theta.shape[-1:] != self.center.shape or (abs(theta.sum(axis=-1) - 1) > 0.02).any():
            raise ValueError(f"theta must be {len(self.center)} shares that sum to 1.")
        theta = theta / theta.sum(axis=-1, keepdims=True)  # they may have been rounded
        inside = mahalanobis(theta, self.center, self.cov) <= self.radius
        return inside if theta.ndim > 1 else bool(inside)

    def plot(
        self,
        truth: ArrayLike | None = None,
        ax: Any = None,
        *,
        prob: float | Sequence[float] | None = None,
    ) -> Any:
        """Draw an interval for k = 2, the simplex for k = 3, and pairs of shares above that.

        Parameters
        ----------
        truth : array_like, shape (k,), optional
            Shares to mark.
        ax : matplotlib.axes.Axes, or for k > 3 a (k − 1, k − 1) array of them, optional
        prob : float or sequence of float, optional
            Levels to draw in place of this region's.

        Returns
        -------
        matplotlib.axes.Axes, or for k > 3 an array of them
        """
        from histmix_bayes.plots.regions import plot_regions

        what = {"sensitivity": "Sensitivity", "Gaussian": "Gaussian"}.get(self.kind, "Credible")
        region = self._region(self.kind, self.prob if prob is None else prob)
        title = f"{what} region{'s' * bool(region.inner)} of the shares"
        return plot_regions([region], self.populations, truth, ax, title)

    def _region(self, name: str, prob: float | Sequence[float]) -> Any:
        """For a figure: the same draws, or the same Gaussian, at these levels."""
        from histmix_bayes.plots.regions import Region

        levels = list(prob) if isinstance(prob, Iterable) and not isinstance(prob, str) else [prob]
        if not levels:
            raise ValueError("prob must hold at least one level, such as [0.5, 0.95].")
        *inner, outer = ordered = sorted(map(self._at, levels), key=lambda each: each.prob)
        label = f"{', '.join(f'{100 * each.prob:g}%' for each in ordered)} {name}"
        nested = tuple((each.center, each.radius) for each in inner)
        return Region(label, outer.center, outer.cov, outer.radius, outer.draws, nested)

    def _at(self, prob: Any) -> "Ellipsoid":
        if self.draws is None:
            return Ellipsoid.gaussian(self.center, self.cov, prob, self.populations)
        return Ellipsoid.around(self.draws, prob, self.kind, self.populations)


def ellipsoid(
    fit: Record,
    prob: float = 0.95,
    kind: Kind | None = None,
    *,
    sample: Hashable = None,
    after: Hashable = None,
) -> Ellipsoid:
    """Give the joint credible region of the shares.

    Parameters
    ----------
    prob, kind : optional
        As in `summary`.
    sample : hashable, optional
        The sample whose shares it is for. By default, all rows together.
    after : hashable, optional
        In a hidden Markov model, a state: the region is for its row of the transition matrix.
        With `homogeneous=False`, give the pair (time, state).

    Returns
    -------
    Ellipsoid
    """
    setup, kind = fit.setup, fit.resolve_kind(kind)
    draws = setup.sample_weights(sample) @ fit.kinds[kind].shares
    if after is not None:
        draws = chain_of(fit, kind).transitions[:, *transition_row(fit, after)]
    return Ellipsoid.around(draws, prob, kind, setup.populations)


def plot_ellipsoids(
    fit: Record,
    prob: float | Sequence[float] = (0.5, 0.8, 0.95),
    kind: Kind | None = None,
    *,
    sample: Hashable = None,
    after: Hashable = None,
    truth: ArrayLike | None = None,
    ax: Any = None,
) -> Any:
    """Draw the joint credible region of the shares at several levels.

    Parameters
    ----------
    prob : float or sequence of float
        The levels.
    kind, sample, after : optional
        As in `ellipsoid`.
    truth, ax : optional
        As in `Ellipsoid.plot`.

    Returns
    -------
    matplotlib.axes.Axes, or for k > 3 an array of them
    """
    return ellipsoid(fit, kind=kind, sample=sample, after=after).plot(truth, ax, prob=prob)


def mahalanobis(theta: Floats, center: Floats, cov: Floats) -> Floats:
    """The distance of (..., k) shares from `center`. The last share follows from the others."""
    variances, axes = np.linalg.eigh(cov[:-1, :-1])
    return np.sqrt(
        (((theta - center)[..., :-1] @ axes) ** 2 / np.maximum(variances, 1e-24)).sum(-1)
    )
