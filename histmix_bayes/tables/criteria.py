"""The tables of a latent class paper: profiles, and criteria of fit."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from histmix_bayes.fisher.identification import free_cells
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.responsibilities import responsibilities
from histmix_bayes.kernels.separation import entropy
from histmix_bayes.results.draws import Kind
from histmix_bayes.results.record import Record
from histmix_bayes.tables.histograms import histogram_table

NOT_COMPARABLE = (
    "The log-likelihood, AIC and BIC are not given: this fit chose its own bins, and another fit "
    "may choose others. Use `select_k` to compare numbers of populations on one set of bins, or "
    "pass the same `bins` to every fit."
)


class Criteria(pd.Series):
    """`loglik`, `n_parameters`, `aic`, `bic`, `entropy`, `g2` and its `df`, at the maximum.

    Attributes
    ----------
    classification : pandas.DataFrame
        The rows' mean membership probabilities, by the population that is likeliest for them.
    """

    _metadata: ClassVar[list[str]] = ["_name", "classification"]

    def __repr__(self) -> str:
        own = pd.Series(self).to_string(float_format="{:.3f}".format)
        note = f"\n\n{NOT_COMPARABLE}" if np.isnan(self.get("loglik", 0)) else ""
        return f"{own}\n\n{self.classification.round(3)}{note}"


def profiles(fit: Record, kind: Kind | None) -> pd.DataFrame:
    """See `Fit.profiles`."""
    setup, table = fit.setup, histogram_table(fit, 0.95, None, kind)
    parts = [table[table["population"] == name] for name in setup.populations]
    values = np.column_stack([part["mean"] for part in parts])
    labels = [("share", ""), *zip(parts[0]["column"], parts[0]["label"], strict=True)]
    index = pd.MultiIndex.from_tuples(labels, names=["column", "label"])
    shares = setup.overall(fit.of_kind(kind).estimate)
    return pd.DataFrame(np.vstack([shares, values]), index, setup.population_index)


def criteria(fit: Record) -> Criteria:
    """See `Fit.criteria`."""
    if fit.definition is None:
        raise ValueError("This fit was saved without its rows, which the criteria need.")
    model, binned = fit.definition, fit.definition.binned
    rows, layout, k, n_parameters = binned.rows, binned.layout, binned.k, model.n_parameters
    parameters, loglik, members = model.label_model.maximum(model, fit.mean_state())
    parameters[: layout.n_samples] = model.label_model.shares(model, parameters[None])[0]
    state = model.emission_model.as_mixture(layout, parameters)

    n, weights = binned.cells.n + np.sum(fit.setup.n_labelled), rows.counts * (rows.labels < 0)
    loglik = np.nan if _has_its_own_bins(fit) else loglik
    values: dict[str, Any] = {
        "loglik": loglik,
        "n_parameters": n_parameters,
        "aic": 2 * n_parameters - 2 * loglik,
        "bic": n_parameters * np.log(n) - 2 * loglik,
        "entropy": entropy(members, weights),
        "g2": _g_squared(binned.cells, state) / binned.design_effect,
        "df": min(float(n), layout.n_samples * free_cells(layout)) - n_parameters,
    }
    likeliest = np.eye(k)[members.argmax(axis=1)].T * weights
    table = (
        likeliest
        @ members
        / np.where(likeliest.any(axis=1), likeliest.sum(axis=1), np.nan)[:, None]
    )
    found, index = Criteria(values, dtype=float), fit.setup.population_index
    found.classification = pd.DataFrame(table, index.rename("likeliest"), index)
    return found


def _has_its_own_bins(fit: Record) -> bool:
    """Whether the fit cut, transformed or left out a column in a way that depends on k.

    Joining columns into a block does not count: the likelihood is still that of the same cells.
    """
    partition = fit.setup.partition
    if fit.selection is not None and partition.is_cut:
        return True
    fitted, given = (
        {column.name: column.bin_labels() for column in each.members}
        for each in (partition, fit.margins or partition)
    )
    return fitted != given


def _g_squared(cells: Cells, state: np.ndarray) -> float:
    """Of the complete, unlabelled rows."""
    cells = cells.with_counts(cells.counts * (cells.codes >= 0).all(axis=1))
    if not cells.n:
        return np.nan
    expected = np.log(cells.sizes[cells.samples]) + responsibilities(cells, state)[1]
    return float(2 * cells.counts @ (np.log(cells.counts) - expected))
