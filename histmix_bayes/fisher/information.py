"""Scores, the efficient information J̃ and the efficient influence function of the weights.

The parameters are the logarithms of a state's entries. A row's score is then its expected label
counts, centred, whether columns are tied or missing and however many samples there are. J̃⁻¹ is
the weights' block of the inverse information, which is the paper's Schur complement.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from histmix_bayes.fisher.expectation import Design, design
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats, Layout
from histmix_bayes.kernels.moments import centre, second_moment, to_scores, weight_gradient
from histmix_bayes.kernels.responsibilities import responsibilities

_SIMULATION_RIDGE = 0.1  # in simulated rows: bins too rare to be simulated are taken as known
_ROUNDING_RIDGE = 1e-12  # relative: weights that are not identified get a vast, finite variance
_MOST_NEIGHBOURS = 7  # populations that any one can be mistaken for, in a large state


@dataclass(frozen=True, eq=False)
class Influence:
    """The efficient influence function at one state, for all weights of all samples."""

    state: Floats
    coefficients: Floats  # (state entries, weights): what one label count adds to the estimate
    cov: Floats  # (weights, weights): J̃⁻¹ / n

    def step(self, label_counts: Floats) -> Floats:
        """The scoring step for the weights, from a table's (rows, k) expected label counts."""
        return label_counts.ravel() @ self.coefficients

    def of(self, cells: Cells) -> Floats:
        """(cells, weights): ψ / n, what one individual in each cell adds to the step."""
        members, _ = responsibilities(cells, self.state)
        by_population = cells.sums(self.coefficients.reshape(len(self.state), -1))
        return np.einsum("ij,ijw->iw", members, by_population.reshape(*members.shape, -1))


def influence(
    data: Cells,
    state: Floats,
    rng: np.random.Generator,
    design_size: int = 2**16,
    most_entries: int = 3000,
    damping: float = 0.0,
) -> Influence:
    """The influence function under the model's own distribution, for a table shaped like `data`.

    Expectations are exact on up to `design_size` possible cells, and simulated beyond. A state
    with more than `most_entries` keeps only the nuisance directions that matter most.
    `damping` is added to the information about each bin, as if that many rows were known.
    """
    layout, state = data.layout, data.layout.normalise(state)
    rows, known = design(data, state, design_size, rng), known_information(data, state)
    gradient = weight_gradient(layout, state)

    if state[layout.n_samples :].size <= most_entries:
        information, free = _information(rows, state, known, damping), _free_entries(layout, state)
        solution = np.zeros_like(gradient)
        solution[free] = solve(information[free].take(free, 1), gradient[free])
    else:
        basis = confounding_directions(layout, state)
        information = (basis.T @ sparse.diags_array(known) @ basis).toarray()
        information += _information_along(basis, state, rows)
        solution = basis @ solve(information, basis.T @ gradient)

    # This is gradient.T @ solution, without the products of zeros.
    cov = to_scores(layout, state, state.reshape(-1, 1) * solution)[: gradient.shape[1]]
    solution = solution.reshape(*state.shape, -1)
    centred = solution - layout.totals(state[:, :, None] * solution)
    return Influence(state, centred.reshape(state.size, -1), (cov + cov.T) / 2)


def scoring_step(
    data: Cells, state: Floats, rng: np.random.Generator, design_size: int, damping: float
) -> Floats:
    """The state after one step of Fisher scoring. It is linear, so entries may be negative."""
    layout, free = data.layout, _free_entries(data.layout, state)
    rows, known = design(data, state, design_size, rng), known_information(data, state)
    score, step = (
        to_scores(layout, state, run_em(data, state, max_cycles=0).counts),
        np.zeros(state.size),
    )
    step[free] = solve(_information(rows, state, known, damping)[free][:, free], score[free])[:, 0]
    return state + to_scores(layout, state, state.ravel() * step).reshape(state.shape)


def known_information(data: Cells, state: Floats) -> Floats:
    """A bin that holds part of a known row is informed by it, however rare this state finds it."""
    known = data.known_counts(state.shape[1])
    return np.maximum(data.layout.totals(known) * state, np.minimum(known, 1) / 2).ravel()


def _information(rows: Design, state: Floats, known: Floats, damping: float) -> Floats:
    layout, moment = rows.cells.layout, second_moment(rows.cells, rows.weights, rows.members)
    diagonal = np.arange(len(moment))
    moment[diagonal, diagonal] += known
    information, bins = centre(layout, state, moment), diagonal[state[: layout.n_samples].size :]
    information[bins, bins] += _SIMULATION_RIDGE * rows.resolution + damping
    return information


def scores(cells: Cells, state: Floats) -> Floats:
    """(cells, rows, k): one individual's score for the logarithm of each entry of `state`."""
    members, _ = responsibilities(cells, state)
    counts = cells.indicators.toarray().T[:, None, :] * members.T
    return to_scores(cells.layout, state, counts).T.reshape(-1, *state.shape)


def efficient_information(theta: ArrayLike, omega: ArrayLike, tied: bool = False) -> Floats:
    """The efficient information J̃ that one row holds about the first k − 1 shares.

    Parameters
    ----------
    theta : (k,) array_like
        The shares.
    omega : (k, columns, bins) array_like
        Each population's bin probabilities. Bins may be empty, or padding.
    tied : bool
        Whether all columns are known to share one histogram within a population.

    Returns
    -------
    (k - 1, k - 1) ndarray
        Exact on up to 2²¹ possible cells. Beyond that it is simulated, with a fixed seed.
    """
    theta, omega = np.asarray(theta, float), np.asarray(omega, float)
    if theta.ndim != 1 or len(theta) < 2 or (theta <= 0).any() or not np.isclose(theta.sum(), 1):
        raise ValueError(f"theta must be two or more positive shares that sum to 1, not {theta}.")
    if omega.ndim != 3 or len(omega) != len(theta):
        raise ValueError(f"omega must have shape ({len(theta)}, columns, bins), not {omega.shape}.")
    if (omega < 0).any() or not np.allclose(omega.sum(axis=2), 1, atol=1e-6):
        raise ValueError("Each histogram in omega must be non-negative and sum to 1.")
    if tied and not np.allclose(omega, omega[:, :1]):
        raise ValueError("With tied=True, omega must be the same in every column.")

    d = omega.shape[1]
    levels = omega.shape[2] - (omega.any(axis=0)[:, ::-1]).argmax(axis=1)
    layout = Layout((int(levels[0]),), (0,) * d) if tied else Layout.untied(levels)
    one_row = Cells.count(layout, np.zeros((1, d), np.int16))
    size = 2**21 if np.log2(levels).sum() <= 21 else min(2**18, 2**24 // d)
    state = layout.join(theta, omega[:, :, : levels.max()])
    cov = influence(one_row, state, np.random.default_rng(0), size, most_entries=5000).cov
    return np.linalg.pinv(cov[:-1, :-1], hermitian=True)


def _free_entries(layout: Layout, state: Floats) -> np.ndarray:
    """All entries but the largest of each Dirichlet vector, which the others determine."""
    order = np.argsort(-state.ravel(), kind="stable")
    _, largest = np.unique(layout.simplexes(state.shape[1]).ravel()[order], return_index=True)
    return np.sort(np.delete(order, largest))


def solve(information: Floats, right: Floats) -> Floats:
    """Scaled to a unit diagonal first, so that an empty bin counts as much as any other."""
    scale = 1 / np.sqrt(np.maximum(np.diag(information), 1e-290))[:, None]
    scaled = information * scale * scale.T
    np.fill_diagonal(scaled, 1 + _ROUNDING_RIDGE)
    return scale * np.linalg.solve(scaled, scale * right)


def confounding_directions(layout: Layout, state: Floats) -> sparse.csr_array:
    """(entries, directions): the weights, and each population's histograms nearing another's.

    Only such changes can pass for a change of weights. Each direction is a power of the other
    population's part in a bin, centred.
    """
    n_samples, k = layout.n_samples, state.shape[1]
    powers = np.arange(1, np.clip(256 // k**2, 1, 3) + 1)
    roots = np.sqrt(state[n_samples:])
    likeness = np.where(np.eye(k), -1, roots.T @ roots)
    others = np.argsort(-likeness, axis=1)[:, : min(k - 1, _MOST_NEIGHBOURS)]
    part = state[:, others] / (state[:, others] + state[:, :, None])
    bins = (part[..., None] ** powers).reshape(*state.shape, -1)
    bins = (bins - layout.totals(state[:, :, None] * bins))[n_samples:]
    columns = np.broadcast_to(np.arange(bins[0].size).reshape(k, -1), bins.shape)
    bounds = np.arange(0, bins.size + 1, bins.shape[2])
    weights = [(np.eye(k) - theta)[:, :-1] for theta in state[:n_samples]]
    histograms = sparse.csr_array((bins.ravel(), columns.ravel(), bounds))
    return sparse.block_diag([*weights, histograms], format="csr")


def _information_along(basis: sparse.csr_array, state: Floats, rows: Design) -> Floats:
    """A row scores only for its own sample's weights, so those directions are kept sparse."""
    samples, free = rows.cells.samples.astype(np.intp), state.shape[1] - 1
    n_weights, roots = rows.cells.layout.n_samples * free, np.sqrt(rows.weights)[:, None]
    own = (rows.members - state[samples])[:, :free] * roots
    places = samples[:, None] * free + np.arange(free)
    weights = sparse.csr_array(
        (own.ravel(), places.ravel(), free * np.arange(len(own) + 1)), (len(own), n_weights)
    )
    bins = _scores_along(basis[:, n_weights:], rows) * roots
    both = weights.T @ bins
    return np.block([[(weights.T @ weights).toarray(), both], [both.T, bins.T @ bins]])


def _scores_along(basis: sparse.csr_array, rows: Design) -> Floats:
    k = rows.members.shape[1]
    along = np.zeros((len(rows.members), basis.shape[1]))
    for j in range(k):
        own = basis[j::k]
        used = np.flatnonzero(np.bincount(own.indices))
        along[:, used] += rows.members[:, [j]] * rows.cells.sums(own[:, used].toarray())
    return along
