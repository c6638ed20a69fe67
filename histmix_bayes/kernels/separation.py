"""How well the populations can be told apart."""

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.likelihood import responsibilities


def separation(cells: Cells, state: Floats) -> Floats:
    """For each population, the part of its label's variance that the columns explain, 0 to 1."""
    cells = cells.thinned(20_000, np.random.default_rng(0))
    members, _ = responsibilities(cells, state)
    weights = cells.counts / max(cells.n, 1)
    share = weights @ members
    return weights @ (members - share) ** 2 / np.maximum(share * (1 - share), 1e-12)
