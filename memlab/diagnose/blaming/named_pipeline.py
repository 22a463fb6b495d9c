"""The stages of the pipeline that the user named, also where its passes differ when they run alone."""

from __future__ import annotations

from memlab.diagnose.common.stages import ToolTrace
from memlab.diagnose.common.tool_pipeline import ToolPipeline, print_alike
from memlab.diagnose.logs.log import load_log
from memlab.errors import MemlabError
from memlab.program import Program
from memlab.trace import Stage, Trace


def trace_as_named(pipeline: ToolPipeline, program: Program) -> Trace:
    """The passes one at a time, and from where that differs from the whole pipeline, the log of the whole.

    The single passes are kept as far as possible, because their stages have the lines of the input.
    """
    trace = pipeline.trace(program)
    if pipeline.agrees_with_whole(trace):
        return trace
    log = load_log(pipeline.log(program), program=program)
    if len(program.module.parts) > 1:
        return log
    kept = 1
    while kept < min(len(trace), len(log)) and _are_alike(trace[kept], log[kept]):
        kept += 1
    return ToolTrace([*trace.stages[:kept], *log.stages[kept:]])


def _are_alike(alone: Stage, logged: Stage) -> bool:
    if alone.name != logged.name:
        return False
    try:
        return print_alike(alone.program.module, logged.program.module, alone.program.tool)
    except MemlabError:
        return False
