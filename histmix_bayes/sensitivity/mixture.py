"""A mixture that lets continuous columns depend on each other: Student's t after a warp.

It gives a second estimate of the shares, and the linear combinations along which to cut the rows.
Columns with few values enter it as independent histograms.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.student import fit_students, log_densities
from histmix_bayes.sensitivity.warp import Warp, Warps

_ROUNDS = 3  # of choosing the warp
_STEPS = 15  # of EM in each
_TOLERANCE = 1e-4  # of the mean log-likelihood


class MixtureRows(NamedTuple):
    """The individuals to which a t mixture is fitted."""

    warps: Warps  # holds the (rows, d) values of the continuous columns
    labels: Ints  # (rows,), -1 where unknown
    discrete: Cells | None = None  # the other columns, with a cell for each row


@dataclass(frozen=True, eq=False)
class Mixture:
    """A fitted t mixture, on the scale of its warp."""

    warp: Warp
    means: Floats  # (k, d)
    scatters: Floats  # (k, d, d)
    common: bool  # whether the scatter matrices are all one
    responsibilities: Floats  # (rows, k)
    log_likelihood: float  # the mean over the rows, on the data's scale and up to a constant


def fit_mixture(rows: MixtureRows, responsibilities: Floats, common: bool) -> Mixture:
    """Alternates between choosing the warp and EM, from (rows, k) responsibilities.

    With `common`, all populations have one scatter matrix.
    """
    for _ in range(_ROUNDS):
        mixture = mixture_em(rows, responsibilities, common, rows.warps.best(responsibilities))
        if np.abs(mixture.responsibilities - responsibilities).mean() < 10 * _TOLERANCE:
            break
        responsibilities = mixture.responsibilities
    return mixture


def mixture_em(
    rows: MixtureRows, responsibilities: Floats, common: bool, warp: Warp, steps: int = _STEPS
) -> Mixture:
    """EM from (rows, k) responsibilities, under a fixed warp."""
    values, log_jacobian = rows.warps.applied(warp)
    floor = rows.warps.rounding
    fit = fit_students(
        values, responsibilities, rows.labels, rows.discrete, floor, common, steps, _TOLERANCE
    )
    log_likelihood = fit.loglik + log_jacobian
    return Mixture(warp, fit.means, fit.scatters, common, fit.responsibilities, log_likelihood)


def extend(mixture: Mixture, rows: MixtureRows) -> Mixture:
    """The mixture refitted to these rows, if they are more than it was fitted to."""
    if len(rows.labels) == len(mixture.responsibilities):
        return mixture
    logs = log_densities(mixture.warp.apply(rows.warps.values), mixture.means, mixture.scatters)
    logs = logs + np.log(mixture.responsibilities.mean(axis=0) + 1e-12)
    start = with_labels(softmax(logs, axis=1), rows.labels)
    return mixture_em(rows, start, mixture.common, mixture.warp)


def with_labels(responsibilities: Floats, labels: Ints) -> Floats:
    """The (rows, k) responsibilities, with an indicator of its label in each labelled row."""
    indicators = labels[:, None] == np.arange(responsibilities.shape[1])
    return np.where(labels[:, None] < 0, responsibilities, indicators)
