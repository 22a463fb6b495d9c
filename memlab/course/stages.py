"""The quiz on which pass breaks a program. The checker's verdict on each stage marks it."""

from __future__ import annotations

from memlab.checker.replay.overruns import PROVED
from memlab.course.handout import make_sheet
from memlab.course.quiz import Item, Quiz
from memlab.errors import InputError
from memlab.interpreter.records import faults
from memlab.interpreter.records.result import FAULT
from memlab.trace import Trace

_TASK = "The program goes through these passes, and the checker examines it after each."
_COMMON_KINDS = (faults.DOUBLE_FREE, faults.USE_AFTER_FREE, faults.INVALID_FREE, faults.LEAK)


def first_fault_quiz(trace: Trace) -> Quiz:
    if not isinstance(trace, Trace):
        raise InputError("give a trace, such as program.apply(...) or memlab.load_log(...)")
    number = next((i for i, stage in enumerate(trace) if stage.check().lifetimes != PROVED), None)
    if number is None or trace[number].check().lifetimes != FAULT:
        problem = "no stage has a fault" if number is None else f"{trace[number].name} is undecided"
        raise InputError(f"there is no first fault to ask for: {problem}")
    stages = [f"{i} {stage.name}" for i, stage in enumerate(trace)]
    found = trace[number].program.check(leaks_pending=trace[number].leaks_pending, lifetimes_only=True).faults
    reason = f"It is {stages[number]}."
    if number:
        reason = f"Every earlier stage is proved safe, apart from frees that are still to come. {reason}"
    items = [Item("Which is the first stage with a fault?", [], stages, stages[number], reason)]
    kind, others = found[0].kind, {fault.kind for fault in found[1:]}
    kinds = list(dict.fromkeys([*(k for k in _COMMON_KINDS if k == kind or k not in others), kind]))
    reason = f"The checker finds this {kind} in @{found[0].function}: {found[0].message}."
    items.append(Item("Which fault does it have?", [], kinds, kind, reason))
    return Quiz("Which pass breaks it?", _TASK, make_sheet(trace[0].program), items, "passes", trace)
