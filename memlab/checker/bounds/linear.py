"""The quick prover: it replaces a goal's newest atom by one of its bounds until intervals decide."""

from __future__ import annotations

from collections.abc import Iterator

from memlab.checker.bounds.terms import (
    ALL,
    ANY,
    AT_LEAST_ZERO,
    CHOICE,
    FALSE,
    MINIMUM,
    QUOTIENT,
    TRUE,
    WRAPPED,
    Atom,
    Formula,
    Polynomial,
    Term,
    at_most,
    fits,
    high,
    low,
    quotient,
    tightened,
)

_STEPS_PER_GOAL = 120
_STEPS_PER_CONDITION = 400
_BOUNDS_PER_ATOM = 12


class Facts:
    """What holds at one point. `bounds` has the polynomials that are at least zero, by their newest atom."""

    def __init__(self) -> None:
        self.bounds: dict[Atom, tuple[Polynomial, ...]] = {}
        self.is_impossible = False

    def given(self, formula: Formula) -> Facts:
        if formula is TRUE:
            return self
        more = Facts()
        more.bounds, more.is_impossible = dict(self.bounds), self.is_impossible
        more._add(formula)
        return more

    def _add(self, formula: Formula) -> None:
        if formula is FALSE:
            self.is_impossible = True
        elif formula.kind == ALL:
            for part in formula.operands:
                self._add(part)
        elif formula.kind == AT_LEAST_ZERO:
            self._add_bound(formula.operands[0])
        elif len(formula.operands) == 2 and all(part.kind == AT_LEAST_ZERO for part in formula.operands):
            for part, other in (formula.operands, formula.operands[::-1]):
                if self.prove(~part):
                    self._add(other)

    def _add_bound(self, bound: Polynomial) -> None:
        atom = bound.newest
        known = self.bounds.get(atom, ())
        if bound not in known:
            self.bounds[atom] = (bound, *known[:_BOUNDS_PER_ATOM])
            factor, rest = bound.split(atom)
            # What a counter stays below is not negative, which gives its products their sign.
            if factor == -1 and atom.low >= 0 and low(rest) < -1:
                self._add(at_most(0, rest))

    def prove(self, goal: Formula) -> bool:
        return all(_Search(_STEPS_PER_GOAL).formula(part, self) for part in goal.conjuncts)

    def sufficient_conditions(self, goal: Polynomial) -> list[Formula]:
        """Comparisons of inputs, each of which makes the goal at least zero."""
        found = _Search(_STEPS_PER_CONDITION).conditions(goal, self)
        return [condition for condition in dict.fromkeys(found) if condition is not FALSE]


class _Search:
    def __init__(self, steps: int) -> None:
        self._steps = steps

    def formula(self, goal: Formula, facts: Facts) -> bool:
        self._steps -= 1
        if facts.is_impossible or self._steps < 0:
            return facts.is_impossible
        if goal.kind == AT_LEAST_ZERO:
            return self._term(goal.operands[0], facts)
        return (any if goal.kind == ANY else all)(self.formula(part, facts) for part in goal.operands)

    def _term(self, goal: Term, facts: Facts) -> bool:
        if low(goal) >= 0 or facts.is_impossible:
            return True
        self._steps -= 1
        if isinstance(goal, int) or high(goal) < 0 or self._steps < 0:
            return False
        if any(self._term(reduced, facts) for reduced in self._reductions(goal, facts)):
            return True
        cases = _cases(goal)
        return bool(cases) and all(
            self.formula(~condition, facts) or self._term(case, facts.given(condition))
            for condition, case in cases
        )

    def conditions(self, goal: Term, facts: Facts) -> Iterator[Formula]:
        self._steps -= 1
        if isinstance(goal, int) or high(goal) < 0 or self._steps < 0:
            return
        if goal.newest.is_input:
            yield at_most(0, goal)
            if not goal.newest.operands and not goal.newest.source.is_slack:
                return
        for reduced in self._reductions(goal, facts, rounds=not goal.newest.is_input):
            yield from self.conditions(reduced, facts)
        if (atom := goal.newest).kind == WRAPPED:
            factor, rest = goal.split(atom)
            terms = (
                atom.operands[0] - atom.low,
                atom.high - atom.operands[0],
                factor * atom.operands[0] + rest,
            )
            lower, upper, plain = (self._conditions_unless_proved(term, facts) for term in terms)
            yield from (a & b & c for a in lower[:1] for b in upper[:1] for c in plain)
        if cases := _cases(goal):
            first, second = (self._conditions_unless_proved(case, facts.given(when)) for when, case in cases)
            yield from (a & b for a in first for b in second)

    def _conditions_unless_proved(self, goal: Term, facts: Facts) -> list[Formula]:
        return [TRUE] if self._term(goal, facts) else list(self.conditions(goal, facts))

    def _reductions(self, goal: Polynomial, facts: Facts, rounds: bool = False) -> Iterator[Term]:
        """Terms without the goal's newest atom. If any is at least zero, so is the goal."""
        atom = goal.newest
        factor, rest = goal.split(atom)
        if atom.kind == WRAPPED and self.formula(fits(*atom.operands), facts):
            yield factor * atom.operands[0] + rest
        sign = 1 if self._term(factor, facts) else -1 if self._term(-factor, facts) else 0
        if not sign:
            return
        for bound in (*facts.bounds.get(atom, ()), *self._definition(atom, facts)):
            scale, others = bound.split(atom)
            if scale == factor:
                yield tightened(goal - bound)
            elif self._term(scale * sign - 1, facts):
                yield tightened((goal + 1) * scale * sign - 1 - bound * factor * sign)
            else:
                continue
            if rounds and isinstance(scale, int) and abs(scale) > 1:
                yield rest - factor * sign * quotient(others, abs(scale))
        yield factor * (atom.low if sign > 0 else atom.high) + rest

    def _definition(self, atom: Atom, facts: Facts) -> list[Polynomial]:
        bounds: list[Term] = []
        if atom.kind == MINIMUM:
            bounds = [operand - atom.term for operand in atom.operands]
        elif atom.kind == QUOTIENT and self._term(atom.operands[1] - 1, facts):
            remainder = atom.operands[0] - atom.operands[1] * atom.term
            bounds = [remainder, atom.operands[1] - 1 - remainder]
        return [bound for bound in bounds if isinstance(bound, Polynomial)]


def _cases(goal: Polynomial) -> list[tuple[Formula, Term]]:
    """If the goal's newest atom is one of two terms, the goal in each case."""
    atom = goal.newest
    if atom.kind not in (MINIMUM, CHOICE):
        return []
    a, b = atom.operands[-2:]
    condition = atom.operands[0] if atom.kind == CHOICE else at_most(a, b)
    factor, rest = goal.split(atom)
    return [(condition, factor * a + rest), (~condition, factor * b + rest)]
