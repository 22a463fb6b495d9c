"""Tells a pass that breaks a program from a log that goes on to another input, which MLIR does not mark."""

from __future__ import annotations

from memlab.diagnose.blaming.first_broken_stage import Break, Judge
from memlab.diagnose.common.stages import REFUSED
from memlab.diagnose.common.tool_pipeline import ToolPipeline
from memlab.diagnose.logs.log import Log
from memlab.errors import MemlabError
from memlab.passes.pass_list import Pass


def happens_again(log: Log, found: Break) -> bool | None:
    """Whether the opt tool, given the last sound stage, breaks it in the same way. None if it cannot try."""
    flags = [Pass(stage.name, stage.options).flag for stage in log.stages[found.earliest : found.number + 1]]
    try:
        before = log[found.earliest - 1].program
        trace = ToolPipeline(flags, before.tool).trace(before)
        again = Judge(trace).find(range(len(trace)))
    except MemlabError:
        return None
    if again and again.kind == REFUSED:
        return None
    return again is not None and again.kind == found.kind


def may_be_next_input(log: Log, found: Break) -> bool:
    """Whether the broken stage may be another input's, though the log's passes do not start over there."""
    if found.earliest < 1:
        return False
    before, after = (_function_names(log, number) for number in (found.earliest - 1, found.number))
    if before and after and before.isdisjoint(after):
        return not happens_again(log, found)
    return log.may_skip_passes and happens_again(log, found) is False


def _function_names(log: Log, number: int) -> set[str | None]:
    try:
        return {function.symbol for function in log[number].program.functions}
    except MemlabError:
        return set()
