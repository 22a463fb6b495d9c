"""Numbers that stand for Python expressions. Running an op's arithmetic on them gives its source text."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from memlab.interpreter.generated.source import Source, Unsuitable
from memlab.interpreter.numeric.arithmetic import Numbers, in_python, numbers
from memlab.ir import Type

Range = tuple[int, int]  # the least and the greatest value
SMALL = (1 << 30) - 1  # Python compares integers up to this several times as fast
_MOST_PARENTHESES = 150  # Python's parser takes 200 levels


def range_of(type_: Type) -> Range | None:
    if not type_.is_integer:
        return None
    half = 1 << type_.integer_bits - 1
    return (0, 1) if half == 1 else (-half, half - 1)


def _at_corners(function: Callable[[int, int], int]) -> Callable[[Range, Range], Range]:
    return lambda a, b: (min(ends := [function(x, y) for x in a for y in b]), max(ends))


def _bitwise(a: Range, b: Range) -> Range:
    top = 1 << max((~end if end < 0 else end).bit_length() for end in (*a, *b))
    return (-top if min(*a, *b) < 0 else 0, top - 1)


_RANGES: dict[str, Callable[[Range, Range], Range | None]] = {
    "+": _at_corners(operator.add),
    "-": _at_corners(operator.sub),
    "*": _at_corners(operator.mul),
    "//": lambda a, b: _at_corners(operator.floordiv)(a, b) if b[0] > 0 else None,
    "%": lambda a, b: (min(b[0] + 1, 0), max(b[1] - 1, 0)),
    "<<": lambda a, b: _at_corners(operator.lshift)(a, b) if b[0] >= 0 else None,
    ">>": lambda a, b: _at_corners(operator.rshift)(a, b) if b[0] >= 0 else None,
    "&": lambda a, b: (0, b[1]) if b[0] >= 0 else _bitwise(a, b),
    "|": _bitwise,
    "^": _bitwise,
}
_FOLDED = {"&": operator.and_, "%": operator.mod, "<": operator.lt}


def _binary(symbol: str) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    def apply(left: Any, right: Any) -> Expression:
        a, b = lifted(left), lifted(right)
        if a.is_test and b.is_test and symbol in ("&", "|"):
            return Expression(f"({a} {'and' if symbol == '&' else 'or'} {b})", (0, 1), a.examined, True)
        if (
            symbol in _FOLDED
            and a.constant is not None
            and b.constant is not None
            and (b.constant or symbol != "%")
        ):
            return lifted(int(_FOLDED[symbol](a.constant, b.constant)))
        if (symbol, b.constant) in (("+", 0), ("*", 1)) and a.range:
            return a
        is_test = symbol not in _RANGES
        known = (0, 1) if is_test else a.range and b.range and _RANGES[symbol](a.range, b.range)
        return Expression(f"({a} {symbol} {b})", known, _examined(a) | _examined(b), is_test)

    return apply, lambda right, left: apply(right, left) if symbol in "+*" else apply(left, right)


def _examined(operand: Expression) -> frozenset[str]:
    return operand.examined | {operand.text}


class Expression:
    """`range` is known for most integers. `examined` has the locals that make it raise if they are boxed."""

    def __init__(
        self, text: str, range: Range | None, examined: frozenset[str] = frozenset(), is_test: bool = False
    ) -> None:
        if text.count("(") > _MOST_PARENTHESES:
            raise Unsuitable
        self.text, self.range, self.examined, self.is_test = text, range, examined, is_test
        self.constant: int | None = None

    def __str__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        raise Unsuitable

    def __neg__(self) -> Expression:
        return Expression(f"(-{self})", self.range and (-self.range[1], -self.range[0]), _examined(self))

    def __invert__(self) -> Any:
        return self ^ -1

    def __abs__(self) -> Expression:
        return Expression(f"abs({self})", None, _examined(self))

    def wrapped(self) -> Expression:
        """As a signed integer of 64 bits."""
        half = 1 << 63
        if self.range and -half <= self.range[0] and self.range[1] < half:
            return self
        text = f"(wide if {-SMALL} <= (wide := {self}) <= {SMALL} else (wide + {half}) % {2 * half} - {half})"
        return Expression(text, (-half, half - 1), _examined(self))

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    __add__, __radd__ = _binary("+")
    __sub__, __rsub__ = _binary("-")
    __mul__, __rmul__ = _binary("*")
    __floordiv__, __rfloordiv__ = _binary("//")
    __mod__, __rmod__ = _binary("%")
    __lshift__, __rlshift__ = _binary("<<")
    __rshift__, __rrshift__ = _binary(">>")
    __and__, __rand__ = _binary("&")
    __or__, __ror__ = _binary("|")
    __xor__, __rxor__ = _binary("^")
    __lt__, __gt__ = _binary("<")
    __le__, __ge__ = _binary("<=")
    __eq__, __ne__ = _binary("==")[0], _binary("!=")[0]


def lifted(number: Expression | float) -> Expression:
    if isinstance(number, Expression):
        return number
    if isinstance(number, float):
        return Expression(f"({number!r})", None)
    made = Expression(f"({number:d})", (number, number))
    made.constant = number
    return made


def call_of(source: Source, function: Callable[..., Any], *arguments: Any) -> Expression:
    texts = [lifted(argument).text for argument in arguments]
    return Expression(f"{source.refer(function)}({', '.join(texts)})", None)


class Expressions(Numbers):
    """The primitives of the table of arithmetic, for expressions."""

    def __init__(self, type_: Type, source: Source) -> None:
        super().__init__(type_)
        self._source = source

    def where(self, condition: Any, a: Any, b: Any) -> Any:
        known = a.range and b.range and (min(*a.range, *b.range), max(*a.range, *b.range))
        return Expression(f"({a} if {condition} else {b})", known, _examined(condition))

    def whole(self, x: Any) -> Any:
        return call_of(self._source, numbers(self.type).whole, x)

    def each(self, function: Callable[..., Any], *xs: Any) -> Any:
        return call_of(self._source, function, *xs)

    def call(self, name: str, *xs: Any) -> Any:
        called = call_of(self._source, in_python(name) or partial(numbers(self.type).call, name), *xs)
        called.is_test = name == "signbit"
        return called
