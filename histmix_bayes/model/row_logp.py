"""Each row's log-probability and its gradient, as two PyTensor operations.

PyTensor compiles a graph node by node. Written with built-in operations this likelihood has dozens
of nodes, and takes five times as long to compile.
"""

import hashlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba import njit
from pytensor.gradient import DisconnectedType, grad_undefined
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key

from histmix_bayes.kernels.compiler import cached
from histmix_bayes.kernels.layout import Floats, Ints

_SUM_TOLERANCE = 1e-5
_LEAST_PRODUCT = 1e-200  # below this a row is done again in logarithms


@cached
@njit(error_model="numpy")
def _forward(codes: Ints, weights: Floats, omega: Floats) -> tuple[Floats, Floats]:
    (n, d), (k, _, n_bins) = codes.shape, omega.shape
    if d != omega.shape[1] or weights.shape[1] != k or (len(weights) != 1 and len(weights) != n):
        raise ValueError(
            "HistogramMixture needs values (rows, columns), weights (k,) or (rows, k), and omega "
            "(k, columns, bins), but their shapes disagree."
        )
    for code in codes.flat:
        if code > np.floor(code):
            raise ValueError("HistogramMixture observes bin numbers, from 0, not measurements.")
    table, valid = np.empty((k, d, n_bins + 2)), True
    for j in range(k):
        for c in range(d):
            table[j, c, 0], table[j, c, n_bins + 1], total = 1.0, 0.0, 0.0
            for m in range(n_bins):
                table[j, c, m + 1] = omega[j, c, m]
                total += omega[j, c, m]
                valid &= omega[j, c, m] >= 0.0
            valid &= abs(total - 1.0) < _SUM_TOLERANCE

    logp, ratios = np.empty(n), np.empty((n, k))
    for i in range(n):
        source, possible, total, density, peak = min(i, len(weights) - 1), valid, 0.0, 0.0, 0.0
        for j in range(k):
            product = 1.0
            for c in range(d):
                product *= table[j, c, _slot(codes[i, c], n_bins)]
            ratios[i, j] = product
            density += weights[source, j] * product
            total += weights[source, j]
            possible &= weights[source, j] >= 0.0
        if density < _LEAST_PRODUCT:
            peak, density = -math.inf, 0.0
            for j in range(k):
                ratios[i, j] = 0.0
                for c in range(d):
                    ratios[i, j] += np.log(table[j, c, _slot(codes[i, c], n_bins)])
                if weights[source, j] > 0.0 and ratios[i, j] > peak:
                    peak = ratios[i, j]
            for j in range(k):  # only a population of weight zero can exceed the peak
                ratios[i, j] = math.exp(min(ratios[i, j] - peak, 600.0))
                density += weights[source, j] * ratios[i, j]
        possible &= abs(total - 1.0) < _SUM_TOLERANCE and peak > -math.inf
        logp[i] = peak + np.log(density) if possible else -math.inf
        for j in range(k):
            ratios[i, j] = ratios[i, j] / density if possible else 0.0
    return logp, ratios


@cached
@njit(error_model="numpy")
def _backward(
    codes: Ints, weights: Floats, omega: Floats, ratios: Floats, pull: Floats
) -> tuple[Floats, Floats]:
    k, d, n_bins = omega.shape
    by_weight, by_slot = np.zeros(weights.shape), np.zeros((k, d, n_bins + 2))
    for i in range(len(codes)):
        source = min(i, len(weights) - 1)
        for j in range(k):
            slope = pull[i] * ratios[i, j]
            by_weight[source, j] += slope
            slope *= weights[source, j]
            for c in range(d):
                by_slot[j, c, _slot(codes[i, c], n_bins)] += slope
    by_bin = np.zeros(omega.shape)  # an entry of zero is padding, which nothing moves
    for j in range(k):
        for c in range(d):
            for m in range(n_bins):
                if omega[j, c, m] > 0.0:
                    by_bin[j, c, m] = by_slot[j, c, m + 1] / omega[j, c, m]
    return by_weight, by_bin


@njit
def _slot(code: float, n_bins: int) -> Any:
    """0 for a missing value, then the bins, then one for any number beyond them."""
    return np.uint64(min(code, n_bins) + 1 if code >= 0 else 0)


class _CompiledOp(Op):
    __props__ = ()
    function: Callable[..., tuple[Floats, Floats]]

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        outputs[0][0], outputs[1][0] = self.function(*inputs)


class RowLogp(_CompiledOp):
    """The mixture's log-probability at codes (n, d), weights (1 or n, k) and omega (k, d, m).

    It gives the log-probabilities (n,), and each population's density over the mixture's (n, k).
    Parameters that are not probabilities give minus infinity.
    """

    function = staticmethod(_forward)
    gufunc_signature = "(n,d),(w,k),(k,d,m)->(n),(n,k)"

    def make_node(self, codes: Any, weights: Any, omega: Any) -> Any:
        """Applies the operation, with the parameters in double precision."""
        n = codes.type.shape[0]
        inputs = [codes, weights.astype("float64"), omega.astype("float64")]
        return Apply(self, inputs, [pt.dvector(shape=(n,)), pt.dmatrix(shape=(n, None))])

    def infer_shape(self, *graph_node_and_shapes: Any) -> Any:
        """The outputs' shapes, (n,) and (n, k)."""
        codes, _, omega = graph_node_and_shapes[-1]
        return [(codes[0],), (codes[0], omega[0])]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        """The gradient for the weights and omega. The codes have none."""
        if not isinstance(cotangents[1].type, DisconnectedType):
            raise NotImplementedError("HistogramMixture has no second derivatives.")
        gradients = RowLogpGradient()(*inputs, outputs[1], cotangents[0])
        return [grad_undefined(self, 0, inputs[0]), *gradients]


class RowLogpGradient(_CompiledOp):
    """The gradient for the weights and omega of Σ pull · logp."""

    function = staticmethod(_backward)
    gufunc_signature = "(n,d),(w,k),(k,d,m),(n,k),(n)->(w,k),(k,d,m)"

    def make_node(self, *inputs: Any) -> Any:
        """Applies the operation to `RowLogp`'s inputs, its ratios (n, k), and `pull` (n,)."""
        return Apply(self, inputs, [inputs[1].type(), inputs[2].type()])

    def infer_shape(self, *graph_node_and_shapes: Any) -> Any:
        """The outputs' shapes, which are those of the weights and omega."""
        return graph_node_and_shapes[-1][1:3]


@register_funcify_default_op_cache_key(_CompiledOp)
def _funcify(op: _CompiledOp, node: Any, **kwargs: Any) -> Any:
    # PyTensor's cache cannot see that this file has changed, so its key is given the text's hash.
    return op.function, int(hashlib.sha256(Path(__file__).read_bytes()).hexdigest(), 16)
