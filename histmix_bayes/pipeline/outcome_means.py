"""The functional that an outcome's table reports: its mean in each population."""

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.fisher.functionals import Tangent
from histmix_bayes.kernels.layout import Floats


class OutcomeMeans:
    """(k, e) means μⱼ = Σₘ ω[j, m] μ[j, m] of (rows, e) values, whose bins m are the last column's.

    A population's mean μ[j, m] within a bin comes from regressing the bin's values on the rows'
    responsibilities, which the other columns move.
    """

    def __init__(self, binned: Binned, values: Floats) -> None:
        self._rows, self._values, self._codes = binned.rows, values, binned.codes[:, -1]
        self._bins = slice(binned.layout.first_rows[-1], None)

    def __call__(self, parameters: Floats) -> Tangent:
        """The means at a state. Each row's direct part is its effect on the means within bins."""
        (within, direct), k = self._within_bins(parameters), parameters.shape[1]
        omega = parameters[self._bins]
        means = np.einsum("mj,mje->je", omega, within)
        gradient = np.zeros((len(parameters), k, *means.shape))
        gradient[self._bins, np.arange(k), np.arange(k)] = omega[..., None] * (within - means)
        return Tangent(means, gradient.reshape(-1, means.size), direct.reshape(-1, means.size))

    def of_draws(self, states: Floats) -> Floats:
        """(m, k, e) means at (m, rows, k) states, with those within bins held at the mean state."""
        within, _ = self._within_bins(states.mean(axis=0))
        return np.einsum("dmj,mje->dje", states[:, self._bins], within)

    def _within_bins(self, state: Floats) -> tuple[Floats, Floats]:
        """The (bins, k, e) means μ[j, m], and the rows' (rows, k, e) effects through them."""
        chances, omega = self._rows.responsibilities(state), state[self._bins]
        (n, e), k = self._values.shape, state.shape[1]
        within, direct = np.zeros((len(omega), k, e)), np.zeros((n, k, e))
        for m in range(len(omega)):
            inside = np.flatnonzero(self._codes == m)
            weights, r, y = (
                self._rows.weights[inside] + 1e-12,
                chances[inside],
                self._values[inside],
            )
            mean = weights @ y / (weights.sum() + 1e-300)
            # Half a row pulls each population to the bin's mean, in case it has no row there.
            inverse = np.linalg.inv((r.T * weights) @ r + np.eye(k) / 2)
            within[m] = mean + inverse @ (r.T * weights) @ (y - mean)
            direct[inside] = (omega[m] * (r @ inverse))[..., None] * (y - r @ within[m])[:, None]
        return within, direct
