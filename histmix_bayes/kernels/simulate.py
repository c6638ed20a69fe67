"""Rows drawn from the model, with the gaps of real ones."""

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.lanes import kernel
from histmix_bayes.kernels.layout import Floats, Ints


def draw_labels(shares: Floats, rng: np.random.Generator) -> Ints:
    """A population for each row of (rows, k) probabilities."""
    return (rng.random((len(shares), 1)) >= shares.cumsum(axis=1)[:, :-1]).sum(axis=1)


def draw_codes(
    data: Cells, state: Floats, samples: Ints, labels: Ints, rng: np.random.Generator
) -> Ints:
    """(rows, columns) bin numbers. Each sample's patterns of gaps in `data` are used evenly."""
    layout, donors = data.layout, np.zeros(len(samples), np.intp)
    like = np.zeros((1, len(layout.histogram_of)), np.int16)
    if data.has_missing:
        order, sizes = np.lexsort([rng.random(len(samples)), samples]), np.bincount(samples)
        own = samples[order]
        part = (np.arange(len(own)) - (sizes.cumsum() - sizes)[own] + rng.random()) / sizes[own]
        position = (data.sizes.cumsum() - data.sizes)[own] + part * data.sizes[own]
        donors[order] = np.searchsorted(data.counts.cumsum()[:-1], position, side="right")
        like = np.ascontiguousarray(data.codes, np.int16)
    codes, below = np.empty((len(samples), like.shape[1]), np.int16), state.T.cumsum(axis=1)
    _draw(below, layout.column_rows, layout.column_levels, labels, like, donors, codes, rng)
    return codes


@kernel
def _draw(
    below: Floats,
    firsts: Ints,
    levels: Ints,
    labels: Ints,
    like: Ints,
    donors: Ints,
    codes: Ints,
    rng: np.random.Generator,
) -> None:
    """`below` is each population's running sum over all state rows."""
    for i in range(len(codes)):
        own = below[labels[i]]
        for c in range(len(firsts)):
            code = -1
            if like[donors[i], c] >= 0:
                code, u = 0, own[firsts[c] - 1] + rng.random()
                for row in range(firsts[c], firsts[c] + levels[c] - 1):
                    code += u >= own[row]
            codes[i, c] = code
