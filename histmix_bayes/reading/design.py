"""Reads the columns that are not measurements: covariates, a survey's design and outcomes."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from histmix_bayes.kernels.layout import Ints
from histmix_bayes.limits import MAX_COEFFICIENTS
from histmix_bayes.reading.codes import codes_of, refuse_unnamed_codes
from histmix_bayes.reading.columns import (
    RawColumn,
    factorize,
    look_up,
    read_column,
    read_numbers,
    tidy,
)
from histmix_bayes.reading.constants import MOST_COVARIATE_GROUPS
from histmix_bayes.reading.formula import Covariates, as_formula, parsed
from histmix_bayes.reading.samples import are_samples, joined
from histmix_bayes.reading.sources import Source
from histmix_bayes.reading.survey import Survey
from histmix_bayes.reading.table import Column, Table


class DesignArguments(NamedTuple):
    """`fit`'s arguments about covariates and survey design, and the tables that they refer to."""

    sources: Mapping[Hashable, Source]
    missing: Any
    covariates: Any = None
    survey_weights: Any = None
    clusters: Any = None
    strata: Any = None

    @classmethod
    def of(cls, data: Any, missing: Any, *arguments: Any) -> "DesignArguments":
        """From one table or several samples, and the fields from `covariates` on.

        If those are passed and are all None, the tables are not needed, and `sources` is empty.
        """
        if arguments and all(argument is None for argument in arguments):
            return cls({}, missing)
        is_list = isinstance(data, list | tuple) and data and not isinstance(data[0], Mapping)
        tables = dict(enumerate(data)) if is_list else data
        tables = tables if are_samples(tables) else {None: data}
        return cls({name: Source(table) for name, table in tables.items()}, missing, *arguments)

    @property
    def n_rows(self) -> int:
        """The rows of all the tables together."""
        return sum(source.n_rows for source in self.sources.values())

    @property
    def formula(self) -> tuple[str, list[str]]:
        """The covariates' formula, and the columns that it uses; both empty if there is none."""
        if self.covariates is None:
            return "", []
        return as_formula(self.covariates, next(iter(self.sources.values())).names)

    @property
    def survey_arguments(self) -> list[Any]:
        """Those of `survey_weights`, `clusters` and `strata` that were given."""
        return [a for a in (self.survey_weights, self.clusters, self.strata) if a is not None]

    @property
    def names(self) -> list[Hashable]:
        """The columns of covariates and of the design, which are not to be fitted."""
        return [*self.formula[1], *(n for n in self.survey_arguments if isinstance(n, str | int))]

    def raw(self, given: Any, role: str) -> RawColumn:
        """The values of a column's name or an array, in all the tables end to end.

        `role` is the argument's name, for messages.
        """
        if len(self.sources) == 1:
            raw = next(iter(self.sources.values())).column_for(given, role)
        else:
            parts = [
                s.column_for(given.get(n) if isinstance(given, Mapping) else given, role)
                for n, s in self.sources.items()
            ]
            raw = Source(pd.DataFrame({parts[0].name: joined(parts)}))[parts[0].name]
        return replace(raw, missing=codes_of(self.missing, raw.name))

    def column(self, given: Any, role: str) -> Column:
        """`raw`, read as numbers or as categories."""
        raw = self.raw(given, role)
        if (column := read_column(raw)) is None:
            raise ValueError(f"Column {raw.name!r} holds dates. Turn them into numbers first.")
        return column

    def covariate(self, name: str) -> Column:
        """The column with its categories in declared order: the first is the reference level."""
        column = self.column(name, "covariates")
        if (found := column.categories) is None:
            return column
        declared = [tidy(name, n) for source in self.sources.values() for n in source[name].levels]
        places = {level: m for m, level in enumerate(found)}
        order = [places[n] for n in dict.fromkeys([*declared, *found]) if n in places]
        codes = look_up(np.argsort(order), column.values)
        return replace(column, values=codes, categories=tuple(found[m] for m in order))


def with_design(
    table: Table, given: DesignArguments, k: int, in_shares: bool, pooled: bool = False
) -> tuple[Table, Covariates | None]:
    """The table with its covariates and survey design; and what turns a new row into terms.

    Only rows that count in the shares need them. `in_shares` says whether labelled rows do. Rows
    of `labelled` have neither.
    """
    if not given.sources:
        return table, None
    n = given.n_rows
    counts = table.row_counts.astype(float)
    in_sample = np.arange(table.n_rows) < n
    if table.labels is not None and not in_shares:
        in_sample &= table.labels < 0
    if in_shares and n < table.n_rows:
        raise ValueError("With covariates or a survey's design, put rows that count in `data`.")
    needed = (in_sample & ~table.blank & (counts > 0))[:n]
    if given.survey_arguments:
        survey = _survey(given, counts * in_sample, needed)
        table = replace(table, survey=survey)
        needed &= survey.weights[:n] > 0
    # Pooled samples have no free intercepts, which a covariate of the samples would repeat. Nor
    # do they need a dense matrix of their errors, unless a survey's design asks for one.
    intercepts = None if pooled and table.survey is None else table.samples
    covariates = None
    if given.covariates is not None:
        table, covariates = _with_covariates(table, given, needed, intercepts)
    n_samples = 1 if intercepts is None else len(table.sample_names)
    size = k * (n_samples + (len(covariates.terms) if covariates else 0))
    if size > MAX_COEFFICIENTS:
        raise ValueError(
            f"With covariates or a survey's design, samples and terms together times k may be at "
            f"most {MAX_COEFFICIENTS}, but that is {size:,}. Group the categories or the samples."
        )
    return table, covariates


def _with_covariates(
    table: Table, given: DesignArguments, needed: np.ndarray, intercepts: Any
) -> tuple[Table, Covariates]:
    """The table with the formula's terms, which are learned from the `needed` rows alone.

    The other rows' terms are 0, which is the mean.
    """
    formula, names = given.formula
    columns = [given.covariate(name) for name in names]
    for column in columns:
        _require(np.isnan(column.values) & needed, f"The covariate {column.name!r}")
    rows = np.flatnonzero(needed)
    used = [_among(column, rows) for column in columns]
    counts = table.row_counts[rows].astype(float)
    refuse_unnamed_codes(used, None if table.counts is None else table.counts[rows], given.missing)
    samples = np.zeros(len(rows), int) if intercepts is None else intercepts[rows]
    covariates = Covariates.learned(formula, used, counts, samples)
    covariates = replace(covariates, unused=_unused_levels(covariates, columns, needed))
    terms = np.zeros((table.n_rows, len(covariates.terms)))
    terms[rows] = covariates.of(used)
    groups = np.zeros((table.n_rows, len(used)), np.int16)
    groups[rows] = np.column_stack([_groups(column, counts) for column in used])
    return replace(table, covariates=terms, covariate_groups=groups), covariates


def _survey(given: DesignArguments, counts: np.ndarray, needed: np.ndarray) -> Survey:
    """The design of rows with these `counts`. The `needed` ones must have all its columns."""
    n, weights = given.n_rows, counts.copy()
    if given.survey_weights is not None:
        raw = given.raw(given.survey_weights, "survey_weights")
        values = read_numbers(raw)
        _require(np.isnan(values) & needed, f"The survey weight {raw.name!r}")
        if (wrong := ((values < 0) | np.isinf(values)) & needed).any() or not values[needed].any():
            raise ValueError(
                f"The survey weights {raw.name!r} must be finite, zero or more, and not all zero, "
                f"but the one at position {wrong.argmax()} is {values[wrong.argmax()]:g}."
            )
        weights[:n] *= np.where(needed, values / values[needed].max(), 0)

    def numbered(argument: Any, role: str) -> Ints:
        raw = given.raw(argument, role)
        # A cluster may well be numbered 99, so only codes named for this very column apply.
        missing = raw.missing if isinstance(given.missing, Mapping) else ()
        codes, _ = factorize(replace(raw, missing=missing))
        _require((codes < 0) & needed, f"The {role} column {raw.name!r}")
        return np.pad(codes, (0, len(counts) - n), constant_values=-1) + 1

    strata = np.zeros(len(counts), int)
    if given.strata is not None:
        strata = numbered(given.strata, "strata")
    survey = Survey(
        weights, np.arange(len(counts)), strata, counts * ((strata > 0) | (given.strata is None))
    )
    if given.clusters is not None:  # which may be numbered afresh in each stratum
        clusters = numbered(given.clusters, "clusters")
        keys = strata * (clusters.max() + 1) + clusters
        _, example, units = np.unique(keys, return_index=True, return_inverse=True)
        is_occupied = np.bincount(units, counts * (clusters > 0)) > 0
        survey = Survey(weights, units, strata[example], is_occupied.astype(float))
    if survey.degrees_of_freedom < 2:
        raise ValueError(
            f"The design has {survey.multiplicities.sum():.0f} units, which leave "
            f"{survey.degrees_of_freedom:.0f} degrees of freedom within the strata. At least 2 are "
            "needed. If the clusters are numbered afresh in each sample, give the samples' column "
            "as `strata` too. If they are a few samples whose shares matter, give them as "
            "`by`, not as `clusters`."
        )
    return survey


def _require(lacking: np.ndarray, subject: str) -> None:
    """Raises a ValueError if any row lacks the value."""
    if lacking.any():
        raise ValueError(
            f"{subject} is missing in {lacking.sum():,} rows, first at position "
            f"{lacking.argmax()}. No row is dropped for you: remove these rows, or impute."
        )


def _among(column: Column, rows: np.ndarray) -> Column:
    """With only these rows, and the categories that they have."""
    if column.categories is None:
        return replace(column, values=column.values[rows])
    used, codes = np.unique(column.values[rows], return_inverse=True)
    return replace(
        column,
        values=codes.astype(float),
        categories=tuple(column.categories[int(m)] for m in used),
    )


def _unused_levels(
    covariates: Covariates, columns: list[Column], needed: np.ndarray
) -> dict[str, tuple[Any, ...]]:
    """Of each categorical covariate, the levels that only rows outside the sample have."""
    factors = parsed(covariates.formula).factors
    coded = {name for text in covariates.levels if (name := factors[text].column)}
    unused = {}
    for column in columns:
        if column.name in coded or column.categories is not None:
            values = np.setdiff1d(column.values[~np.isnan(column.values)], column.values[needed])
            names = column.categories
            unused[str(column.name)] = tuple(names[int(v)] if names else v for v in values.tolist())
    return {name: levels for name, levels in unused.items() if levels}


def _groups(column: Column, counts: np.ndarray) -> Ints:
    """(rows,): a few groups of a covariate. They are its commonest values, or its terciles."""
    codes = np.unique(column.values, return_inverse=True)[1]
    sizes = np.bincount(codes, counts)
    if column.categories is None and len(sizes) > 3:
        thirds = np.quantile(column.values, [1 / 3, 2 / 3], weights=counts, method="inverted_cdf")
        codes = np.searchsorted(thirds, column.values)
        return np.unique(
            codes if codes.any() else column.values < column.values.max(), return_inverse=True
        )[1]
    return np.minimum(np.argsort(-sizes, kind="stable").argsort()[codes], MOST_COVARIATE_GROUPS - 1)
