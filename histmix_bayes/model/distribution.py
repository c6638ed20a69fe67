"""The likelihood of binned rows as a PyMC distribution, with the labels summed out."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import Discrete, SymbolicRandomVariable
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor.random.utils import normalize_size_param


class HistogramMixtureRV(SymbolicRandomVariable):
    name = "histogram_mixture"
    extended_signature = "[rng],[size],(k),(k,d,m),()->[rng],(d)"
    _print_name = ("HistogramMixture", "\\operatorname{HistogramMixture}")

    @classmethod
    def rv_op(
        cls, weights: Any, omega: Any, counts: Any, *, size: Any = None, rng: Any = None
    ) -> Any:
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        rows = size
        if rv_size_is_none(size):
            rows = pt.broadcast_arrays(weights[..., 0], counts)[0].shape
        rows = tuple(rows)
        next_rng, u = pt.random.uniform(
            size=(*rows, omega.shape[-2] + 1), rng=rng, return_next_rng=True
        )
        label = (u[..., :1] >= weights.cumsum(axis=-1)[..., :-1]).sum(axis=-1)
        below = omega.cumsum(axis=-1)[label]
        bins = (u[..., 1:, None] * below[..., -1:] >= below).sum(axis=-1).astype("int16")
        inputs = [rng, size, weights, omega, counts]
        return cls(inputs=inputs, outputs=[next_rng, bins])(*inputs)


class HistogramMixture(Discrete):
    """Rows of bin numbers from k populations whose columns are independent within each.

    A value has one bin number, from 0, for each column. A negative number is a missing value,
    and is integrated out. Random draws are complete.

    Parameters
    ----------
    weights : tensor_like, shape (k,) or (rows, k)
        The populations' shares, which may differ by row.
    omega : tensor_like, shape (k, columns, bins)
        Each population's histograms. Columns with fewer bins are padded with zeros.
    counts : tensor_like, shape () or (rows,)
        How many individuals each row stands for. It multiplies the row's log-probability.
    """

    rv_type = HistogramMixtureRV
    rv_op = HistogramMixtureRV.rv_op

    @classmethod
    def dist(cls, weights: Any, omega: Any, counts: Any = 1.0, **kwargs: Any) -> Any:
        weights, omega, counts = map(pt.as_tensor_variable, (weights, omega, counts))
        if weights.ndim < 1 or omega.ndim != 3:
            raise ValueError("weights must have shape (..., k), and omega (k, columns, bins).")
        return super().dist([weights, omega, counts], **kwargs)

    def support_point(rv: Any, size: Any, weights: Any, omega: Any, counts: Any) -> Any:
        return pt.full_like(rv, omega[0].argmax(axis=-1))

    def logp(value: Any, weights: Any, omega: Any, counts: Any) -> Any:
        n_columns, n_bins = omega.shape[1], omega.shape[2]
        # The floor keeps the gradient finite at padding and at empty bins.
        table = pt.log(pt.maximum(omega, np.finfo(float).tiny)).reshape((omega.shape[0], -1)).T
        slots = pt.clip(value, 0, n_bins - 1) + n_bins * pt.arange(n_columns)
        terms = table[slots] * (value >= 0)[..., None]
        log_density = pt.logsumexp(pt.log(weights) + terms.sum(axis=-2), axis=-1)
        return pt.switch((value < n_bins).all(axis=-1), counts * log_density, -np.inf)
