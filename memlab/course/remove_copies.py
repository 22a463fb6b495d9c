"""The exercise in which the learner changes a program on tensors so that bufferization copies less."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from memlab.course.base_exercise import BaseExercise
from memlab.course.handout import ProgramLike, make_sheet, read_answer, sheet_text
from memlab.course.marks import CORRECT, REJECTED, UNDECIDED, WRONG, Mark
from memlab.course.trials import MOST_STEPS, inputs_in_words, small_inputs
from memlab.display import counted, size_in_words
from memlab.errors import Diagnostic, InputError, MemlabError
from memlab.interpreter import RunResult, Witness
from memlab.interpreter.records.result import SAFE
from memlab.ir import I1, Op, Value
from memlab.memory.copies import bytes_copied
from memlab.memory.reordering import CannotMove, read_before_write
from memlab.memory.report import PeakReport
from memlab.program import Program

_LEAST_TRIALS, _MOST_TRIALS = 4, 12
_MOST_MOVES = 8
_DYNAMIC_SIZE = 4


class CopiesExercise(BaseExercise):
    """`max_copied` and `max_bytes` are the most that an answer's `function` may copy and hold at once."""

    def __init__(self, source: ProgramLike, function: str | None) -> None:
        program = make_sheet(source, function)
        report = program.peak(function)
        self.function = program.function(report.entry or "")
        solved = _with_reads_first(report)
        self._solved = solved.trace[0].program
        self.max_copied = _copied(solved)
        # This leaves room for any order of small buffers, but not for the same copy made by hand.
        self.max_bytes = solved.peak_bytes + (_copied(report) - self.max_copied) // 2
        if solved is report:
            raise InputError("this program makes no exercise: moving a read above a write removes no copy")
        runs = ((each, self._run(program, each)) for each in _trial_arguments(program, self.function))
        self._trials = [(arguments, run) for arguments, run in runs if run.verdict == SAFE]
        if not self._trials:
            raise InputError("this program makes no exercise: it cannot be run on small inputs")
        task = (
            f"Bufferization makes @{report.entry} copy {size_in_words(_copied(report))}. "
            f"Change it so that it gives the same results, copies at most {size_in_words(self.max_copied)}, "
            f"and holds at most {size_in_words(self.max_bytes)} at once."
        )
        super().__init__("Remove the copy", task, program)

    def solution(self) -> str:
        return sheet_text(self._solved)

    def mark(self, answer: str | Program | None) -> Mark:
        """`answer` is the whole program on tensors, as text or loaded."""
        if isinstance(program := read_answer(answer, self.program), Mark):
            return program
        try:
            if (refusal := self._refusal(program)) is not None:
                return refusal
            return self._judge(program.peak(self.function.symbol))
        except MemlabError as error:
            return Mark(REJECTED, "This cannot be run or bufferized.", diagnostics=error.diagnostics)

    def _refusal(self, program: Program) -> Mark | None:
        """The mark of an answer that is no longer the same computation on tensors."""
        function = program.function(self.function.symbol or "")
        if function.attr("function_type") != self.function.attr("function_type"):
            return Mark(REJECTED, f"@{function.symbol} has to keep the types of its arguments and results.")
        if _buffer_count(program) > _buffer_count(self.program):
            return Mark(REJECTED, "Stay with tensors: making the buffers is the job of bufferization.")
        for arguments, expected in self._trials:
            run = self._run(program, arguments)
            inputs = inputs_in_words(
                self.function, Witness("", [None if type(x) is list else x for x in arguments])
            )
            when = f"With {inputs}" if inputs else "On random tensors"
            if run.faults:
                return Mark(WRONG, f"{when}, it fails.", diagnostics=run.faults[0].diagnostics())
            if run.verdict != SAFE:
                return Mark(UNDECIDED, f"{when}, the run does not finish: {run.reason}.")
            if difference := _difference(expected, run):
                return Mark(WRONG, f"{when}, {difference} is not what it was.")
        return None

    def _run(self, program: Program, arguments: Sequence[Any]) -> RunResult:
        return program.run(self.function.symbol, *arguments, max_steps=MOST_STEPS)

    def _judge(self, report: PeakReport) -> Mark:
        copied, peak = _copied(report), size_in_words(report.peak_bytes, report.peak.sign)
        source = report.trace[0].program.module.source
        if copied > self.max_copied:
            largest = report.copies[:1]
            notes = [source.note(copy.write, copy.reason) for copy in largest]
            notes += [source.note(copy.read, "this is the read") for copy in largest if copy.read]
            summary = f"Its runs give the same results, but {size_in_words(copied)} is still copied."
            return Mark(WRONG, summary, diagnostics=notes)
        if report.peak_bytes > self.max_bytes:
            held: list[Diagnostic] = [
                source.note(x.value, f"{x.name} holds {size_in_words(x.bytes)}") for x in report.buffers
            ]
            return Mark(WRONG, f"Bufferization adds no large copy, but the peak is {peak}.", diagnostics=held)
        same = f"The results were the same in {counted(len(self._trials), 'run')} on random tensors."
        return Mark(CORRECT, f"It copies {size_in_words(copied)} and peaks at {peak}. {same}")


def _copied(report: PeakReport) -> int:
    return bytes_copied(report.trace, report.measured.sizes)


def _with_reads_first(report: PeakReport) -> PeakReport:
    """The report that copies least, as one read after another moves above its write."""
    reports = [report]
    while len(reports) <= _MOST_MOVES and (moved := _with_one_read_moved(reports[-1])):
        reports.append(moved)
    return min(reports, key=_copied)


def _with_one_read_moved(report: PeakReport) -> PeakReport | None:
    program = report.trace[0].program
    for copy in report.copies:
        with suppress(CannotMove):
            if copy.read:
                moved = read_before_write(program.module, copy.write, copy.read)
                return program.with_module(moved).peak(report.entry)
    return None


def _trial_arguments(program: Program, function: Op) -> list[list[Any]]:
    """Small integers and flags as the other exercises try them, with random tensors and floats."""
    import numpy as np

    random = np.random.default_rng(0)

    def argument(parameter: Value, small: Any) -> Any:
        if parameter.type.is_tensor:
            shape = [_DYNAMIC_SIZE if size is None else size for size in parameter.type.shaped.shape or ()]
            # Whole numbers, so that sums are exact in any order.
            return random.integers(0, 2 if parameter.type.element is I1 else 8, shape).tolist()
        return float(random.integers(1, 8)) if parameter.type.is_float else small

    mixes = [witness.arguments for witness in small_inputs(program, function)]
    mixes = mixes[:: max(len(mixes) // _MOST_TRIALS, 1)] * max(_LEAST_TRIALS // len(mixes), 1)
    return [list(map(argument, function.regions[0].blocks[0].args, mix)) for mix in mixes]


def _difference(expected: RunResult, run: RunResult) -> str:
    """The first thing in which two runs differ, in words, or ""."""
    import numpy as np

    for number, (a, b) in enumerate(zip(expected.results, run.results), 1):
        if np.shape(a) != np.shape(b) or not np.allclose(a, b, equal_nan=True):
            return f"result {number}"
    if len(run.unset) > len(expected.unset):
        return "a result, which now has elements that nothing sets,"
    return "" if run.output == expected.output else "what it prints"


def _buffer_count(program: Program) -> int:
    return sum(value.type.is_buffer for op in program.module.walk() for value in op.results)
