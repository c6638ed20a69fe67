"""Covariates: a formula, and the standardised terms that it makes of a table's columns."""

from collections.abc import Hashable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.limits import MAX_COEFFICIENTS
from histmix_bayes.reading.cautions import caution
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.frames import read_new_rows
from histmix_bayes.reading.table import Column

if TYPE_CHECKING:
    from histmix_bayes.reading.terms import Formula


@dataclass(frozen=True, eq=False)
class Covariates:
    """All that turns a row into its terms, as plain values."""

    formula: str
    categories: Mapping[Any, tuple[Any, ...] | None]  # of each variable; None if it is a number
    typical: Mapping[str, tuple[Any, Any, Any]]  # each one's median or mode, least and most
    states: Mapping[str, Any]  # of the transforms, such as a spline's knots
    levels: Mapping[str, Any]  # of the factors
    terms: tuple[str, ...]
    centre: Floats
    scale: Floats
    unused: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)  # levels of no individual

    @classmethod
    def learned(
        cls, formula: str, columns: list[Column], counts: Floats, samples: Ints
    ) -> "Covariates":
        """The formula's terms on these rows, each with its centre and scale.

        The scale is the standard deviation, or half the range of a term with two values. A term is
        left out if it is a linear combination of earlier ones and the samples' indicators.
        """
        frame, categories = _frame(columns), {str(c.name): c.categories for c in columns}
        states: dict[str, Any] = {}
        levels: dict[str, Any] = {}
        matrix = parsed(formula).matrix(frame, states, levels, counts=counts)
        values = matrix.to_numpy()
        centre = np.average(values, axis=0, weights=counts)
        spread = np.sqrt(np.average((values - centre) ** 2, axis=0, weights=counts))
        # A rare category's slope must not get a wider prior than a common one's.
        two_valued = ((values == values.min(axis=0)) | (values == values.max(axis=0))).all(axis=0)
        scale = np.where(two_valued, np.ptp(values, axis=0) / 2, spread) + 1e-300
        standard = pd.DataFrame(
            (values - centre) / np.where(np.ptp(values, axis=0) > 0, scale, np.inf)
        )
        kept = _independent((standard - standard.groupby(samples).transform("mean")).to_numpy())
        if left_out := [t for t in matrix.columns[~kept] if t != "Intercept"]:
            if not kept.any():
                raise ValueError(
                    f"The covariate {abridged(left_out)} does not vary within a sample."
                )
            caution(
                f"The term {abridged(left_out)} is left out: the others or the samples make it up."
            )
        typical = {str(column.name): _typical(column, counts) for column in columns}
        terms = tuple(matrix.columns[kept])
        return cls(formula, categories, typical, states, levels, terms, centre[kept], scale[kept])

    def of(self, columns: list[Column], clip: bool = False) -> Floats:
        """(rows, terms), standardised. NaN in a row that lacks a variable.

        With `clip`, a value beyond a B-spline's range counts as the nearer end, just as a value
        beyond the bins falls in the outer one. Without it, such a value is refused.
        """
        complete = ~np.any([np.isnan(column.values) for column in columns], axis=0)
        terms = np.full((len(complete), len(self.terms)), np.nan)
        if complete.any():
            frame = _frame([replace(column, values=column.values[complete]) for column in columns])
            states, levels = deepcopy(dict(self.states)), dict(self.levels)
            matrix = parsed(self.formula).matrix(frame, states, levels, clip=clip)
            terms[complete] = (matrix[list(self.terms)].to_numpy() - self.centre) / self.scale
        return terms

    def of_rows(self, data: Any, missing: Mapping[Hashable, tuple[Any, ...]]) -> Floats:
        """`of` the rows of a user's table. A level that no fitted individual had is missing."""
        codes = {n: (*missing.get(n, ()), *self.unused.get(n, ())) for n in self.categories}
        return self.of(list(read_new_rows(data, self.categories, codes).columns), clip=True)


def parsed(formula: str) -> "Formula":
    """The formula's terms. It raises a ValueError if they are more than arithmetic."""
    from histmix_bayes.reading.terms import Formula  # formulaic is slow to import

    return Formula.parsed(formula)


def as_formula(covariates: Any, names: list[Hashable]) -> tuple[str, list[str]]:
    """The formula that the argument stands for, and the columns that it uses."""
    several = (
        [covariates] if isinstance(covariates, Hashable) and covariates in names else covariates
    )
    if isinstance(several, list | tuple) and several and all(isinstance(n, str) for n in several):
        covariates = " + ".join(
            n if n.isidentifier() or n not in names else f"`{n}`" for n in several
        )
    if not isinstance(covariates, str):
        raise ValueError(
            "`covariates` must be a formula of a data frame's columns, such as 'age + C(party)'."
        )
    formula = parsed(covariates.strip().removeprefix("~"))
    if formula.arithmetic_mistakes:
        raise ValueError(
            f"In the formula {formula.text!r}, the operators combine terms, and do no arithmetic. "
            f"For arithmetic, write {formula.arithmetic_mistakes[0]}."
        )
    return formula.text, formula.variables


def _typical(column: Column, counts: Floats) -> tuple[Any, Any, Any]:
    """The mode of a categorical column; or the median, least and greatest of a numeric one."""
    values = column.values
    if column.categories is not None:
        return column.categories[np.bincount(values.astype(int), counts).argmax()], None, None
    median = np.quantile(values, 0.5, weights=counts, method="inverted_cdf")
    return float(median), float(values.min()), float(values.max())


def _frame(columns: list[Column]) -> pd.DataFrame:
    def values(column: Column) -> Any:
        if column.categories is not None:
            return pd.Categorical.from_codes(column.values.astype(int), [*column.categories], True)
        return column.values

    return pd.DataFrame({str(column.name): values(column) for column in columns})


def _independent(values: Floats) -> np.ndarray:
    """(columns,): which are no linear combination of earlier ones, by Gaussian elimination."""
    gram, kept = values.T @ values / len(values), np.zeros(values.shape[1], bool)
    for c in range(len(kept)):
        if gram[c, c] > 1e-10:
            kept[c], gram = True, gram - np.outer(gram[c], gram[c]) / gram[c, c]
        if kept.sum() > MAX_COEFFICIENTS:
            raise ValueError(f"The formula has more terms than the limit of {MAX_COEFFICIENTS}.")
    return kept
