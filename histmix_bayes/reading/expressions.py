"""One factor of a formula, such as `bs(np.log(age), df=4)`, as a tree that we evaluate ourselves.

A formula can come from a saved file, so its text never reaches Python's `eval`. Parsing turns it
into constants, columns and calls of the functions listed here, and refuses everything else. The
tree that passed is the one that is evaluated.
"""

import ast
import keyword
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS, ContrastsRegistry

from histmix_bayes.limits import MAX_COEFFICIENTS
from histmix_bayes.reading.transforms import STATEFUL, Rows, Transform

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Invert: operator.invert,
}
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OF_CATEGORIES = (*_COMPARISONS.values(), np.equal, np.not_equal)
_ELEMENTWISE = {name: getattr(np, name) for name in ("abs", "exp", "log", "log2", "log10")} | {
    f"np.{name}": function
    for name, function in vars(np).items()
    if isinstance(function, np.ufunc) and function.signature is None and function.nout == 1
}
_CONTRASTS = {name: TRANSFORMS[name] for name in ("Treatment", "Sum")} | {
    f"contr.{name}": getattr(ContrastsRegistry, name)
    for name in ("treatment", "SAS", "sum", "helmert", "diff", "poly", "custom")
}
_STRING_OR_BACKTICKS = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`([^`]*)`""")


@dataclass(frozen=True)
class Variable:
    """A column of the table."""

    name: str


@dataclass(frozen=True)
class Call:
    """A listed function of operands, each of which is a `Variable`, a `Call` or a constant."""

    function: Callable[..., Any]
    operands: tuple[Any, ...]


class Categorical(NamedTuple):
    """What `C(values, ...)` gives: values that are to be coded by their levels."""

    values: Any
    contrasts: Any = None
    levels: Any = None
    spans_intercept: bool = True


@dataclass(frozen=True)
class Expression:
    """A factor: its text in a standard spelling, which names its terms, and its tree."""

    text: str
    tree: Variable | Call

    @classmethod
    def parsed(cls, source: str) -> "Expression":
        """Raises a ValueError unless this is arithmetic on at least one column."""
        syntax = _syntax(source)
        if _is_constant(tree := _checked(syntax)):
            raise ValueError(f"{source!r} has no column in it.")
        return cls(ast.unparse(syntax), tree)

    @property
    def variables(self) -> list[str]:
        """The names of the columns that it uses."""
        return [node.name for node in _nodes(self.tree) if isinstance(node, Variable)]

    @property
    def column(self) -> str | None:
        """The column that this is, as it stands or inside `C()`; None if it is computed."""
        tree = self.tree
        inner = (
            tree.operands[0] if isinstance(tree, Call) and tree.function is Categorical else tree
        )
        return inner.name if isinstance(inner, Variable) else None

    @property
    def transforms(self) -> list[Transform]:
        """The transforms in it that learn a state from the rows."""
        calls = (node for node in _nodes(self.tree) if isinstance(node, Call))
        return [call.function for call in calls if isinstance(call.function, Transform)]

    def value(self, rows: Rows) -> Any:
        """Its values on these rows: a series, a `Categorical`, or the terms of a basis."""
        return _value(self.tree, rows)


def spelt(name: str) -> str:
    """A column's name as a formula must have it."""
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"


def _syntax(source: str) -> ast.expr:
    """Python's syntax tree, in which a name in backticks is one `Name`, spelt with them."""
    names: dict[str, str] = {}
    prefix = "_" * (1 + max(map(len, re.findall("_+", source)), default=0))  # in no other name

    def stand_in(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        names[identifier := f"{prefix}{len(names)}"] = spelt(found[1])
        return f" {identifier} "

    try:
        syntax = ast.parse(_STRING_OR_BACKTICKS.sub(stand_in, source).strip(), mode="eval").body
    except SyntaxError:
        raise ValueError(
            f"{source!r} is not an expression. If a column's name has spaces, or is one of "
            "Python's words, put it in backticks, as in C(`class`)."
        ) from None
    for node in ast.walk(syntax):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    return syntax


def _checked(node: ast.expr) -> Any:
    """A `Variable`, a `Call`, or the value of what has no column in it."""
    match node:
        case ast.Name(name):
            return Variable(name.strip("`"))
        case ast.Constant(None | bool() | int() | float() | str() as constant):
            return constant
        case ast.List(items) | ast.Tuple(items) if len(items) <= MAX_COEFFICIENTS:
            return [_constant(item) for item in items]
        case ast.UnaryOp(symbol, operand) if type(symbol) in _OPERATORS:
            return _arithmetic(node, _OPERATORS[type(symbol)], [operand])
        case ast.BinOp(left, symbol, right) if type(symbol) in _OPERATORS:
            return _arithmetic(node, _OPERATORS[type(symbol)], [left, right])
        case ast.Compare(left, [relation], [right]) if type(relation) in _COMPARISONS:
            return _arithmetic(node, _COMPARISONS[type(relation)], [left, right])
        case ast.Call():
            return _call(node)
    raise ValueError(
        f"{ast.unparse(node)!r} is more than arithmetic. Put it in a column; or, if it is a "
        "column's name, in backticks."
    )


def _arithmetic(node: ast.expr, function: Callable[..., Any], arguments: list[ast.expr]) -> Any:
    """Constants are worked out at once, and as floats: Python's integers can grow without end."""
    operands = tuple(map(_checked, arguments))
    on_columns = not all(map(_is_constant, operands))
    allowed = (int, float, str) if on_columns and function in _OF_CATEGORIES else (int, float)
    if not all(isinstance(each, (Variable, Call, *allowed)) for each in operands):
        raise ValueError(f"{ast.unparse(node)!r} is arithmetic on something that is no number.")
    if on_columns:
        return Call(function, operands)
    with np.errstate(all="ignore"):
        number = float(function(*map(np.float64, operands)))
    if not np.isfinite(number):
        raise ValueError(f"{ast.unparse(node)!r} is not finite.")
    of_integers = (
        all(isinstance(each, int) for each in operands) and function is not operator.truediv
    )
    return int(number) if of_integers and number.is_integer() and abs(number) < 2**53 else number


def _call(node: ast.Call) -> Any:
    """The tree of a call of a listed function. Any other call is refused."""
    name, text = ast.unparse(node.func), ast.unparse(node)
    match name, node.args, node.keywords:
        case "I", [inner], []:
            return _checked(inner)
        case "Q", [ast.Constant(str(column))], []:
            return Variable(column)
        case "Q", _, _:
            raise ValueError(f"In {text!r}, Q needs a column's name in quotes, as in Q('my age').")
        case "C", [inner, *others], _:
            positional, named = _options(others, node.keywords)
            return Call(Categorical, Categorical(_column(inner), *positional, **named))
        case _, [inner, *others], _ if name in STATEFUL:
            transform = Transform.of(name, text, *_options(others, node.keywords))
            return Call(transform, (_column(inner),))
        case _, arguments, [] if name in _ELEMENTWISE and len(arguments) == _ELEMENTWISE[name].nin:
            return _arithmetic(node, _ELEMENTWISE[name], arguments)
        case _ if name in _CONTRASTS:
            positional, named = _options(node.args, node.keywords)
            return _CONTRASTS[name](*positional, **named)
    if name in ("C", "I", *STATEFUL, *_ELEMENTWISE):
        raise ValueError(f"In {text!r}, {name} has the wrong number or kind of arguments.")
    known = sorted(
        n for n in ("C", "I", "Q", *STATEFUL, *_ELEMENTWISE, *_CONTRASTS) if "." not in n
    )
    raise ValueError(
        f"It calls {name}. A formula can use NumPy's elementwise functions and "
        f"{', '.join(known)}. Put anything else in a column."
    )


def _options(
    positional: list[ast.expr], named: list[ast.keyword]
) -> tuple[list[Any], Mapping[str, Any]]:
    """The arguments of a transform or a contrast, which are the same in every row."""

    def option(node: ast.expr) -> Any:
        return _CONTRASTS.get(ast.unparse(node)) or _constant(node)

    return [*map(option, positional)], {str(each.arg): option(each.value) for each in named}


def _constant(node: ast.expr) -> Any:
    if not _is_constant(value := _checked(node)):
        raise ValueError(f"{ast.unparse(node)!r} must be a number, or text in quotes.")
    return value


def _column(node: ast.expr) -> Any:
    if _is_constant(tree := _checked(node)):
        raise ValueError(f"{ast.unparse(node)!r} stands where a column is needed.")
    return tree


def _is_constant(tree: Any) -> bool:
    return not isinstance(tree, Variable | Call)


def _nodes(tree: Any) -> Iterator[Any]:
    yield tree
    for operand in tree.operands if isinstance(tree, Call) else ():
        yield from _nodes(operand)


def _value(tree: Any, rows: Rows) -> Any:
    """Evaluates a checked tree on the rows."""
    if isinstance(tree, Variable):
        return rows.frame[tree.name]
    if not isinstance(tree, Call):
        return tree
    operands = [_value(operand, rows) for operand in tree.operands]
    if any(isinstance(operand, Categorical) for operand in operands):
        raise ValueError("C() must be outermost in its term.")
    if tree.function is Categorical:
        return Categorical(*operands)
    if tree.function not in _OF_CATEGORIES:
        for operand in operands:
            if isinstance(getattr(operand, "dtype", None), pd.CategoricalDtype):
                raise ValueError(f"Column {operand.name!r} holds categories, not numbers.")
    if isinstance(tree.function, Transform):
        return tree.function(operands[0], rows)
    # Broadcasting (rows, 1) against (rows,) would take memory in the square of the rows.
    if len({np.shape(operand) for operand in operands} - {()}) > 1:
        raise ValueError("A spline or polynomial has several terms. Multiply them with `:`.")
    return tree.function(*operands)
