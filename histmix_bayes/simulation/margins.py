"""One column's distributions, in either of SciPy's interfaces: `stats.norm()`, `stats.Normal()`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from histmix_bayes.kernels.layout import Floats

_FEW_VALUES = 5  # a column with no more values than this keeps them, as it does in a fit
NEGLIGIBLE = 1e-9  # a probability that rounding could explain


def draw(distribution: Any, size: int, rng: np.random.Generator) -> Floats:
    """(size,) independent values."""
    if hasattr(distribution, "rvs"):
        return distribution.rvs(size=size, random_state=rng)
    return distribution.sample(size, rng=rng)


def bin_probabilities(distribution: Any, edges: Floats) -> Floats:
    """As in `numpy.histogram`, a bin holds its left edge, and the last one its right edge too."""
    below = distribution.cdf(edges)
    below[:-1] -= _point_mass(distribution, edges[:-1])
    return np.maximum(np.diff(below), 0)


def quantile_edges(distributions: Sequence[Any], weights: Floats, n_bins: int) -> Floats:
    """Edges of bins that are equally probable under a mixture, as far as its ties allow."""
    atoms = _atoms(distributions, max(n_bins, _FEW_VALUES))
    if atoms is not None:
        return np.r_[-np.inf, (atoms[1:] + atoms[:-1]) / 2, np.inf]
    targets = np.arange(1, n_bins) / n_bins
    # The mixture's quantile lies between those of its parts.
    quantiles = np.array([_quantile(each, targets) for each in distributions])
    low, high = quantiles.min(axis=0), quantiles.max(axis=0)
    for _ in range(60):
        middle = (low + high) / 2
        short = weights @ [each.cdf(middle) for each in distributions] < targets
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    # Step just past each quantile, so that a value with a point mass closes the lower bin.
    return np.r_[-np.inf, np.unique(np.nextafter(high, np.inf)), np.inf]


def _atoms(distributions: Sequence[Any], limit: int) -> Floats | None:
    """The values of a column that takes at most `limit` of them."""
    grid = np.linspace(NEGLIGIBLE, 1 - NEGLIGIBLE, 1000)
    values = np.unique([_quantile(each, grid) for each in distributions])
    return values if len(values) <= limit else None


def _quantile(distribution: Any, probabilities: Floats) -> Floats:
    inverse = distribution.ppf if hasattr(distribution, "ppf") else distribution.icdf
    return inverse(probabilities)


def _point_mass(distribution: Any, x: Floats) -> Floats:
    if not hasattr(distribution, "pmf"):
        return np.zeros(len(x))
    return np.where(np.isfinite(x), distribution.pmf(np.where(np.isfinite(x), x, 0)), 0)
