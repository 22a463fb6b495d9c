"""Finds a condition on an entry's inputs under which a goal holds."""

from __future__ import annotations

from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from memlab.checker.bounds.linear import Facts
from memlab.checker.bounds.models import Solver, samples
from memlab.checker.bounds.paths import ASSUMED, BRANCH, Obligation, Path, Trips
from memlab.checker.bounds.proving import Proof
from memlab.checker.bounds.terms import (
    ALL,
    ANY,
    AT_LEAST_ZERO,
    QUOTIENT,
    TRUE,
    WRAPPED,
    Atom,
    Formula,
    Rewriter,
    Term,
    all_of,
    atoms_of,
    equal,
    fits,
    is_of_inputs,
    quotient,
    substitute,
    symbols_of,
)

_SAMPLES = 100
_MODEST_BITS = 41
_MOST_CANDIDATES = 24


class Condition(NamedTuple):
    """`claim` must hold for those inputs that pass the tests `when`."""

    claim: Formula
    when: Formula = TRUE

    @property
    def formula(self) -> Formula:
        return ~self.when | self.claim


def given_of_inputs(proof: Proof, path: Path) -> Formula:
    """What the assertions and the allocations on a path say of the inputs."""
    facts = (proof.formula(step.fact) for step in path.since() if step.kind == ASSUMED)
    return all_of(part for fact in facts for part in fact.conjuncts if is_of_inputs(part))


def tightest_first(proof: Proof, obligations: list[Obligation]) -> list[Obligation]:
    """Of goals that differ only in constants, the condition for the tightest often covers the rest.

    For this order only, nothing wraps around, and the counters of loops with the same test count as one.
    """
    counter, by_test = Trips().term, dict[Formula, Term]()
    counters: dict[Atom, Term] = {}
    plain: Rewriter = Rewriter(
        lambda atom: plain.term(atom.operands[0]) if atom.kind == WRAPPED else counters.get(atom)
    )
    alike: dict[tuple[Term, ...], list[tuple[int, Obligation]]] = {}
    for obligation in obligations:
        goal = proof.formula(obligation.goal)
        for trips in (atom for atom in symbols_of(goal) if isinstance(atom, Trips) and atom not in counters):
            test = all_of(test for _, test in proof.guards(obligation.path) if trips in symbols_of(test))
            counters[trips] = by_test.setdefault(substitute(test, trips, counter), trips.term)
        tests = plain.formula(goal).conjuncts
        slacks = [test.operands[0] for test in tests if test.kind == AT_LEAST_ZERO]
        constants = [slack.parts.get((), 0) for slack in slacks]
        form = tuple(slack - constant for slack, constant in zip(slacks, constants))
        alike.setdefault(form, []).append((min(constants, default=0), obligation))
    return [each for group in alike.values() for _, each in sorted(group, key=itemgetter(0))]


class Conditions:
    """The conditions for the goals of one path."""

    def __init__(self, proof: Proof, path: Path, solver: Solver) -> None:
        self._proof, self._path, self._solver = proof, path, solver
        self._given = given_of_inputs(proof, path)

    def for_goals(self, goals: list[Formula], reaching: Formula) -> tuple[list[Condition], list[Formula]]:
        """Conditions, of which none follows from the others, and the goals that they ensure."""
        found = {goal: condition for goal in goals if (condition := self._for_goal(goal))}
        parts = [Condition(claim, when) for whole, when in found.values() for claim in whole.conjuncts]
        kept = list(dict.fromkeys(parts))
        models = list(islice(samples([part.claim for part in kept]), _SAMPLES if kept[1:] else 0))
        for part in sorted(kept, key=lambda part: sum(model.holds(part.claim) for model in models)):
            others = [other for other in kept if other != part]
            if others and self._ensure(others, all_of(found), reaching):
                kept = others
        return kept, list(found)

    def _ensure(self, conditions: list[Condition], goal: Formula, reaching: Formula) -> bool:
        claims = all_of(condition.claim for condition in conditions)
        if self._proof.facts(self._path).given(claims).prove(goal):
            return True
        return self._solver.is_satisfiable(claims & ~goal & reaching) is False

    def _for_goal(self, goal: Formula) -> Condition | None:
        """One under which the goal holds or, failing that, under which it is not reached."""
        proof, guards = self._proof, self._proof.guards(self._path)
        when = all_of(test for step, test in guards[::-1] if step.kind == BRANCH and is_of_inputs(test))
        if claim := self._sufficient(goal, proof.facts(self._path), self._given & when):
            return Condition(claim, when)
        ways_out = (self._sufficient(~test, proof.facts(step.parent), self._given) for step, test in guards)
        claim = self._weakest([way for way in ways_out if way], self._given)
        return Condition(claim) if claim else None

    def _sufficient(self, goal: Formula, facts: Facts, given: Formula) -> Formula | None:
        if facts.prove(goal):
            return TRUE
        if goal.kind == ANY:
            others = (
                all_of(~other for other in goal.operands if other is not part) for part in goal.operands
            )
            ways = (
                self._sufficient(part, facts.given(rest), given) for part, rest in zip(goal.operands, others)
            )
            return next(filter(None, ways), None)
        if goal.kind == ALL:
            found = TRUE
            for part in goal.operands:
                if (claim := self._sufficient(part, facts, given & found)) is None:
                    return None
                found &= claim
            return found
        return self._weakest(facts.sufficient_conditions(goal.operands[0])[:_MOST_CANDIDATES], given)

    def _weakest(self, candidates: list[Formula], given: Formula) -> Formula | None:
        """The one that the most sampled inputs meet, and of those the plainest, if any input meets it."""
        models = list(islice(samples([*candidates, given]), _SAMPLES if candidates[1:] else 0))

        def merit(claim: Formula) -> tuple[bool, int, int]:
            atoms = list(atoms_of(claim, deep=True))
            is_narrowed = any(atom.kind == WRAPPED and atom.operands[1] < 64 for atom in atoms)
            return not is_narrowed, sum(model.holds(claim) for model in models), -len(atoms)

        for claim in sorted(candidates, key=merit, reverse=True):
            if self._solver.is_satisfiable(claim & given & _is_modest(claim)):
                return self._as_divisibility(claim)
        return None

    def _as_divisibility(self, claim: Formula) -> Formula:
        """A bound on the last of some whole steps often says no more than that they divide a size."""
        symbols = symbols_of(claim)
        divisors = [atom.operands[1] for atom in atoms_of(claim) if atom.kind == QUOTIENT]
        if len(symbols) == 1 and divisors and isinstance(divisors[0], int):
            number = symbols[0].term
            divides = equal(quotient(number, divisors[0]) * divisors[0], number)
            if self._solver.is_satisfiable((divides & ~claim) | (claim & ~divides)) is False:
                return divides
        return claim


def _is_modest(claim: Formula) -> Formula:
    """A condition that only huge numbers meet, by overflowing, is of no use."""
    return all_of(fits(atom.term, _MODEST_BITS) for atom in symbols_of(claim))
