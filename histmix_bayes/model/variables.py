"""How a state's entries are spread over the model's variables."""

import math

import numpy as np

from histmix_bayes.kernels.layout import Floats, Ints, Layout
from histmix_bayes.model.extensions import Extension


def variable_entries(layout: Layout, k: int, extension: Extension | None = None) -> dict[str, Ints]:
    """For each free variable, the position of each of its entries in a flattened state.

    A Dirichlet cannot hold padding or repeats. So `omega` is itself free only for untied columns
    with equally many bins; otherwise `omega_L` holds the histograms that have L bins.
    """
    entries = np.arange(layout.n_rows * k).reshape(-1, k)
    name = "theta" if extension is None else extension.weights
    variables = {name: entries[0] if layout.n_samples == 1 else entries[: layout.n_samples]}
    levels = np.array(layout.levels)
    plain = len(set(layout.levels)) == 1 and len(levels) == len(layout.histogram_of)
    for n_bins in np.unique(levels):
        rows = layout.first_rows[levels == n_bins, None] + np.arange(n_bins)
        variables["omega" if plain else f"omega_{n_bins}"] = entries[rows].transpose(2, 0, 1).copy()
    if extension is not None:
        own = entries.size + np.arange(math.prod(extension.shape))
        variables[extension.variable] = own.reshape(extension.shape)
    return variables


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
