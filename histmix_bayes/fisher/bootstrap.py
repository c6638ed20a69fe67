"""The design of independent individuals, whose weights are the Bayesian bootstrap's."""

from functools import cached_property

import numpy as np
from scipy import sparse

from histmix_bayes.fisher.constants import CORRECTED_DRAWS, MOST_BOOTSTRAP_CELLS, SKEWED_CELLS
from histmix_bayes.fisher.correction import Design, Step, normal_draws
from histmix_bayes.fisher.influence import Influence
from histmix_bayes.fisher.rows import Rows
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats


class BayesianBootstrap(Design):
    """In each sample, w ~ Dirichlet(1, ..., 1) over the individuals (Rubin 1981).

    Those in one cell have the same ψ, so the cells' weights are Dirichlet with their counts.
    """

    @cached_property
    def rows(self) -> Rows:
        """One row for each occupied cell."""
        return Rows.merged(self.cells)

    @property
    def most_expansions(self) -> int:
        """No limit: a sum over cells is cheap."""
        return CORRECTED_DRAWS

    def step(self, psi: Influence, m: int, rng: np.random.Generator) -> Step:
        """The mean is the scoring step. With many cells the error is N(0, `psi.cov`)."""
        cells, sd = self.cells, np.linalg.norm(psi.root, axis=0)
        if len(cells.counts) > MOST_BOOTSTRAP_CELLS:  # one E-step is quicker than ψ of each cell
            counts = run_em(cells, psi.parameters, max_cycles=0).counts
            total = psi.step(counts - cells.known_counts(counts.shape[1]))
            errors = normal_draws(psi.root, m, rng)
        else:
            values = psi.of(self.rows)
            total, errors = cells.counts @ values, self._errors(psi, values, m, rng)
        return Step(total + psi.step(psi.known), sd, errors, errors)

    @cached_property
    def _by_sample(self) -> sparse.csc_array:
        """(samples, cells): 1 where the cell is in the sample."""
        n = len(self.cells.counts)
        entries = np.ones(n), self.cells.samples, np.arange(n + 1)
        return sparse.csc_array(entries, (self.cells.layout.n_samples, n))

    def _errors(self, psi: Influence, values: Floats, m: int, rng: np.random.Generator) -> Floats:
        """(m, f) draws of Σ wᵢ ψ(xᵢ) less its mean, with a normal error for the known counts.

        `values` is ψ / n of each cell. The cells that skew the sum most get weights of their own.
        Each sample's other cells share one weight, and the spread among them is normal.
        """
        counts, samples, sizes = self.cells.counts, self.cells.samples, self.cells.sizes
        values = values - (self._by_sample @ (counts[:, None] * values) / sizes[:, None])[samples]
        squares = values**2
        skewness = counts * ((squares * np.abs(values)) @ (counts @ squares + 1e-100) ** -1.5)
        skewed = np.sort(np.argsort(-skewness, kind="stable")[:SKEWED_CELLS])

        rest = counts.copy()
        rest[skewed] = 0
        rest_sizes = self._by_sample @ rest
        means = self._by_sample @ (rest[:, None] * values) / rest_sizes.clip(1e-100)[:, None]
        spread = np.vstack([values - means[samples], psi.by_count])
        multiplicities = np.append(rest, psi.known)
        root = (spread * np.sqrt(multiplicities)[:, None])[multiplicities > 0]

        shapes = np.append(counts[skewed], rest_sizes)
        gammas = rng.standard_gamma(shapes[:, None], (len(shapes), m))
        totals = gammas[len(skewed) :].copy()
        totals += (samples[skewed] == np.arange(len(sizes))[:, None]) @ gammas[: len(skewed)]
        weights = gammas * (sizes[:, None] / totals)[np.append(samples[skewed], range(len(sizes)))]
        return weights.T @ np.vstack([values[skewed], means]) + normal_draws(root, m, rng)
