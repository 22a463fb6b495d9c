"""A reproducer proves nothing against a pass if it is at fault itself."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

from memlab.contracts import Role
from memlab.diagnose.behaviour import MAX_STEPS, Outcome, Trial, attempt, is_reproducible, lasting, trials
from memlab.interpreter import RunResult
from memlab.interpreter.result import UNDECIDED
from memlab.ir import attributes
from memlab.program import Program

_MOST_TRIALS = 9
_FEWEST_STEPS = 2000
_WIDEST_BITS = 512


def step_budget(originals: Iterable[RunResult]) -> int:
    """A rewrite can make a loop endless, so a candidate may run only a little longer than the original."""
    return _FEWEST_STEPS + 4 * max((run.steps for run in originals), default=0)


class Soundness:
    """Whether a program is as sound as the original: no new fault, endless loop or uninitialised result."""

    def __init__(self, original: Program) -> None:
        self._steps = MAX_STEPS
        outcomes = self._outcomes(original)
        self._steps = step_budget(outcome.run for outcome in outcomes.values())
        self._ends = not any(outcome.run.reason for outcome in outcomes.values())
        self._original, self._outcomes_before = original, outcomes
        self._shifts = set(_doubtful_shifts(original))

    @cached_property
    def _is_initialised(self) -> bool:
        return _are_reproducible(self._original, self._outcomes_before)

    def stays_aligned(self, program: Program) -> bool:
        return self._shifts.issuperset(_doubtful_shifts(program))

    def _outcomes(self, program: Program, most: int = _MOST_TRIALS) -> dict[Trial, Outcome]:
        outcomes = (
            (trial, attempt(program, trial, max_steps=self._steps)) for trial in islice(trials(program), most)
        )
        return {trial: outcome for trial, outcome in outcomes if outcome}

    def initialises(self, program: Program) -> bool:
        """A quick part of the whole test, and the one that fails most."""
        return _are_reproducible(program, self._outcomes(program, 1)) or not self._is_initialised

    def is_kept_by(self, program: Program) -> bool:
        outcomes = self._outcomes(program)
        if self._ends and any(outcome.run.reason for outcome in outcomes.values()):
            return False
        if not _are_reproducible(program, outcomes) and self._is_initialised:
            return False
        rank = _rank(program)
        return not rank or rank <= _rank(self._original)


def _are_reproducible(program: Program, outcomes: dict[Trial, Outcome]) -> bool:
    return all(is_reproducible(program, trial, o) for trial, o in outcomes.items() if o.is_complete)


def _doubtful_shifts(program: Program) -> Iterator[tuple[int, int]]:
    """The ids of each view and its shift in bytes, unless that is known to suit the view's elements."""
    effects = program.contracts.effects
    for op in program.module.walk():
        if effects(op).contract.shifts and len(op.operands) > 1:
            shift, bits = op.operands[1], op.results[0].type.shaped.element.bits or _WIDEST_BITS
            is_constant = shift.op and effects(shift.op).role is Role.CONSTANT
            if not (shift.op and is_constant) or 8 * attributes.integer(shift.op.attr("value") or "1") % bits:
                yield op.id, shift.id


def _rank(program: Program) -> int:
    checked = program.check(leaks_pending=True)
    return 2 if lasting(checked.faults) else int(checked.verdict == UNDECIDED)
