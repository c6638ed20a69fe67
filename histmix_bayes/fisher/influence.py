"""The efficient influence function of any functional g of the parameters:

    ψ(x) = n ∇g′ I⁻¹ s(x),

where s(x) is a row's score and I the information of all n rows (`information.py`). Its mean over
the rows is one step of Fisher scoring for g. For the shares, its variance is J̃⁻¹.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from histmix_bayes.fisher.functionals import Functional, Shares, Tangent
from histmix_bayes.fisher.information import centred, fisher_information
from histmix_bayes.fisher.rows import Rows, slope_scores
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats


@dataclass(frozen=True, eq=False)
class Influence:
    """ψ / n at one value of the parameters, for f functions. It is linear in the label counts."""

    parameters: Floats  # (state rows + terms, k)
    known: Floats  # (state rows, k): the label counts that were taken as known
    tangent: Tangent
    by_count: Floats  # (state rows · k, f): what one label count adds to the estimate
    by_slope: Floats  # (terms · k, f): what a unit of each slope's score adds
    root: Floats  # (free parameters, f): Z, with Z′Z = `cov`

    @cached_property
    def cov(self) -> Floats:
        """(f, f): ∇g′ I⁻¹ ∇g, the estimate's covariance under the model. For shares, J̃⁻¹ / n."""
        return self.root.T @ self.root

    def step(self, label_counts: Floats) -> Floats:
        """(f,): what these (state rows, k) label counts add to the estimate."""
        return label_counts.ravel() @ self.by_count

    def of(self, rows: Rows) -> Floats:
        """(rows, f): ψ / n, which is what one individual in each row adds to the estimate."""
        chances = rows.responsibilities(self.parameters)
        by_count = self.by_count.reshape(*self.known.shape, -1)
        values = np.zeros((len(chances), by_count.shape[2])) + self.tangent.direct
        for j in range(chances.shape[1]):
            values += chances[:, [j]] * rows.cells.sums(by_count[:, j]).take(rows.cell_of, axis=0)
        if len(self.by_slope):  # the weights' scores are then centred at each row's own prior
            priors = rows.prior_probabilities(self.parameters)
            values += slope_scores(rows.covariates, chances - priors) @ self.by_slope
            values -= np.einsum("ij,ijf->if", priors, by_count[rows.samples])
        return values


def influence(
    data: Cells,
    parameters: Floats,
    rng: np.random.Generator,
    n_expected: int = 2**16,
    most_bins: int = 3000,
    damping: float = 0.0,
    *,
    functional: Functional | None = None,
    rows: Rows | None = None,
    pseudo_counts: Floats | float = 0.0,
) -> Influence:
    """The influence function of `functional`, or else of the shares, for a table like `data`.

    The (samples, k) `pseudo_counts` are added to the weights as rows of known label. The other
    arguments are those of `fisher_information`.
    """
    layout = data.layout
    state = layout.normalise(parameters[: layout.n_rows])
    parameters = np.vstack([state, parameters[layout.n_rows :]])
    known = data.known_counts(state.shape[1])
    known[: layout.n_samples] += pseudo_counts
    tangent = (functional or Shares(layout))(parameters)
    gradient = tangent.gradient
    information = fisher_information(
        data,
        parameters,
        rng,
        n_expected,
        most_bins,
        damping,
        known=known,
        rows=rows,
        gradient=gradient,
    )
    root = information.whitened(gradient)
    solution = information.solved(root)
    by_count = centred(layout, state, solution[: state.size].reshape(*state.shape, -1))
    by_slope = solution[state.size :]
    return Influence(parameters, known, tangent, by_count.reshape(state.size, -1), by_slope, root)
