"""`blame`: the first pass after which a program is broken."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from memlab.diagnose.blaming.bisection import first_break
from memlab.diagnose.blaming.named_pipeline import trace_as_named
from memlab.diagnose.blaming.next_input import happens_again, may_be_next_input
from memlab.diagnose.blaming.result import Blame
from memlab.diagnose.common.crash_reproducer import is_reproducer, with_own_passes
from memlab.diagnose.common.finding import ProgramLike, as_program
from memlab.diagnose.common.stages import REFUSED
from memlab.diagnose.common.tool_pipeline import PassesLike, ToolPipeline
from memlab.diagnose.logs.dump_order import UNLOGGED
from memlab.diagnose.logs.dumps import LogLike
from memlab.diagnose.logs.log import Log, load_log
from memlab.display import progress as progress_bar
from memlab.errors import InputError
from memlab.frontend.tool import OptTool
from memlab.interpreter.records.result import FAULT, SAFE, UNDECIDED
from memlab.program import ContractsLike, PathLike, Program
from memlab.trace import INPUT, Trace

_VERDICTS = (FAULT, REFUSED, UNDECIDED, SAFE)


def blame(
    source: Trace | LogLike | ProgramLike,
    passes: PassesLike | None = None,
    *,
    program: ProgramLike | None = None,
    opt_tool: OptTool | PathLike | None = None,
    contracts: ContractsLike = None,
    progress: bool | None = False,
) -> Blame:
    """Name the first pass that breaks a program.

    `source` is a log of IR dumps, a trace, or a program together with the opt tool's `passes`.
    A crash reproducer brings its own.
    With a log, `program` is the pipeline's input, which lets the first pass be judged too.
    """
    if isinstance(source, Trace):
        trace = source
    elif passes is not None or (program is None and is_reproducer(source)):
        start = as_program(source, opt_tool, contracts)
        passes = with_own_passes(passes, start) or []
        trace = trace_as_named(ToolPipeline(passes, start.tool), start)
    elif isinstance(source, Program):
        raise InputError("to blame a pass, give the passes to run on this program, or a log of IR dumps")
    else:
        given = None if program is None else as_program(program, opt_tool, contracts)
        trace = load_log(source, program=given, opt_tool=opt_tool, contracts=contracts)
    parts: Sequence[Trace] = trace.compilations() if isinstance(trace, Log) else [trace]
    with progress_bar(progress, total=sum(map(len, parts)), desc="judging", unit="stage") as bar:
        return _gravest(
            [_blame_compilation(part, bar.update, is_own_run=passes is not None) for part in parts]
        )


def _gravest(results: Sequence[Blame]) -> Blame:
    """The result to report. One with a certain culprit comes before one with a possible culprit."""
    worst = min(
        results, key=lambda r: (not r.pass_name, not _is_sure(r), _VERDICTS.index(r.verdict), r.is_complete)
    )
    if len(results) > 1:
        which = (
            "Each of"
            if worst.verdict == SAFE and worst.is_complete
            else f"Number {results.index(worst) + 1} of"
        )
        worst.summary = f"{which} the log's {len(results)} compilations: {worst.summary}"
    return worst


def _is_sure(result: Blame) -> bool:
    return bool(result.pass_name and result.found and result.found.earliest >= 0)


def _blame_compilation(trace: Trace, on_stage: Callable[[], object], is_own_run: bool) -> Blame:
    """Blame one compilation, allowing that a user's log may go on to another input."""
    judge, found = first_break(trace, on_stage)
    result = Blame(trace, judge, found)
    if is_own_run or not isinstance(trace, Log) or not found or found.failure:
        return result
    rounds = trace.rounds()
    is_at_seam = len(rounds) > 1 and trace.starts_over(max(found.earliest - 1, 0), found.number)
    if not is_at_seam and (len(rounds) == 1 or _is_sure(result)):
        return (
            Blame(trace, judge, found, may_be_new_input=True) if may_be_next_input(trace, found) else result
        )
    if _is_sure(result) and happens_again(trace, found):
        return result
    separate = _gravest([_blame_round(one) for one in rounds])
    # If only some passes were logged, others ran between these too.
    is_new_input = result.pass_name == UNLOGGED and len({stage.name for stage in rounds[0]} - {INPUT}) > 1
    if _is_sure(separate) or is_new_input:
        return separate
    return Blame(trace, judge, found, may_be_new_input=True) if is_at_seam else result


def _blame_round(log: Log) -> Blame:
    judge, found = first_break(log, lambda: None)
    return Blame(log, judge, found, bool(found and not found.failure and may_be_next_input(log, found)))
