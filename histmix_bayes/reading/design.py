"""Reads the columns that go beside the data: covariates, a survey's design and outcomes."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from histmix_bayes.limits import MAX_COEFFICIENTS
from histmix_bayes.reading.codes import refuse_unnamed_codes
from histmix_bayes.reading.columns import RawColumn, factorize, read_column, read_numbers, tidy
from histmix_bayes.reading.formula import Covariates, as_formula, parsed
from histmix_bayes.reading.samples import are_samples, joined
from histmix_bayes.reading.sources import Source
from histmix_bayes.reading.survey import Ints, Survey
from histmix_bayes.reading.table import Column, Table

_MOST_GROUPS = 6  # of a covariate, in the check of whether it moves the histograms


class DesignArguments(NamedTuple):
    """The user's tables, one below the other, and `fit`'s arguments about what is beside them."""

    sources: Mapping[Hashable, Source]
    missing: Any
    covariates: Any = None
    survey_weights: Any = None
    clusters: Any = None
    strata: Any = None

    @classmethod
    def of(cls, data: Any, missing: Any, *arguments: Any) -> "DesignArguments":
        if arguments and all(argument is None for argument in arguments):
            return cls({}, missing)
        tables = (
            dict(enumerate(data))
            if isinstance(data, list | tuple)
            and are_samples(dict(enumerate(data)))
            and not isinstance(data[0], Mapping)
            else data
        )
        tables = tables if are_samples(tables) else {None: data}
        return cls({name: Source(table) for name, table in tables.items()}, missing, *arguments)

    @property
    def n_rows(self) -> int:
        return sum(source.n_rows for source in self.sources.values())

    @property
    def formula(self) -> tuple[str, list[str]]:
        if self.covariates is None:
            return "", []
        return as_formula(self.covariates, next(iter(self.sources.values())).names)

    @property
    def names(self) -> list[Hashable]:
        """The columns that are not data."""
        return [*self.formula[1], *(name for name in self[3:] if isinstance(name, str | int))]

    def raw(self, given: Any, role: str) -> RawColumn:
        if len(self.sources) == 1:
            raw = next(iter(self.sources.values())).column_for(given, role)
        else:
            parts = [
                s.column_for(given.get(n) if isinstance(given, Mapping) else given, role)
                for n, s in self.sources.items()
            ]
            raw = Source(pd.DataFrame({parts[0].name: joined(parts)}))[parts[0].name]
        codes = (
            self.missing.get(raw.name, ()) if isinstance(self.missing, Mapping) else self.missing
        )
        return replace(
            raw, missing=tuple(np.atleast_1d(np.array(() if codes is None else codes, object)))
        )

    def column(self, given: Any, role: str) -> Column:
        raw = self.raw(given, role)
        if (column := read_column(raw)) is None:
            raise ValueError(f"Column {raw.name!r} holds dates. Turn them into numbers first.")
        return column

    def covariate(self, name: str) -> Column:
        """With its categories in their declared order, since the first is the reference level."""
        column = self.column(name, "covariates")
        if (found := column.categories) is None:
            return column
        declared = [tidy(name, n) for own in self.sources.values() for n in own[name].levels or ()]
        places = {level: m for m, level in enumerate(found)}
        order = np.array(
            [places[n] for n in dict.fromkeys([*declared, *found]) if n in places], int
        )
        codes = np.append(order.argsort(), np.nan)[np.nan_to_num(column.values, nan=-1).astype(int)]
        return replace(column, values=codes, categories=tuple(found[m] for m in order))


def with_design(
    table: Table, given: DesignArguments, k: int, in_shares: bool
) -> tuple[Table, Covariates | None]:
    """The table with its covariates and its design. Rows of `labelled` have neither."""
    if not given.sources:
        return table, None
    n, counts = given.n_rows, table.row_counts.astype(float)
    in_sample = np.arange(table.n_rows) < n
    if table.labels is not None and not in_shares:
        in_sample &= table.labels < 0
    if in_shares and n < table.n_rows:
        raise ValueError("With covariates or a survey's design, put rows that count in `data`.")
    needed, covariates = (in_sample & ~table.blank & (counts > 0))[:n], None
    if any(argument is not None for argument in given[3:]):
        survey = _survey(given, counts * in_sample, needed)
        table, needed = replace(table, survey=survey), needed & (survey.weights[:n] > 0)
    if given.covariates is not None:
        formula, names = given.formula
        columns = [given.covariate(name) for name in names]
        for column in columns:
            _require(np.isnan(column.values) & needed, f"The covariate {column.name!r}")
        rows = [_among(column, needed) for column in columns]
        refuse_unnamed_codes(
            rows, None if table.counts is None else table.counts[:n][needed], given.missing
        )
        samples = np.zeros(n, int) if table.samples is None else table.samples[:n]
        covariates = Covariates.learned(formula, rows, counts[:n][needed], samples[needed])
        covariates = replace(covariates, unused=_unused_levels(covariates, columns, needed))
        terms, groups = (
            np.zeros((table.n_rows, len(covariates.terms))),
            np.zeros((table.n_rows, len(rows)), np.int16),
        )
        terms[:n][needed], groups[:n][needed] = (
            covariates.of(rows),
            np.column_stack([_groups(column, counts[:n][needed]) for column in rows]),
        )
        table = replace(table, covariates=terms, covariate_groups=groups)
    size = k * (max(len(table.sample_names), 1) + (len(covariates.terms) if covariates else 0))
    if size > MAX_COEFFICIENTS:
        raise ValueError(
            f"With covariates or a survey's design, samples and terms together times k may be at "
            f"most {MAX_COEFFICIENTS}, but that is {size:,}. Group the categories or the samples."
        )
    return table, covariates


def _survey(given: DesignArguments, counts: np.ndarray, needed: np.ndarray) -> Survey:
    n, weights = given.n_rows, counts.copy()
    if given.survey_weights is not None:
        raw = given.raw(given.survey_weights, "survey_weights")
        own = read_numbers(raw)
        _require(np.isnan(own) & needed, f"The survey weight {raw.name!r}")
        if (wrong := ((own < 0) | np.isinf(own)) & needed).any() or not own[needed].any():
            raise ValueError(
                f"The survey weights {raw.name!r} must be finite, zero or more, and not all zero, "
                f"but the one at position {wrong.argmax()} is {own[wrong.argmax()]:g}."
            )
        weights[:n] *= np.where(needed, own / own[needed].max(), 0)

    def numbered(argument: Any, role: str) -> Ints:
        raw = given.raw(argument, role)
        codes = factorize(
            replace(raw, missing=raw.missing if isinstance(given.missing, Mapping) else ())
        )[0]
        _require((codes < 0) & needed, f"The {role} column {raw.name!r}")
        return np.pad(codes, (0, len(counts) - n), constant_values=-1) + 1

    strata = (
        np.zeros(len(counts), int) if given.strata is None else numbered(given.strata, "strata")
    )
    survey = Survey(
        weights,
        np.arange(len(counts)),
        strata,
        counts * (strata > 0) if given.strata is not None else counts,
    )
    if given.clusters is not None:  # which may be numbered afresh in each stratum
        clusters = numbered(given.clusters, "clusters")
        _, first, units = np.unique(strata * (clusters.max() + 1) + clusters, True, True)
        survey = Survey(
            weights,
            units,
            strata[first],
            (np.bincount(units, counts * (clusters > 0)) > 0).astype(float),
        )
    if survey.degrees_of_freedom < 2:
        raise ValueError(
            f"The design has {survey.multiplicities.sum():.0f} units, which leave "
            f"{survey.degrees_of_freedom:.0f} "
            "degrees of freedom within the strata. At least 2 are needed. If the clusters are "
            "numbered afresh in each sample, give the samples' column as `strata` too. If they are "
            "a few samples whose own shares matter, give them as `by`, not as `clusters`."
        )
    return survey


def _require(lacking: np.ndarray, subject: str) -> None:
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
    """Its commonest values and the rest; or its thirds."""
    codes = np.unique(column.values, return_inverse=True)[1]
    sizes = np.bincount(codes, counts)
    if column.categories is None and len(sizes) > 3:
        thirds = np.quantile(column.values, [1 / 3, 2 / 3], weights=counts, method="inverted_cdf")
        codes = np.searchsorted(thirds, column.values)
        return np.unique(
            codes if codes.any() else column.values < column.values.max(), return_inverse=True
        )[1]
    return np.minimum(np.argsort(-sizes, kind="stable").argsort()[codes], _MOST_GROUPS - 1)
