"""The model of a fit, with an outcome as one more histogram column."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.binning.binned import Binned, checksum
from histmix_bayes.binning.cutting import cut
from histmix_bayes.binning.partition import Partition
from histmix_bayes.binning.quantiles import Quantiles, bins_by_size
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.relabel import match
from histmix_bayes.kernels.search import chain_starts
from histmix_bayes.model.base import Model
from histmix_bayes.model.mixture import histogram_mixture
from histmix_bayes.reading.codes import refuse_unnamed_codes
from histmix_bayes.reading.design import DesignArguments
from histmix_bayes.reading.frames import read_new_rows
from histmix_bayes.reading.sources import Source
from histmix_bayes.reading.table import Column, Table
from histmix_bayes.results.record import Record

_MOST_CATEGORIES = 50
_LABELLED_SEPARATELY = (
    "Rows that count in the shares need their outcome in `data`. If some were given as `labelled`, "
    "put them in `data`, with their `labels`, and fit again."
)


def read_outcome(fit: Record, given: DesignArguments, column: Any) -> tuple[Column, Binned]:
    """The outcome of each fitted row, and those rows on the user's own bins."""
    assert fit.definition is not None
    setup, binned, y = fit.setup, fit.definition.binned, given.column(column, "outcome")
    if y.name in setup.categories:
        raise ValueError(
            f"{y.name!r} is one of the fitted columns. See `histograms()`, or fit without it."
        )
    if setup.checksum is None:
        raise ValueError("This fit was saved with no record of its rows' order. Fit it again.")
    origin = np.arange(len(binned.codes))
    if binned.origin is not None:
        origin = binned.origin
    inside, partition = origin < given.n_rows, fit.margins or setup.partition
    needed = (binned.rows.counts > 0) | (binned.rows.weights > 0)
    # The fit never read the rows whose count is 0, and holds them as missing.
    was_read = np.full(given.n_rows, setup.design is not None)
    was_read[origin[inside]] = ((binned.codes >= 0).any(axis=1) | (binned.counts != 0))[inside]
    sources = list(given.sources.values())
    parts = np.split(was_read, np.cumsum([source.n_rows for source in sources])[:-1])
    tables = [
        read_new_rows(_rows_of(source, rows), setup.categories, setup.missing)
        for source, rows in zip(sources, parts, strict=True)
    ]
    codes = np.full((given.n_rows, len(partition.coordinates)), -1, np.int16)
    codes[was_read] = np.vstack([partition.encode(table) for table in tables])
    if checksum(codes) != setup.checksum or not inside[needed].all():
        raise ValueError(
            "`data` must be the table that was fitted, with its rows in the same order. "
            + _LABELLED_SEPARATELY * setup.labels_in_shares
        )
    y = replace(y, values=np.where(needed, y.values[np.where(inside, origin, 0)], np.nan))
    seen = y.values[~np.isnan(y.values)]
    if y.categories is not None:  # a category that no individual has is left out
        used = np.unique(seen)
        values = np.where(np.isnan(y.values), np.nan, np.searchsorted(used, y.values))
        y = replace(y, values=values, categories=tuple(y.categories[int(m)] for m in used))
    if (
        len(np.unique(seen)) < 2
        or np.isinf(seen).any()
        or len(y.categories or ()) > _MOST_CATEGORIES
    ):
        raise ValueError(
            f"The outcome {y.name!r} must vary, and be finite or have at most "
            f"{_MOST_CATEGORIES} categories."
        )
    refuse_unnamed_codes([y], None, given.missing)
    return y, replace(
        binned, partition=partition, codes=codes[np.where(inside, origin, 0)], user_prior=None
    )


def _rows_of(source: Source, rows: np.ndarray) -> Source:
    if rows.all():
        return source
    return Source(pd.DataFrame({name: source[name].values[rows] for name in source.names}))


def with_outcome(fit: Record, y: Column, rng: np.random.Generator) -> Model:
    """The fit's mixture with the outcome `y` as its last column.

    It has no covariates, since an outcome may depend on them within a population.
    """
    assert fit.definition is not None
    fitted, binned, old = fit.definition, fit.definition.binned, fit.definition.binned.partition
    table = Table((y,), counts=None if binned.counts is None else binned.counts.astype(np.int64))
    (last,) = cut(table, Quantiles(bins_by_size(int(binned.cells.n)), fine_tails=True)).coordinates

    def padded(by_state_row: Floats | None) -> Floats | None:
        return None if by_state_row is None else np.pad(by_state_row, ((0, last.n_bins), (0, 0)))

    histogram_of = (*old.histogram_of, len(old.layout.levels))
    wider = replace(
        binned,
        partition=Partition((*old.coordinates, last), histogram_of, ""),
        codes=np.column_stack([binned.codes, last.encode(table)]),
        user_prior=padded(binned.user_prior),
        covariates=None,
    )
    default = Prior().concentrations(wider.cells, wider.k)[binned.layout.n_rows :]
    # A rare event gets at least Jeffreys's prior.
    prior = np.vstack([fitted.concentrations, np.maximum(default, 1 / last.n_bins)])
    starts = [wider.layout.normalise(np.vstack([fit.mean_state(), default]))]
    if fit.overlap.any() and not len(fitted.fixed) and fit.margins is None:
        # The columns alone leave the populations in doubt, and the outcome may settle them.
        best = chain_starts(wider.cells, prior, rng)[0]
        shapes = np.array([best, starts[0]])
        shapes[:, : binned.layout.n_samples] = 1  # the fit's shares are what is least sure
        starts.append(best[:, match(binned.layout, shapes[:1], shapes[1])[0]])
    mixture = replace(
        histogram_mixture(wider, prior, starts[0]), constraint=padded(fitted.constraint)
    )
    return fitted.emission_model.with_outcome(mixture, starts)
