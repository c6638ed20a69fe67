"""The likelihood of binned rows as a PyMC distribution, with the labels summed out."""

from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from pymc.distributions.distribution import Discrete, SymbolicRandomVariable
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.pytensorf import extract_obs_data, normalize_rng_param
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, Variable
from pytensor.scalar import Cast
from pytensor.tensor.random.utils import normalize_size_param

from histmix_bayes.limits import MAX_BINS


class HistogramMixtureRV(SymbolicRandomVariable):
    """The PyTensor operation behind `HistogramMixture`."""

    name = "histogram_mixture"
    extended_signature = "[rng],[size],(k),(k,d,m),()->[rng],(d)"
    _print_name = ("HistogramMixture", "\\operatorname{HistogramMixture}")

    @classmethod
    def rv_op(
        cls,
        weights: Any,
        omega: Any,
        counts: Any,
        *,
        size: Any = None,
        rng: Any = None,
        dtype: str = "int32",
    ) -> Any:
        """Draws each row's label from `weights`, and then its bins from `omega`, by inversion."""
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
        bins = (u[..., 1:, None] * below[..., -1:] >= below).sum(axis=-1).astype(dtype)
        inputs = [rng, size, weights, omega, counts]
        return cls(inputs=inputs, outputs=[next_rng, bins])(*inputs)


class HistogramMixture(Discrete):
    """Rows of bin numbers from k populations whose columns are independent within each.

    A value has one bin number, from 0, for each column. A negative number or NaN is a missing
    value, and is integrated out. Random draws are complete. `bin_data` gives the bin numbers of a
    table, and histograms that start near the mode. A model's variable holds integers. `dist` holds
    floats, unless given a `dtype`, because `pm.logp` casts its value to the variable's type.

    Parameters
    ----------
    weights : tensor_like, shape (k,) or (rows, k)
        The populations' shares, which may differ by row.
    omega : tensor_like, shape (k, columns, bins)
        Each population's histograms. Columns with fewer bins are padded with zeros.
    counts : tensor_like, shape () or (rows,)
        How many individuals each row stands for. It multiplies the row's log-probability.

    Examples
    --------
    >>> import pymc as pm
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> binned, group = hb.bin_data(data, k=2), np.arange(500) % 4
    >>> with pm.Model():
    ...     theta = pm.Dirichlet("theta", np.ones((4, 2)))
    ...     omega = binned.add_histograms()
    ...     bins = hb.HistogramMixture("bins", theta[group], omega, observed=binned.codes)
    """

    rv_type = HistogramMixtureRV
    rv_op = HistogramMixtureRV.rv_op

    def __new__(cls, name: str, *args: Any, observed: Any = None, **kwargs: Any) -> Any:
        if isinstance(observed, SharedVariable | Constant):
            _bin_numbers(extract_obs_data(observed))
        elif observed is not None and not isinstance(observed, Variable):
            observed = _bin_numbers(observed)
        return super().__new__(cls, name, *args, observed=observed, **{"dtype": "int32"} | kwargs)

    @classmethod
    def dist(cls, weights: Any, omega: Any, counts: Any = 1.0, **kwargs: Any) -> Any:
        """The distribution outside a model. It refuses constants that are not probabilities."""
        weights, omega, counts = map(pt.as_tensor_variable, (weights, omega, counts))
        if weights.ndim < 1 or omega.ndim != 3:
            raise ValueError("weights must have shape (..., k), and omega (k, columns, bins).")
        if len({weights.type.shape[-1], omega.type.shape[0]} - {None}) > 1:
            raise ValueError(
                f"weights has {weights.type.shape[-1]} populations along its last axis, but "
                f"omega has {omega.type.shape[0]} along its first."
            )
        for name, given in (("weights", weights), ("omega", omega)):
            if isinstance(given, Constant) and not _are_probabilities(given.data):
                raise ValueError(f"{name} must be non-negative, and sum to 1 along the last axis.")
        if isinstance(counts, Constant) and not (counts.data >= 0).all():
            raise ValueError("counts must be zero or more.")
        return super().dist([weights, omega, counts], **{"dtype": "float64"} | kwargs)

    def support_point(rv: Any, size: Any, weights: Any, omega: Any, counts: Any) -> Any:
        """The likeliest bins of the likeliest population."""
        likeliest = weights.argmax(axis=-1)
        return pt.full_like(rv, omega.argmax(axis=-1)[likeliest])

    def logp(value: Any, weights: Any, omega: Any, counts: Any) -> Any:
        """counts · log Σⱼ weightsⱼ Π_c omega[j, c, value_c], over the columns that a row has."""
        from histmix_bayes.model.row_logp import RowLogp  # loads PyTensor's compiler

        codes = value  # PyMC's cast of observed data would hide fractions and NaN
        while codes.owner and isinstance(getattr(codes.owner.op, "scalar_op", None), Cast):
            codes = codes.owner.inputs[0]
        if codes.ndim == 2 and weights.ndim <= 2 and not codes.type.broadcastable[0]:
            logp = RowLogp()(codes, pt.atleast_2d(weights), omega)[0]
        else:
            rows = tuple(pt.broadcast_arrays(codes[..., 0], weights[..., 0])[0].shape)
            logp = RowLogp()(_flat(codes, rows), _flat(weights, rows), omega)[0].reshape(rows)
        return pt.switch(pt.eq(counts, 0), 0.0, counts * logp)


def _flat(values: Any, rows: tuple[Any, ...]) -> Any:
    return pt.broadcast_to(values, (*rows, values.shape[-1])).reshape((-1, values.shape[-1]))


def _are_probabilities(values: Any) -> bool:
    return bool((values >= 0).all() and np.allclose(values.sum(axis=-1), 1))


def _bin_numbers(observed: Any) -> Any:
    """PyMC would silently round measurements, and would try to impute missing values."""
    values = np.asarray(observed)
    if (missing := np.ma.getmaskarray(np.ma.asarray(observed)) | pd.isna(values)).any():
        values = np.where(missing, -1, values)
    if values.dtype.kind != "i":
        values = values.astype(float)
    fractional = values.dtype.kind == "f" and (values % 1 != 0).any()
    if fractional or values.max(initial=0) >= MAX_BINS:
        raise ValueError(
            "HistogramMixture observes bin numbers, from 0, not measurements. "
            "`bin_data(data, k).codes` gives them."
        )
    return values if values.dtype == np.int16 else np.maximum(values, -1).astype(np.int16)
