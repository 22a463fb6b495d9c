"""Asks z3 what the quick prover and the quick search leave open."""

from __future__ import annotations

from collections.abc import Sequence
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


def _solver(translation: _Translation) -> Any:
    """The older arithmetic solver keeps to its limit on products, where the newer one may not."""
    solver = z3.SimpleSolver(ctx=translation.context)
    solver.set("rlimit", _EFFORT_PER_QUESTION)
    solver.set("arith.solver", 2 if translation.has_products else 6)
    return solver


def solve(formula: Formula, wants_small: bool) -> tuple[dict[Atom, int] | bool | None, int]:
    """A model, or False if there is none, or None if that is not known; and the effort that it took."""
    translation = _Translation()
    claim = translation.formula(formula)
    solver = _solver(translation)
    solver.add(claim, *translation.ranges(list(translation.symbols)))
    limits: list[list[Any]] = []
    if wants_small:
        symbols = translation.symbols.items()
        limits = [[z3.And(x >= -size, x <= size) for _, x in symbols] for size in _SIZES_TO_TRY]
        # A large integer argument costs a run nothing, unlike a large size or many trips.
        limits.append([x <= 64 for atom, x in symbols if not (atom.source and atom.source.part == NUMBER)])
    found: dict[Atom, int] | bool | None = None
    for limit in [*limits, []]:
        answer = solver.check(*limit)
        if answer == z3.sat:
            model = solver.model()
            found = {atom: model.eval(x, True).as_long() for atom, x in translation.symbols.items()}
            break
        if answer == z3.unsat and not solver.unsat_core():
            found = False
            break
    return found, _EFFORT_TO_START + int(solver.statistics().get_key_value("rlimit count"))


def is_avoidable(bad: Formula, given: Formula, steps: Sequence[Atom]) -> bool:
    translation = _Translation()
    claim, premise = translation.formula(bad), translation.formula(given)
    bound = [atom for atom in steps if atom in translation.symbols]
    never = z3.Not(z3.And(claim, *translation.ranges(bound)))
    solver = z3.Solver(ctx=translation.context)
    solver.set("rlimit", _EFFORT_PER_QUESTION)
    solver.add(premise, *translation.ranges([atom for atom in translation.symbols if atom not in bound]))
    solver.add(z3.ForAll([translation.symbols[atom] for atom in bound], never) if bound else never)
    return bool(solver.check() != z3.unsat)


class _Translation:
    def __init__(self) -> None:
        self.context = z3.Context()
        self.symbols: dict[Atom, Any] = {}
        self.has_products = False
        self._known: dict[Atom | Formula, Any] = {}

    def ranges(self, symbols: Sequence[Atom]) -> list[Any]:
        return [z3.And(self.symbols[atom] >= atom.low, self.symbols[atom] <= atom.high) for atom in symbols]

    def formula(self, formula: Formula) -> Any:
        if formula not in self._known:
            if formula.kind == AT_LEAST_ZERO:
                self._known[formula] = self._term(formula.operands[0]) >= 0
            else:
                connect = z3.And if formula.kind == ALL else z3.Or
                self._known[formula] = connect(*map(self.formula, formula.operands), self.context)
        return self._known[formula]

    def _term(self, term: Term) -> Any:
        parts = []
        for monomial, factor in parts_of(term).items():
            self.has_products |= len(monomial) > 1
            factors = [self._atom(atom) for atom in monomial]
            factors += [] if factor == 1 and monomial else [z3.IntVal(factor, self.context)]
            parts.append(z3.Product(factors) if factors[1:] else factors[0])
        return z3.Sum(parts) if parts[1:] else parts[0]

    def _atom(self, atom: Atom) -> Any:
        if atom.kind == SYMBOL and atom not in self.symbols:
            self._known[atom] = self.symbols[atom] = z3.Int(f"x{len(self.symbols)}", self.context)
        elif atom not in self._known:
            self._known[atom] = self._operation(atom)
        return self._known[atom]

    def _operation(self, atom: Atom) -> Any:
        if atom.kind == CHOICE:
            return z3.If(self.formula(atom.operands[0]), *map(self._term, atom.operands[1:]))
        a, b = map(self._term, atom.operands)
        if atom.kind == MINIMUM:
            return z3.If(a < b, a, b)
        if atom.kind == QUOTIENT:
            self.has_products |= not isinstance(atom.operands[1], int)
            return a / (b if low(atom.operands[1]) > 0 else z3.If(b < 1, 1, b))
        is_inside = z3.And(a >= atom.low, a <= atom.high)
        return z3.If(is_inside, a, (a - atom.low) % (atom.high - atom.low + 1) + atom.low)
