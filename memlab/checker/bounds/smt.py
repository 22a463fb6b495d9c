"""Asks z3 what the quick prover and the quick search leave open."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import z3

from memlab.checker.bounds.paths import NUMBER
from memlab.checker.bounds.terms import (
    ALL,
    AT_LEAST_ZERO,
    CHOICE,
    MINIMUM,
    QUOTIENT,
    SYMBOL,
    Atom,
    Formula,
    Term,
    low,
    parts_of,
)

_EFFORT_PER_QUESTION = 300_000
_EFFORT_TO_START = 5_000
_SIZES_TO_TRY = (8, 64, 1 << 12, 1 << 20)


def _limited(solver: Any) -> Any:
    solver.set("rlimit", _EFFORT_PER_QUESTION)
    solver.set("ctrl_c", False)  # or z3 takes an interrupt for itself, and answers "unknown"
    return solver


def solve(formula: Formula, wants_small: bool) -> tuple[dict[Atom, int] | bool | None, int]:
    """A model, or False if there is none, or None if that is not known; and the effort that it took."""
    script = _Script()
    claim = script.formula(formula)
    symbols = list(script.symbols)
    limits: list[str] = []
    if wants_small:
        limits = [_all(script.within(atom, -size, size) for atom in symbols) for size in _SIZES_TO_TRY]
        # A large integer argument costs a run nothing, unlike a large size or many trips.
        costly = (atom for atom in symbols if not (atom.source and atom.source.part == NUMBER))
        limits.append(_all(script.within(atom, atom.low, 64) for atom in costly))
    premise, ranges, *assumptions = script.parse(claim, script.ranges(symbols), *limits)
    solver = _limited(z3.SimpleSolver(ctx=script.context))
    # The older arithmetic solver keeps to its limit on products, where the newer one may not.
    solver.set("arith.solver", 2 if script.has_products else 6)
    solver.add(premise, ranges)
    found: dict[Atom, int] | bool | None = None
    for limit in [*([each] for each in assumptions), []]:
        answer = solver.check(*limit)
        if answer == z3.sat:
            model = solver.model()
            found = {atom: model.eval(script.variable(atom), True).as_long() for atom in symbols}
            break
        if answer == z3.unsat and not solver.unsat_core():
            found = False
            break
    return found, _EFFORT_TO_START + int(solver.statistics().get_key_value("rlimit count"))


def is_avoidable(bad: Formula, given: Formula, steps: Sequence[Atom]) -> bool:
    script = _Script()
    claim, known = script.formula(bad), script.formula(given)
    bound = [atom for atom in steps if atom in script.symbols]
    free = [atom for atom in script.symbols if atom not in bound]
    premise, never = script.parse(
        _all([known, script.ranges(free)]), f"(not {_all([claim, script.ranges(bound)])})"
    )
    solver = _limited(z3.Solver(ctx=script.context))
    solver.add(premise, z3.ForAll(list(map(script.variable, bound)), never) if bound else never)
    return bool(solver.check() != z3.unsat)


def _number(number: int) -> str:
    return f"(- {-number})" if number < 0 else f"{number:d}"


def _all(parts: Iterable[str]) -> str:
    return f"(and true {' '.join(parts)})"


def _applied(operator: str, operands: list[str]) -> str:
    return f"({operator} {' '.join(operands)})" if operands[1:] else operands[0]


class _Script:
    """Formulas in SMT-LIB, which z3 parses many times faster than its Python classes build them."""

    def __init__(self) -> None:
        self.context = z3.Context()
        self.symbols: dict[Atom, str] = {}
        self.has_products = False
        self._names: dict[Atom | Formula, str] = {}
        self._lines: list[str] = []

    def parse(self, *formulas: str) -> list[Any]:
        text = "\n".join([*self._lines, *(f"(assert {formula})" for formula in formulas)])
        return list(z3.parse_smt2_string(text, ctx=self.context))

    def variable(self, symbol: Atom) -> Any:
        return z3.Int(self.symbols[symbol], self.context)

    def within(self, symbol: Atom, least: int, most: int) -> str:
        return f"(<= {_number(least)} {self.symbols[symbol]} {_number(most)})"

    def ranges(self, symbols: Sequence[Atom]) -> str:
        return _all(self.within(atom, atom.low, atom.high) for atom in symbols)

    def formula(self, formula: Formula) -> str:
        if formula.kind == AT_LEAST_ZERO:
            return f"(>= {self._term(formula.operands[0])} 0)"
        if formula not in self._names:
            start = "and true" if formula.kind == ALL else "or false"
            self._define(formula, "Bool", f"({start} {' '.join(map(self.formula, formula.operands))})")
        return self._names[formula]

    def _define(self, item: Atom | Formula, sort: str, body: str) -> None:
        self._names[item] = name = f"d{len(self._names)}"
        self._lines.append(f"(define-fun {name} () {sort} {body})")

    def _term(self, term: Term) -> str:
        parts = []
        for monomial, factor in parts_of(term).items():
            self.has_products |= len(monomial) > 1
            scale = [] if factor == 1 and monomial else [_number(factor)]
            parts.append(_applied("*", [*map(self._atom, monomial), *scale]))
        return _applied("+", parts or ["0"])

    def _atom(self, atom: Atom) -> str:
        if atom.kind == SYMBOL and atom not in self.symbols:
            self._names[atom] = self.symbols[atom] = name = f"x{len(self.symbols)}"
            self._lines.append(f"(declare-const {name} Int)")
        elif atom not in self._names:
            self._define(atom, "Int", self._operation(atom))
        return self._names[atom]

    def _operation(self, atom: Atom) -> str:
        if atom.kind == CHOICE:
            return _applied("ite", [self.formula(atom.operands[0]), *map(self._term, atom.operands[1:])])
        a, b = map(self._term, atom.operands)
        if atom.kind == MINIMUM:
            return f"(ite (< {a} {b}) {a} {b})"
        if atom.kind == QUOTIENT:
            self.has_products |= not isinstance(atom.operands[1], int)
            return f"(div {a} {b if low(atom.operands[1]) > 0 else f'(ite (< {b} 1) 1 {b})'})"
        least, most, span = map(_number, (atom.low, atom.high, atom.high - atom.low + 1))
        return f"(ite (<= {least} {a} {most}) {a} (+ (mod (- {a} {least}) {span}) {least}))"
