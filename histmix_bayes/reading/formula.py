"""Covariates: a formula, and the standardised terms that it makes of a table's columns."""

import ast
import re
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.reading.cautions import caution
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.survey import Floats, Ints
from histmix_bayes.reading.table import Column

_FUNCTIONS = {"C", "I", "Q", "bs", "cc", "cr", "cs", "center", "scale", "standardize", "poly"}
_FUNCTIONS |= {"log", "log2", "log10", "exp", "abs", "Treatment", "Sum"}
_SYNTAX = (ast.Expression, ast.Call, ast.keyword, ast.Name, ast.Constant, ast.List, ast.Tuple)
_SYNTAX += (ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop, ast.Load)  # type: ignore[assignment]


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

    @classmethod
    def learned(
        cls, formula: str, columns: list[Column], counts: Floats, samples: Ints
    ) -> "Covariates":
        """From the rows that count. A term that samples and earlier terms make up is left out."""
        frame, categories = _frame(columns), {str(c.name): c.categories for c in columns}
        matrix = _matrix(formula, frame, {}, {})
        spec, values = matrix.model_spec, matrix.to_numpy(float)
        centre = np.average(values, axis=0, weights=counts)
        spread = np.sqrt(np.average((values - centre) ** 2, axis=0, weights=counts))
        # A rare category's slope must not get a wider prior than a common one's.
        two_valued = ((values == values.min(axis=0)) | (values == values.max(axis=0))).all(axis=0)
        scale = np.where(two_valued, np.ptp(values, axis=0) / 2, spread) + 1e-300
        standard = pd.DataFrame(
            (values - centre) / np.where(np.ptp(values, axis=0) > 0, scale, np.inf)
        )
        kept = _independent((standard - standard.groupby(samples).transform("mean")).to_numpy())
        if left := [t for t in matrix.columns[~kept] if t != "Intercept"]:
            if not kept.any():
                raise ValueError(f"The covariate {abridged(left)} does not vary within a sample.")
            caution(f"The term {abridged(left)} is left out: the others or the samples make it up.")
        typical = {str(column.name): _typical(column, counts) for column in columns}
        levels = {
            n: own["categories"]
            for n, (_, own) in spec.encoder_state.items()
            if "categories" in own
        }
        learned = dict(spec.transform_state), levels, tuple(matrix.columns[kept])
        return cls(formula, categories, typical, *learned, centre[kept], scale[kept])

    def of(self, columns: list[Column]) -> Floats:
        """(rows, terms), standardised. NaN in a row that lacks a variable."""
        whole = ~np.any([np.isnan(column.values) for column in columns], axis=0)
        terms = np.full((len(whole), len(self.terms)), np.nan)
        if whole.any():
            frame = _frame([replace(column, values=column.values[whole]) for column in columns])
            matrix = _matrix(self.formula, frame, self.states, self.levels)
            terms[whole] = (matrix[list(self.terms)].to_numpy(float) - self.centre) / self.scale
        return terms


def as_formula(covariates: Any, names: list[Hashable]) -> tuple[str, list[str]]:
    """The formula that the argument stands for, and the columns that it uses."""
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    listed = (
        [covariates] if isinstance(covariates, Hashable) and covariates in names else covariates
    )
    if isinstance(listed, list | tuple) and listed and all(isinstance(n, str) for n in listed):
        covariates = " + ".join(
            n if n.isidentifier() or n not in names else f"`{n}`" for n in listed
        )
    if not isinstance(covariates, str) or "~" in (formula := covariates.strip().removeprefix("~")):
        raise ValueError(
            "`covariates` must be a formula of a data frame's columns, such as 'age + C(party)'."
        )
    try:
        terms = list(Formula(formula))
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(
            f"The formula {formula!r} cannot be read: {str(error).splitlines()[0]}"
        ) from None
    factors = [f for term in terms for f in term.factors if f.eval_method.value != "literal"]
    used = [
        n
        for f in factors
        for n in ([f.expr] if f.eval_method.value == "lookup" else _names(f.expr))
    ]
    if not used or "1" not in map(str, terms):
        raise ValueError(f"The formula {formula!r} needs a column, and must keep its intercept.")
    return formula, list(dict.fromkeys(used))


def _names(expression: str) -> list[str]:
    """The variables in a factor. A formula can come from a file, so it may only do arithmetic."""
    quoted = re.findall(r"`([^`]*)`", expression)
    tree = ast.parse(re.sub(r"`[^`]*`", "0", expression).strip(), mode="eval")
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    called = {id(part) for call in calls for part in ast.walk(call.func)}
    for call in calls:
        owner, _, name = ast.unparse(call.func).rpartition(".")
        is_ufunc = owner == "np" and isinstance(getattr(np, name, None), np.ufunc)
        if not (is_ufunc or owner == "contr" or (not owner and name in _FUNCTIONS)):
            raise ValueError(
                f"The formula calls {ast.unparse(call.func)}. It can use NumPy's elementwise "
                f"functions and {', '.join(sorted(_FUNCTIONS))}. Put anything else in a column."
            )
        quoted += [ast.literal_eval(call.args[0])] if name == "Q" else []
    others = [node for node in ast.walk(tree) if id(node) not in called]
    if not all(isinstance(node, _SYNTAX) for node in others):
        raise ValueError(
            f"The formula's {expression!r} is more than arithmetic. Put it in a column."
        )
    names = (node.id for node in others if isinstance(node, ast.Name))
    return [*quoted, *(name for name in names if name not in ("Treatment", "Sum"))]


def _typical(column: Column, counts: Floats) -> tuple[Any, Any, Any]:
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


def _matrix(
    formula: str, frame: pd.DataFrame, states: Mapping[str, Any], levels: Mapping[str, Any]
) -> Any:
    from formulaic import ModelSpec
    from formulaic.errors import DataMismatchWarning, FormulaicError
    from formulaic.parser.types import Factor

    as_formula(formula, [])
    encoders = {
        name: (Factor.Kind.CATEGORICAL, {"categories": list(own)}) for name, own in levels.items()
    }
    spec = ModelSpec(
        formula=formula, transform_state=dict(states), encoder_state=encoders, na_action="ignore"
    )
    try:
        with (
            warnings.catch_warnings(action="error", category=DataMismatchWarning),
            np.errstate(all="ignore"),
        ):
            matrix = spec.get_model_matrix(frame, context={})
    except DataMismatchWarning:
        raise ValueError(f"A factor of {formula!r} has a level that the fit did not see.") from None
    except (FormulaicError, TypeError, ValueError) as error:
        hint = " A spline stops at the fitted range, unless it has `extrapolation='clip'`."
        raise ValueError(
            f"The formula {formula!r} cannot be worked out: {error}{hint * ('bound' in str(error))}"
        ) from None
    matrix.columns = [re.sub(r"(?<=\d)\.0]", "]", term) for term in matrix.columns]  # C(x)[T.2]
    if not (finite := np.isfinite(matrix.to_numpy(float)).all(axis=0)).all():
        raise ValueError(
            f"The term {matrix.columns[finite.argmin()]!r} is not finite in every row."
        )
    return matrix


def _independent(values: Floats) -> np.ndarray:
    """Which columns are no combination of earlier ones."""
    gram, kept = values.T @ values / len(values), np.zeros(values.shape[1], bool)
    for c in range(len(kept)):
        if gram[c, c] > 1e-10:
            kept[c], gram = True, gram - np.outer(gram[c], gram[c]) / gram[c, c]
    return kept
