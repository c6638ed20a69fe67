"""A mixture that lets continuous columns depend on each other: Student's t after a warp.

It is a second opinion on the shares, and it shows in which directions to cut the data. Columns of
few levels enter it as independent histograms.
"""

from dataclasses import dataclass

import numpy as np

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.student import fit_students, log_densities
from histmix_bayes.sensitivity.sample import Sample
from histmix_bayes.sensitivity.warp import Warp

_WARPS, _STEPS, _TOLERANCE = 3, 15, 1e-4


@dataclass(frozen=True, eq=False)
class Mixture:
    """A fitted mixture, on the scale of its warp."""

    warp: Warp
    means: Floats  # (k, d)
    scatters: Floats  # (k, d, d)
    shared: bool  # whether the scatter matrices are all one
    memberships: Floats  # (rows, k)
    loglik: float  # for one row, on the data's own scale and up to a constant


def fit_mixture(sample: Sample, memberships: Floats, shared: bool) -> Mixture:
    """Alternates between the warp and EM. `shared` gives all populations one scatter matrix."""
    for _ in range(_WARPS):
        mixture = run_em(sample, memberships, shared)
        settled = np.abs(mixture.memberships - memberships).mean() < 10 * _TOLERANCE
        memberships = mixture.memberships
        if settled:
            break
    return mixture


def run_em(
    sample: Sample, memberships: Floats, shared: bool, warp: Warp | None = None, steps: int = _STEPS
) -> Mixture:
    """EM from these memberships, under a fixed warp: by default, the one that suits them."""
    warp = warp or sample.warps.best(memberships)
    values, log_slope = sample.warps.applied(warp)
    rows = sample.known, sample.discrete_rows, sample.warps.rounding
    means, scatters, memberships, loglik = fit_students(
        values, memberships, *rows, shared, steps, _TOLERANCE
    )
    return Mixture(warp, means, scatters, shared, memberships, loglik + log_slope)


def extend(mixture: Mixture, sample: Sample) -> Mixture:
    """The mixture refitted to these rows, if they are more than it has seen."""
    if sample.table.n_rows == len(mixture.memberships):
        return mixture
    logs = log_densities(mixture.warp.apply(sample.values), mixture.means, mixture.scatters)
    memberships = sample.posterior(logs + np.log(mixture.memberships.mean(axis=0) + 1e-12))
    return run_em(sample, memberships, mixture.shared, mixture.warp)
