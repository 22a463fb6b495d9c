"""`reduce`: the smallest program that has the same fault, or that the same pass breaks."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from memlab.diagnose.behaviour import MAX_STEPS, lasting, run_main
from memlab.diagnose.blaming import blame
from memlab.diagnose.bug_report import bug_report, reproducer_text
from memlab.diagnose.editing import Rewrite
from memlab.diagnose.finding import Finding, ProgramLike, article, as_program, parts_of
from memlab.diagnose.pass_goals import same_pass
from memlab.diagnose.reduction_goals import Confirmed, Goal, SameFault
from memlab.diagnose.rewrites import around
from memlab.diagnose.shrinking import Shrinker
from memlab.diagnose.tool_pipeline import PassesLike, ToolPipeline
from memlab.display import counted
from memlab.display import progress as progress_bar
from memlab.errors import Diagnostic, InputError
from memlab.files import write_text
from memlab.frontend.tool import OptTool
from memlab.interpreter import Fault
from memlab.interpreter.result import UNDECIDED
from memlab.program import ContractsLike, PathLike, Program, load
from memlab.trace import INPUT, Stage, Trace

_SECONDS_BETWEEN_SAVES = 3.0


class NothingToReduce(InputError):
    """The program has no fault to keep. `is_undecided` says that it may have one all the same."""

    is_undecided = False


class _Target(NamedTuple):
    """What is wrong with a program, and how to keep it so."""

    finding: Finding
    kind: str
    pass_name: str | None
    goal: Callable[[], Goal]


class _OutOfTime(Exception):
    pass


def reduce(
    program: ProgramLike,
    passes: PassesLike | None = None,
    *,
    kind: str | None = None,
    output: PathLike | None = None,
    timeout: float | None = None,
    progress: bool = True,
    opt_tool: OptTool | PathLike | None = None,
    contracts: ContractsLike = None,
) -> Reduction:
    """Shrink a program while its fault remains or, with `passes`, while the same pass breaks it.

    kind     which fault to keep, if the program has several kinds
    output   a file that holds the best program so far, and in the end the result
    timeout  seconds after which to settle for the best so far, as an interrupt does
    """
    whole = as_program(program, opt_tool, contracts)
    pipeline = None if passes is None else ToolPipeline(passes, whole.tool)
    start, target = _first_target(whole, pipeline, kind)
    file = None if output is None or str(output) == "-" else os.fspath(output)
    with progress_bar(progress, desc="reducing", unit=" candidates") as bar:
        search = _Search(start, target, pipeline, file, timeout, bar)
        text, finding = search.run()
    if output is not None:
        write_text(output, text)
    return Reduction(finding, target, whole, text, pipeline, search.tried, search.stopped)


class _Search:
    """Runs the shrinker under a clock, and keeps the best program so far in `file`."""

    def __init__(
        self,
        start: Program,
        target: _Target,
        pipeline: ToolPipeline | None,
        file: str | None,
        timeout: float | None,
        bar: Any,
    ) -> None:
        self.tried = 0
        self.stopped = ""
        self._start, self._target, self._pipeline = start, target, pipeline
        self._file, self._bar = file, bar
        self._goal = target.goal()
        self._result: tuple[str, Finding] | None = None
        self._saved, self._saved_at = start, time.monotonic()
        self._deadline = math.inf if timeout is None else time.monotonic() + timeout

    def run(self) -> tuple[str, Finding]:
        """The quick goal tests only the witness, so the result is judged afresh from its text.

        If that fails, as it can when a crash depends on the tool's own heap, the search goes back to a
        program that passes, and from there judges every step so.
        """
        goal = self._goal
        history = self._shrink(self._start, goal, _first_rewrites(self._target))
        back = 1
        while not self._confirms(history[-back]) and back < len(history):
            back = min(2 * back, len(history))
        if back > 1 and self._result and not self.stopped:
            self._shrink(history[-back], Confirmed(goal, self._confirms), ())
        return self._result or (reproducer_text(self._start), self._target.finding)

    def _shrink(self, program: Program, goal: Goal, first: Sequence[Rewrite]) -> list[Program]:
        shrinker = Shrinker(program, goal, self._on_batch)
        try:
            shrinker.run(first)
        except KeyboardInterrupt:
            self.stopped = "interrupted"
        except _OutOfTime:
            self.stopped = "out of time"
        self._save(shrinker.best)
        return shrinker.history

    def _on_batch(self, best: Program, tried: int) -> None:
        self.tried += tried
        self._bar.set_postfix_str(f"{counted(len(best.module.walk()), 'op')} left", refresh=False)
        self._bar.update(tried)
        now = time.monotonic()
        if now > self._saved_at + _SECONDS_BETWEEN_SAVES:
            self._save(best)
        if now > self._deadline:
            raise _OutOfTime

    def _save(self, best: Program) -> None:
        if self._file and best is not self._saved:
            write_text(self._file, reproducer_text(best))
            self._saved, self._saved_at = best, time.monotonic()

    def _confirms(self, program: Program) -> bool:
        """The shortest program that passes is the result."""
        if not self._goal.repeats(program):
            return False
        text, target = reproducer_text(program), self._target
        name = os.path.basename(self._file or "reduced.mlir")
        fresh = load(text.encode(), opt_tool=program.tool, contracts=program.contracts, name=name)
        try:
            again = _blamed(fresh, self._pipeline) if self._pipeline else _faulty(fresh, target.kind)
        except NothingToReduce:
            return False
        if (again.kind, again.pass_name) != (target.kind, target.pass_name):
            return False
        if self._result is None or text.count("\n") <= self._result[0].count("\n"):
            self._result = text, again.finding
        return True


def _first_target(whole: Program, pipeline: ToolPipeline | None, kind: str | None) -> tuple[Program, _Target]:
    problems = []
    for part in parts_of(whole):
        try:
            return part, _blamed(part, pipeline) if pipeline else _faulty(part, kind)
        except NothingToReduce as problem:
            problems.append(problem)
    raise max(problems, key=lambda problem: problem.is_undecided)


def _nothing(program: Program, why: str, verdict: str) -> NothingToReduce:
    problem = NothingToReduce(Diagnostic(f"there is nothing to reduce: {why}", program.name))
    problem.is_undecided = verdict == UNDECIDED
    return problem


def _blamed(program: Program, pipeline: ToolPipeline) -> _Target:
    result = blame(pipeline.trace(program))
    if result.pass_name is None or result.found is None:
        advice = "; reduce it without passes" if result.fault else ""
        raise _nothing(program, result.summary[0].lower() + result.summary[1:] + advice, result.verdict)
    return _Target(
        result, result.found.kind, result.pass_name, partial(same_pass, pipeline, result.trace, result.found)
    )


def _faulty(program: Program, kind: str | None) -> _Target:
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
    return _Target(finding, fault.kind, None, partial(SameFault, program, fault))


def _first_rewrites(target: _Target) -> list[Rewrite]:
    fault = target.finding.fault
    if fault is None:
        return []
    links = (*fault.chain, *fault.free_chain)
    ops = [fault.op, fault.free_op, fault.allocation_op, *fault.call_stack, *(link.op for link in links)]
    return around([op.id for op in ops if op])


class Reduction(Finding):
    """program    the reproducer, whose MLIR is `text`
    kind       what is wrong with it, and `pass_name` the pass that does that, if there were passes
    report     a bug report in Markdown: reproducer, command line, tool version and explanation
    stopped    "interrupted" or "out of time" if the search was cut short, else ""
    """

    def __init__(
        self,
        finding: Finding,
        target: _Target,
        original: Program,
        text: str,
        pipeline: ToolPipeline | None,
        tried: int,
        stopped: str,
    ) -> None:
        self.program = finding.trace[0].program
        self.text = text
        self.kind, self.pass_name = target.kind, target.pass_name
        self.tried, self.stopped = tried, stopped
        self.lines_before = len((original.module.source.text or str(original)).splitlines())
        self.lines_after = len(text.splitlines())
        self.report = bug_report(finding, text, pipeline)
        how = f" ({stopped}; this is the best so far)" if stopped else ""
        sizes = f"from {self.lines_before:,} to {counted(self.lines_after, 'line')}"
        summary = f"Reduced {sizes}{how}: {finding.summary}"
        super().__init__(finding.trace, finding.stage, finding.fault, summary)

    def __str__(self) -> str:
        return f"{self.summary}\n\n{self.text}"

    def save(self, path: PathLike) -> None:
        write_text(path, self.text)

    def to_json(self) -> dict[str, Any]:
        fields = ("kind", "summary", "lines_before", "lines_after", "tried", "text", "report")
        return {
            "pass": self.pass_name,
            "stopped": self.stopped or None,
            **{f: getattr(self, f) for f in fields},
        }
