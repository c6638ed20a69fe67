"""Orders of the columns. A fit uses one that depends only on their values, not the input's."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Block, Coordinate, Partition
from histmix_bayes.kernels.layout import Floats, Ints


class Reordered(NamedTuple):
    """The same rows, with their coordinates in another order."""

    binned: Binned
    rows: Ints  # `state[rows]` is a state in the new order, and `state[rows.argsort()]` undoes that


def canonical_order(codes: Ints, counts: Ints | Floats) -> Ints:
    """An order of the columns of (rows, columns) bin numbers, by Σᵢ countᵢ bᵢⱼ (Σₗ bᵢₗ)².

    Here b is the bin number from 1, or 0 where missing. The sum is of integers, so it depends
    neither on the rows' order nor on their merging into counts.
    """
    weights = counts * (codes + 1).sum(axis=1).astype(float) ** 2
    return np.argsort([weights @ (column + 1) for column in codes.T], kind="stable")


def in_canonical_order(binned: Binned) -> Reordered:
    """The same rows, with the coordinates in `canonical_order`."""
    order = canonical_order(binned.cells.codes, binned.cells.counts)
    partition, rows = permuted(binned.partition, order, binned.layout.n_samples)
    user_prior = None if binned.user_prior is None else binned.user_prior[rows]
    codes = binned.codes[:, order]
    return Reordered(replace(binned, partition=partition, codes=codes, user_prior=user_prior), rows)


def in_order_of(partition: Partition, names: Sequence[Hashable]) -> tuple[Partition, Ints]:
    """As `permuted`, with the coordinates and each block's columns in the order of `names`."""
    place = {name: c for c, name in enumerate(names)}

    def order_of(coordinates: Sequence[Coordinate]) -> Ints:
        return np.argsort(
            [min(map(place.__getitem__, c.columns)) for c in coordinates], stable=True
        )

    def tidied(c: Coordinate) -> Coordinate:
        if not isinstance(c, Block):
            return c
        order = order_of(c.parts)
        return Block(tuple(c.parts[m] for m in order), c.combinations[:, order])

    partition = replace(partition, coordinates=tuple(map(tidied, partition.coordinates)))
    return permuted(partition, order_of(partition.coordinates), 1)


def permuted(partition: Partition, order: Ints, n_samples: int) -> tuple[Partition, Ints]:
    """The partition with its coordinates in this order, and the `rows` of `Reordered`."""
    old = [partition.histogram_of[c] for c in order]
    number = {h: new for new, h in enumerate(dict.fromkeys(old))}
    bounds = replace(partition.layout, n_samples=n_samples).row_bounds
    rows = np.concatenate([np.arange(n_samples), *(np.arange(*bounds[h : h + 2]) for h in number)])
    coordinates = tuple(partition.coordinates[c] for c in order)
    histogram_of = tuple(number[h] for h in old)
    return replace(partition, coordinates=coordinates, histogram_of=histogram_of), rows
