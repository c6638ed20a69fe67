"""The mode and the curvature of a likelihood of a state and further, `free` parameters."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from histmix_bayes.kernels.layout import Floats, Layout

# Takes a (rows, k) state and the `free` parameters. Gives the log-likelihood; (rows, k) expected
# label counts, or an array with their totals and their gradient; and the gradient for `free`.
type Smooth = Callable[[Floats, Floats], tuple[float, Floats, Floats]]

NUDGE = 1e-4  # the step of a finite difference


def scores_of(function: Smooth, layout: Layout, state: Floats, free: Floats) -> Floats:
    """The log-likelihood's gradient for the state's flattened logarithms, and then for `free`."""
    _, counts, slopes = function(state, free)
    return np.append(counts - layout.totals(counts) * state, slopes)


def information_of(function: Smooth, layout: Layout, state: Floats, free: Floats) -> Floats:
    """The observed information: minus the Jacobian of `scores_of`, by forward differences."""

    def nudged(nudge: Floats) -> Floats:
        moved = layout.normalise(state * np.exp(nudge[: state.size]).reshape(state.shape))
        return scores_of(function, layout, moved, free + nudge[state.size :].reshape(free.shape))

    nudges = NUDGE * np.eye(state.size + free.size)
    information = (nudged(0 * nudges[0]) - [nudged(nudge) for nudge in nudges]) / NUDGE
    return (information + information.T) / 2


def maximise(
    function: Smooth,
    layout: Layout,
    start: Floats,
    free: Floats,
    pseudo_counts: Floats,
    tolerance: float = 1e-2,
    bound: Any = np.inf,
) -> tuple[Floats, Floats, float]:
    """The state, the `free` parameters and the objective at the nearest mode, by L-BFGS.

    The objective is as in `Mode`, and each free parameter stays within ± `bound`.
    """
    origin, counts, _ = function(start, free)
    expected, n = layout.totals(counts + pseudo_counts) * start, counts[: layout.n_samples].sum()
    scales = np.append(expected + 1, np.full(free.size, n / 4 + 1)) ** -0.5

    def unpacked(x: Floats) -> tuple[Floats, Floats]:
        logs, moves = np.split(x * scales, [start.size])
        state = layout.normalise(start * np.exp(logs.clip(-40, 40).reshape(start.shape)))
        return state, free + moves.reshape(free.shape)

    def loss(x: Floats) -> tuple[float, Floats]:
        state, numbers = unpacked(x)
        value, counts, slopes = function(state, numbers)
        counts = counts + pseudo_counts
        value += (pseudo_counts * np.log(state / start)).sum() - origin
        return -value, -np.append(counts - layout.totals(counts) * state, slopes) * scales

    ends = np.column_stack([-bound - free.ravel(), bound - free.ravel()])
    bounds = np.vstack([np.full((start.size, 2), [-np.inf, np.inf]), ends]) / scales[:, None]
    options = {"gtol": tolerance, "ftol": tolerance**4, "maxiter": 300}
    found = minimize(loss, 0 * scales, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return *unpacked(found.x), origin - found.fun + (pseudo_counts * np.log(start)).sum()
