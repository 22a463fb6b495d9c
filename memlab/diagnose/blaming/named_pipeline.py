"""The stages of the pipeline that the user named, also where its passes differ when they run alone."""

from __future__ import annotations

from memlab.diagnose.common.tool_pipeline import ToolPipeline
from memlab.diagnose.logs.log import load_log
from memlab.program import Program
from memlab.trace import Trace


def trace_as_named(pipeline: ToolPipeline, program: Program) -> Trace:
    """The passes one at a time if they give what the whole pipeline gives, and otherwise its log."""
    trace = pipeline.trace(program)
    return trace if pipeline.agrees_with_whole(trace) else load_log(pipeline.log(program), program=program)
