"""What a view can be given, and where it then opens."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from contextlib import ExitStack
from os import PathLike
from typing import Any, NamedTuple

from memlab.checker import CheckResult
from memlab.diagnose import Blame, Finding, Log, blame, is_log, load_log
from memlab.display import progress
from memlab.errors import InputError, MemlabError
from memlab.interpreter import Fault, RunResult
from memlab.memory.report import PeakReport
from memlab.passes.deallocation.faulty_input import FaultyInput
from memlab.passes.pass_list import MLIR_PIPELINE, default_pipeline
from memlab.passes.registry import ONE_SHOT_BUFFERIZE
from memlab.pipeline import BUFFERIZE, bufferization_for
from memlab.program import Program, load
from memlab.trace import INPUT, Stage, Trace

_QUICK_TO_CHECK = 2000  # ops


class Subject(NamedTuple):
    """`faults` and `run` belong to stage number `stage`. `refusal` ended the trace early.

    `blame` is the judgement on the trace, if it has had one. `report` is the peak report that it is from.
    """

    trace: Trace
    stage: int = 0
    faults: tuple[Fault, ...] = ()
    run: RunResult | None = None
    summary: str = ""
    refusal: MemlabError | None = None
    blame: Blame | None = None
    report: PeakReport | None = None
    is_upstream: bool = False  # the passes that refused were MLIR's


def as_subject(thing: Any, deallocate: bool = False, judge: bool = True) -> Subject:
    """Text and paths are loaded. A program is shown as it is unless `deallocate` says otherwise.

    A log is given to `blame` unless `judge` is false.
    """
    match thing:
        case Subject():
            return thing
        case Log() if judge:
            return _judged(thing)
        case Trace():
            return Subject(thing)
        case PeakReport():
            return Subject(thing.trace, stage=len(thing.trace) - 1, report=thing)
        case Stage():
            return Subject(Trace([thing]))
        case Finding():
            faults = (thing.fault,) if thing.fault else ()
            judgement = thing if isinstance(thing, Blame) else None
            return Subject(thing.trace, thing.stage, faults, summary=thing.summary, blame=judgement)
        case Fault():
            return _as_it_is(thing.program)._replace(faults=(thing,))
        case CheckResult():
            return _as_it_is(thing.program)._replace(faults=tuple(thing.faults))
        case RunResult():
            return _as_it_is(thing.program)._replace(faults=tuple(thing.faults), run=thing)
        case str() | PathLike() | bytes() if is_log(thing):
            return as_subject(load_log(thing), judge=judge)
    program = thing if isinstance(thing, Program) else load(thing)
    return through_passes(program) if deallocate else _as_it_is(program)


def _judged(log: Log) -> Subject:
    """Of several compilations, the broken one. If none is, the whole log."""
    result = blame(log, progress=None)
    if result.trace is log or result.found or result.fault:
        return as_subject(result)
    return Subject(log, summary=result.summary)


def _as_it_is(program: Program | None) -> Subject:
    if program is None:
        raise InputError("this result has no program to show; get it from Program.check or Program.run")
    return Subject(Trace([Stage(INPUT, program)]))


def through_passes(program: Program, passes: str = "", upstream: bool = False, **options: bool) -> Subject:
    """The stages as far as the passes get. `passes` is as on a command line; by default they deallocate."""
    try:
        flags = shlex.split(passes) or _deallocation(program, upstream, options)
    except ValueError as error:
        raise InputError(f"cannot read the passes: {error}") from None
    try:
        with ExitStack() as bars:  # so that a refusal, too, takes the bar away
            trace = program.apply(
                *flags,
                upstream=upstream,
                progress=lambda todo: bars.enter_context(progress(iterable=todo, unit="pass", delay=2)),
            )
        bufferized = (i for i, flag in enumerate(flags, 1) if not passes and flag.startswith(BUFFERIZE))
        return Subject(trace, stage=next(bufferized, 0))
    except MemlabError as error:
        if error.trace is None or isinstance(error, InputError):
            raise
        stages = list(error.trace)
        while len(stages) > 1 and stages[-1].program is stages[-2].program:
            stages.pop()
        faults = tuple(error.faults) if isinstance(error, FaultyInput) else ()
        return Subject(Trace(stages), len(stages) - 1, faults, refusal=error, is_upstream=upstream)


def _deallocation(program: Program, upstream: bool, options: Mapping[str, bool]) -> list[str]:
    """A program that computes on tensors is bufferized first."""
    passes = [MLIR_PIPELINE] if upstream else default_pipeline(**options)
    return [*bufferization_for(program), *passes]


def opening_traits(subject: Subject) -> dict[str, Any]:
    """The panes to open first: a fault if there is one, else what suits the subject."""
    stage = subject.trace[subject.stage]
    is_alone = type(stage) is Stage and len(subject.trace) == 1
    is_quick = is_alone and len(stage.program.module.walk()) < _QUICK_TO_CHECK
    if subject.blame and subject.blame.changes:
        panes = ["ir", "faults", "edit"] if subject.faults else ["edit"]
    elif subject.faults or subject.summary or ((subject.refusal or is_quick) and stage.check().faults):
        panes = ["ir", "faults"]
    elif subject.report:
        panes = ["source", "advice"]
    elif stage.name == ONE_SHOT_BUFFERIZE and any(step.op.source.place for step in stage.steps):
        # A model's author asks about the finished program.
        return {"panes": ["ir", "source"], "inputs": None, "stage": -1}
    else:
        panes = ["ir", "timeline" if subject.run else "origins"]
    return {"panes": panes, "inputs": {} if subject.run else None}
