"""The paper's criteria C_CV and C_CV1 (section 3.2), minimised outright."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.binning.partition import Partition
from histmix_bayes.cross_validation.result import BinSelection
from histmix_bayes.cross_validation.schemes import scheme_sizes, split
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.patterns import rank_rows
from histmix_bayes.kernels.spectral import SpectralError
from histmix_bayes.reading.table import Table

type Weights = Callable[[Cells, np.random.Generator], Floats]


def minimise_criterion(
    table: Table,
    candidates: Sequence[Partition],
    reference: Partition | None,
    scheme: str,
    weights: Weights,
    rng: np.random.Generator,
    advance: Callable[[float], object],
) -> BinSelection:
    """By C_CV, or with no `reference` by C_CV1. `weights` is NaN where it has no estimate."""
    size, n_blocks = scheme_sizes(scheme, table.n_individuals)
    partitions = [*candidates] if reference is None else [*candidates, reference]
    rows, counts = _common_cells(table, partitions)
    codes = [partition.encode(rows) for partition in partitions]
    # The blocks have a stream of their own, so that every estimator and criterion sees the same.
    splitting = np.random.default_rng(rng.integers(2**62))

    def on_block(p: int, block: Ints) -> Floats:
        occupied = np.flatnonzero(block)
        return weights(Cells.count(partitions[p].layout, codes[p][occupied], block[occupied]), rng)

    own = [partial(on_block, p) for p in range(len(partitions))]
    base = None if reference is None else own.pop()
    errors = squared_errors(
        split(counts, scheme, splitting), own, base, lambda: advance(1 / n_blocks)
    )
    frame = criterion_table(candidates, errors)
    if frame["criterion"].isna().all():
        raise SpectralError(
            f"For every candidate, the estimate does not exist on most of scheme {scheme}'s blocks "
            f"of {size} rows. Choose a scheme with larger blocks, or another estimator."
        )
    best = int(np.nanargmin(frame["criterion"]))
    frame["chosen"] = np.arange(len(frame)) == best
    name = "C_CV1" if reference is None else f"C_CV, against {reference.description},"
    reason = (
        f"The criterion decided: {name} is least on scheme {scheme}'s {n_blocks} blocks of {size}."
    )
    return BinSelection(candidates[best], frame, "criterion", reason, scheme=scheme)


def squared_errors(
    blocks: Iterable[tuple[Any, Any]],
    candidates: Sequence[Callable[[Any], Floats]],
    reference: Callable[[Any], Floats] | None,
    advance: Callable[[], object],
) -> Floats:
    """(blocks, candidates): from the weights on a block to the reference's on the other rows.

    With no reference, each candidate is its own. Sorting both sides minimises over their orders.
    """
    errors = []
    for block, other in blocks:
        target = None if reference is None else np.sort(reference(other))
        for weights in candidates:
            gap = np.sort(weights(block)) - (np.sort(weights(other)) if target is None else target)
            errors.append((gap**2).sum() / (2 if target is None else 1))
        advance()
    return np.reshape(errors, (-1, len(candidates)))


def criterion_table(candidates: Sequence[Partition], errors: Floats) -> pd.DataFrame:
    """Each candidate's mean of (blocks, candidates) squared errors, NaN where an estimate failed.

    Failed blocks are counted and left out. A candidate that fails on most has no criterion.
    """
    blocks = pd.DataFrame(errors, columns=[partition.description for partition in candidates])
    failed = blocks.isna().sum()
    blocks.loc[:, failed > len(blocks) / 2] = np.nan
    sizes = [partition.size for partition in candidates]
    frame = pd.DataFrame({"bins": sizes, "criterion": blocks.mean(), "se": blocks.sem()})
    return (frame.assign(failed=failed) if failed.any() else frame).rename_axis("candidate")


def _common_cells(table: Table, partitions: Sequence[Partition]) -> tuple[Table, Ints]:
    """One row and the count of each cell of the partitions' common refinement, in sorted order."""
    cell: Ints = np.zeros(table.n_rows, np.int64)
    example: Ints = np.zeros(1, np.int64)
    for partition in partitions:
        sizes = [len(example), *partition.layout.column_levels]
        cell, example = rank_rows([cell, *partition.encode(table).T], sizes)
    counts = np.bincount(cell, table.counts).astype(np.int64)
    return table.take(example[counts > 0]), counts[counts > 0]
