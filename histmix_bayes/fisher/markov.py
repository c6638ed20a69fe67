"""The identification and the Gaussian limit of a hidden Markov model.

The parameters are the logarithms of a Markov state's entries, as in `information.py`. By Fisher's
identity the score of a sequence is its expected counts, centred.
"""

import numpy as np

from histmix_bayes.fisher.constants import MOST_IDENTIFIED_ENTRIES
from histmix_bayes.kernels.layout import Floats, Ints, Layout
from histmix_bayes.kernels.markov import MarkovLikelihood
from histmix_bayes.kernels.moments import weight_gradient
from histmix_bayes.kernels.prefix_tree import PrefixTree
from histmix_bayes.kernels.smooth import NUDGE


def identifies_transitions(tree: PrefixTree, k: int, n_matrices: int) -> bool:
    """Whether such rows fix the transitions of a chain whose parameters are in general position.

    Short stretches of the sequences are given random bins. The transitions are locally identified
    if their gradient lies in the span of those stretches' scores. A larger model needs three
    values in one stretch, which is Kruskal's condition (Allman, Matias and Rhodes 2009).
    """
    if k == 1:
        return True
    rng, cells = np.random.default_rng(0), tree.cells
    # k histograms span at most k dimensions, and 2k + 1 columns identify even a single row.
    columns = np.argsort(-(cells.counts @ (cells.codes >= 0)), kind="stable")[: 2 * k + 1]
    layout = Layout.untied(np.minimum(cells.layout.column_levels[columns], k))
    size = k * (layout.n_rows + n_matrices * k)
    n_stretches = 4 * min(size, MOST_IDENTIFIED_ENTRIES)
    rows, stretches, steps = _stretches(tree, k + 1 if n_matrices == 1 else None, n_stretches, rng)
    like = tree.cell_of[tree.node_of[rows]]
    seen = cells.codes[like][:, columns] >= 0
    if size > MOST_IDENTIFIED_ENTRIES:
        return bool(np.bincount(stretches, seen @ (layout.column_levels > 1)).max() >= 3)

    codes = np.where(seen, rng.integers(layout.levels, size=seen.shape), -1).astype(np.int16)
    labels = np.where(cells.samples[like] > 0, rng.integers(k, size=len(rows)), -1)
    random = PrefixTree.of(layout, codes, stretches, steps, np.ones(len(rows)), labels, False)
    likelihood = MarkovLikelihood(random, k, n_matrices)
    state = 0.05 + rng.exponential(size=(likelihood.layout.n_rows, k)) ** 2
    likelihood.transitions(state)[:] += 3 * k * np.eye(k)  # so that it remembers across a gap
    state, ends = likelihood.layout.normalise(state), likelihood.trellis.ends
    # Labels that bear on the histograms alone show each bin of their states.
    shown = np.zeros(state.shape, bool)
    shown[likelihood.layout.n_samples :, cells.fixed] = True
    counts = list(np.eye(size)[shown.ravel()].reshape(-1, *state.shape))
    for leaf in random.leaves:
        ends[:] = np.arange(len(ends)) == leaf
        counts.append(likelihood.expect(state)[1])
    scores = [(each - likelihood.layout.totals(each) * state).ravel() for each in counts]
    _, values, axes = np.linalg.svd(scores, full_matrices=False)
    unseen = axes[values < 1e-11 * values[0]]
    return bool(np.abs(unseen @ weight_gradient(likelihood.layout, state)[:, k:]).max() < 1e-3)


def _stretches(
    tree: PrefixTree, reach: int | None, n: int, rng: np.random.Generator
) -> tuple[Ints, Ints, Ints]:
    """The rows within `reach` steps of each of n random rows; their stretch; and their step in it.

    With no `reach` a stretch is a whole sequence, at its own steps.
    """
    steps = tree.steps[tree.node_of].astype(np.int64)
    span = steps.max() if reach is None else reach
    keys = tree.sequence_of * (steps.max() + 2 * span + 1) + steps
    order = np.argsort(keys)
    chances = tree.row_counts[order] / tree.row_counts.sum()
    centres = rng.choice(keys[order], n, p=chances)
    firsts, ends = np.searchsorted(keys[order], [centres - span, centres + span + 1])
    rows = order[np.concatenate([np.arange(*bounds) for bounds in zip(firsts, ends, strict=True)])]
    stretches = np.arange(n).repeat(ends - firsts)
    return rows, stretches, steps[rows] - (0 if reach is None else steps[order[firsts]][stretches])


def gaussian_limit(likelihood: MarkovLikelihood, estimate: Floats) -> tuple[Floats, Floats]:
    """The shares above the rows of the transition matrices, and their asymptotic covariance.

    The covariance is G′ J⁻¹ G, where J is the observed information at the maximum likelihood
    `estimate`, and G the gradient. With fixed bins that is the Bernstein–von Mises limit of the
    transitions (Moss and Rousseau, arXiv 2203.06081), and the shares follow by the delta method.
    """
    k, n_weights = likelihood.k, likelihood.layout.n_samples
    nudges = np.vstack([np.zeros(n_weights * k), NUDGE * np.eye(n_weights * k)])
    weights = estimate[:n_weights] * np.exp(nudges.reshape(-1, n_weights, k))
    weights /= weights.sum(axis=2, keepdims=True)
    weights[:, 0] = likelihood.shares(weights)
    gradient = np.zeros((estimate.size, n_weights * k))
    gradient[: n_weights * k] = (weights[1:] - weights[0]).reshape(n_weights * k, -1) / NUDGE
    values, axes = np.linalg.eigh(likelihood.information(estimate))
    root = gradient.T @ axes / np.sqrt(values.clip(0) + 1e-2)  # an empty bin has no information
    return weights[0], root @ root.T
