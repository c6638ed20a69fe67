"""Which population each row is from: probabilities, and draws of its label."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from histmix_bayes.binning.partition import Block, Partition
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import TINY, Floats, Ints
from histmix_bayes.kernels.likelihood import responsibilities
from histmix_bayes.kernels.patterns import rank_rows
from histmix_bayes.limits import MAX_TRACE_BYTES
from histmix_bayes.reading.frames import read_new_rows, row_index
from histmix_bayes.reading.table import Table

if TYPE_CHECKING:
    from histmix_bayes.results.fit import Fit, Kind

_CHUNK_ENTRIES = 2**20


def predict_proba(self: "Fit", data: Any, kind: "Kind | None" = None) -> pd.DataFrame:
    """Each row's probability of coming from each population, averaged over the posterior.

    Parameters
    ----------
    data : data frame or array_like, shape (rows, columns)
        The fitted rows or new ones. Columns are found by name. Missing values are integrated
        out, and a value beyond the fitted range falls in the outer bin.
    kind : {"corrected", "posterior", "sensitivity"}, optional
        Which summary's shares a row has before its columns are seen. By default, `summary()`'s.

    Returns
    -------
    pandas.DataFrame, shape (rows, k)
        On the index of `data`.
    """
    # The more individuals were fitted, the less one draw differs from the next.
    states = spaced_states(self, int(np.clip(2e6 / self.setup.n_individuals, 20, 400)), kind)
    table = read_new_rows(data, self.setup.categories)
    partition, states = _with_partial_blocks(self.setup.partition, states, table)
    members = np.empty((table.n_rows, len(self.populations)))
    for rows, cells, cell_of in _chunks(partition, table):
        total = sum(responsibilities(cells, state)[0] for state in states)
        members[rows] = np.divide(total, len(states))[cell_of]
    populations = pd.Index(self.populations, name="population")
    return pd.DataFrame(members, row_index(data), populations, copy=False)


def draw_labels(
    self: "Fit", data: Any, draws: int = 100, kind: "Kind | None" = None, random_seed: Any = None
) -> pd.DataFrame:
    """Draws of every row's population, for carrying its uncertainty into a later analysis.

    Parameters
    ----------
    data, kind
        As in `predict_proba`.
    draws : int
        How many. The labels in one draw share one posterior draw of the parameters.
    random_seed : int or numpy.random.Generator, optional

    Returns
    -------
    pandas.DataFrame, shape (rows, draws)
        The populations' names, on the index of `data`.
    """
    if not isinstance(draws, Integral) or draws < 1:
        raise ValueError(f"draws must be a whole number of at least 1, not {draws!r}.")
    table = read_new_rows(data, self.setup.categories)
    numbered = self.populations == tuple(range(len(self.populations)))
    names = np.array(self.populations, np.int8 if numbered else object)
    if table.n_rows * draws * names.itemsize > MAX_TRACE_BYTES:
        raise ValueError(
            f"{draws:,} draws of {table.n_rows:,} labels are past the limit of "
            f"{MAX_TRACE_BYTES / 2**30:g} GiB. Ask for fewer draws or rows."
        )
    rng, states = np.random.default_rng(random_seed), spaced_states(self, draws, kind)
    partition, states = _with_partial_blocks(self.setup.partition, states, table)
    labels = np.empty((draws, table.n_rows), names.dtype)
    for rows, cells, cell_of in _chunks(partition, table):
        for draw in range(draws):
            members = responsibilities(cells, states[draw % len(states)])[0]
            labels[draw, rows] = names[pick(members[cell_of], rng)]
    return pd.DataFrame(labels.T, row_index(data), pd.RangeIndex(draws, name="draw"), copy=False)


def spaced_states(fit: "Fit", most: int, kind: "Kind | None") -> Floats:
    """Evenly spaced exact draws, with their weights tilted to the mean of that kind's summary."""
    target = fit.shares(kind)
    states = fit.states()
    states = states.reshape(-1, *states.shape[2:])
    states = states[np.linspace(0, len(states) - 1, min(most, len(states))).astype(int)]
    theta = states[:, 0]
    for _ in range(200):  # iterative proportional fitting
        theta *= np.maximum(target, TINY) / theta.mean(axis=0)
        theta /= theta.sum(axis=1, keepdims=True)
    return states


def pick(members: Floats, rng: np.random.Generator) -> Ints:
    """A population for each row of (rows, k) probabilities."""
    return (rng.random((len(members), 1)) >= members.cumsum(axis=1)[:, :-1]).sum(axis=1)


def distinct_cells(partition: Partition, table: Table) -> tuple[Cells, Ints]:
    """The cells that these rows fall in, and the cell of each row."""
    codes, layout = partition.encode(table), partition.layout
    cell_of, example = rank_rows(list(codes.T), layout.column_levels.tolist())
    ones = np.ones(len(example))
    return Cells(layout, codes[example], ones, np.zeros(len(example), np.int16)), cell_of


def _with_partial_blocks(
    partition: Partition, states: Floats, table: Table
) -> tuple[Partition, Floats]:
    """Adds a bin for each partly observed combination in `table`: the sum of those that agree."""
    coordinates = list(partition.coordinates)
    for c, block in reversed(list(enumerate(coordinates))):
        if not isinstance(block, Block):
            continue
        unmatched = table.take(block.encode(table) < 0)
        new = np.unique(np.column_stack([m.encode(unmatched) for m in block.members]), axis=0)
        agree = ((new[:, None] == block.combinations) | (new[:, None] < 0)).all(axis=2)
        new, agree = new[agree.any(axis=1)], agree[agree.any(axis=1)]
        coordinates[c] = Block(block.members, np.vstack([block.combinations, new]))
        start = partition.layout.column_rows[c]
        before, own, after = np.split(states, [start, start + block.n_bins], axis=1)
        states = np.concatenate([before, own, agree @ own, after], axis=1)
    return replace(partition, coordinates=tuple(coordinates)), states


def _chunks(partition: Partition, table: Table) -> Iterator[tuple[slice, Cells, Ints]]:
    size = max(1024, _CHUNK_ENTRIES // len(table.columns))
    for start in range(0, table.n_rows, size):
        rows: Any = slice(start, start + size)
        yield rows, *distinct_cells(partition, table.take(rows))
