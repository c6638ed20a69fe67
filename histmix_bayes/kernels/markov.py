"""The likelihood of a hidden Markov model of binned rows, and what follows from its recursions.

Its parameters are a Markov state, (rows, k), as in `forward.py`: the initial distribution, the rows
of one transition matrix or of one for each step, and then the histograms.

A label in the tree fixes its row's state. Labels that are instead `known` counts of the tree's
cells multiply the likelihood by p(row | label), so they bear on the histograms alone.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from histmix_bayes.kernels.compiler import lanes_for
from histmix_bayes.kernels.constants import TRANSITION_CONCENTRATION
from histmix_bayes.kernels.em import Mode, accelerated_em
from histmix_bayes.kernels.forward import MarkovWork, Trellis, draw_paths, expect_counts, viterbi
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.prefix_tree import PrefixTree
from histmix_bayes.kernels.smooth import information_of

_CHUNK = 128  # steps whose marginal distributions are computed together


class MarkovLikelihood:
    """For k labels and `n_matrices` transition matrices. Its arrays serve one thread."""

    def __init__(self, tree: PrefixTree, k: int, n_matrices: int = 1) -> None:
        self.tree, self.k, self.n_matrices = tree, k, n_matrices
        self.layout = replace(tree.cells.layout, n_samples=1 + n_matrices * k)
        cells, simplex = replace(tree.cells, layout=self.layout), self.layout.simplexes(k).ravel()
        self.known = np.vstack([np.zeros((n_matrices * k, k)), tree.cells.known_counts(k)])
        self.trellis = _new_trellis(tree, k, n_matrices)
        self.work = MarkovWork(
            simplex,
            np.zeros(simplex.max() + 1),
            self.trellis,
            cells.uses[0].astype(np.uint32),
            cells.uses[1].astype(np.uint32),
            np.zeros((self.layout.n_rows, len(self.trellis.lanes))),
            np.zeros(len(cells.counts)),
            cells.counts.astype(float),
        )

    @property
    def cost(self) -> float:
        """Rough nanoseconds for one pass forward and back."""
        width = len(self.trellis.lanes) / 4
        by_node = (10 + 2 * self.k * width) * len(self.tree.parents)
        return by_node + 2 * width * len(self.work.factors) + 15 * len(self.work.simplex)

    def on(self, tree: PrefixTree) -> "MarkovLikelihood":
        """The same model of other rows, or a copy for another thread."""
        return MarkovLikelihood(tree, self.k, self.n_matrices)

    def prior(self, concentrations: Floats) -> Floats:
        """The concentrations of a Markov state, from those of a mixture's state."""
        rows = np.full((self.n_matrices * self.k, self.k), TRANSITION_CONCENTRATION)
        return np.vstack([concentrations[:1], rows, concentrations[1:]])

    def em(
        self, start: Floats, prior: Floats | float, tolerance: float = 1e-3, max_cycles: int = 100
    ) -> Mode:
        """Baum and Welch's EM, accelerated. The arguments are as in `run_em`."""
        fixed = self.known + prior
        return accelerated_em(self.work, self.layout.normalise(start), fixed, tolerance, max_cycles)

    def expect(self, state: Floats) -> tuple[float, Floats]:
        """The log-likelihood, and the expected counts, laid out as `state`."""
        counts, labelled = self.known.flatten(), self.known > 0
        value = expect_counts(self.work, state.ravel(), counts, counts)
        return value + self.known[labelled] @ np.log(state[labelled]), counts.reshape(state.shape)

    def information(self, state: Floats) -> Floats:
        """The observed information about the logarithms of the flattened `state`."""
        return information_of(
            lambda moved, free: (*self.expect(moved), free), self.layout, state, np.empty(0)
        )

    def smoothed(self, state: Floats) -> Floats:
        """(rows, k): the probability of each row's label, given its whole sequence.

        Rows that share a node get their mean, so it is exact only in a tree that is not merged.
        """
        self.expect(state)
        joint = (self.trellis.alpha * self.trellis.beta)[self.tree.node_of, : self.k]
        return np.asarray(joint / joint.sum(axis=1, keepdims=True))

    def log_densities(self) -> Floats:
        """(nodes,): log p(row | the earlier rows of its sequence), at the last pass's state."""
        masses, scales = self.trellis.masses, self.trellis.scales
        ratios = masses / (scales * masses.take(self.tree.parents))
        return np.log(ratios) + self.work.log_scales.take(self.tree.cell_of)

    def draw_labels(self, state: Floats, rng: np.random.Generator) -> Floats:
        """Draws the paths. Returns the (nodes, k) counts of their labels, until the next call."""
        draw_paths(self.work, state.ravel(), np.zeros(state.size), rng)
        return self.trellis.beta[:, : self.k]

    def likeliest_path(self, state: Floats) -> Ints:
        """(rows,): the labels on Viterbi's path. The tree must not be merged."""
        path = np.zeros(len(self.tree.parents), np.int32)
        viterbi(self.work, state.ravel(), path)
        return path[self.tree.node_of]

    def totals(self) -> Floats:
        """(k,): the label counts among rows with a value, as last expected or drawn."""
        return np.asarray(self.tree.has_value @ self.trellis.tallies[:, : self.k])

    def transitions(self, states: Floats) -> Floats:
        """The (..., matrices, k, k) transition matrices of (..., rows, k) states."""
        rows = states[..., 1 : self.layout.n_samples, :]
        return rows.reshape(*states.shape[:-2], self.n_matrices, self.k, self.k)

    def shares(self, states: Floats) -> Floats:
        """(m, k): the marginal distribution of the label, averaged over the observed times."""
        sizes = self.tree.sizes / self.tree.sizes.sum()
        total = np.zeros((len(states), self.k))
        for steps, chunk in marginals(states[:, 0], self.transitions(states), len(sizes)):
            total += sizes[steps].reshape(chunk.shape[1], -1).sum(axis=1) @ chunk
        return total / total.sum(axis=1, keepdims=True)


def _new_trellis(tree: PrefixTree, k: int, n_matrices: int) -> Trellis:
    """New arrays for the recursions over this tree."""
    lanes, n_nodes = lanes_for(k), len(tree.parents)
    by_cell = np.zeros((2, len(tree.cells.counts), len(lanes)))
    by_row = np.zeros((3, (1 + n_matrices) * k, len(lanes)))
    by_node = np.zeros((2, n_nodes, len(lanes)))
    return Trellis(
        lanes=lanes,
        k=k,
        parents=tree.parents,
        matrix_rows=(k * np.minimum(tree.steps, n_matrices)).astype(np.uint32),
        cell_of=tree.cell_of,
        ends=np.bincount(tree.leaves, tree.counts, n_nodes),
        emissions=by_cell[0],
        tallies=by_cell[1],
        matrices=by_row[0],
        transposed=by_row[1],
        flows=by_row[2],
        alpha=by_node[0],
        beta=by_node[1],
        scales=np.ones(n_nodes),
        masses=np.ones(n_nodes),
        totals=np.zeros(n_nodes),
        scratch=np.zeros((2, len(lanes))),
    )


def marginals(initial: Floats, transitions: Floats, n_steps: int) -> Iterator[tuple[slice, Floats]]:
    """δ Q₁ ... Qₜ for each step t, from (m, k) draws of δ and (m, matrices, k, k) of Q.

    It yields slices of the steps with their (m, steps, k) distributions. Once those have stopped
    changing, the last slice is all the remaining steps, with a single distribution.
    """
    n_matrices, firsts = transitions.shape[1], [initial[:, None]]
    length = min(n_steps, max(_CHUNK, n_matrices + 1))
    for step in range(length - 1):
        firsts.append(firsts[-1] @ transitions[:, min(step, n_matrices - 1)])
    chunk, power = np.hstack(firsts), np.linalg.matrix_power(transitions[:, -1], length)
    for first in range(0, n_steps, length):
        if first and np.abs(chunk[:, [1, -1]] - chunk[:, :1]).max() < 1e-7:
            yield slice(first, n_steps), chunk[:, -1:]
            return
        yield slice(first, min(first + length, n_steps)), chunk[:, : n_steps - first]
        chunk = chunk @ power


def stationary_distribution(transitions: Floats) -> Floats:
    """(..., k): the π with π Q = π, for (..., k, k) matrices Q whose entries are positive."""
    k = transitions.shape[-1]
    system = (np.eye(k) - transitions + 1).swapaxes(-1, -2)
    solution = (np.linalg.pinv(system, rcond=1e-14) @ np.ones(k)).clip(0)
    return np.asarray(solution / solution.sum(axis=-1, keepdims=True))
