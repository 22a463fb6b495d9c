"""`explain`: the fault behind a report of a sanitizer, Valgrind or the C library."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

from memlab.diagnose.blaming.named_pipeline import trace_as_named
from memlab.diagnose.common.behaviour import MAX_STEPS, run_main
from memlab.diagnose.common.finding import Finding, ProgramLike, article, as_program
from memlab.diagnose.common.stages import ToolTrace
from memlab.diagnose.common.tool_pipeline import PassesLike, ToolPipeline
from memlab.diagnose.explaining.report_formats import FREED
from memlab.diagnose.explaining.sanitizer_reports import ReportedError, ReportLike, read_report
from memlab.diagnose.explaining.stack_frames import FrameMap, MappedFrame
from memlab.errors import MemlabError
from memlab.frontend.tool import OptTool
from memlab.interpreter import Fault
from memlab.interpreter.records.faults import LEAK, NEED_A_FULL_RUN, STACK_OVERFLOW, UNINITIALIZED_READ
from memlab.interpreter.records.result import FAULT, UNDECIDED
from memlab.ir import Op
from memlab.passes.pass_list import MLIR_PIPELINE
from memlab.program import ContractsLike, PathLike, Program
from memlab.trace import INPUT, Stage, Trace

if TYPE_CHECKING:
    import pandas as pd

# What ties a fault to an error, from the most to the least.
LINES, FUNCTIONS, KIND, STALE_LINES = "lines", "functions", "kind", "stale lines"
MISMATCH = "mismatch"
_COLUMNS = ("stack", "function", "file", "line", "column", "op", "op_line")
_MOST_REPLAYS = 16
_MOST_ERRORS = 200
_QUICKLY: dict[str, Any] = {"lifetimes_only": True, "keep_going": True, "max_steps": MAX_STEPS}


class Match(NamedTuple):
    """The faults that fit one error of the report, best first. `evidence` is "" if none does."""

    error: ReportedError
    faults: Sequence[Fault]
    evidence: str


def explain(
    program: ProgramLike,
    report: ReportLike,
    passes: PassesLike | None = None,
    *,
    opt_tool: OptTool | PathLike | None = None,
    contracts: ContractsLike = None,
) -> Explanation:
    """Find the fault that a report is about. `report` is a file, or the text itself.

    `passes` are those that the opt tool ran on the program before it was compiled. Without them, a
    report that shows a free where the program has none is tried on MLIR's deallocation pipeline.
    """
    errors = read_report(report)
    start = as_program(program, opt_tool, contracts)
    if passes is not None:
        trace = trace_as_named(ToolPipeline(passes, start.tool), start)
        on_buffers = takewhile(lambda stage: not _undecided_llvm_op(stage.program), trace.stages[1:])
        return Explanation(ToolTrace([trace[0], *on_buffers]), errors)
    plain = Explanation(Trace([Stage(INPUT, start)]), errors)
    needs_frees = any(FREED in error.stacks for error in errors) and not plain.trace[0].counts["frees"]
    if plain.fault is None and needs_frees:
        try:
            deallocated = Explanation(
                ToolPipeline([MLIR_PIPELINE], start.tool).trace(start), errors, MLIR_PIPELINE
            )
        except MemlabError:
            return plain
        return deallocated if deallocated.evidence in (LINES, FUNCTIONS) else plain
    return plain


def _undecided_llvm_op(program: Program) -> Op | None:
    """An op of the LLVM dialect that keeps the checker from a verdict, and that an earlier stage lacks."""
    if all(op.dialect != "llvm" for op in program.module.walk()):
        return None
    return next((q.op for q in program.check(lifetimes_only=True).questions if q.op.dialect == "llvm"), None)


class _Faults:
    """The faults of a program, found with no more work than the report calls for."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.checked = program.check()
        self._of_main = run_main(program, **_QUICKLY)

    def rounds(self, kinds: Sequence[str]) -> Iterator[list[Fault]]:
        """Ever longer lists of faults, first those of `@main`, whose run the report most likely shows."""
        found = [*self._of_main, *self.checked.faults]
        yield found
        # A native run goes on after a fault that its tool does not see.
        yield (found := found + self._later)
        if any(kind in NEED_A_FULL_RUN for kind in kinds):
            yield found + self._computed

    @cached_property
    def _later(self) -> list[Fault]:
        witnesses = {str(fault.witness): fault.witness for fault in self.checked.faults[:_MOST_REPLAYS]}
        return [
            fault for witness in witnesses.values() for fault in self._program.run(witness, **_QUICKLY).faults
        ]

    @cached_property
    def _computed(self) -> list[Fault]:
        """The faults of a full run, which also computes data and follows which of it is set."""
        return run_main(self._program, keep_going=True, max_steps=10 * MAX_STEPS)


def _match(error: ReportedError, faults: _Faults, frames: FrameMap) -> Match:
    best = Match(error, (), "")
    if frames.foreign_functions(error):
        return best
    for candidates in faults.rounds(error.kinds):
        if error.kinds == (STACK_OVERFLOW,):
            best = _match_overflow(error, candidates, frames)
            continue
        fits = {f: frames.fit(error, f) for f in candidates if f.kind in error.kinds}
        ranked = sorted(fits, key=lambda f: (fits[f], -error.kinds.index(f.kind)), reverse=True)
        ranked = [f for f in ranked if fits[f].by_functions and (fits[f].size or fits[f].by_lines)]
        if not ranked:
            continue
        top = fits[ranked[0]]
        if top.by_lines:
            best = Match(error, ranked[:1], LINES)
            if top.lines == top.stacks_with_lines:
                break
        elif not top.stacks_with_lines:
            best = Match(error, _distinct(ranked), FUNCTIONS if top.stacks_with_names else KIND)
        elif frames.is_of_this_file(error):
            best = Match(error, _distinct(ranked), STALE_LINES)
    return best


def _match_overflow(error: ReportedError, faults: Sequence[Fault], frames: FrameMap) -> Match:
    """Compiled code fails wherever it next touches the stack, so a report's line need not be the alloca's."""
    named = {
        frames.function_of(frame) for stack in error.stacks.values() for frame in frames.own_frames(stack)
    }
    fitting = [f for f in faults if f.kind == STACK_OVERFLOW and (not named or f.function in named)]
    if not fitting:
        return Match(error, (), "")
    return Match(
        error, fitting, LINES if frames.fit(error, fitting[0]).by_lines else FUNCTIONS if named else KIND
    )


def _distinct(faults: Sequence[Fault]) -> list[Fault]:
    first = {(f.kind, f.op, f.free_op, f.allocation_op): f for f in reversed(faults)}
    return sorted(first.values(), key=faults.index)


class Explanation(Finding):
    """verdict   fault; mismatch if report and program do not fit; undecided if memlab cannot tell
    fault     the fault behind the report's first error that has one
    faults    every fault that fits. Without line information there may be several for one error.
    evidence  what ties `fault` to the report: lines, functions, kind, or stale lines if only the rest fits
    frames    the frames of that error, each with its op
    matches   the outcome for each error of the report
    """

    def __init__(self, trace: Trace, errors: Sequence[ReportedError], assumed: str = "") -> None:
        self._assumed = assumed
        program = trace.result
        self._map, self._faults = FrameMap(program), _Faults(program)
        # A leak in a library is not what the user is asking about.
        errors = [e for e in errors if e.kinds != (LEAK,) or self._is_own(e)] or errors
        distinct = {(e.kinds, str(e.stacks)): e for e in reversed(errors[:_MOST_ERRORS])}
        self.matches = [
            _match(e, self._faults, self._map) for e in sorted(distinct.values(), key=errors.index)
        ]
        match = next((m for m in self.matches if m.faults), self.matches[0])
        self.error, self.evidence = match.error, match.evidence
        self.faults = _distinct([fault for m in self.matches for fault in m.faults])
        fault = match.faults[0] if match.faults else None
        self.frames: list[MappedFrame] = self._map.mapped(
            self.error, None if self.error.kinds == (STACK_OVERFLOW,) else fault
        )
        self.verdict = FAULT if fault else MISMATCH if self._misfit() else UNDECIDED
        super().__init__(trace, len(trace) - 1, fault, "")
        self.summary = self._found(match) if fault else self._not_found()

    def _is_own(self, error: ReportedError) -> bool:
        return any(map(self._map.own_frames, error.stacks.values()))

    def _found(self, match: Match) -> str:
        fault, error = match.faults[0], match.error
        what = f"{article(fault.kind)} in @{fault.function}, line {fault.line}"
        after = f", once the passes up to {self.trace[-1].name} have run" if len(self.trace) > 1 else ""
        after = f", if --{self._assumed} ran on it" if self._assumed else after
        if match.evidence == LINES or error.kinds == (STACK_OVERFLOW,):
            return f"{error.tool}'s report is of {what}{after}: {fault.message}"
        lack = (
            "has lines that do not fit this file"
            if match.evidence == STALE_LINES
            else "has no line information"
        )
        clues = "kind" if match.evidence == KIND else "kind and functions"
        fitting = (
            "one fault fits:" if len(match.faults) == 1 else f"{len(match.faults)} faults fit, the first"
        )
        return (
            f"The report from {error.tool} {lack}; by its {clues}, {fitting} {what}{after}: {fault.message}"
        )

    def _misfit(self) -> str:
        """Why the report cannot be of this program, or "" if it may be."""
        error, checked = self.error, self._faults.checked
        if foreign := self._map.foreign_functions(error):
            return f"it names @{foreign[0]}, which the program does not have"
        innermost = {frame.stack: frame for frame in reversed(self.frames)}
        if lost := [m.frame for m in innermost.values() if m.frame.line and m.op is None]:
            return f"@{self._map.function_of(lost[0])} has no op at line {lost[0].line}"
        if (
            not error.kinds
            or checked.lifetimes == UNDECIDED
            or any(k in NEED_A_FULL_RUN for k in error.kinds)
        ):
            return ""
        shown = f"it shows {article(error.kinds[0])}"
        if others := sorted({fault.kind for fault in checked.faults}):
            elsewhere = " elsewhere" if error.kinds[0] in others else ""
            return f"{shown}, and the program's faults are {', '.join(others)}{elsewhere}"
        return f"{shown}, and the program is proved to have none"

    def _not_found(self) -> str:
        error, checked = self.error, self._faults.checked
        if self.verdict == MISMATCH:
            return f"The report from {error.tool} and the program do not fit: {self._misfit()}"
        if not error.kinds:
            why = "memlab does not model that"
        elif error.kinds[0] in (UNINITIALIZED_READ, STACK_OVERFLOW):
            why = "memlab's run of @main shows none there, though a run on other inputs may"
        elif checked.verdict == UNDECIDED:
            why = checked.questions[0].reason
        else:
            why = "no run of memlab's leaves a buffer's bounds there, though other inputs may"
        return f"No fault was found for '{error.headline}' from {error.tool}: {why}"

    def __str__(self) -> str:
        lines = [self.summary]
        if self.frames:
            lines += ["", f"{self.error.tool}: {self.error.headline}"]
            rows = self._rows()
            width = max(len(row[1]) for row in rows)
            lines += [f"  {role:<10} {frame:<{width}}  {op}".rstrip() for role, frame, op in rows]
        for fault in self.faults:
            lines += ["", str(fault)]
        unmatched = [m.error for m in self.matches if not m.faults and m.error is not self.error]
        return "\n".join(
            lines + [f"note: no fault was found for '{e.headline}' from {e.tool}" for e in unmatched]
        )

    def _rows(self) -> list[tuple[str, str, str]]:
        stacks = [None, *(mapped.stack for mapped in self.frames)]
        return [
            (m.stack if m.stack != above else "  called", str(m.frame), repr(m.op)[:100] if m.op else "")
            for m, above in zip(self.frames, stacks)
        ]

    def to_json(self) -> dict[str, Any]:
        return {
            "file": self.trace[0].program.name,
            "verdict": self.verdict,
            "kind": self.fault and self.fault.kind,
            "summary": self.summary,
            "tool": self.error.tool,
            "evidence": self.evidence or None,
            "frames": [dict(zip(_COLUMNS, row)) for row in self._records()],
            "faults": [fault.to_json() for fault in self.faults],
        }

    def _records(self) -> list[tuple[object, ...]]:
        return [(m.stack, *m.frame, m.op and m.op.name, m.op and m.op.line) for m in self.frames]

    def to_frame(self) -> pd.DataFrame:
        """One row for each frame of the report that lies in the program."""
        import pandas as pd

        return pd.DataFrame(self._records(), columns=_COLUMNS)
