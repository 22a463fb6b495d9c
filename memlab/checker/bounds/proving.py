"""Settles the loop invariants of a walk, and proves its obligations with them."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property
from itertools import chain, islice, takewhile

from memlab.checker.bounds.linear import Facts
from memlab.checker.bounds.models import Solver
from memlab.checker.bounds.paths import ASSUMED, Carried, Deferred, Invariant, Obligation, Path, Trips
from memlab.checker.bounds.state import State
from memlab.checker.bounds.terms import (
    AT_LEAST_ZERO,
    FALSE,
    TRUE,
    WRAPPED,
    Atom,
    Formula,
    Rewriter,
    Term,
    all_of,
    at_most,
    atoms_of,
    fits,
    is_of_inputs,
    substitute,
    symbols_of,
    wrapped,
)
from memlab.checker.bounds.walk import Walk
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.ir import Op, Value

_MOST_FACTS = 200  # of a long path, the solver gets only the latest
_CALLED_OPS, _CALLED_OPS_PER_OP = 50_000, 10


class Proof:
    """Reads the terms of a walk in the light of some invariants, and of an assumption about the inputs."""

    def __init__(self, invariants: Collection[Invariant], assumed: Formula = TRUE) -> None:
        self.invariants, self.assumed = invariants, assumed
        self._rewriter = Rewriter(self._resolve)
        self.formula, self.term = self._rewriter.formula, self._rewriter.term
        self._facts: dict[Path | None, Facts] = {None: Facts().given(assumed)}

    def _resolve(self, atom: Atom) -> Term | None:
        if isinstance(atom, Carried) and atom.closed_form is not None:
            is_exact = atom.no_overflow is None or atom.no_overflow in self.invariants
            return (
                self.term(atom.closed_form) if is_exact else wrapped(self.term(atom.closed_form), atom.bits)
            )
        if not isinstance(atom, Deferred):
            return None
        if atom.kind == WRAPPED:
            term = self.term(atom.operands[0])
            return term if self._follows(atom.path, fits(term, atom.operands[1])) else None
        condition = self.formula(atom.operands[0])
        if self._follows(atom.path, condition):
            return self.term(atom.operands[1])
        return self.term(atom.operands[2]) if self._follows(atom.path, ~condition) else None

    def _follows(self, path: Path, goal: Formula) -> bool:
        return goal is TRUE or self.facts(path).prove(goal)

    def fact(self, step: Path) -> Formula:
        claims = (each.claim for each in step.invariants if each in self.invariants)
        return all_of(map(self.formula, (step.fact, *claims)))

    def facts(self, path: Path | None) -> Facts:
        missing, known = [], path
        while known and known not in self._facts:
            missing.append(known)
            known = known.parent
        for step in reversed(missing):
            self._facts[step] = self._facts[step.parent].given(self.fact(step))
        return self._facts[path]

    def reaching(self, path: Path) -> Formula:
        """What holds on a path."""
        return all_of(map(self.fact, islice(path.since(), _MOST_FACTS))) & self.assumed

    def tests(self, path: Path) -> Formula:
        """What must hold for a run to follow a path. Invariants are left out, since they always do."""
        return all_of(self.formula(step.fact) for step in islice(path.since(), _MOST_FACTS))

    def guards(self, path: Path) -> list[tuple[Path, Formula]]:
        """The tests of the branches and loops on a path, latest first."""
        steps = (step for step in islice(path.since(), _MOST_FACTS) if step.kind != ASSUMED)
        return [(step, test) for step in steps for test in self.formula(step.fact).conjuncts]

    def on_real_trips(self, formula: Formula) -> tuple[Formula, list[Atom]]:
        """The formula for trips that really happen, and the counters for which that can be said."""
        counters: list[Atom] = []
        for trips in (atom for atom in symbols_of(formula) if isinstance(atom, Trips)):
            tests = [
                test for test in self.formula(trips.repeats).conjuncts if not _is_of_inner_loop(test, trips)
            ]
            if all(_is_monotonic(test, trips) for test in tests):
                counters.append(trips)
                ends = (substitute(all_of(tests), trips, end) for end in (0, trips.term - 1))
                formula &= at_most(trips.term, 0) | all_of(ends)
        return formula, counters

    def holds(self, path: Path, goal: Formula, solver: Solver | None = None) -> bool:
        """Whether a goal, as the walk wrote it, is proved. Without a solver, by the quick prover alone."""
        goal = self.formula(goal)
        if self._follows(path, goal):
            return True
        if solver is None or solver.effort <= 0:
            return False
        return solver.is_satisfiable(~goal & self.reaching(path)) is False

    def discharges(self, obligation: Obligation) -> bool:
        path, excuse = obligation.path, obligation.may_cross and obligation.in_allocation
        return self.holds(path, obligation.goal) or bool(excuse and self.holds(path, excuse))


def _is_of_inner_loop(test: Formula, trips: Trips) -> bool:
    return any(isinstance(atom, Trips) and atom.born > trips.born for atom in symbols_of(test))


def _is_monotonic(test: Formula, trips: Trips) -> bool:
    """Whether a test that passes on two trips passes on all between them."""
    others = [atom for atom in atoms_of(test) if atom is not trips]
    is_linear = test.kind == AT_LEAST_ZERO and all(part.count(trips) < 2 for part in test.operands[0].parts)
    return is_linear and all(atom.born < trips.born for atom in others)


def inductive(candidates: list[Invariant], solver: Solver | None = None, assumed: Formula = TRUE) -> Proof:
    """Assumes all the candidates, and drops those that fail until the rest prove each other (Houdini)."""
    while True:
        proof = Proof(set(candidates), assumed)
        kept = [each for each in candidates if all(proof.holds(*check, solver) for check in each.checks)]
        if len(kept) == len(candidates):
            return proof
        candidates = kept


class FunctionBounds:
    """The walk of one function for any arguments, and what the quick prover leaves `open` of it."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.open = [each for each in state.obligations if not self.quick_proof.discharges(each)]

    @cached_property
    def is_followed(self) -> bool:
        """Whether the walk has seen all that the function may do, and knows the room behind each pointer."""
        state = self.state
        calls_only_itself = all(call.callee is state.entry for call in state.recursive_calls)
        return calls_only_itself and not (
            state.unsupported or any(op.dialect == "llvm" for op in state.trusted)
        )

    @cached_property
    def quick_proof(self) -> Proof:
        return inductive(self.state.invariants)

    def agreements(self) -> list[Formula]:
        """The sizes of inputs that linalg ops want to be equal, though larger ones would stay in bounds."""
        proof = self.quick_proof
        wanted = (proof.formula(goal) for path, goal in self.state.agreements if not proof.guards(path))
        return [
            part
            for formula in wanted
            for part in formula.conjuncts
            if part is not FALSE and is_of_inputs(part)
        ]

    def thorough_proof(self, solver: Solver, assumed: Formula = TRUE) -> Proof:
        state = self.state
        guesses = state.guesses if state.recursive_calls else self._useful_guesses
        if assumed is TRUE and not guesses and len(self.quick_proof.invariants) == len(state.invariants):
            return self.quick_proof
        return inductive([*state.invariants, *guesses], solver, assumed)

    @cached_property
    def _useful_guesses(self) -> list[Invariant]:
        """Those about carried numbers on which something open depends, be it through a test or a guess."""
        proof = self.quick_proof

        def carried(formula: Formula) -> list[Atom | None]:
            return [atom for atom in symbols_of(proof.formula(formula)) if isinstance(atom, Carried)]

        about: dict[Atom | None, list[Invariant]] = {}
        for guess in self.state.guesses:
            for atom in carried(guess.claim) or [None]:
                about.setdefault(atom, []).append(guess)
        useful, visited = set(about.pop(None, ())), set[Path]()
        unproved = (each for each in self.state.invariants if each not in proof.invariants)
        goals = [check for each in (*unproved, *useful) for check in each.checks]
        goals += [(each.path, goal) for each in self.open for goal in (each.goal, each.in_allocation) if goal]
        while goals:
            path, goal = goals.pop()
            steps = list(takewhile(lambda step: step not in visited, path.since()))
            visited.update(steps)
            for atom in chain(carried(goal), *(carried(step.fact) for step in steps)):
                for guess in set(about.pop(atom, ())) - useful:
                    useful.add(guess)
                    goals += [*guess.checks, (path, guess.claim)]
        return [guess for guess in self.state.guesses if guess in useful]


class ModuleBounds:
    """Walks each function on first use. `allowance` is how many ops of callees the walks may yet visit."""

    def __init__(self, facts: ModuleFacts) -> None:
        self.facts = facts
        self.functions: dict[Op, FunctionBounds] = {}
        self.allowance = _CALLED_OPS + _CALLED_OPS_PER_OP * facts.size
        self._under_way: list[Op] = []

    def of(self, function: Op) -> FunctionBounds:
        if function not in self.functions:
            self._under_way.append(function)
            state = Walk(self.facts, function, self).state
            if state.overwritten:
                state = Walk(self.facts, function, self, state.overwritten).state
            self.functions[function] = FunctionBounds(state)
            self._under_way.pop()
        return self.functions[function]

    def written_by(self, function: Op) -> Collection[Value | None]:
        return self.of(function).state.written

    def is_settled(self, function: Op) -> bool:
        """Whether it is in bounds for any arguments, so that its calls need no proof of their own."""
        if function in self._under_way:
            return False
        found = self.of(function)
        return found.is_followed and not found.open
