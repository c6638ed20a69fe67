"""A formula as its terms, each of which is a product of checked expressions.

formulaic parses the operators between the factors, and codes the factors' values. It never sees a
factor's text as code: while it parses, each factor has a stand-in name.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic import SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import Factor, Term, Token
from formulaic.transforms import C

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.limits import MAX_COEFFICIENTS, MAX_FACTORS, MAX_FORMULA_LENGTH, MAX_RAW_TERMS
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.expressions import Categorical, Expression, Variable, spelt
from histmix_bayes.reading.transforms import Rows

_ADVICE = {
    "~": "`covariates` must be a formula with no left-hand side, such as 'age + C(party)'.",
    "|": "There are no random effects. For a slope at each site write 'age * site', and for rows "
    "in clusters use `clusters=`.",
    ".": "Name each covariate: '.' would stand for the fitted columns too.",
}
_TOO_MANY = (
    f"It has more terms than the limit of {MAX_COEFFICIENTS}. Group the categories, or take fewer "
    "interactions."
)
_ERRORS = (FormulaicError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


@dataclass(frozen=True, eq=False)
class Formula:
    """A parsed formula."""

    text: str
    terms: tuple[Term, ...]  # formulaic's; each factor is a number, or a key of `factors`
    factors: Mapping[str, Expression]
    arithmetic_mistakes: tuple[str, ...]  # terms that look meant as arithmetic, written with I()

    @classmethod
    def parsed(cls, text: str) -> "Formula":
        """Raises a ValueError unless the formula is only arithmetic, and within the limits."""
        if len(text) > MAX_FORMULA_LENGTH:
            raise ValueError(f"The formula is past the limit of {MAX_FORMULA_LENGTH:,} characters.")
        try:
            expansion = _Expansion(text)
        except (RecursionError, MemoryError):  # as Python's parser reports deep nesting
            raise ValueError("The formula is too long, or too deeply nested.") from None
        except _ERRORS as error:
            cause = str(error).partition("\n")[0]
            raise ValueError(f"The formula {text!r} cannot be read: {cause}") from None
        return cls(text, expansion.terms, expansion.factors, tuple(expansion.arithmetic_mistakes))

    @property
    def variables(self) -> list[str]:
        """The names of the columns that it uses, in order of first use."""
        return list(dict.fromkeys(n for each in self.factors.values() for n in each.variables))

    def matrix(
        self,
        frame: pd.DataFrame,
        states: dict[str, Any],
        levels: dict[str, Any],
        counts: Floats | None = None,
        clip: bool = False,
    ) -> pd.DataFrame:
        """(rows, terms). What `states` and `levels` lack is learned, and added to them."""
        rows = Rows(frame, states, counts, clip)
        try:
            with np.errstate(all="ignore"):
                values = self._values(rows, levels)
                nothing = pd.DataFrame(index=rows.frame.index)
                coded = SimpleFormula(self.terms).get_model_matrix(
                    nothing, context=values, na_action="ignore"
                )
                names = [re.sub(r"(?<=\d)\.0]", "]", name) for name in coded.columns]  # C(x)[T.2]
                matrix = pd.DataFrame(coded.to_numpy(float), columns=names)
        except _ERRORS as error:
            raise ValueError(f"The formula {self.text!r} cannot be worked out: {error}") from None
        if not (finite := np.isfinite(matrix).all()).all():
            raise ValueError(f"The term {finite.idxmin()!r} is not finite in every row.")
        return matrix

    def _values(self, rows: Rows, levels: dict[str, Any]) -> dict[str, Any]:
        """Each factor's values, once the terms are known to have few enough columns."""
        values, widths, codes = {}, {}, {}
        for text, expression in self.factors.items():
            value = expression.value(rows)
            if isinstance(getattr(value, "dtype", None), pd.CategoricalDtype):
                series = _by_level(text, Categorical(value), levels)
                values[text] = series
                codes[text] = series.cat.codes
                widths[text] = len(levels[text])
            elif isinstance(value, Categorical):
                series = _by_level(text, value, levels)
                values[text] = C(series, value.contrasts, spans_intercept=value.spans_intercept)
                contrast_shape = np.shape(getattr(value.contrasts, "contrasts", value.contrasts))
                codes[text] = series.cat.codes
                widths[text] = max([len(levels[text]), *contrast_shape])
            else:
                values[text] = value
                widths[text] = len(value) if isinstance(value, dict) else math.prod(value.shape[1:])
            if widths[text] > MAX_COEFFICIENTS or sum(widths.values()) > MAX_RAW_TERMS:
                raise ValueError(_TOO_MANY)
        products = [[f.expr for f in term.factors if f.expr in widths] for term in self.terms]
        if sum(math.prod(widths[text] for text in each) for each in products) > MAX_RAW_TERMS:
            raise ValueError(_TOO_MANY)
        for each in products if rows.counts is not None else ():
            # Of nested categories, most combinations never occur, and their terms are left out.
            seen = pd.DataFrame({text: codes[text] for text in each if text in codes})
            numeric = math.prod(widths[text] for text in each if text not in codes)
            if max(len(seen.drop_duplicates()), 1) * numeric > MAX_COEFFICIENTS:
                raise ValueError(_TOO_MANY)
        return values


def _by_level(text: str, factor: Categorical, levels: dict[str, Any]) -> pd.Series:
    """The factor as a categorical series. Its levels are learned if `levels` lacks them."""
    values = pd.Series(factor.values)
    if text not in levels:
        found = values.astype("category").cat.categories if factor.levels is None else factor.levels
        levels[text] = list(found)
    codes = pd.Index(levels[text]).get_indexer(values)
    if (codes < 0).any():
        raise ValueError(
            f"{text} has the level {values[codes < 0].tolist()[0]!r}, which the fit has not seen. "
            f"It knows {abridged(levels[text])}."
        )
    return pd.Series(pd.Categorical.from_codes(codes, levels[text]))


class _Expansion:
    """Expands a formula's operators one at a time, so that it stops as soon as it is too large."""

    def __init__(self, text: str) -> None:
        self.arithmetic_mistakes: list[str] = []
        self._stand_ins: dict[str, str] = {}  # by each factor's text
        self._expressions: dict[str, Expression] = {}  # by its stand-in
        tree = DefaultFormulaParser().get_ast(" ".join(map(self._word, tokenize(text))))
        self.factors: dict[str, Expression] = {}
        self.terms = tuple(Term(map(self._factor, term.factors)) for term in self._expanded(tree))
        if not self.factors or not any(str(term) == "1" for term in self.terms):
            raise ValueError("It needs a column, and must keep its intercept.")

    def _word(self, token: Token) -> str:
        text, kind = token.token, token.kind
        if kind in (Token.Kind.NAME, Token.Kind.PYTHON):
            is_name = kind is Token.Kind.NAME
            expression = Expression(text, Variable(text)) if is_name else Expression.parsed(text)
            stand_in = self._stand_ins.setdefault(expression.text, f"x{len(self._stand_ins)}")
            self._expressions[stand_in] = expression
            return stand_in
        if kind is Token.Kind.VALUE and text[0] in "'\"":
            raise ValueError(f"Put a column's name in backticks, not in quotes as {text} is.")
        for symbol, advice in _ADVICE.items():
            if text == symbol or (kind is Token.Kind.OPERATOR and symbol in text):
                raise ValueError(advice)
        return "%in%" if text == "in" else text

    def _factor(self, factor: Factor) -> Factor:
        if (expression := self._expressions.get(factor.expr)) is None:
            return factor
        self.factors[expression.text] = expression
        return Factor(expression.text, eval_method="lookup")

    def _expanded(self, node: Any) -> Any:
        """formulaic's ordered set of the terms below this node."""
        if isinstance(node, Token):
            return node.to_terms()
        symbol, parts = node.operator.symbol, [self._expanded(part) for part in node.args]
        if symbol in ("**", "^"):
            terms = self._power(parts[0], node.args[1])
        else:
            terms = _limited(node.operator.to_terms(*parts, context={}))
        if len(parts) == 2 and _is_meant_as_arithmetic(symbol, parts[0], parts[1], terms):
            self.arithmetic_mistakes.append(f"I({self._written(node)})")
        return terms

    def _power(self, base: Any, exponent: Any) -> Any:
        """All products of up to so many terms."""
        if not (isinstance(exponent, Token) and exponent.token.isdecimal()):
            return base
        terms = base
        for _ in range(min(int(exponent.token), len(base)) - 1):
            terms = _limited(type(base)(first * second for first in terms for second in base))
        return terms

    def _written(self, node: Any) -> str:
        """As arithmetic, without the intercept that formulaic puts in front."""
        if isinstance(node, Token):
            expression = self._expressions.get(node.token)
            if expression is None:
                return node.token
            return (
                spelt(expression.text)
                if expression.tree == Variable(expression.text)
                else expression.text
            )
        symbol = {"^": "**", ":": "*"}.get(node.operator.symbol, node.operator.symbol)
        parts = [self._written(part) for part in node.args]
        for p, part in enumerate(node.args):
            if not isinstance(part, Token) and part.operator.precedence < node.operator.precedence:
                parts[p] = f"({parts[p]})"
        joined = (symbol if symbol == "**" else f" {symbol} ").join(parts)
        return joined.removeprefix("1 + ") if len(parts) == 2 else symbol + joined


def _is_meant_as_arithmetic(symbol: str, left: Any, right: Any, terms: Any) -> bool:
    """Whether an operator does nothing between terms, or makes a term of a number."""
    numbers = [term for term in (*left, *right) if not term.degree and str(term) != "1"]
    if symbol in ("**", "^"):
        return len(terms) == len(left) and [*map(str, right)] != ["1"]
    if symbol == "-":
        return len(terms) == len(left)
    return (symbol != "+" and len(left) == 1 and [*left] == [*right]) or (
        symbol != ":" and bool(numbers)
    )


def _limited(terms: Any) -> Any:
    if len(terms) > MAX_COEFFICIENTS:
        raise ValueError(_TOO_MANY)
    if any(len(term.factors) > MAX_FACTORS for term in terms):
        raise ValueError(f"An interaction is past the limit of {MAX_FACTORS} factors.")
    return terms
