"""The way in: checks a module and assembles the result."""

from __future__ import annotations

from memlab.checker import questions as findings
from memlab.checker.refinement import Inquiry
from memlab.checker.replay.replays import MENDABLE
from memlab.checker.result import CheckResult
from memlab.checker.structure.module_facts import Survey
from memlab.checker.symbolic.decision_diagrams import room_to_work
from memlab.interpreter.records.faults import ABI_VIOLATION, LEAK
from memlab.ir import Module, Op
from memlab.ir.graphs import reachable
from memlab.semantics import GLOBAL, STACK, Contracts
from memlab.semantics.flow import exits

MAX_WORK = 3_000_000
MAX_STEPS = 4_000_000


def check(
    module: Module,
    contracts: Contracts,
    leaks_pending: bool = False,
    *,
    max_work: int = MAX_WORK,
    max_steps: int = MAX_STEPS,
) -> CheckResult:
    """Prove memory safety for all inputs, or find an input that fails.

    leaks_pending  deallocation has yet to run, so leaks and ABI breaches are listed as pending
    max_work       the steps that the proof may take, beyond an allowance for each op
    max_steps      the ops that all replays together may run
    """
    with room_to_work():
        survey = Survey(module, contracts)
        inquiry = Inquiry(survey, leaks_pending, max_work, max_steps)
        inquiry.conclude()
        remaining, faults = inquiry.remaining(), inquiry.replays.faults()
        alarms = sorted(remaining, key=lambda alarm: (alarm.op.line, alarm.op.column))
        pending = [alarm for alarm in alarms if leaks_pending and alarm.kind in MENDABLE]
        questions = [findings.unknown_op(survey, op) for op in survey.unknown]
        questions += [findings.raw_free(survey, op) for op in survey.raw_frees]
        questions += [findings.exhausted(survey, entry) for entry in inquiry.exhausted]
        # What follows from an op that is not understood is not worth asking yet.
        is_blind = survey.unknown or survey.raw_frees
        questions += [
            findings.unreplayed(survey, alarm, inquiry.replays.stopped.get(remaining[alarm]))
            for alarm in alarms
            if not is_blind and not (leaks_pending and alarm.kind in MENDABLE)
        ]
        unseen = survey.entries if is_blind else inquiry.exhausted
        return CheckResult(
            survey,
            faults,
            [] if faults else questions,
            [findings.pending(survey, alarm) for alarm in pending],
            findings.assumptions(survey),
            {alarm.op for alarm in alarms if alarm.kind == LEAK} | _allocations(survey, unseen),
            {remaining[alarm] for alarm in alarms if alarm.kind == ABI_VIOLATION}
            | {entry for entry in unseen if _returns_buffers(survey, entry)},
        )


def _allocations(survey: Survey, entries: list[Op]) -> set[Op]:
    functions = reachable(entries, survey.callees.__getitem__)
    ops = (op for function in functions for op in survey.ops[function] if op not in survey.callee)
    return {
        op for op in ops if (e := survey.contracts.effects(op)).fresh and e.allocator not in (GLOBAL, STACK)
    }


def _returns_buffers(survey: Survey, function: Op) -> bool:
    ends = exits(function.regions[0], survey.contracts)
    return any(value.type.is_buffer for end in ends for value in end.operands)
