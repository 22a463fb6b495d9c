"""Linear terms as z3's unbounded integers, with wrapping spelled out. It is far faster at these."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import z3

from memlab.checker.symbolic.terms import Term


def _unsigned(a: Any, bits: int) -> Any:
    return z3.If(a < 0, a + (1 << bits), a)


def _wrapped(a: Any, bits: int) -> Any:
    half = 1 << bits - 1
    return (a + half) % (2 * half) - half


def _wrapped_once(a: Any, bits: int) -> Any:
    half = 1 << bits - 1
    return z3.If(a >= half, a - 2 * half, z3.If(a < -half, a + 2 * half, a))


# Each takes the operands and their width.
_Operation = Callable[[Any, Any, int], Any]
_OF_ANY: dict[str, _Operation] = {
    "add": lambda a, b, bits: _wrapped_once(a + b, bits),
    "sub": lambda a, b, bits: _wrapped_once(a - b, bits),
    "mins": lambda a, b, _: z3.If(a < b, a, b),
    "maxs": lambda a, b, _: z3.If(a < b, b, a),
    "eq": lambda a, b, _: a == b,
    "slt": lambda a, b, _: a < b,
    "ult": lambda a, b, bits: _unsigned(a, bits) < _unsigned(b, bits),
}
_BY_A_POSITIVE_NUMBER: dict[str, _Operation] = {
    "divs": lambda a, b, _: z3.If(a < 0, -(-a / b), a / b),
    "rems": lambda a, b, _: z3.If(a < 0, -(-a % b), a % b),
    "floordivs": lambda a, b, _: a / b,
    "ceildivs": lambda a, b, _: -(-a / b),
    "mod": lambda a, b, _: a % b,
    "divu": lambda a, b, bits: _wrapped_once(_unsigned(a, bits) / b, bits),
    "remu": lambda a, b, bits: _unsigned(a, bits) % b,
    "signed": lambda a, b, bits: a if b > bits else _wrapped(a, b),
    "unsigned": lambda a, b, bits: _unsigned(a, bits) if b > bits else _wrapped(a, b),
}
# Each with the test of the constants for which it is linear.
_BY_SOME_NUMBERS: dict[str, tuple[Callable[[int], bool], _Operation]] = {
    "mul": (lambda b: True, lambda a, b, bits: _wrapped(a * b, bits)),
    "and": (lambda b: b >= 0 and b & b + 1 == 0, lambda a, b, _: a % (b + 1)),
    "xor": (lambda b: b == 1, lambda a, b, _: a + 1 - 2 * (a % 2)),
    **{name: (lambda b: b > 0, operation) for name, operation in _BY_A_POSITIVE_NUMBER.items()},
}


def is_linear(term: Term) -> bool:
    def fits(part: Term) -> bool:
        second = part.operands[1]
        if part.name in _BY_SOME_NUMBERS:
            return isinstance(second, int) and _BY_SOME_NUMBERS[part.name][0](second)
        return part.name in _OF_ANY

    return all(fits(part) for part in term.parts() if part.operands)


class LinearTranslation:
    """`ranges` keep each unknown within its type."""

    def __init__(self, context: z3.Context) -> None:
        self.unknowns: dict[Term, Any] = {}
        self.ranges: list[Any] = []
        self._context = context
        self._terms: dict[Term, Any] = {}

    def term(self, term: Term) -> Any:
        if term not in self._terms:
            self._terms[term] = self._operation(term) if term.operands else self._unknown(term)
        return self._terms[term]

    def _unknown(self, term: Term) -> Any:
        number = self.unknowns[term] = z3.Int(f"x{len(self.unknowns)}", self._context)
        self.ranges += [number >= -(1 << term.bits - 1), number < 1 << term.bits - 1]
        return number

    def _operation(self, term: Term) -> Any:
        a, b = (self.term(x) if isinstance(x, Term) else z3.IntVal(x, self._context) for x in term.operands)
        if term.name in _OF_ANY:
            return _OF_ANY[term.name](a, b, term.bits)
        return _BY_SOME_NUMBERS[term.name][1](a, term.operands[1], term.bits)
