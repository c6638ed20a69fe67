"""The Bernstein–von Mises Gaussian N(θ̂, J̃⁻¹/n), and its distance from the posterior."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from histmix_bayes.goodness_of_fit.independence import Check
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.results.setup import Setup
from histmix_bayes.tables.ellipsoid import Ellipsoid, mahalanobis
from histmix_bayes.tables.estimates import figures

_REFERENCE_DRAWS = 20_000
_FLOOR_REPEATS = 20
_GOOD, _ROUGH = 0.1, 0.25  # in total variation, beyond the noise floor
_NEAR_ZERO = 2.0  # standard errors
_NAMES = {"posterior": "exact posterior", "corrected": "corrected"}


@dataclass(frozen=True, eq=False, repr=False)
class BernsteinVonMises:
    """The Gaussian that the posterior of the shares approaches as n grows.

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
    posterior, corrected : Ellipsoid
        The 95% regions of the exact and of the corrected draws.
    n : float
        The individuals that the shares are among.
    """

    mean: Floats
    cov: Floats
    tv_distance: float
    tv_noise_floor: float
    partition: str
    posterior: Ellipsoid
    corrected: Ellipsoid
    n: float
    _n_bins: int  # in all histograms of all populations
    _caveat: str

    @property
    def information(self) -> Floats:
        """J̃, the efficient information of one row about the first k − 1 shares: (k − 1, k − 1)."""
        return np.linalg.pinv(self.n * self.cov[:-1, :-1], hermitian=True)

    @property
    def table(self) -> pd.DataFrame:
        """How the exact (`posterior`) and the `corrected` draws differ from the Gaussian.

        `shift` is the Mahalanobis distance of their mean from θ̂, in standard errors.
        `spread_ratio` is their standard deviation over the Gaussian's, as a geometric mean over
        the k − 1 principal axes. They tend to 0 and 1.
        """
        rows = {}
        for region in (self.posterior, self.corrected):
            own, limit = (np.linalg.slogdet(c[:-1, :-1])[1] for c in (region.cov, self.cov))
            rows[region.kind] = {
                "shift": float(mahalanobis(region.center, self.mean, self.cov)),
                "spread_ratio": np.exp((own - limit) / (2 * (len(self.mean) - 1))),
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("draws")

    @property
    def verdict(self) -> str:
        """Whether the approximation is good and, if not, why."""
        excess = self.tv_distance - self.tv_noise_floor
        if excess <= _GOOD:
            found = (
                "The Gaussian approximation is good: it gives any set of shares the posterior's "
                f"probability to within about {self.tv_distance:.2f}."
            )
        else:
            grade = "rough" if excess <= _ROUGH else "poor"
            found = f"The Gaussian approximation is {grade}: {self._cause()}."
        return f"{found} {self._caveat}".strip()

    def _cause(self) -> str:
        """The boundary; or else the larger term of the Kullback–Leibler divergence."""
        shift, ratio = self.table.loc["posterior"]
        if (self.mean < _NEAR_ZERO * np.sqrt(np.diag(self.cov))).any():
            return "a share is within two standard errors of 0, where no Gaussian fits"
        by_shift, by_spread = shift**2, (len(self.mean) - 1) * (ratio**2 - 1 - 2 * np.log(ratio))
        bins = f"{self._n_bins:,} bin probabilities"
        if by_shift + by_spread < 2 * np.pi * _GOOD**2:  # a shift by s has distance s / √(2π)
            return "the posterior has nearly its centre and spread, but another shape"
        if by_shift < by_spread:
            return (
                f"the posterior is {ratio:.2f} times as wide, as happens when {self.n:,.0f} rows "
                f"leave some of {bins} poorly known or near 0"
            )
        return (
            f"the posterior lies {shift:.1f} standard errors from the maximum likelihood estimate. "
            f"The usual cause is the prior's mass in many bins: here {bins} rest on "
            f"{self.n:,.0f} rows"
        )

    def ellipsoid(self, prob: float = 0.95) -> Ellipsoid:
        """The Gaussian's own region at this level."""
        return Ellipsoid.gaussian(self.mean, self.cov, prob, self.posterior.populations)

    def __repr__(self) -> str:
        differences = (
            f"  {_NAMES[kind]}: shifted by {shift:.2f} standard errors, {ratio:.2f} times as wide"
            for kind, shift, ratio in self.table.itertuples()
        )
        return "\n".join(
            [
                f"Bernstein–von Mises Gaussian, on {self.partition}",
                f"  mean {figures(self.mean)}",
                f"  sd   {figures(np.sqrt(np.diag(self.cov)))}",
                f"  total variation distance from the exact posterior {self.tv_distance:.3f} "
                f"(noise floor {self.tv_noise_floor:.3f})",
                *differences,
                fill(self.verdict, 88),
            ]
        )

    def plot(
        self,
        truth: ArrayLike | None = None,
        ax: Any = None,
        *,
        prob: float | Sequence[float] = 0.95,
    ) -> Any:
        """Draws the regions of the corrected draws, the exact posterior and the Gaussian.

        `prob` is one level or several. The rest is as in `Ellipsoid.plot`.
        """
        from histmix_bayes.plots.regions import plot_regions

        regions = [own._region(_NAMES[own.kind], prob) for own in (self.corrected, self.posterior)]
        regions.append(self.ellipsoid()._region("Gaussian", prob))
        title = f"Posterior and Gaussian: distance {self.tv_distance:.2f}"
        title += f"\n(noise floor {self.tv_noise_floor:.2f})"
        return plot_regions(regions, self.posterior.populations, truth, ax, title)

    def plot_qq(self, ax: Any = None) -> Any:
        """Draws the quantiles of the draws' Mahalanobis distances from θ̂ against the Gaussian's.

        Points on the diagonal mean that the Gaussian's ellipsoids hold their part of the draws.
        """
        from histmix_bayes.plots.bvm import plot_qq

        distances = {
            _NAMES[own.kind]: mahalanobis(np.asarray(own.draws), self.mean, self.cov)
            for own in (self.corrected, self.posterior)
        }
        return plot_qq(distances, len(self.mean) - 1, ax)


def failed_assumption(setup: Setup, check: Check | None) -> str:
    """Why the theorem would not be about the true shares, if there is a sign of that."""
    if setup.needs_priors:
        return "The theorem does not apply, since only the priors identify the shares."
    if limit := setup.label_model.description.limit:
        return limit
    if setup.design is not None:
        return "Neither allows for the survey's design, as the corrected draws do."
    if check is not None and not check.ok and not setup.scored:
        return (
            "The columns failed the check of independence, which the theorem assumes, so both "
            "describe the fitted model and may miss the true shares."
        )
    return ""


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
