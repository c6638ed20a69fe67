"""The criteria of fit that a latent class paper reports."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from histmix_bayes.fisher.identification import free_cells
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.responsibilities import responsibilities
from histmix_bayes.kernels.separation import entropy
from histmix_bayes.results.record import Record
from histmix_bayes.results.warning import warn

_NOT_COMPARABLE = (
    "The log-likelihood, AIC and BIC are not given: this fit chose its bins, and another fit may "
    "choose others. Use `select_k` to compare numbers of populations on one set of bins, or pass "
    "the same `bins` to every fit."
)


class Criteria(pd.Series):
    """A series of `loglik`, `n_parameters`, `aic`, `bic`, `entropy`, `g2` and its `df`.

    Attributes
    ----------
    classification : pandas.DataFrame
        The rows' mean membership probabilities, by the population that is likeliest for them.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> int(hb.fit(data, k=2, bins=4).criteria()["n_parameters"])
    19
    """

    _metadata: ClassVar[list[str]] = ["_name", "classification"]

    def __repr__(self) -> str:
        values = pd.Series(self).to_string(float_format="{:.3f}".format)
        note = f"\n\n{_NOT_COMPARABLE}" if np.isnan(self.get("loglik", 0)) else ""
        return f"{values}\n\n{self.classification.round(3)}{note}"


def criteria(fit: Record) -> Criteria:
    """Give the log-likelihood, AIC, BIC, entropy, G² and classification table of `model`.

    Returns
    -------
    Criteria

    Warns
    -----
    FitWarning
        If the fit chose its bins. The log-likelihood, AIC and BIC are then NaN, since they can be
        compared only on the same bins. Use `select_k`, or give `bins`.

    Notes
    -----
    All are at the maximum ℓ of the log-likelihood. With p parameters and n individuals,
    AIC = 2p − 2ℓ and BIC = p log n − 2ℓ. The entropy is 1 + Σ r log r / (n log k), over the
    membership probabilities r. G² = 2 Σ O log(O / E), over the cells of the complete rows.
    A hidden Markov model has no G², and in a panel its n is the number of sequences.
    """
    found = criteria_of(fit)
    if np.isnan(found["loglik"]):
        warn(_NOT_COMPARABLE)
    return found


def criteria_of(fit: Record) -> Criteria:
    """The same as `criteria`, without its warning."""
    if (model := fit.definition) is None:
        raise ValueError("This fit was saved without its rows, which the criteria need.")
    binned, n_parameters = model.binned, model.n_parameters
    rows, layout = binned.rows, binned.layout
    parameters, loglik, memberships = model.label_model.maximum(model, fit.mean_state())
    parameters[: layout.n_samples] = model.label_model.shares(model, parameters[None])[0]
    state = model.emission_model.as_mixture(layout, parameters)

    n = binned.sample_size
    unlabelled = rows.counts * (rows.labels < 0)
    loglik = np.nan if _bins_depend_on_k(fit) else loglik
    values: dict[str, Any] = {
        "loglik": loglik,
        "n_parameters": n_parameters,
        "aic": 2 * n_parameters - 2 * loglik,
        "bic": n_parameters * np.log(n) - 2 * loglik,
        "entropy": entropy(memberships, unlabelled),
        "g2": _g_squared(binned.cells, state) / binned.design_effect,
        "df": min(float(n), layout.n_samples * free_cells(layout)) - n_parameters,
    }
    if not model.label_model.independent:  # the cells of single rows say nothing of a chain
        values |= {"g2": np.nan, "df": np.nan}
    assigned = np.eye(binned.k)[memberships.argmax(axis=1)].T * unlabelled  # (k, rows)
    sizes = np.where(assigned.any(axis=1), assigned.sum(axis=1), np.nan)
    found, index = Criteria(values, dtype=float), fit.setup.population_index
    means = assigned @ memberships / sizes[:, None]
    found.classification = pd.DataFrame(means, index.rename("likeliest"), index)
    return found


def _bins_depend_on_k(fit: Record) -> bool:
    """Whether the fit cut, transformed or left out a column in a way that depends on k.

    Joining columns into a block does not count: the likelihood is still that of the same cells.
    """
    partition = fit.setup.partition
    if fit.selection is not None and partition.is_cut:
        return True
    fitted, given = (
        {column.name: column.bin_labels() for column in each.members}
        for each in (partition, fit.original_partition)
    )
    return fitted != given


def _g_squared(cells: Cells, state: Floats) -> float:
    """The likelihood-ratio statistic of the complete, unlabelled rows."""
    cells = cells.with_counts(cells.counts * (cells.codes >= 0).all(axis=1))
    if not cells.n:
        return np.nan
    expected = np.log(cells.sizes[cells.samples]) + responsibilities(cells, state)[1]
    return float(2 * cells.counts @ (np.log(cells.counts) - expected))
