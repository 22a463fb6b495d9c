"""Asks z3 about the conditions that the quick search cannot satisfy."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import z3

from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE
from memlab.checker.symbolic.integers import Integers
from memlab.checker.symbolic.linear_terms import LinearTranslation, is_linear
from memlab.checker.symbolic.quick_models import Model
from memlab.checker.symbolic.terms import RESIZES, Term

# z3 counts its work in units that do not depend on the machine, so that verdicts do not either.
_EFFORT = 3_000_000
_SIZES_TO_TRY = (4, 64, 1 << 16)


def _floor_divide(a: Any, b: Any) -> Any:
    return a / b - z3.If(z3.And(z3.SRem(a, b) != 0, (a < 0) != (b < 0)), 1, 0 * a)


def _resize(extend: Callable[[int, Any], Any], a: Any, bits: int) -> Any:
    return z3.Extract(bits - 1, 0, a) if bits <= a.size() else extend(bits - a.size(), a)


_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    **{
        name: getattr(operator, f"__{name}__")
        for name in ("add", "sub", "mul", "and", "or", "xor", "mod", "eq")
    },
    "divs": operator.truediv,
    "rems": z3.SRem,
    "floordivs": _floor_divide,
    "ceildivs": lambda a, b: _floor_divide(a, b) + z3.If(z3.SRem(a, b) != 0, 1, 0 * a),
    "mins": lambda a, b: z3.If(a < b, a, b),
    "maxs": lambda a, b: z3.If(a < b, b, a),
    "shl": operator.lshift,
    "shrs": operator.rshift,
    "slt": operator.lt,
    "signed": lambda a, bits: _resize(z3.SignExt, a, bits),
    "divu": z3.UDiv,
    "remu": z3.URem,
    "minu": lambda a, b: z3.If(z3.ULT(a, b), a, b),
    "maxu": lambda a, b: z3.If(z3.ULT(a, b), b, a),
    "shru": z3.LShR,
    "ult": z3.ULT,
    "unsigned": lambda a, bits: _resize(z3.ZeroExt, a, bits),
}


def solve(integers: Integers, where: int) -> Model | bool:
    """A small model, or else whether the condition may hold at all."""
    translation = _Translation(integers)
    solver = z3.Solver(ctx=translation.context)
    solver.set("rlimit", _EFFORT)
    solver.set("ctrl_c", False)
    solver.add(translation.condition(where))
    numbers = {term: x for term, x in translation.unknowns.items() if term.bits > 1}
    solver.add([x >= 0 for term, x in numbers.items() if term.is_size])
    answer = solver.check()
    if answer != z3.sat:
        return bool(answer != z3.unsat)
    found = solver.model()
    for size in _SIZES_TO_TRY:
        small = [z3.And(x >= -size, x <= size) for x in numbers.values() if size < 1 << x.size() - 1]
        if solver.check(small) == z3.sat:
            found = solver.model()
            break
    model = Model(integers)
    for term, x in translation.unknowns.items():
        value = found.eval(x, model_completion=True)
        model.numbers[term] = value.as_signed_long() if term.bits > 1 else int(z3.is_true(value))
    model.bits = {variable: z3.is_true(found.eval(x)) for variable, x in translation.bits.items()}
    return model


def outcomes(integers: Integers, tests: Sequence[Term], given: Sequence[Term], most: int) -> list[int] | None:
    """All the ways that the tests can come out while those `given` hold, as bits with the first test lowest.

    None if there are more than `most`, or if the solver gives up.
    """
    as_bits = _Translation(integers)
    as_numbers = LinearTranslation(as_bits.context)
    translation = as_numbers if all(map(is_linear, [*tests, *given])) else as_bits
    solver = z3.SimpleSolver(as_bits.context)
    solver.set("rlimit", _EFFORT)
    solver.set("ctrl_c", False)
    row = z3.BitVec("row", len(tests), as_bits.context)
    solver.add([(z3.Extract(i, i, row) == 1) == translation.term(test) for i, test in enumerate(tests)])
    solver.add([translation.term(test) for test in given])
    solver.add([x >= 0 for term, x in translation.unknowns.items() if term.is_size])
    solver.add(as_numbers.ranges)
    found: list[int] = []
    while len(found) <= most and (answer := solver.check()) == z3.sat:
        value = solver.model().eval(row, model_completion=True)
        found.append(value.as_long())
        solver.add(row != value)
    return found if answer == z3.unsat else None


class _Translation:
    def __init__(self, integers: Integers) -> None:
        self.context = z3.Context()
        self.unknowns: dict[Term, Any] = {}
        self.bits: dict[int, Any] = {}
        self._integers = integers
        self._terms: dict[Term, Any] = {}
        self._nodes = {FALSE: z3.BoolVal(False, self.context), TRUE: z3.BoolVal(True, self.context)}

    def condition(self, node: int) -> Any:
        if node not in self._nodes:
            d = self._integers.diagrams
            variable = d.variable[node]
            if term := self._integers.meaning.get(variable):
                test = self.term(term)
            else:
                test = self.bits[variable] = z3.Bool(f"v{variable}", self.context)
            self._nodes[node] = z3.If(test, self.condition(d.high[node]), self.condition(d.low[node]))
        return self._nodes[node]

    def term(self, term: Term) -> Any:
        if term not in self._terms:
            if term.operands:
                a, b = (self._operand(operand, term.bits) for operand in term.operands)
                self._terms[term] = _OPERATIONS[term.name](a, term.width if term.name in RESIZES else b)
            else:
                name = f"x{len(self.unknowns)}"
                made = (
                    z3.BitVec(name, term.bits, self.context) if term.bits > 1 else z3.Bool(name, self.context)
                )
                self._terms[term] = self.unknowns[term] = made
        return self._terms[term]

    def _operand(self, operand: int | Term, bits: int) -> Any:
        return self.term(operand) if isinstance(operand, Term) else z3.BitVecVal(operand, bits, self.context)
