"""Survey weights as integer counts, which the sampler needs. The correction uses the exact ones."""

from dataclasses import replace

import numpy as np

from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.pipeline.analysis import Analysis
from histmix_bayes.reading.dataset import MOST_SORTED_VALUES
from histmix_bayes.reading.survey import Survey
from histmix_bayes.reading.table import Table


def round_weights(analysis: Analysis) -> Analysis:
    """The stage that gives every row an integer count."""
    in_shares, rng = bool(analysis.plan.labels_in_shares), analysis.streams.labels
    return replace(analysis, table=with_rounded_weights(analysis.as_read, in_shares, rng))


def with_rounded_weights(table: Table, in_shares: bool, rng: np.random.Generator) -> Table:
    """Counts in proportion to the weights, that sum to Kish's (Σ w)² / Σ w² in each sample.

    Rounding is systematic over sorted rows, so that each pattern's total is nearly exact.
    """
    if (survey := table.survey) is None:
        return table
    counts, (counted, samples) = table.row_counts, _counted(table, in_shares)
    weights = survey.weights * counted
    totals, squares = (np.bincount(samples, w) for w in (weights, weights**2 / counts.clip(1)))
    if not totals.all():
        raise ValueError(f"Sample {table.sample_names[totals.argmin()]!r} has no survey weight.")
    _require_two_units(table, survey, weights > 0, samples)
    weights = weights * (totals / squares)[samples]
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
    survey = replace(survey, weights=weights)
    return replace(table, counts=np.where(counted, rounded, counts), survey=survey)


def weighted_sizes(table: Table, in_shares: bool) -> Floats | None:
    """(samples,) total weights, scaled to the number of individuals; None without a survey."""
    if (survey := table.survey) is None:
        return None
    counted, samples = _counted(table, in_shares)
    totals = np.bincount(samples, survey.weights * counted)
    return totals / totals.sum() * (table.row_counts @ counted)


def _require_two_units(table: Table, survey: Survey, weighted: np.ndarray, samples: Ints) -> None:
    """Refuses a sample with one unit, which says nothing of how much units vary."""
    n_units = len(survey.multiplicities)
    pairs = np.unique(samples[weighted].astype(np.int64) * n_units + survey.units[weighted])
    sizes = np.bincount(pairs // n_units, survey.multiplicities[pairs % n_units])
    if sizes.min() < 2:
        rows = "The rows with a positive weight are"
        if table.sample_names:
            rows = f"Sample {table.sample_names[sizes.argmin()]!r} is"
        raise ValueError(
            f"{rows} all in one cluster, so the variation between clusters cannot be estimated. "
            "At least two are needed. Merge samples, or leave out `clusters` for the shares "
            "within these very clusters."
        )


def _counted(table: Table, in_shares: bool) -> tuple[np.ndarray, Ints]:
    """Which rows count in the shares, and their samples."""
    counted = ~table.blank & (table.row_counts > 0)
    if table.labels is not None and not in_shares:
        counted &= table.labels < 0
    return counted, np.where(counted, 0 if table.samples is None else table.samples, 0)
