"""`reduce`: the smallest program that has the same fault, or that the same pass breaks."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Sequence
from typing import Any

from memlab.diagnose.common.crash_reproducer import with_own_passes
from memlab.diagnose.common.finding import Finding, ProgramLike, as_program
from memlab.diagnose.common.tool_pipeline import PassesLike, ToolPipeline
from memlab.diagnose.reducing.bug_report import reproducer_text
from memlab.diagnose.reducing.goals import Confirmed, Goal
from memlab.diagnose.reducing.result import Reduction
from memlab.diagnose.reducing.rewrites.draft import Rewrite
from memlab.diagnose.reducing.search import Shrinker
from memlab.diagnose.reducing.target import NothingToReduce, Target, first_rewrites, first_target, target_in
from memlab.display import counted
from memlab.display import progress as progress_bar
from memlab.files import write_text
from memlab.frontend.tool import OptTool
from memlab.program import ContractsLike, PathLike, Program, load

_SECONDS_BETWEEN_SAVES = 3.0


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
    passes = with_own_passes(passes, whole)
    pipeline = None if passes is None else ToolPipeline(passes, whole.tool)
    if pipeline and not pipeline.agrees_with_whole(pipeline.trace(whole)):
        pipeline = pipeline.undivided()
    start, target = first_target(whole, pipeline, kind)
    file = None if output is None or str(output) == "-" else os.fspath(output)
    with progress_bar(progress, desc="reducing", unit=" candidates") as bar:
        search = _TimedReduction(start, target, pipeline, file, timeout, bar)
        text, finding = search.run()
    if output is not None:
        write_text(output, text)
    return Reduction(finding, target, whole, text, pipeline, search.tried, search.stopped)


class _TimedReduction:
    """Runs the shrinker under a clock, and keeps the best program so far in `file`."""

    def __init__(
        self,
        start: Program,
        target: Target,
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
        history = self._shrink(self._start, goal, first_rewrites(self._target))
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
        """Whether the program, read back from its text, still fails. The shortest that does is the result."""
        if not self._goal.repeats(program):
            return False
        text, target = reproducer_text(program), self._target
        name = os.path.basename(self._file or "reduced.mlir")
        fresh = load(text.encode(), opt_tool=program.tool, contracts=program.contracts, name=name)
        try:
            again = target_in(fresh, self._pipeline, target.kind)
        except NothingToReduce:
            return False
        if (again.kind, again.pass_name) != (target.kind, target.pass_name):
            return False
        if self._result is None or text.count("\n") <= self._result[0].count("\n"):
            self._result = text, again.finding
        return True
