"""The quantities that the correction estimates, each with its value and gradient.

Parameters are a (state rows + terms, k) array: a state, and then the slopes of any covariates.
Gradients are taken for the logarithms of the state's entries, and for the slopes themselves.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from histmix_bayes.fisher.constants import EXPECTED_ROWS
from histmix_bayes.fisher.rows import Rows
from histmix_bayes.kernels.layout import Floats, Ints, Layout
from histmix_bayes.kernels.moments import weight_gradient


class Tangent(NamedTuple):
    """A functional to first order, at one value of the parameters."""

    value: Floats  # (groups, e), such as (samples, k). A group shares its degrees of freedom.
    gradient: Floats  # (parameters, groups · e)
    # (rows, groups · e): what a row of weight 1 adds with the parameters held fixed, where the
    # functional is also a mean over the rows' covariates or outcomes.
    direct: Floats | float = 0.0


class Functional(Protocol):
    """Some smooth functions g of the parameters, such as shares, slopes or an outcome's means."""

    def __call__(self, parameters: Floats) -> Tangent:
        """g and ∇g at these (state rows + terms, k) parameters."""


class Expansion(NamedTuple):
    """What the one-step correction is to estimate, and the m posterior draws that it starts at."""

    functional: Functional
    parameters: Floats  # (m, state rows + terms, k)
    # (m, samples, k), or one value for all: rows of known label to add to each sample's weights.
    # The correction removes any other prior, so one that is to be kept must be given here.
    pseudo_counts: Floats | float = 0.0
    n_expected: int = EXPECTED_ROWS  # the fewest rows that a simulated information may rest on


@dataclass(frozen=True)
class Shares:
    """The (samples, k) weights of the state."""

    layout: Layout

    def __call__(self, parameters: Floats) -> Tangent:
        """θ, whose gradient for log θ is diag(θ) − θθ′ in each sample."""
        shares = parameters[: self.layout.n_samples]
        return Tangent(shares, weight_gradient(self.layout, parameters))


@dataclass(frozen=True, eq=False)
class SharesAndCoefficients:
    """(2 · samples + terms, k): a multinomial logit's shares, intercepts and slopes."""

    rows: Rows

    def __call__(self, parameters: Floats) -> Tangent:
        """A sample's shares are the mean of its rows' probabilities, so each row has a part."""
        rows, layout, k = self.rows, self.rows.cells.layout, parameters.shape[1]
        samples, probabilities = rows.samples.astype(np.intp), rows.prior_probabilities(parameters)
        shares, gradient = share_gradient(probabilities, samples, rows.covariates, rows.counts)
        coefficients = logit_coefficients(layout, parameters)
        gradient = np.hstack([gradient, np.kron(np.eye(len(coefficients)), np.eye(k) - 1 / k)])
        gradient = np.insert(gradient, [shares.size] * (sum(layout.levels) * k), 0, axis=0)

        direct = np.zeros((len(samples), len(shares) + len(coefficients), k))
        sizes = np.bincount(samples, rows.counts)[samples, None]
        direct[np.arange(len(samples)), samples] = (probabilities - shares[samples]) / sizes
        value = np.vstack([shares, coefficients])
        return Tangent(value, gradient, direct.reshape(len(samples), -1))


def logit_coefficients(layout: Layout, parameters: Floats) -> Floats:
    """(..., samples + terms, k): the logarithms of the weights, and the slopes.

    Each has lost its mean over the populations, of which the data say nothing.
    """
    weights, _, slopes = np.split(parameters, [layout.n_samples, layout.n_rows], axis=-2)
    coefficients = np.concatenate([np.log(weights), slopes], axis=-2)
    return coefficients - coefficients.mean(axis=-1, keepdims=True)


def share_gradient(
    probabilities: Floats, samples: Ints, covariates: Floats, counts: Floats
) -> tuple[Floats, Floats]:
    """Each sample's mean of the rows' (rows, k) label probabilities p, and its gradient.

    The means are (samples, k). The gradient is ((samples + terms) · k, samples · k), for the log
    weights and then the slopes. For a term z it is the mean of z (diag(p) − pp′).
    """
    n_samples, k = samples.max() + 1, probabilities.shape[1]
    shares = np.zeros((n_samples, k))
    gradient = np.zeros((n_samples + covariates.shape[1], k, n_samples, k))
    for s in range(n_samples):
        inside = samples == s
        p, parts = probabilities[inside], counts[inside] / counts[inside].sum()
        shares[s] = parts @ p
        places = [s, *range(n_samples, len(gradient))]
        for place, term in zip(places, [1, *covariates[inside].T], strict=True):
            gradient[place, :, s] = np.diag(parts * term @ p) - (p.T * parts * term) @ p
    return shares, gradient.reshape(-1, shares.size)
