"""The paper's six schemes of b blocks of a rows each, out of n (section 4.1).

    D1  b = ⌈n^⅔ ln n / 20⌉,  a = ⌊n / 2b⌋        V1  a = ⌊n^⅓⌋,      b = ⌊n / a⌋
    D2  b = ⌈n^⅓⌉,            a = ⌊n / 2b⌋        V2  a = ⌊n^⅔ / 2⌋,  b = ⌊n / a⌋
    D3  a = ⌊n / 10⌋,         b = ⌊n / 2a⌋        V3  a = ⌊n / 10⌋,   b = ⌊n / a⌋

A candidate partition is fitted to each block B_b, and the reference partition to other rows B_−b.
In a D scheme those are one more block, and all 2b are disjoint. In a V scheme they are all rows
outside B_b. Blocks hold individuals, so a cell's count can be split.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histmix_bayes.reading.dataset import HYPERGEOMETRIC_LIMIT, draw_counts

Counts = NDArray[np.integer[Any]]

SCHEMES = ("D1", "D2", "D3", "V1", "V2", "V3")
_LISTED_LIMIT = 10**7  # the largest block whose individuals are listed one by one


def scheme_sizes(scheme: str, n: int) -> tuple[int, int]:
    """A scheme's a and b for n individuals: the size of a block of rows, and their number."""
    if scheme not in SCHEMES:
        raise ValueError(f"scheme must be one of {', '.join(SCHEMES)}, not {scheme!r}.")
    n = int(n)
    size, n_blocks = _sizes(scheme, n) if n >= 2 else (0, 0)
    if size < 1:
        raise ValueError(f"Scheme {scheme} has empty blocks with only {n} rows.")
    return size, n_blocks


def split(counts: Counts, scheme: str, rng: np.random.Generator) -> Iterator[tuple[Counts, Counts]]:
    """Each B_b of a scheme with its B_−b, both as counts over the cells of `counts`."""
    counts = np.asarray(counts, dtype=np.int64)
    size, n_blocks = scheme_sizes(scheme, int(counts.sum()))
    if scheme.startswith("V"):
        return ((block, counts - block) for block in disjoint_blocks(counts, size, n_blocks, rng))
    blocks = disjoint_blocks(counts, size, 2 * n_blocks, rng)
    return zip(blocks, blocks, strict=True)


def disjoint_blocks(
    counts: Counts, size: int, n_blocks: int, rng: np.random.Generator
) -> Iterator[Counts]:
    """Random disjoint blocks of `size` individuals, each as counts over the cells of `counts`."""
    remaining = np.array(counts, dtype=np.int64)
    n = int(remaining.sum())
    if size * n_blocks > n:
        raise ValueError(f"{n_blocks} disjoint blocks of {size} do not fit in {n} rows.")
    if n >= HYPERGEOMETRIC_LIMIT and size > _LISTED_LIMIT:
        raise ValueError(
            f"Blocks of {size:,} are too large: from {HYPERGEOMETRIC_LIMIT:,} individuals on, "
            f"a block holds at most {_LISTED_LIMIT:,}. Choose a scheme with smaller blocks."
        )
    for _ in range(n_blocks):
        block = draw_counts(remaining, size, rng)
        remaining -= block
        yield block


def _sizes(scheme: str, n: int) -> tuple[int, int]:
    if scheme in ("D1", "D2"):
        n_blocks = (
            math.ceil(n ** (2 / 3) * math.log(n) / 20) if scheme == "D1" else _cube_root(n - 1) + 1
        )
        return n // (2 * n_blocks), n_blocks
    size = {"D3": n // 10, "V1": _cube_root(n), "V2": _cube_root(n * n) // 2, "V3": n // 10}[scheme]
    return size, n // max(2 * size if scheme == "D3" else size, 1)


def _cube_root(n: int) -> int:
    """Rounded down exactly: in floating point, 1000 ** (1 / 3) is below 10."""
    root = round(n ** (1 / 3))
    return root - (root**3 > n)
