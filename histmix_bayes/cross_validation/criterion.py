"""The paper's criteria C_CV and C_CV1 (section 3.2), which estimate a partition's risk.

Write θ̃_I(B) for the estimated shares from the rows B on the partition I. Over the blocks of rows
B_b of a scheme, each with other rows B_−b,

    C_CV(I)  = mean of ‖θ̃_I(B_b) − θ̃_I₀(B_−b)‖²,
    C_CV1(I) = mean of ‖θ̃_I(B_b) − θ̃_I(B_−b)‖² / 2,

where each distance is the least over the orders of the populations. The reference partition I₀ is
coarse, and so has little bias. C_CV1 has I on both sides, and therefore sees only the variance.
"""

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

type ShareEstimator = Callable[[Cells, np.random.Generator], Floats]  # θ̃: (k,), NaN if it fails


def minimise_criterion(
    table: Table,
    candidates: Sequence[Partition],
    reference_partition: Partition | None,
    scheme: str,
    shares_of: ShareEstimator,
    rng: np.random.Generator,
    advance: Callable[[float], object],
) -> BinSelection:
    """The candidate with the least C_CV on a scheme's blocks, or C_CV1 with no reference."""
    size, n_blocks = scheme_sizes(scheme, table.n_individuals)
    partitions = (
        [*candidates] if reference_partition is None else [*candidates, reference_partition]
    )
    rows, counts = _common_cells(table, partitions)
    codes = [partition.encode(rows) for partition in partitions]
    # The blocks have a stream of their own, so that every estimator and criterion sees the same.
    splitting = np.random.default_rng(rng.integers(2**62))

    def on_block(p: int, row_block: Ints) -> Floats:
        occupied = np.flatnonzero(row_block)
        return shares_of(
            Cells.count(partitions[p].layout, codes[p][occupied], row_block[occupied]), rng
        )

    on_candidates = [partial(on_block, p) for p in range(len(partitions))]
    on_reference = None if reference_partition is None else on_candidates.pop()
    errors = squared_errors(
        split(counts, scheme, splitting), on_candidates, on_reference, lambda: advance(1 / n_blocks)
    )
    frame = criterion_table(candidates, errors)
    if frame["criterion"].isna().all():
        raise SpectralError(
            f"For every candidate, the estimate does not exist on most of scheme {scheme}'s blocks "
            f"of {size} rows. Choose a scheme with larger blocks, or another estimator."
        )
    best = int(np.nanargmin(frame["criterion"]))
    frame["chosen"] = np.arange(len(frame)) == best
    name = (
        "C_CV1"
        if reference_partition is None
        else f"C_CV, against {reference_partition.description},"
    )
    reason = (
        f"The criterion decided: {name} is least on scheme {scheme}'s {n_blocks} blocks of {size}."
    )
    return BinSelection(candidates[best], frame, "criterion", reason, scheme=scheme)


def squared_errors(
    row_blocks: Iterable[tuple[Any, Any]],
    candidates: Sequence[Callable[[Any], Floats]],
    reference_partition: Callable[[Any], Floats] | None,
    advance: Callable[[], object],
) -> Floats:
    """(blocks, candidates): the terms of C_CV, or with no reference partition those of C_CV1.

    `row_blocks` yields each B_b with its B_−b. Each of the functions gives θ̃ on its partition for
    such rows. Sorting both sides minimises the distance over the orders of the populations.
    """
    errors = []
    for row_block, other_rows in row_blocks:
        target = None if reference_partition is None else np.sort(reference_partition(other_rows))
        for shares_of in candidates:
            error = np.sort(shares_of(row_block)) - (
                np.sort(shares_of(other_rows)) if target is None else target
            )
            errors.append((error**2).sum() / (2 if target is None else 1))
        advance()
    return np.reshape(errors, (-1, len(candidates)))


def criterion_table(candidates: Sequence[Partition], errors: Floats) -> pd.DataFrame:
    """Each candidate's mean of (blocks, candidates) squared errors, NaN where an estimate failed.

    Failed blocks are counted and left out. A candidate that fails on most has no criterion.
    """
    terms = pd.DataFrame(errors, columns=[partition.description for partition in candidates])
    failed = terms.isna().sum()
    terms.loc[:, failed > len(terms) / 2] = np.nan
    sizes = [partition.size for partition in candidates]
    frame = pd.DataFrame({"bins": sizes, "criterion": terms.mean(), "se": terms.sem()})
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
