"""How the packed parameters are spread over the PyMC model's variables."""

import math
from collections.abc import Mapping

import numpy as np

from histmix_bayes.kernels.layout import Ints, Layout


def variable_entries(
    layout: Layout,
    k: int,
    weights: str = "theta",
    further: Mapping[str, tuple[int, ...]] | None = None,
) -> dict[str, Ints]:
    """For each free variable, the position of each of its entries in the flattened parameters.

    A Dirichlet cannot hold padding or repeats. So `omega` is itself free only for untied columns
    with equally many bins; otherwise `omega_L` holds the histograms that have L bins. The `further`
    variables, given by their shapes, follow the state.
    """
    entries = np.arange(layout.n_rows * k).reshape(-1, k)
    variables = {weights: entries[0] if layout.n_samples == 1 else entries[: layout.n_samples]}
    levels = np.array(layout.levels)
    plain = len(set(layout.levels)) == 1 and len(levels) == len(layout.histogram_of)
    for n_bins in np.unique(levels):
        rows = layout.first_rows[levels == n_bins, None] + np.arange(n_bins)
        variables["omega" if plain else f"omega_{n_bins}"] = entries[rows].transpose(2, 0, 1).copy()
    first = entries.size
    for name, shape in (further or {}).items():
        variables[name] = first + np.arange(math.prod(shape)).reshape(shape)
        first += variables[name].size
    return variables
