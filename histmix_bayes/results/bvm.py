"""The Bernstein–von Mises Gaussian N(θ̂, J̃⁻¹/n), and its distance from the posterior."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from histmix_bayes.efficiency.fisher import influence
from histmix_bayes.efficiency.shrinkage import wideness
from histmix_bayes.kernels.em import climb
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.relabel import match
from histmix_bayes.model.histogram_model import Posterior
from histmix_bayes.results.ellipsoid import Ellipsoid
from histmix_bayes.results.setup import Setup
from histmix_bayes.results.summary import figures

_REFERENCE_DRAWS = 20_000
_FLOOR_REPEATS = 20


@dataclass(frozen=True, eq=False, repr=False)
class BernsteinVonMises:
    """The Gaussian that the posterior of the weights approaches as n grows.

    Attributes
    ----------
    mean : (k,) ndarray
        The maximum likelihood estimate θ̂.
    cov : (k, k) ndarray
        J̃⁻¹ / n at that estimate.
    tv_distance : float
        The estimated total variation distance from the exact posterior.
    tv_noise_floor : float
        What the estimate is on average for as many effective draws of the Gaussian itself.
    partition : str
        The bins that all of this is about.
    """

    mean: Floats
    cov: Floats
    tv_distance: float
    tv_noise_floor: float
    partition: str
    posterior: Ellipsoid
    corrected: Ellipsoid

    def __repr__(self) -> str:
        return (
            f"Bernstein–von Mises Gaussian, on {self.partition}\n"
            f"  mean {figures(self.mean)}\n"
            f"  sd   {figures(np.sqrt(np.diag(self.cov)))}\n"
            f"  total variation distance from the exact posterior {self.tv_distance:.3f} "
            f"(noise floor {self.tv_noise_floor:.3f})"
        )

    def plot(self, truth: ArrayLike | None = None, ax: Any = None) -> Any:
        """Draws the 95% regions of the corrected draws, the exact posterior and the Gaussian."""
        from histmix_bayes.plots.regions import Region, plot_regions

        drawn = (("corrected", self.corrected), ("exact posterior", self.posterior))
        regions = [Region(f"95% {name}", e.center, e.cov, e.radius, e.draws) for name, e in drawn]
        radius = stats.chi(len(self.mean) - 1).ppf(0.95)
        regions.append(Region("95% Gaussian N(θ̂, J̃⁻¹/n)", self.mean, self.cov, radius, None))
        title = f"Distance from posterior to Gaussian: {self.tv_distance:.2f}"
        title += f" (noise floor {self.tv_noise_floor:.2f})\n{self.partition}"
        return plot_regions(regions, self.posterior.populations, truth, ax, title)


@dataclass(frozen=True, eq=False)
class Gaussian:
    """θ̂ and J̃⁻¹/n of each sample, followed by those of all rows if there are several."""

    means: Floats  # (samples and overall, k)
    covs: Floats  # (samples and overall, k, k)
    distance: tuple[float, float] | None = None  # with its noise floor, where a file gives it

    def reordered(self, order: Ints) -> "Gaussian":
        return replace(self, means=self.means[:, order], covs=self.covs[:, order][..., order])


def limiting_gaussian(posterior: Posterior, states: Floats, setup: Setup) -> Gaussian:
    """At the highest optimum that EM reaches from (m, rows, k) posterior draws.

    On a wide table the likelihood's own maximum fits the noise, so the prior is kept in it.
    """
    binned, prior, start, _, extension, _ = posterior
    cells, pivot, shape = binned.cells.informed, states.mean(axis=0), (len(setup.sizes), binned.k)
    if extension is not None:
        best, cov = extension.gaussian(binned, start)
    else:
        more = states[:: 1 + len(states) // 4] if len(cells.counts) < 10**5 else states[:0]
        modes = (climb(cells, start, wideness(cells) * prior) for start in [pivot, *more])
        best = max(modes, key=lambda mode: mode.objective).state
        best = best[:, match(cells.layout, best[None], pivot, binned.cells.fixed)[0]]
        cov = influence(cells, best, np.random.default_rng(0)).cov
    parts = setup.with_overall(np.eye(shape[0]))
    halves = np.tensordot(parts, cov.reshape(shape * 2), 1)
    return Gaussian(parts @ best[: shape[0]], np.einsum("tjsl,ts->tjl", halves, parts))


def total_variation(draws: Floats, mean: Floats, cov: Floats, ess: float) -> tuple[float, float]:
    """The distance from (m, k) draws to a Gaussian, and that estimate's noise floor.

    The distance is the largest gap between the probabilities of one set, which is attained on a
    level set of the density ratio. Searching those of an approximate ratio can only fall short.
    """
    rng = np.random.default_rng(0)
    variances, axes = np.linalg.eigh(cov[:-1, :-1])
    white = (draws - mean)[:, :-1] @ axes / np.sqrt(np.maximum(variances, 1e-24))
    reference = rng.standard_normal((_REFERENCE_DRAWS, white.shape[1]))
    shape = (int(np.clip(np.nan_to_num(ess), len(mean) + 2, len(draws))), white.shape[1])
    floor = [_largest_gap(rng.standard_normal(shape), reference) for _ in range(_FLOOR_REPEATS)]
    return _largest_gap(white, reference), float(np.mean(floor))


def _largest_gap(draws: Floats, reference: Floats) -> float:
    """The draws' density is taken as a Gaussian with an Edgeworth term for skew on each axis."""
    centre = draws.mean(axis=0)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(draws.T)))
    whiten = axes / np.sqrt(np.maximum(variances, 1e-100))
    skew = (((draws - centre) @ whiten) ** 3).mean(axis=0)

    def log_ratio(points: Floats) -> Floats:
        z = (points - centre) @ whiten
        near = np.clip(z, -3, 3)
        return ((points**2 - z**2) / 2 + skew * near * (near**2 - 3) / 6).sum(axis=1)

    return float(stats.ks_2samp(log_ratio(draws), log_ratio(reference), method="asymp").statistic)
