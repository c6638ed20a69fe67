"""The Bernstein–von Mises Gaussian N(θ̂, J̃⁻¹/n), and its distance from the posterior."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from histmix_bayes.bvm.constants import GOOD_DISTANCE, ROUGH_DISTANCE
from histmix_bayes.bvm.total_variation import total_variation
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.results.record import Record
from histmix_bayes.tables.ellipsoid import Ellipsoid, ellipsoid, mahalanobis
from histmix_bayes.tables.estimates import figures
from histmix_bayes.tables.sequences import transition_index, transition_row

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
    transitions : pandas.DataFrame or None
        Of a hidden Markov model: the Gaussian's `mean`, `sd` and 95% `lower` and `upper` for each
        transition. Their covariances are in `fit.gaussian.transition_covs`.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> limit = hb.fit(data, k=2, bins=4).bvm()
    >>> limit.information.shape, limit.table.index.tolist()
    ((1, 1), ['posterior', 'corrected'])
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
    transitions: pd.DataFrame | None = None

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
            drawn, limit = (np.linalg.slogdet(c[:-1, :-1])[1] for c in (region.cov, self.cov))
            rows[region.kind] = {
                "shift": float(mahalanobis(region.center, self.mean, self.cov)),
                "spread_ratio": np.exp((drawn - limit) / (2 * (len(self.mean) - 1))),
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("draws")

    @property
    def verdict(self) -> str:
        """Whether the approximation is good and, if not, why."""
        excess = self.tv_distance - self.tv_noise_floor
        if excess <= GOOD_DISTANCE:
            found = (
                "The Gaussian approximation is good: it gives any set of shares the posterior's "
                f"probability to within about {self.tv_distance:.2f}."
            )
        else:
            grade = "rough" if excess <= ROUGH_DISTANCE else "poor"
            found = f"The Gaussian approximation is {grade}: {self._cause()}."
        return f"{found} {self._caveat}".strip()

    def _cause(self) -> str:
        """The boundary; or else the larger term of the Kullback–Leibler divergence."""
        shift, ratio = self.table.loc["posterior"]
        if (self.mean < 2 * np.sqrt(np.diag(self.cov))).any():  # its 95% interval reaches 0
            return "a share is within two standard errors of 0, where no Gaussian fits"
        by_shift, by_spread = shift**2, (len(self.mean) - 1) * (ratio**2 - 1 - 2 * np.log(ratio))
        bins = f"{self._n_bins:,} bin probabilities"
        if by_shift + by_spread < 2 * np.pi * GOOD_DISTANCE**2:  # distance ≈ shift / √(2π)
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
        """Give the Gaussian's region, n (θ − θ̂)′ J̃ (θ − θ̂) ≤ the `prob` quantile of χ²(k − 1).

        Parameters
        ----------
        prob : float
            The level.

        Returns
        -------
        Ellipsoid
        """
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
                *(
                    []
                    if (q := self.transitions) is None
                    else ["Transitions:", q.round(4).to_string()]
                ),
            ]
        )

    def plot(
        self,
        truth: ArrayLike | None = None,
        ax: Any = None,
        *,
        prob: float | Sequence[float] = 0.95,
    ) -> Any:
        """Draw the regions of the corrected draws, the exact posterior and the Gaussian.

        Parameters
        ----------
        truth, ax, prob : optional
            As in `Ellipsoid.plot`.

        Returns
        -------
        matplotlib.axes.Axes, or for k > 3 an array of them
        """
        from histmix_bayes.plots.regions import plot_regions

        regions = [r._region(_NAMES[r.kind], prob) for r in (self.corrected, self.posterior)]
        regions.append(self.ellipsoid()._region("Gaussian", prob))
        title = f"Posterior and Gaussian: distance {self.tv_distance:.2f}"
        title += f"\n(noise floor {self.tv_noise_floor:.2f})"
        return plot_regions(regions, self.posterior.populations, truth, ax, title)

    def plot_qq(self, ax: Any = None) -> Any:
        """Draw the quantiles of the draws' Mahalanobis distances from θ̂ against the Gaussian's.

        Points on the diagonal mean that the Gaussian's ellipsoids hold their part of the draws.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes
        """
        from histmix_bayes.plots.bvm import plot_qq

        distances = {
            _NAMES[region.kind]: mahalanobis(np.asarray(region.draws), self.mean, self.cov)
            for region in (self.corrected, self.posterior)
        }
        return plot_qq(distances, len(self.mean) - 1, ax)


def bvm(fit: Record, *, sample: Hashable = None, after: Hashable = None) -> BernsteinVonMises:
    """Compare the posterior of the shares with its Bernstein–von Mises Gaussian.

    Parameters
    ----------
    sample : hashable, optional
        The sample whose shares are compared. By default, all rows together.
    after : hashable, optional
        In a hidden Markov model, a state: the comparison is of its row of the transition matrix.
        With `homogeneous=False`, give the pair (time, state).

    Returns
    -------
    BernsteinVonMises

    Notes
    -----
    The Gaussian is N(θ̂, J̃⁻¹/n), where θ̂ is the maximum likelihood estimate, and J̃ is the efficient
    information of one row about the shares when the histograms are unknown. By Theorem 1 of
    Gassiat, Rousseau and Vernet (2018), its total variation distance from the posterior tends to 0.
    """
    setup, gaussian, s = fit.setup, fit.gaussian, fit.setup.position(sample)
    mean, cov = gaussian.means[s], gaussian.covs[s]
    posterior = ellipsoid(fit, kind="posterior", sample=sample, after=after)
    ess, transitions = fit.convergence.ess[s].min(), None
    if (matrices := gaussian.transitions) is not None and gaussian.transition_covs is not None:
        sds = np.sqrt(np.einsum("wijij->wij", gaussian.transition_covs))
        columns = np.array([matrices, sds, matrices - 1.96 * sds, matrices + 1.96 * sds])
        names = ["mean", "sd", "lower", "upper"]
        transitions = pd.DataFrame(columns.reshape(4, -1).T, transition_index(fit), names)
        if after is not None:
            matrix, row = transition_row(fit, after)
            mean, cov = matrices[matrix, row], gaussian.transition_covs[matrix, row, :, row]
    return BernsteinVonMises(
        mean,
        cov,
        *gaussian.distance or total_variation(np.asarray(posterior.draws), mean, cov, ess),
        partition=setup.partition.description,
        posterior=posterior,
        corrected=ellipsoid(fit, kind="corrected", sample=sample, after=after),
        n=float(setup.sizes.sum() if sample is None else setup.sizes[s]),
        _n_bins=len(mean) * sum(setup.layout.levels),
        _caveat=_failed_assumption(fit),
        transitions=transitions,
    )


def _failed_assumption(fit: Record) -> str:
    """Why the theorem would not be about the true shares, if there is a sign of that."""
    setup, check = fit.setup, fit.dependence
    if setup.needs_priors:
        return "The theorem does not apply, since only the priors identify the shares."
    if limit := setup.label_model.description.limit:
        return limit
    if any(not getattr(found, "ok", True) for found in fit.findings.values() if found.of_sequences):
        return "The checks of the chain failed, so both describe the fitted model only."
    if setup.design is not None:
        return "Only the corrected draws allow for the survey's design."
    if check is not None and not check.ok and not setup.scored:
        return (
            "The columns failed the check of independence, which the theorem assumes, so both "
            "describe the fitted model and may miss the true shares."
        )
    return ""
