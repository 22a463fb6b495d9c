"""Decides the accesses that the quick prover leaves open: by z3, by a condition, or by a run that fails."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from memlab.checker.bounds.conditions import Condition, Conditions, given_of_inputs, tightest_first
from memlab.checker.bounds.models import Solver
from memlab.checker.bounds.paths import ELEMENT, STEP, Obligation, Trips
from memlab.checker.bounds.proving import ModuleBounds, Proof
from memlab.checker.bounds.state import Call
from memlab.checker.bounds.terms import (
    AT_LEAST_ZERO,
    TRUE,
    Atom,
    Formula,
    all_of,
    any_of,
    at_most,
    substitute,
    symbols_of,
)
from memlab.checker.bounds.wording import describe, is_nameable
from memlab.checker.replay.overrun_runs import Runs, Shown, for_arguments, replayable
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.interpreter import Fault, Witness
from memlab.interpreter.records.result import FAULT, UNDECIDED
from memlab.ir import Op, Value
from memlab.semantics.flow import enclosing_function

PROVED, CONDITIONAL = "proved", "conditional"
_EFFORT, _EFFORT_PER_OP = 6_000_000, 1000
_FAILED_REPLAYS = 8  # for each entry point


class Requirement(NamedTuple):
    """`op` is in bounds if the inputs of `entry` meet `condition`. With `witness`, they do not.

    `fault` is what the witness's run then shows; it is None if a loop is given a step that is not positive.
    """

    op: Op
    function: str
    entry: Op
    condition: str
    witness: Witness
    fault: Fault | None
    formula: Formula

    @property
    def line(self) -> int:
        return self.op.line

    @property
    def column(self) -> int:
        return self.op.column

    def __repr__(self) -> str:
        return f"<Requirement of @{self.entry.symbol}, line {self.line}: {self.condition}>"

    def to_json(self) -> dict[str, Any]:
        return {
            "line": self.line,
            "column": self.column,
            "op": self.op.name,
            "function": self.function,
            "entry": self.witness.entry,
            "condition": self.condition,
            "witness": self.witness.to_json(),
        }


class Need(NamedTuple):
    """Something that an entry point asks of its arguments, in a form that another stage can assume."""

    entry: str
    parameters: int
    formula: Formula


class OpenAccess(NamedTuple):
    op: Op
    reason: str
    remedy: str


class BoundsReport:
    """`accesses` has the status of each op. The `trusted` ops do not say which elements they touch."""

    def __init__(self) -> None:
        self.accesses: dict[Op, str] = {}
        self.faults: list[Fault] = []
        self.requires: list[Requirement] = []
        self.open: dict[Op, OpenAccess] = {}
        self.trusted: list[Op] = []
        self.assumes_sizes = False
        self.assumes_vector_scale = False
        self.is_partial = False  # the module has ops that the checker does not follow at all
        self.needs: list[Need] = []

    @property
    def status(self) -> str:
        if self.faults or self.open or self.is_partial:
            return FAULT if self.faults else UNDECIDED
        return CONDITIONAL if self.requires or self.trusted else PROVED


def check_bounds(facts: ModuleFacts, max_steps: int, known: Sequence[Need] = ()) -> BoundsReport:
    """Inputs are taken to meet the `known` needs, which are those of other stages of the program."""
    module, runs, report = ModuleBounds(facts), Runs(facts, max_steps), BoundsReport()
    solver = Solver(_EFFORT + _EFFORT_PER_OP * facts.size)
    conditional: list[Op] = []
    skipped: list[Op] = []
    for entry in runs.entries:
        function, key = module.of(entry), runs.keys.function(entry)
        parameters = function.state.parameters
        assumed = [need.formula for need in known if need[:2] == (key, len(parameters))]
        decision = _Decision(module, entry, runs, solver, report)
        decision.conclude(all_of(for_arguments(formula, parameters) or TRUE for formula in assumed))
        report.needs += [
            Need(key, len(parameters), need) for need in (*decision.needs, *function.agreements())
        ]
        conditional += decision.conditional
        skipped += decision.skipped
    judged = {*runs.entries, *filter(module.is_settled, module.functions)}
    states = [function.state for op, function in module.functions.items() if op in judged]
    report.is_partial = bool(facts.unknown or facts.gaps)
    report.trusted = list(
        {
            op: None
            for state in states
            for op in state.trusted
            if not (op.dialect == "llvm" and state.entry in runs.cleared)
        }
    )
    report.faults = list({(fault.kind, fault.op): fault for fault in report.faults[::-1]}.values())[::-1]
    report.assumes_vector_scale = any(state.has_vector_scale for state in states)
    report.assumes_sizes = any(state.obligations for state in states)
    report.accesses = {op: PROVED for state in states for op in (*state.accesses, *state.trusted)}
    report.accesses |= dict.fromkeys([*conditional, *report.trusted], CONDITIONAL)
    report.accesses |= dict.fromkeys([*report.open, *skipped], UNDECIDED)
    report.accesses |= {fault.op: FAULT for fault in report.faults}
    return report


class _Failure(NamedTuple):
    """An obligation that was not proved. `bad` is how it fails, and `shown` a run in which it does."""

    obligation: Obligation
    bad: Formula
    conditions: list[Condition]
    is_covered: bool  # the conditions rule it out
    shown: Shown | None


class _Decision:
    """What becomes of the open obligations of one entry point."""

    def __init__(
        self, module: ModuleBounds, entry: Op, runs: Runs, solver: Solver, report: BoundsReport
    ) -> None:
        self.conditional: list[Op] = []
        self.skipped: list[Op] = []  # not proved, and not looked into because a fault was found
        self.needs: list[Formula] = []
        self._module, self._entry, self._function = module, entry, module.of(entry)
        self._state = self._function.state
        self._runs, self._solver, self._report = runs, solver, report
        self._assumed = TRUE
        self._failed_replays = 0
        self._worded: dict[str, Shown] = {}
        self._of_elements: dict[tuple[Value, Value | None], tuple[Atom, Formula]] = {}

    def conclude(self, assumed: Formula) -> None:
        self._assumed = assumed
        proof = self._function.thorough_proof(self._solver, assumed) if self._function.open else Proof(())
        left = [each for each in self._function.open if not proof.discharges(each)]
        if self._runs.is_closed(self._entry):
            left = [each for each in left if not proof.holds(each.path, _whole_goal(each), self._solver)]
            self._runs.allow_for(proof, left)
            doubted = [each.op for each in left] if self._function.is_followed else self._all_accesses()
            faults = self._runs.whole_program(self._entry, doubted)
            self._report.faults += faults
            if faults:
                self.skipped += [*(each.op for each in left), *self._state.unsupported]
            if faults or (self._entry in self._runs.cleared and not self._state.undefined):
                return
        else:
            self._report.faults += self._runs.failed_assertions(self._function)
        failures = [
            failure for each in tightest_first(proof, left) if (failure := self._examine(proof, each))
        ]
        self._judge(proof, failures)
        for op, reason in self._state.unsupported.items():
            self._leave_open(op, f"the accesses of {op.name} are not followed: {reason}", _BY_RUNNING)

    def _all_accesses(self) -> list[Op]:
        ops, effects = self._state.facts.ops_reached_from([self._entry]), self._state.effects
        accesses = (op for op in ops if effects(op).reads or effects(op).writes or effects(op).views)
        others = [each.op for each in self._function.open] + [call.op for call in self._state.recursive_calls]
        return [*accesses, *self._state.unsupported, *self._state.trusted, *others]

    def _examine(self, proof: Proof, obligation: Obligation) -> _Failure | None:
        """Each condition is assumed from here on, so that the next witness gets past this access."""
        facts = proof.facts(obligation.path)
        goals = [goal for goal in proof.formula(obligation.goal).conjuncts if not facts.prove(goal)]
        facts = facts.given(self._assumed & self._about_elements(goals, obligation.subject))
        goals = [goal for goal in goals if not facts.prove(goal)]
        if not goals:
            self.conditional.append(obligation.op)
            return None
        excuse = obligation.in_allocation and proof.formula(obligation.in_allocation)
        unexcused = ~excuse if excuse and obligation.may_cross else TRUE
        reaching = proof.reaching(obligation.path) & unexcused
        failing = [goal for goal in goals if self._may(~goal & reaching & self._assumed)]
        if not failing:
            if self._assumed is not TRUE and self._may(~all_of(goals) & reaching):
                self.conditional.append(obligation.op)
            return None
        conditions, ruled_out = Conditions(proof, obligation.path, self._solver).for_goals(failing, reaching)
        text = self._text(proof, obligation, conditions)
        shown = self._worded.get(text) or self._show_here(obligation, ruled_out or failing, reaching, excuse)
        if shown and conditions:
            self._worded[text] = shown
            self._note_elements(conditions, obligation.subject)
            self._assumed &= all_of(condition.formula for condition in conditions)
        bad = ~all_of(failing) & proof.tests(obligation.path) & unexcused
        return _Failure(obligation, bad, conditions, ruled_out == failing, shown)

    def _note_elements(self, conditions: list[Condition], subject: Value | None) -> None:
        formula = all_of(condition.formula for condition in conditions)
        if len(loaded := _elements(formula)) == 1:
            self._of_elements.setdefault(_kind_of_index(loaded[0], subject), (loaded[0], formula))

    def _about_elements(self, goals: list[Formula], subject: Value | None) -> Formula:
        """A condition on the values that are loaded from an input speaks of the other loads too."""
        found = []
        for atom in _elements(*goals):
            if known := self._of_elements.get(_kind_of_index(atom, subject)):
                found.append(substitute(known[1], known[0], atom.term))
        return all_of(found)

    def _may(self, formula: Formula) -> bool:
        return self._solver.is_satisfiable(formula) is not False

    def _text(self, proof: Proof, obligation: Obligation, conditions: list[Condition]) -> str:
        return describe(conditions, obligation.subject, [proof.term(size) for size in obligation.sizes])

    def _show_here(
        self, obligation: Obligation, goals: list[Formula], reaching: Formula, excuse: Formula | None
    ) -> Shown | None:
        """If an earlier access ends the run, inputs that miss the goals by just one may get past it."""
        bad = ~all_of(goals) & reaching
        shown = self._show(obligation, bad, excuse)
        if shown and shown.fault and shown.fault.op is not obligation.op:
            barely = all_of(at_most(-1, goal.operands[0]) for goal in goals if goal.kind == AT_LEAST_ZERO)
            closer = self._show(obligation, bad & barely, excuse)
            if closer and closer.fault and closer.fault.op is obligation.op:
                return closer
        return shown

    def _show(self, obligation: Obligation, bad: Formula, excuse: Formula | None) -> Shown | None:
        """A run is surest to notice an access that leaves its allocation, of inputs that are not empty."""
        bad &= self._assumed
        for wish in dict.fromkeys([~excuse if excuse else TRUE, TRUE]):
            for wanted in replayable(bad & wish):
                if self._failed_replays >= _FAILED_REPLAYS:
                    return None
                if model := self._solver.small_model(wanted):
                    if shown := self._runs.show(self._entry, model, obligation):
                        return shown
                    self._failed_replays += 1
        return None

    def _judge(self, proof: Proof, failures: list[_Failure]) -> None:
        required = [failure for failure in failures if failure.shown and failure.conditions]
        together = all_of(condition.formula for failure in required for condition in failure.conditions)
        is_possible = not required or bool(self._solver.is_satisfiable(together))
        rest = [f for f in failures if not (is_possible and f.shown and f.is_covered)]
        if rest and required and is_possible:
            second = self._function.thorough_proof(self._solver, self._assumed)
            rest = [
                f
                for f in rest
                if not second.holds(f.obligation.path, _whole_goal(f.obligation), self._solver)
            ]
        if rest and (faults := self._inevitable(proof, failures)):
            self._report.faults += faults
            self.skipped += [failure.obligation.op for failure in failures]
            return
        for failure in rest:
            self._leave_open(failure.obligation.op, *_why_open(failure, self._entry in self._runs.too_long))
        self.conditional += [failure.obligation.op for failure in failures]
        if is_possible:
            self._require(proof, required)
        self._check_recursion(proof, together, required)

    def _inevitable(self, proof: Proof, failures: list[_Failure]) -> list[Fault]:
        """The faults that were shown, if there is no input that avoids them all."""
        shown = [(failure, fault) for failure in failures if failure.shown and (fault := failure.shown.fault)]
        alone = [fault for failure, fault in shown if not self._is_avoidable(proof, [failure])]
        if alone or len(shown) < 2 or self._is_avoidable(proof, [failure for failure, _ in shown]):
            return alone
        return [fault for _, fault in shown]

    def _is_avoidable(self, proof: Proof, failures: list[_Failure]) -> bool:
        bad, steps = proof.on_real_trips(any_of(failure.bad for failure in failures))
        if len(steps) == len(symbols_of(bad)):
            return False
        if len(failures) == 1 and failures[0].is_covered:
            return True
        given = all_of(given_of_inputs(proof, failure.obligation.path) for failure in failures)
        return self._solver.is_avoidable(bad, given, steps)

    def _require(self, proof: Proof, required: list[_Failure]) -> None:
        """Lists each condition once, and leaves out those that follow from the others."""
        listed: dict[str, Requirement] = {}
        for failure in required:
            assert failure.shown
            op, text = failure.obligation.op, self._text(proof, failure.obligation, failure.conditions)
            function = enclosing_function(op, self._state.facts.contracts).symbol or ""
            formula = all_of(condition.formula for condition in failure.conditions)
            listed.setdefault(text, Requirement(op, function, self._entry, text, *failure.shown, formula))
        for text, requirement in list(listed.items())[:-1]:
            own = set(symbols_of(requirement.formula))
            others = [
                r.formula for r in listed.values() if r is not requirement and own & {*symbols_of(r.formula)}
            ]
            if others and not self._may(all_of(others) & ~requirement.formula):
                del listed[text]
        self._report.requires += listed.values()
        self.needs = [condition.formula for failure in required for condition in failure.conditions]

    def _check_recursion(self, proof: Proof, together: Formula, required: list[_Failure]) -> None:
        """A call of the entry from within itself must meet the conditions that the entry is given."""
        for call in self._state.recursive_calls:
            if not self._meets(call, together, bool(required)):
                reason = (
                    f"this recursive call of @{call.callee.symbol} may give it arguments that it overruns"
                )
                self._leave_open(call.op, reason, "guard its accesses with cf.assert, or run the program")

    def _meets(self, call: Call, together: Formula, has_conditions: bool) -> bool:
        if call.callee is not self._entry:
            return self._module.is_settled(call.callee)
        if not has_conditions:
            return True
        goal = for_arguments(together, call.arguments)
        proof = self._function.thorough_proof(self._solver, together)
        return goal is not None and proof.holds(call.path, goal, self._solver)

    def _leave_open(self, op: Op, reason: str, remedy: str) -> None:
        self._report.open.setdefault(op, OpenAccess(op, reason, remedy))


_BY_RUNNING = "run the program on the inputs that matter, or ask only about lifetimes (--lifetimes-only)"


def _whole_goal(obligation: Obligation) -> Formula:
    excuse = obligation.may_cross and obligation.in_allocation
    return obligation.goal | excuse if excuse else obligation.goal


def _elements(*formulas: Formula) -> list[Atom]:
    return [atom for atom in symbols_of(*formulas) if atom.source and atom.source.part == ELEMENT]


def _kind_of_index(element: Atom, subject: Value | None) -> tuple[Value, Value | None]:
    return element.source.value, subject if is_nameable(subject) else None


def _why_open(failure: _Failure, is_too_long: bool) -> tuple[str, str]:
    obligation = failure.obligation
    if obligation.kind == STEP:
        return f"the step of {obligation.op.name} may not be positive", "check the step with cf.assert"
    doubt = f"{obligation.op.name} may go out of the bounds of {obligation.subject!r}"
    if is_too_long and not failure.shown:
        return f"{doubt}; a run that might show it takes too many steps", "raise max_steps (--max-steps)"
    if failure.shown:
        why = f"it does with {failure.shown.witness}, and no condition on the inputs is known to prevent that"
    elif any(not (atom.is_input or isinstance(atom, Trips)) for atom in symbols_of(failure.bad)):
        why = "that rests on numbers that the proof does not follow, and no input that was tried shows it"
    else:
        why = "no run that was tried shows it"
    return f"{doubt}; {why}", f"check the index with cf.assert or scf.if, or {_BY_RUNNING}"
