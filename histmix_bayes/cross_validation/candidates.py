"""The candidate partitions I that a selection compares."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from histmix_bayes.binning.cutting import cut, cut_many
from histmix_bayes.binning.partition import Intervals, Partition
from histmix_bayes.fisher.identification import is_identified, require_identified
from histmix_bayes.limits import MAX_BINS, MAX_CANDIDATES
from histmix_bayes.reading.table import Table


def reference_size(k: int) -> int:
    """The paper's M₀: the smallest power of two that is at least k + 2."""
    return 1 << int(k + 1).bit_length()


def cut_candidates(table: Table, candidates: Any, tied: Any, blocks: Any) -> list[Partition]:
    """The distinct partitions among the candidates, each with a different description."""
    listed = isinstance(candidates, Iterable) and not isinstance(candidates, str | Mapping)
    if isinstance(candidates, str) and candidates == "regular":  # the paper's P ≤ ⌊1.5 ln n⌋
        most = max(2, min(1.5 * math.log(table.n_individuals), math.log2(MAX_BINS)))
        partitions = regular(table, [2**power for power in range(1, int(most) + 1)], tied, blocks)
    elif listed and (candidates := list(islice(candidates, MAX_CANDIDATES + 1))):
        if len(candidates) > MAX_CANDIDATES:
            raise ValueError(f"There are more candidates than the limit of {MAX_CANDIDATES}.")
        partitions = cut_many(table, candidates, tied, blocks)
    else:
        raise ValueError(
            "candidates must be 'regular' or a list, each item of which could be given as `bins`, "
            f"not {candidates!r}."
        )
    distinct: dict[Any, tuple[int, Partition]] = {}
    for i, p in enumerate(partitions):
        distinct.setdefault((p.layout, *(edges.tobytes() for edges in p.edges.values())), (i, p))
    uses = Counter(p.description for _, p in distinct.values())
    return [
        replace(p, description=f"{p.description} (candidate {i})") if uses[p.description] > 1 else p
        for i, p in distinct.values()
    ]


def regular(table: Table, sizes: Sequence[int], tied: Any, blocks: Any) -> list[Partition]:
    """For each size, bins of equal width over each column's range, pooled over tied columns.

    With sizes 2^P these are the paper's regular dyadic partitions. Categories, columns with few
    values and blocks have no widths, and keep the default bins.
    """
    ranges = {
        c.name: (c.edges[0], c.edges[-1])
        for c in cut(table, 2, tied, blocks).coordinates
        if isinstance(c, Intervals) and not c.discrete
    }
    edges = [{name: np.linspace(*ends, m + 1) for name, ends in ranges.items()} for m in sizes]
    return [
        replace(partition, description=f"{m} regular bins") if ranges else partition
        for m, partition in zip(sizes, cut_many(table, edges, tied, blocks), strict=True)
    ]


def usable(candidates: Sequence[Partition], k: int) -> list[Partition]:
    """The candidates that can identify k populations."""
    identified = [p for p in candidates if is_identified(p.layout, k)]
    if not identified:
        require_identified(candidates[-1].layout, k)
    return identified
