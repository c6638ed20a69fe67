"""Converts between (rows, k) parameters and the values of PyMC's variables."""

import math

import numpy as np

from histmix_bayes.kernels.layout import Floats, Ints


def to_variables(entries: dict[str, Ints], states: Floats) -> dict[str, Floats]:
    """The variables' values at (..., rows, k) states."""
    flat = states.reshape(*states.shape[:-2], -1)
    return {name: np.take(flat, positions, axis=-1) for name, positions in entries.items()}


def to_states(entries: dict[str, Ints], values: dict[str, Floats]) -> Floats:
    """The (..., rows, k) states of the variables' values."""
    theta = np.asarray(values[weights := next(iter(entries))])
    leading = theta.shape[: theta.ndim - entries[weights].ndim]
    size, k = sum(positions.size for positions in entries.values()), theta.shape[-1]
    flat = np.empty((*leading, k * math.ceil(size / k)))
    for name, positions in entries.items():
        flat[..., positions] = values[name]
    flat[..., size:] = flat[..., size - 1 : size]  # a scalar fills its row
    return flat.reshape(*leading, flat.shape[-1] // k, k)
