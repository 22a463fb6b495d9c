"""Checks a module and assembles the result."""

from __future__ import annotations

from itertools import islice

from memlab.checker.causes import SHORT_OF_WORK, likely_cause
from memlab.checker.domain.alarms import LOWERING, Alarm
from memlab.checker.questions import (
    Question,
    assumptions,
    bounds_assumptions,
    exhausted,
    lowering_hazard,
    open_access,
    pending,
    unfollowed,
    unknown_op,
    unreplayed,
)
from memlab.checker.refinement import Refinement
from memlab.checker.replay.overruns import PROVED, check_bounds
from memlab.checker.replay.replays import MENDABLE
from memlab.checker.replay.witnesses import guesses
from memlab.checker.result import CheckResult
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.interpreter import Fault
from memlab.interpreter.records.faults import ABI_VIOLATION, LEAK
from memlab.interpreter.records.result import FAULT, UNDECIDED
from memlab.ir import Module, Op
from memlab.ir.memory import room_to_work
from memlab.limits import MAX_PROOF_WORK, MAX_REPLAY_STEPS
from memlab.semantics import GLOBAL, STACK, Contracts
from memlab.semantics.flow import exits

_GUESSES_AT_TENSOR_FREES = 8


def check(
    module: Module,
    contracts: Contracts,
    leaks_pending: bool = False,
    *,
    lifetimes_only: bool = False,
    max_work: int = MAX_PROOF_WORK,
    max_steps: int = MAX_REPLAY_STEPS,
) -> CheckResult:
    """Prove memory safety for all inputs, or find an input that fails.

    leaks_pending   deallocation has yet to run, so leaks and ABI breaches are listed as pending
    lifetimes_only  assume that accesses are in bounds
    max_work        the steps that the proof of lifetimes may take, beyond an allowance for each op
    max_steps       the ops that the replays for lifetimes may run, and as many for bounds
    """
    with room_to_work():
        facts = ModuleFacts(module, contracts)
        refinement = Refinement(facts, leaks_pending, max_work, max_steps)
        refinement.conclude()
        _replay_tensor_frees(refinement)
        remaining, faults = refinement.remaining(), refinement.replays.faults()
        alarms = sorted(remaining, key=lambda alarm: (alarm.op.line, alarm.op.column))
        mendable = MENDABLE if leaks_pending else ()
        open_alarms = {alarm: remaining[alarm] for alarm in alarms if alarm.kind not in (LOWERING, *mendable)}
        may_free_unseen = facts.unknown or any(gap.may_free for gap in facts.gaps)
        unproved = facts.entries if may_free_unseen else refinement.exhausted
        questions = [] if faults else _questions(refinement, open_alarms)
        bounds = None if lifetimes_only else check_bounds(facts, max_steps)
        overruns = bounds.faults if bounds else []
        accesses = [open_access(facts, access) for access in bounds.open.values()] if bounds else []
        return CheckResult(
            facts,
            _in_order(faults, overruns),
            [] if faults or overruns else questions + accesses,
            [pending(facts, alarm) for alarm in alarms if alarm.kind in mendable],
            bounds_assumptions(facts, bounds) + assumptions(facts) + sorted(refinement.trusted),
            {alarm.op for alarm in alarms if alarm.kind == LEAK} | _allocations(facts, unproved),
            {remaining[alarm] for alarm in alarms if alarm.kind == ABI_VIOLATION}
            | {entry for entry in unproved if _returns_buffers(facts, entry)},
            lowering_hazards=[lowering_hazard(facts, alarm) for alarm in alarms if alarm.kind == LOWERING],
            lifetimes=FAULT if faults else UNDECIDED if questions else PROVED,
            bounds_report=bounds,
        )


def _in_order(faults: list[Fault], overruns: list[Fault]) -> list[Fault]:
    """A leak matters less than an overrun."""
    return sorted([*faults, *overruns], key=lambda fault: fault.kind in MENDABLE) if overruns else faults


def _replay_tensor_frees(refinement: Refinement) -> None:
    """The proof raises no alarm for a tensor that is freed by hand, but a run can show its fault."""
    facts, replays = refinement.facts, refinement.replays
    for entry in facts.entries if facts.gaps and replays.keys.gaps.freed_tensors else ():
        for witness in islice(guesses(entry, facts, replays.keys), _GUESSES_AT_TENSOR_FREES):
            replays.attempt(entry, witness, briefly=True)


def _questions(refinement: Refinement, alarms: dict[Alarm, Op]) -> list[Question]:
    facts, stopped = refinement.facts, refinement.replays.stopped
    named = {gap.op for gap in facts.gaps}
    unknown = [op for op in facts.unknown if op not in named and named.isdisjoint(op.ancestors())]
    blockers = [unknown_op(facts, op) for op in unknown] + [unfollowed(facts, gap) for gap in facts.gaps]
    limits = [exhausted(facts, entry) for entry in refinement.exhausted]
    if blockers:  # alarms that follow from an op that is not understood are not worth asking about yet
        return blockers + limits
    causes = {
        entry: SHORT_OF_WORK if entry in refinement.short_of_work else likely_cause(facts, entry)
        for entry in set(alarms.values())
    }
    return limits + [unreplayed(facts, a, stopped.get(entry), causes[entry]) for a, entry in alarms.items()]


def _allocations(facts: ModuleFacts, entries: list[Op]) -> set[Op]:
    ops = (op for op in facts.ops_reached_from(entries) if op not in facts.callee)
    return {
        op for op in ops if (e := facts.contracts.effects(op)).fresh and e.allocator not in (GLOBAL, STACK)
    }


def _returns_buffers(facts: ModuleFacts, function: Op) -> bool:
    ends = exits(function.regions[0], facts.contracts)
    return any(value.type.is_buffer for end in ends for value in end.operands)
