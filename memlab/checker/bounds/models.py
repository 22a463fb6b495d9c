"""Looks for numbers that satisfy a formula: first by trying small ones, and then with z3."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from itertools import islice

from memlab.checker.bounds.terms import (
    ALL,
    AT_LEAST_ZERO,
    FALSE,
    MINIMUM,
    QUOTIENT,
    SYMBOL,
    WRAPPED,
    Atom,
    Formula,
    Term,
    low,
    symbols_of,
    wrapped,
)

_TRIES, _NUMBERS_TRIED = 150, 1500
_MOST_LANDMARKS = 12


class Model:
    """A number for each symbol. One that it leaves out is as near to 0 as it may be, and a size is 1."""

    def __init__(self, numbers: dict[Atom, int]) -> None:
        self.numbers = numbers
        self._known: dict[Atom | Formula, int] = {}

    def value(self, term: Term) -> int:
        if isinstance(term, int):
            return term
        total = 0
        for monomial, factor in term.parts.items():
            for atom in monomial:
                factor *= self.numbers[atom] if atom in self.numbers else self._atom(atom)
            total += factor
        return total

    def holds(self, formula: Formula) -> bool:
        if formula.kind == AT_LEAST_ZERO:
            return self.value(formula.operands[0]) >= 0
        if formula not in self._known:
            self._known[formula] = (all if formula.kind == ALL else any)(map(self.holds, formula.operands))
        return bool(self._known[formula])

    def _atom(self, atom: Atom) -> int:
        if atom not in self._known:
            self._known[atom] = _plainest(atom) if atom.kind == SYMBOL else self._operation(atom)
        return self._known[atom]

    def _operation(self, atom: Atom) -> int:
        a, b, *rest = atom.operands
        if atom.kind == QUOTIENT:
            return self.value(a) // max(self.value(b), 1)
        if atom.kind == MINIMUM:
            return min(self.value(a), self.value(b))
        if atom.kind == WRAPPED:
            return low(wrapped(self.value(a), b))
        return self.value(b if self.holds(a) else rest[0])


def _allowed(atom: Atom, number: int) -> int:
    return max(atom.low, min(atom.high, number))


def _plainest(atom: Atom) -> int:
    return _allowed(atom, int(atom.is_size))


def _landmarks(formulas: Sequence[Formula]) -> list[int]:
    """The numbers next to the constants that are compared with."""
    tests = (part for formula in formulas for part in formula.conjuncts)
    parts = (part for test in tests for part in ((test,) if test.kind == AT_LEAST_ZERO else test.operands))
    constants = {abs(part.operands[0].parts.get((), 0)) for part in parts if part.kind == AT_LEAST_ZERO}
    return [n + step for n in sorted(constants)[-_MOST_LANDMARKS:] if n < 1 << 31 for step in (0, 1)]


def samples(formulas: Sequence[Formula]) -> Iterator[Model]:
    """The same endless series of small numbers each time, the smallest first."""
    symbols, landmarks, rng = symbols_of(*formulas), _landmarks(formulas), random.Random(0)
    free = [atom for atom in symbols if not (atom.source and atom.source.is_slack)]
    yield Model({atom: _plainest(atom) for atom in symbols})
    for attempt in range(1 << 20 if free else 0):
        most = 2 + attempt // 6
        pool = [-1, 0, 0, 1, *(rng.randint(0, most) for _ in range(4)), *rng.choices(landmarks or [1], k=2)]
        numbers = {atom: _allowed(atom, n) for atom, n in zip(free, rng.choices(pool, k=len(free)))}
        yield Model(numbers)


def _simplest(model: Model, formula: Formula) -> Model:
    for atom in [*model.numbers] * 2:
        number = model.numbers[atom]
        for simpler in dict.fromkeys(
            _allowed(atom, n) for n in (_plainest(atom), 1, 2, number // 2, number - 1)
        ):
            changed = Model({**model.numbers, atom: simpler})
            if (simpler == _plainest(atom) or 0 < simpler < number) and changed.holds(formula):
                model = changed
                break
    return model


def guess_model(formula: Formula) -> Model | None:
    """The more symbols there are, the dearer a guess is and the less likely to be right."""
    count = min(_TRIES, 1 + _NUMBERS_TRIED // max(1, len(symbols_of(formula))))
    tries = islice(samples([formula]), 0 if formula is FALSE else count)
    return next((model for model in tries if model.holds(formula)), None)


class Solver:
    """`effort` is what is left for z3, in its own units of work, which do not depend on the machine."""

    def __init__(self, effort: int) -> None:
        self.effort = effort
        self._answers: dict[Formula, bool | None] = {}

    def is_satisfiable(self, formula: Formula) -> bool | None:
        """None if that is not known."""
        if formula not in self._answers:
            self._answers[formula] = self._decide(formula)
        return self._answers[formula]

    def _decide(self, formula: Formula) -> bool | None:
        if formula is FALSE or guess_model(formula):
            return formula is not FALSE
        found = self._ask(formula, wants_small=False)
        return None if found is None else bool(found)

    def small_model(self, formula: Formula) -> Model | None:
        model = guess_model(formula) or (formula is not FALSE and self._ask(formula, wants_small=True))
        return _simplest(model, formula) if isinstance(model, Model) else None

    def is_avoidable(self, bad: Formula, given: Formula, steps: Sequence[Atom]) -> bool:
        """Whether some other symbols meet `given`, so that `bad` fails at all values of `steps`."""
        from memlab.checker.bounds import smt

        return smt.is_avoidable(bad, given, steps)

    def _ask(self, formula: Formula, wants_small: bool) -> Model | bool | None:
        if self.effort <= 0:
            return None
        from memlab.checker.bounds import smt

        found, spent = smt.solve(formula, wants_small)
        self.effort -= spent
        return Model(found) if isinstance(found, dict) else found
