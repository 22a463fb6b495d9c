"""The way in: checks a module and assembles the result."""

from __future__ import annotations

from memlab.checker.questions import assumptions, exhausted, pending, raw_free, unknown_op, unreplayed
from memlab.checker.refinement import Refinement
from memlab.checker.replay.replays import MENDABLE
from memlab.checker.result import CheckResult
from memlab.checker.structure.module_facts import ModuleFacts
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
        facts = ModuleFacts(module, contracts)
        refinement = Refinement(facts, leaks_pending, max_work, max_steps)
        refinement.conclude()
        remaining, faults = refinement.remaining(), refinement.replays.faults()
        alarms = sorted(remaining, key=lambda alarm: (alarm.op.line, alarm.op.column))
        mendable = [alarm for alarm in alarms if leaks_pending and alarm.kind in MENDABLE]
        questions = [unknown_op(facts, op) for op in facts.unknown]
        questions += [raw_free(facts, op) for op in facts.raw_frees]
        questions += [exhausted(facts, entry) for entry in refinement.exhausted]
        # What follows from an op that is not understood is not worth asking yet.
        is_blind = facts.unknown or facts.raw_frees
        questions += [
            unreplayed(facts, alarm, refinement.replays.stopped.get(remaining[alarm]))
            for alarm in alarms
            if not is_blind and not (leaks_pending and alarm.kind in MENDABLE)
        ]
        unseen = facts.entries if is_blind else refinement.exhausted
        return CheckResult(
            facts,
            faults,
            [] if faults else questions,
            [pending(facts, alarm) for alarm in mendable],
            assumptions(facts),
            {alarm.op for alarm in alarms if alarm.kind == LEAK} | _allocations(facts, unseen),
            {remaining[alarm] for alarm in alarms if alarm.kind == ABI_VIOLATION}
            | {entry for entry in unseen if _returns_buffers(facts, entry)},
        )


def _allocations(facts: ModuleFacts, entries: list[Op]) -> set[Op]:
    functions = reachable(entries, facts.callees.__getitem__)
    ops = (op for function in functions for op in facts.ops[function] if op not in facts.callee)
    return {
        op for op in ops if (e := facts.contracts.effects(op)).fresh and e.allocator not in (GLOBAL, STACK)
    }


def _returns_buffers(facts: ModuleFacts, function: Op) -> bool:
    ends = exits(function.regions[0], facts.contracts)
    return any(value.type.is_buffer for end in ends for value in end.operands)
