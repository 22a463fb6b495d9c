"""Affine maps and integer sets, decoded into expression trees."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any, NamedTuple

from memlab.ir.syntax import split_list

# A constant, ("input", position) with dimensions before symbols, or (operator, left, right).
Expression = int | tuple[Any, ...]

OPERATORS: Mapping[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "*": operator.mul,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: -(-a // b),
    "mod": operator.mod,
}

_FORM = re.compile(r"affine_(?:map|set)<\((.*?)\)(?:\[(.*?)\])? (?:->|:) \((.*)\)>", re.S)
# Python's parser does the work: these operators have the precedence of MLIR's keywords.
_AS_PYTHON = {"floordiv": "//", "ceildiv": "@", "mod": "%"}
_FROM_PYTHON = {ast.Add: "+", ast.Mult: "*", ast.FloorDiv: "floordiv", ast.MatMult: "ceildiv", ast.Mod: "mod"}


class AffineMap(NamedTuple):
    """A map, or a set whose results are each `>= 0`, or `== 0` where `equalities` says so."""

    dimensions: int
    symbols: int
    results: tuple[Expression, ...]
    equalities: tuple[bool, ...]

    def apply(self, inputs: Sequence[Any]) -> list[Any]:
        return [evaluate(result, inputs) for result in self.results]


@lru_cache(maxsize=1 << 12)
def affine_map(text: str) -> AffineMap:
    form = _FORM.fullmatch(text)
    if form is None:
        raise ValueError(f"not an affine map or set: {text}")
    dimensions, symbols, results = (split_list(part or "") for part in form.groups())
    positions = {name: position for position, name in enumerate(dimensions + symbols)}

    def convert(node: ast.expr) -> Expression:
        match node:
            case ast.Constant(value=int(value)):
                return value
            case ast.Name(id=name):
                return ("input", positions[name])
            case ast.UnaryOp(operand=ast.Constant(value=int(value))):
                return -value
            case ast.UnaryOp(operand=operand):
                return ("*", convert(operand), -1)
            case ast.BinOp(left=left, op=ast.Sub(), right=right):
                return ("+", convert(left), ("*", convert(right), -1))
            case ast.BinOp(left=left, op=kind, right=right):
                return (_FROM_PYTHON[type(kind)], convert(left), convert(right))
            case ast.Compare(left=left):
                return convert(left)
        raise ValueError(f"not an affine expression: {text}")

    sources = (re.sub("floordiv|ceildiv|mod", lambda word: _AS_PYTHON[word[0]], r) for r in results)
    expressions = tuple(convert(ast.parse(source, mode="eval").body) for source in sources)
    return AffineMap(len(dimensions), len(symbols), expressions, tuple("==" in r for r in results))


def evaluate(
    expression: Expression,
    inputs: Sequence[Any],
    operators: Mapping[str, Callable[[Any, Any], Any]] = OPERATORS,
) -> Any:
    """The value of an expression over integers, arrays, or whatever `operators` works on."""
    if isinstance(expression, int):
        return expression
    if expression[0] == "input":
        return inputs[expression[1]]
    kind, left, right = expression
    return operators[kind](evaluate(left, inputs, operators), evaluate(right, inputs, operators))


def linear_form(expression: Expression, inputs: int) -> list[int] | None:
    """One coefficient per input and then the constant, or None if the expression is not linear."""
    if isinstance(expression, int):
        return [0] * inputs + [expression]
    if expression[0] == "input":
        return [int(position == expression[1]) for position in range(inputs + 1)]
    left, right = linear_form(expression[1], inputs), linear_form(expression[2], inputs)
    if left is None or right is None:
        return None
    if expression[0] == "+":
        return [a + b for a, b in zip(left, right)]
    if expression[0] == "*":
        for factor, terms in ((left, right), (right, left)):
            if not any(factor[:-1]):
                return [factor[-1] * term for term in terms]
    return None


def substitute(expression: Expression, replacement: Callable[[Any], Expression]) -> Expression:
    """The expression with each input replaced. `replacement` is given the input's position."""
    if isinstance(expression, int):
        return expression
    if expression[0] == "input":
        return replacement(expression[1])
    kind, left, right = expression
    return (kind, substitute(left, replacement), substitute(right, replacement))


def simplified(expression: Expression) -> Expression:
    """An equal expression: a sum in which each term occurs once, with its constant last."""
    terms: dict[Expression, int] = {}
    _add_terms(expression, 1, terms)
    while remainder := next((term for term in terms if _has_its_quotient(term, terms)), None):
        assert isinstance(remainder, tuple)
        del terms["floordiv", *remainder[1:]]
        _add_terms(remainder[1], terms.pop(remainder), terms)
    constant = terms.pop(1, 0)
    parts = [term if factor == 1 else ("*", term, factor) for term, factor in terms.items() if factor]
    if constant or not parts:
        parts.append(constant)
    return reduce(lambda left, right: ("+", left, right), parts)


def _add_terms(expression: Expression, factor: int, terms: dict[Expression, int]) -> None:
    """Add `factor * expression` to a sum, given as the factor of each term. Constants are multiples of 1."""
    term: Expression
    match expression:
        case int():
            term, factor = 1, factor * expression
        case ("+", left, right):
            _add_terms(left, factor, terms)
            _add_terms(right, factor, terms)
            return
        case ("*", int(scale), other) | ("*", other, int(scale)):
            _add_terms(other, factor * scale, terms)
            return
        case (kind, left, right):
            term = (kind, simplified(left), simplified(right))
        case _:
            term = expression
    terms[term] = terms.get(term, 0) + factor


def _has_its_quotient(term: Expression, terms: Mapping[Expression, int]) -> bool:
    """Whether the term is the `x mod c` of a sum `(x floordiv c) * c + x mod c`, which is `x`."""
    match term:
        case ("mod", dividend, int(divisor)):
            return terms.get(("floordiv", dividend, divisor)) == terms[term] * divisor
    return False


def map_text(decoded: AffineMap) -> str:
    dimensions = [f"d{i}" for i in range(decoded.dimensions)]
    symbols = [f"s{i}" for i in range(decoded.symbols)]
    printers = {kind: f"({{}} {kind} {{}})".format for kind in OPERATORS}
    results = (str(evaluate(result, dimensions + symbols, printers)) for result in decoded.results)
    listed = f"[{', '.join(symbols)}]" if symbols else ""
    return f"affine_map<({', '.join(dimensions)}){listed} -> ({', '.join(results)})>"
