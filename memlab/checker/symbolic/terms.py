"""Integer expressions over values that the checker does not know."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import NamedTuple

from memlab.ir import Value


class Input(NamedTuple):
    """Where an unknown comes from: a parameter, the size of its `axis`, or its element at `indices`."""

    value: Value
    axis: int | None = None
    indices: tuple[int, ...] | None = None  # diagrams


class Term:
    """An operation on integers and terms or, without operands, an unknown. `bits` is the operands' width.

    `outer` says that it depends on parameters alone, so that a caller can work it out.
    """

    __slots__ = ("bits", "depth", "name", "operands", "outer", "source")

    def __init__(
        self, name: str, bits: int, operands: tuple[int | Term, ...] = (), source: Input | None = None
    ) -> None:
        self.name = name
        self.bits = bits
        self.operands = operands
        self.source = source
        self.depth: int = 0
        self.outer: bool = source is not None and source.indices is None
        if operands:
            inner = [operand for operand in operands if isinstance(operand, Term)]
            self.depth = 1 + max(term.depth for term in inner)
            self.outer = all(term.outer for term in inner)

    @property
    def width(self) -> int:
        """The width of the result."""
        return result_width(self.name, self.bits, self.operands[1])

    @property
    def is_size(self) -> bool:
        return self.source is not None and self.source.axis is not None

    def unknowns(self) -> list[Term]:
        return [part for part in self.parts() if not part.operands]

    def parts(self) -> list[Term]:
        """This term and all within it, each once, operands first."""
        found: dict[Term, None] = {}

        def visit(term: int | Term) -> None:
            if isinstance(term, Term) and term not in found:
                for operand in term.operands:
                    visit(operand)
                found[term] = None

        visit(self)
        return list(found)


def _toward_zero(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_Operation = Callable[[int, int], int]
_SIGNED: Mapping[str, _Operation] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "divs": _toward_zero,
    "rems": lambda a, b: a - b * _toward_zero(a, b),
    "floordivs": operator.floordiv,
    "ceildivs": lambda a, b: -(-a // b),
    "mod": operator.mod,
    "mins": min,
    "maxs": max,
    "shl": operator.lshift,
    "shrs": operator.rshift,
    "eq": operator.eq,
    "slt": operator.lt,
    "signed": lambda a, _: a,
}
_UNSIGNED: Mapping[str, _Operation] = {
    "divu": operator.floordiv,
    "remu": operator.mod,
    "minu": min,
    "maxu": max,
    "shru": operator.rshift,
    "ult": operator.lt,
    "unsigned": lambda a, _: a,
}
COMPARISONS = ("eq", "slt", "ult")
# These change the width of their first operand to the number that is their second.
RESIZES = ("signed", "unsigned")
OPERATIONS = (*_SIGNED, *_UNSIGNED)


def result_width(name: str, bits: int, second: object) -> int:
    return second if name in RESIZES and isinstance(second, int) else 1 if name in COMPARISONS else bits


def wrap(number: int, bits: int) -> int:
    half = 1 << bits >> 1
    return (number + half) % (1 << bits) - half


def fold(name: str, bits: int, a: int, b: int) -> int | None:
    """The result of an operation on signed numbers, or None if it is undefined."""
    if name.startswith("sh") and not 0 <= b < bits:
        return None
    try:
        result = _SIGNED[name](a, b) if name in _SIGNED else _UNSIGNED[name](a % (1 << bits), b % (1 << bits))
    except ZeroDivisionError:
        return None
    return int(result) if name in COMPARISONS else wrap(result, result_width(name, bits, b))


def value_of(term: int | Term, known: dict[Term, int]) -> int:
    """The value of a term when the unknowns that `known` leaves out are zero."""
    if not isinstance(term, Term):
        return term
    values: dict[int | Term, int] = {}
    for part in term.parts():
        a, b = (values[x] if isinstance(x, Term) else x for x in part.operands or (0, 0))
        values[part] = (fold(part.name, part.bits, a, b) or 0) if part.operands else known.get(part, 0)
    return values[term]
