"""The forward likelihood of a hidden Markov model, with its gradient, as one PyTensor operation."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba import njit
from pytensor.gradient import DisconnectedType, grad_undefined
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key

from histmix_bayes.kernels import forward
from histmix_bayes.kernels.compiler import cached, lanes_for
from histmix_bayes.kernels.forward import Trellis, filter_forward, log_likelihood, smooth_backward
from histmix_bayes.kernels.layout import TINY, Floats, Ints


@cached
@njit(error_model="numpy")
def _forward_backward(
    lanes: tuple[int, ...], emissions: Floats, matrices: Floats, nodes: Ints, ends: Floats
) -> tuple[Floats, Floats, Floats]:
    (n_cells, k), width = emissions.shape, len(lanes)
    by_cell, by_row = np.zeros((2, n_cells, width)), np.zeros((3, len(matrices), width))
    by_node, nodes = np.zeros((2, len(ends), width)), nodes.astype(np.uint32)
    by_cell[0, :, :k], by_row[0, :, :k] = emissions, matrices
    for first in range(0, len(matrices), k):
        by_row[1, first : first + k, :k] = matrices[first : first + k].T
    trellis = Trellis(
        lanes,
        k,
        nodes[0],
        nodes[1],
        nodes[2],
        ends.copy(),
        by_cell[0],
        by_cell[1],
        by_row[0],
        by_row[1],
        by_row[2],
        by_node[0],
        by_node[1],
        np.ones(len(ends)),
        np.ones(len(ends)),
        np.zeros(len(ends)),
        np.zeros((2, width)),
    )
    filter_forward(trellis)
    smooth_backward(trellis)
    for_matrices = np.empty(matrices.shape)
    for first in range(0, len(matrices), k):
        for_matrices[first : first + k] = by_row[2, first : first + k, :k].T
    for_emissions = by_cell[1, :, :k] / (emissions + TINY)
    return np.array(log_likelihood(trellis)), for_emissions, for_matrices


class ForwardLogp(Op):
    """The log-likelihood, and its gradients for the first two inputs.

    The inputs are those of a `Trellis`: (cells, k) emissions; (matrices · k, k) matrices; the
    nodes' parents, matrix rows and cells as a (3, nodes) array; and the (nodes,) ends.
    """

    __props__ = ("k",)

    def __init__(self, k: int) -> None:
        self.k = k

    def make_node(self, *inputs: Any) -> Any:
        """The operation on these inputs."""
        tensors = [pt.as_tensor_variable(each) for each in inputs]
        return Apply(self, tensors, [pt.dscalar(), pt.dmatrix(), pt.dmatrix()])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        """Computes the outputs, outside a compiled graph."""
        for output, value in zip(
            outputs, _forward_backward(lanes_for(self.k), *inputs), strict=True
        ):
            output[0] = value

    def infer_shape(self, *graph_node_and_shapes: Any) -> Any:
        """The gradients have their inputs' shapes."""
        return [(), *graph_node_and_shapes[-1][:2]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        """The gradients, which came with the value."""
        if not all(isinstance(each.type, DisconnectedType) for each in cotangents[1:]):
            raise NotImplementedError("The forward likelihood has no second derivatives.")
        undefined = [grad_undefined(self, place, inputs[place]) for place in (2, 3)]
        return [cotangents[0] * outputs[1], cotangents[0] * outputs[2], *undefined]


@register_funcify_default_op_cache_key(ForwardLogp)
def _funcify(op: ForwardLogp, node: Any, **kwargs: Any) -> Any:
    lanes = lanes_for(op.k)

    @njit
    def function(emissions: Floats, matrices: Floats, nodes: Ints, ends: Floats) -> Any:
        return _forward_backward(lanes, emissions, matrices, nodes, ends)

    # PyTensor's cache cannot see that these files have changed, so its key has their hash.
    sources = b"".join(Path(file).read_bytes() for file in (__file__, forward.__file__))
    return function, int(hashlib.sha256(sources).hexdigest(), 16)
