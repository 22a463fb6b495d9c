"""Checks that a reproducer has no bug of its own, which would excuse the pass that it blames."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice

from memlab.diagnose.common.behaviour import (
    MAX_STEPS,
    Trial,
    TrialResult,
    attempt,
    is_out_of_steps,
    is_reproducible,
    lasting,
    trials,
)
from memlab.interpreter import RunResult
from memlab.interpreter.records.faults import UNINITIALIZED_READ
from memlab.interpreter.records.result import FAULT, UNDECIDED
from memlab.ir import attributes
from memlab.program import Program
from memlab.semantics import Role

_FEWEST_STEPS = 2000
_WIDEST_BITS = 512
_UNINITIALISED = "its results rest on uninitialised memory"


def step_budget(original: Program, runs: Callable[[int], Iterable[RunResult]], most: int) -> int:
    """A rewrite can make a loop endless, so a candidate may run only a little longer than the original."""
    steps = _FEWEST_STEPS + 10 * len(original.module.walk())
    while steps < most and any(map(is_out_of_steps, runs(steps))):
        steps *= 4
    return min(3 * steps, most)


class Soundness:
    """Whether a program is as sound as the original: no new fault, endless loop or uninitialised result."""

    def __init__(self, original: Program) -> None:
        self._original = original
        self._shifts = set(_doubtful_shifts(original))

    @cached_property
    def _steps(self) -> int:
        def runs(steps: int) -> Iterator[RunResult]:
            return (outcome.run for _, outcome in _outcomes(self._original, steps))

        return step_budget(self._original, runs, MAX_STEPS)

    @cached_property
    def _flaws(self) -> set[str]:
        return {*_flaws_of_runs(self._original, self._steps), *_flaws_of_proof(self._original)}

    def stays_aligned(self, program: Program) -> bool:
        return self._shifts.issuperset(_doubtful_shifts(program))

    def initialises(self, program: Program) -> bool:
        """Whether the first trial shows no new flaw: the part of `is_kept_by` that fails most often."""
        return all(flaw in self._flaws for flaw in _flaws_of_runs(program, self._steps, 1))

    def is_kept_by(self, program: Program) -> bool:
        flaws = chain(_flaws_of_runs(program, self._steps), _flaws_of_proof(program))
        return all(flaw in self._flaws for flaw in flaws)


def _outcomes(program: Program, steps: int, most: int | None = None) -> Iterator[tuple[Trial, TrialResult]]:
    for trial in islice(trials(program), most):
        if outcome := attempt(program, trial, max_work=steps):
            yield trial, outcome


def _flaws_of_runs(program: Program, steps: int, most: int | None = None) -> Iterator[str]:
    for trial, outcome in _outcomes(program, steps, most):
        if outcome.run.reason:
            yield from ("it does not end", _UNINITIALISED)  # for all that is known
        elif _shows_unset_memory(outcome.run) or (
            outcome.is_complete and not is_reproducible(program, trial, outcome)
        ):
            yield _UNINITIALISED


def _shows_unset_memory(run: RunResult) -> bool:
    return bool(run.unset) or any(fault.kind == UNINITIALIZED_READ for fault in run.faults)


def _flaws_of_proof(program: Program) -> Iterator[str]:
    checked = program.check(leaks_pending=True, lifetimes_only=True)
    if lasting(checked.faults):
        yield from (FAULT, UNDECIDED)
    elif checked.verdict == UNDECIDED:
        yield UNDECIDED


def _doubtful_shifts(program: Program) -> Iterator[tuple[int, int]]:
    """The ids of each view and its shift in bytes, unless that is known to suit the view's elements."""
    effects = program.contracts.effects
    for op in program.module.walk():
        if effects(op).contract.shifts and len(op.operands) > 1:
            shift, bits = op.operands[1], op.results[0].type.shaped.element.bits or _WIDEST_BITS
            is_constant = shift.op and effects(shift.op).role is Role.CONSTANT
            if not (shift.op and is_constant) or 8 * attributes.integer(shift.op.attr("value") or "1") % bits:
                yield op.id, shift.id
