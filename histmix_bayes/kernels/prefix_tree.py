"""Sequences of binned rows as a tree, in which sequences that begin alike share their first nodes.

The forward recursion at a time depends only on the rows up to that time. So it is done once for a
shared prefix, and identical sequences become one leaf with a count. One long series is a tree with
a single branch.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.compiler import kernel
from histmix_bayes.kernels.layout import Floats, Ints, Layout
from histmix_bayes.kernels.patterns import rank_rows


@dataclass(frozen=True, eq=False)
class PrefixTree:
    """Node 0 is the root. Every other node is one time step, and comes after its parent.

    A time that a sequence skips, or that precedes its first row, is a node with no values.
    """

    cells: Cells  # the distinct rows, whose `samples` are their known label plus one, or 0
    parents: Ints  # (nodes,)
    steps: Ints  # (nodes,): the time, counted in steps from 0
    cell_of: Ints  # (nodes,)
    node_of: Ints  # (rows,)
    sequence_of: Ints  # (rows,), numbered from 0
    leaves: Ints  # (sequences,): each one's last node
    counts: Floats  # (sequences,): the individuals that each stands for

    @classmethod
    def of(
        cls,
        layout: Layout,
        codes: Ints,
        sequences: Ints,
        steps: Ints,
        counts: Ints | Floats,
        labels: Ints | None = None,
        merged: bool = True,
    ) -> "PrefixTree":
        """From (rows, columns) bin numbers, and each row's sequence, step, count and label.

        The rows may be in any order, which changes nothing. Unless `merged`, each row has a node
        of its own, as is needed to give it a label of its own.
        """
        known = np.append(-1, np.full(len(codes), -1) if labels is None else labels)
        codes = np.vstack([np.full_like(codes[:1], -1), codes])  # so cell 0 is an empty row
        cell_of_row, example = rank_rows(
            [known, *codes.T], [known.max() + 1, *layout.column_levels]
        )
        totals = np.bincount(cell_of_row[1:], counts, len(example))
        cells = Cells(layout, codes[example], totals, known[example] + 1)

        _, first_rows, sequence_of = np.unique(sequences, return_index=True, return_inverse=True)
        firsts, lasts = steps[first_rows].astype(np.int64), steps[first_rows].astype(np.int64)
        np.minimum.at(firsts, sequence_of, steps)
        np.maximum.at(lasts, sequence_of, steps)
        # The cells of every sequence, from its first step to its last, end to end.
        bounds = np.append(0, np.cumsum(lasts - firsts + 1))
        places = (bounds[:-1] - firsts)[sequence_of] + steps
        visits = np.zeros(bounds[-1], np.int32)
        visits[places] = cell_of_row[1:]

        order = np.arange(len(firsts))
        if merged:  # sequences with a common prefix must be neighbours
            text, ends = visits.astype(">i4").tobytes(), (4 * bounds).tolist()
            keys = [(t, text[ends[s] : ends[s + 1]]) for s, t in enumerate(firsts.tolist())]
            order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
        nodes = np.zeros((3, 1 + firsts.max() + len(visits)), np.int32)
        node_of_visit = np.empty_like(visits)
        n_nodes = _grow(visits, bounds, firsts, order, merged, nodes, node_of_visit)
        parents, node_steps, cell_of = nodes[:, :n_nodes].astype(np.uint32)
        return cls(
            cells,
            parents,
            node_steps,
            cell_of,
            node_of_visit[places],
            sequence_of,
            node_of_visit[bounds[1:] - 1],
            np.asarray(counts, float)[first_rows],
        )

    @cached_property
    def has_value(self) -> np.ndarray:
        """(cells,): whether the cell has any value. Only such rows count in the shares."""
        return np.asarray((self.cells.codes >= 0).any(axis=1))

    @cached_property
    def row_counts(self) -> Floats:
        """(rows,): the individuals that each row adds to the shares."""
        return self.counts[self.sequence_of] * self.has_value[self.cell_of[self.node_of]]

    @cached_property
    def sizes(self) -> Floats:
        """(steps,): the individuals that are observed at each time."""
        return np.bincount(self.steps[self.node_of], self.row_counts)

    def with_counts(self, counts: Floats) -> "PrefixTree":
        """The same tree with other (sequences,) counts, as in a fold or a resample."""
        cell_of_row = self.cell_of[self.node_of]
        totals = np.bincount(cell_of_row, counts[self.sequence_of], len(self.cells.counts))
        return replace(self, cells=replace(self.cells, counts=totals), counts=counts)


@kernel
def _grow(
    visits: Ints,
    bounds: Ints,
    firsts: Ints,
    order: Ints,
    merged: bool,
    nodes: Ints,
    node_of_visit: Ints,
) -> int:
    """Fills the nodes' parents, steps and cells, which are the rows of `nodes`, and counts them."""
    n_nodes = 1
    for s in order:  # node t + 1 is step t of the sequences that start later
        while n_nodes <= firsts[s]:
            nodes[0, n_nodes] = nodes[1, n_nodes] = n_nodes - 1
            n_nodes += 1
    previous = -1
    for s in order:
        parent, shared = firsts[s], merged and previous >= 0 and firsts[previous] == firsts[s]
        for t in range(bounds[s + 1] - bounds[s]):
            visit, other = bounds[s] + t, bounds[previous] + t
            shared = shared and other < bounds[previous + 1] and visits[other] == visits[visit]
            if shared:
                parent = node_of_visit[other]
            else:
                nodes[0, n_nodes] = parent
                nodes[1, n_nodes] = firsts[s] + t
                nodes[2, n_nodes] = visits[visit]
                parent = n_nodes
                n_nodes += 1
            node_of_visit[visit] = parent
        previous = s
    return n_nodes
