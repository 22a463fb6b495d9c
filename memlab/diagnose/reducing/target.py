"""Finds what is wrong with a program, for the reducer to keep."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from memlab.diagnose.blaming.blame import blame
from memlab.diagnose.common.behaviour import MAX_STEPS, lasting, run_main
from memlab.diagnose.common.crash_reproducer import is_reproducer
from memlab.diagnose.common.finding import Finding, article
from memlab.diagnose.common.stages import REFUSED, ToolStage
from memlab.diagnose.common.tool_pipeline import ToolPipeline
from memlab.diagnose.reducing.goals import Goal, SameFault
from memlab.diagnose.reducing.pass_goals import same_pass
from memlab.diagnose.reducing.rewrites.draft import Rewrite
from memlab.diagnose.reducing.rewrites.families import around, keep_function_at
from memlab.errors import Diagnostic, InputError
from memlab.interpreter import Fault
from memlab.interpreter.records.result import UNDECIDED
from memlab.program import Program
from memlab.trace import INPUT, Stage, Trace


class NothingToReduce(InputError):
    """The program has no fault to keep. `is_undecided` says that it may have one all the same."""

    is_undecided = False


class Target(NamedTuple):
    """What is wrong with a program, and how to keep it so."""

    finding: Finding
    kind: str
    pass_name: str | None
    goal: Callable[[], Goal]


def first_target(whole: Program, pipeline: ToolPipeline | None, kind: str | None) -> tuple[Program, Target]:
    problems = []
    for part in whole.parts():
        try:
            return part, target_in(part, pipeline, kind)
        except NothingToReduce as problem:
            problems.append(problem)
    raise max(problems, key=lambda problem: problem.is_undecided)


def target_in(program: Program, pipeline: ToolPipeline | None, kind: str | None) -> Target:
    return _blamed(program, pipeline, kind) if pipeline else _faulty(program, kind)


def _nothing(program: Program, why: str, verdict: str) -> NothingToReduce:
    problem = NothingToReduce(Diagnostic(f"there is nothing to reduce: {why}", program.name))
    problem.is_undecided = verdict == UNDECIDED
    return problem


def _blamed(program: Program, pipeline: ToolPipeline, kind: str | None) -> Target:
    """A pass's error is no fault, but it is what a crash reproducer was written for."""
    result = blame(pipeline.trace(program))
    found = result.found
    is_refused = found is not None and found.kind == REFUSED
    if found is None or (is_refused and kind != REFUSED and not is_reproducer(program)):
        advice = f"; to keep that error, add --kind {REFUSED}" if is_refused else ""
        advice = "; reduce it without passes" if result.fault else advice
        raise _nothing(program, result.summary[0].lower() + result.summary[1:] + advice, result.verdict)
    goal = partial(same_pass, pipeline, result.trace, found)
    return Target(result, found.kind, result.trace[found.number].name, goal)


def _faulty(program: Program, kind: str | None) -> Target:
    """A fault that `@main` meets comes first, so that the reproducer can be compiled and run."""

    def chosen(faults: Sequence[Fault]) -> list[Fault]:
        return [fault for fault in faults if fault.kind == kind] if kind else lasting(faults)

    of_main = run_main(program, lifetimes_only=True, max_steps=10 * MAX_STEPS)
    faults = chosen(of_main)
    if not faults:
        checked = program.check()
        faults = chosen(checked.faults) or ([] if kind else [*of_main, *checked.faults])
        if not faults:
            why = (
                checked.questions[0].reason
                if checked.verdict == UNDECIDED
                else "give passes to look for one that breaks it"
            )
            raise _nothing(program, f"no {kind or 'fault'} was found; {why}", checked.verdict)
    fault = faults[0]
    summary = f"@{fault.function} has {article(fault.kind)}: {fault.message}"
    finding = Finding(Trace([Stage(INPUT, program)]), 0, fault, summary)
    return Target(finding, fault.kind, None, partial(SameFault, program, fault))


def first_rewrites(target: Target) -> list[Rewrite]:
    fault = target.finding.fault
    if fault is None:
        stage = target.finding.trace[target.finding.stage]
        failure = stage.failure if isinstance(stage, ToolStage) else None
        line = failure.diagnostics[0].line if failure else 0  # where the verifier complained
        return [partial(keep_function_at, line)] if line else []
    links = (*fault.chain, *fault.free_chain)
    ops = [fault.op, fault.free_op, fault.allocation_op, *fault.call_stack, *(link.op for link in links)]
    return around([op.id for op in ops if op])
