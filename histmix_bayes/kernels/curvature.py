"""The curvature of a histogram mixture's posterior at its modes, from which chains are set up."""

from functools import cached_property

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import Mode, run_em
from histmix_bayes.kernels.hamiltonian import LEAST_CURVATURE, Metric, metric_from_hessian
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.moments import centre, second_moment
from histmix_bayes.kernels.responsibilities import responsibilities
from histmix_bayes.kernels.surrogate import Surrogate, expand


class Curvature:
    """The negative Hessian of the log posterior at a mode, in the Hamiltonian move's coordinates.

    By Louis's identity it is the Hessian with known labels, less the covariance of the labels'
    score. `slowness` is the autocorrelation time that it implies for Gibbs draws of the weights.
    """

    def __init__(self, cells: Cells, mode: Mode) -> None:
        self._cells, self._state = cells, mode.state
        layout, root = cells.layout, np.sqrt(mode.state.ravel())
        self._sizes = layout.totals(mode.counts).ravel()
        probabilities, _ = responsibilities(cells, mode.state)
        moment = second_moment(cells, cells.counts, probabilities, covariance=True)
        self._covariance = moment.copy()
        lost = centre(layout, mode.state, moment) / np.outer(root, root)
        self._hessian = 4 * (np.diag(self._sizes) - lost)
        unit, n_weights = np.eye(len(root)), mode.state[: layout.n_samples].size
        inverse = np.linalg.solve(self._hessian + LEAST_CURVATURE * unit, unit[:, :n_weights])
        self.slowness = np.abs(8 * (self._sizes @ inverse**2) / inverse.diagonal()).max() - 1

    @cached_property
    def metric(self) -> Metric:
        """This curvature as a mass matrix."""
        return metric_from_hessian(self._cells.layout, self._sizes, self._hessian)

    @cached_property
    def surrogate(self) -> Surrogate:
        """The log-likelihood's expansion at this mode."""
        cells, probabilities = self._cells, responsibilities(self._cells, self._state)[0]
        powers = [cells.counts[:, None] * probabilities**power for power in (1, 2, 3)]
        known = cells.known_counts(self._state.shape[1])

        def label_counts(state: Floats) -> Floats:
            return run_em(cells, state, max_cycles=0).counts - known

        hessian = self._covariance - np.diag(label_counts(self._state).ravel())
        return expand(cells, self._state, hessian, powers, self.metric, label_counts)


class Curvatures:
    """The curvatures at one posterior's modes, which its chains share."""

    def __init__(self) -> None:
        self._found: list[tuple[Floats, Curvature]] = []

    def near(self, cells: Cells, prior: Floats, start: Floats) -> Curvature:
        """The curvature at the mode that EM reaches from the (rows, k) `start`."""
        mode = run_em(cells, start, prior, 1e-3, 200)
        for counts, known in self._found:
            # The root of a Poisson count has a standard deviation of ½.
            if np.abs(np.sqrt(counts) - np.sqrt(mode.counts)).max() < 0.5:
                return known
        self._found.append((mode.counts, Curvature(cells, mode)))
        return self._found[-1][1]
