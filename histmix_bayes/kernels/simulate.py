"""Rows drawn from the model, with the missing values of real ones."""

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.compiler import kernel
from histmix_bayes.kernels.layout import Floats, Ints, Layout

_STRIPE = 32  # columns that are written together, and fill a line of the cache


def draw_labels(shares: Floats, rng: np.random.Generator) -> Ints:
    """A population for each row of (rows, k) probabilities."""
    labels, left = np.zeros(len(shares), np.intp), rng.random(len(shares))
    for share in shares.T[:-1]:
        left -= share
        labels += left >= 0
    return labels


def draw_codes(
    data: Cells, state: Floats, samples: Ints, labels: Ints, rng: np.random.Generator
) -> Ints:
    """(rows, columns) bin numbers. The rows have these `samples` and `labels`.

    Each copies the missing values of a row of its sample in `data`, by systematic sampling.
    """
    layout, donors = data.layout, np.zeros(len(samples), np.intp)
    like = np.zeros((1, len(layout.histogram_of)), np.int16)
    if data.has_missing:
        order, sizes = np.lexsort([rng.random(len(samples)), samples]), np.bincount(samples)
        sample = samples[order]
        rank = np.arange(len(sample)) - (sizes.cumsum() - sizes)[sample]
        part = (rank + rng.random()) / sizes[sample]
        position = (data.sizes.cumsum() - data.sizes)[sample] + part * data.sizes[sample]
        donors[order] = np.searchsorted(data.counts.cumsum()[:-1], position, side="right")
        like = np.ascontiguousarray(data.codes, np.int16)
    codes, below = np.empty((len(samples), like.shape[1]), np.int16), state.T.cumsum(axis=1)
    _draw(below, layout.column_rows, layout.column_levels, labels, like, donors, codes, rng)
    return codes


def stratified_codes(layout: Layout, state: Floats, each: int, rng: np.random.Generator) -> Ints:
    """(k · each, columns): a Latin hypercube of bin numbers for every population in turn."""
    codes = np.empty((state.shape[1] * each, len(layout.column_rows)), np.int16)
    scratch = np.empty((_STRIPE, each), np.int16)
    _stratify(state.T.copy(), layout.column_rows, layout.column_levels, scratch, codes, rng)
    return codes


@kernel
def _stratify(
    chances: Floats,
    firsts: Ints,
    levels: Ints,
    scratch: Ints,
    codes: Ints,
    rng: np.random.Generator,
) -> None:
    each = scratch.shape[1]
    for j in range(len(chances)):
        for start in range(0, len(firsts), _STRIPE):
            n_columns = _STRIPE if start + _STRIPE < len(firsts) else len(firsts) - start
            for s in range(n_columns):
                histogram, last = chances[j, firsts[start + s] :], levels[start + s] - 1
                code, end = 0, rng.random() + each * histogram[0]
                for i in range(each):
                    while i + 1 > end and code < last:
                        code += 1
                        end += each * histogram[code]
                    place = int(rng.random() * (i + 1))  # shuffled as it is filled
                    scratch[s, i] = scratch[s, place]
                    scratch[s, place] = code
            for i in range(each):
                for s in range(n_columns):
                    codes[j * each + i, start + s] = scratch[s, i]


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
        cumulative = below[labels[i]]
        for c in range(len(firsts)):
            code = -1
            if like[donors[i], c] >= 0:
                code, u = 0, cumulative[firsts[c] - 1] + rng.random()
                for row in range(firsts[c], firsts[c] + levels[c] - 1):
                    code += u >= cumulative[row]
            codes[i, c] = code
