"""Survey weights as whole counts, which the sampler needs. The correction uses the exact ones."""

from dataclasses import replace

import numpy as np

from histmix_bayes.reading.table import MOST_SORTED_VALUES, Table


def with_rounded_weights(table: Table, in_shares: bool, rng: np.random.Generator) -> Table:
    """Counts in proportion to the weights, that sum to Kish's effective number of rows.

    Rounding is systematic over sorted rows, so that each pattern's total is nearly exact.
    """
    if table.beside is None or (survey := table.beside.survey) is None:
        return table
    counts = table.row_counts
    counted = ~table.blank & (counts > 0)
    if table.labels is not None and not in_shares:
        counted &= table.labels < 0
    weights = survey.weights * counted
    weights = weights * weights.sum() / (weights**2 / np.maximum(counts, 1)).sum()
    keys = [
        column.values
        for column in table.columns
        if table.n_rows * len(table.columns) <= MOST_SORTED_VALUES
    ]
    order = np.lexsort(
        [weights.round(6), *keys, *(by for by in (table.labels, table.samples) if by is not None)]
    )
    rounded = np.empty(table.n_rows, np.int64)
    rounded[order] = np.diff(np.floor(weights[order].cumsum() + rng.uniform(0.01, 0.99)), prepend=0)
    for s in range(len(table.sample_names)):  # however little a sample weighs, it keeps a row
        own = weights * (table.samples == s) * (True if table.labels is None else table.labels < 0)
        rounded[own.argmax()] += own.any() and not rounded[own > 0].any()
    beside = replace(table.beside, survey=replace(survey, weights=weights))
    return replace(table, counts=np.where(counted, rounded, counts), beside=beside)
