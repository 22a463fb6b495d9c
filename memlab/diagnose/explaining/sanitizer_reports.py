"""Reads what the sanitizers, Valgrind and the allocators say about a faulty run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from memlab.diagnose.common.terminal import UTF16_MARKS, is_pasted, plain_text
from memlab.diagnose.explaining.report_formats import (
    ALLOCATED,
    FAULTING,
    FREED,
    HEADLINE,
    LIBC,
    SECTIONS,
    SIZE,
    VALGRIND,
    WILD_ACCESS,
    StackFrame,
    read_frame,
    tool_and_kinds,
)
from memlab.errors import Diagnostic, InputError
from memlab.files import display_name, read_bytes
from memlab.interpreter.records.faults import DOUBLE_FREE, INVALID_FREE, LEAK, OUT_OF_BOUNDS, USE_AFTER_FREE

ReportLike = str | bytes | os.PathLike[str]

_WHOLE_FRAME = re.compile(r"(?:[)\]]|:\d+:\d+)$")
_LONGEST_LINE = 2000


class ReportedError:
    """`kinds` are the faults that can cause it, and `size` is that of the allocation, if the tool knows."""

    def __init__(self, tool: str, headline: str, kinds: tuple[str, ...]) -> None:
        self.tool = tool
        self.headline = headline
        self.kinds = kinds
        self.stacks: dict[str, list[StackFrame]] = {}
        self.size: int | None = None

    def __repr__(self) -> str:
        return f"<{self.tool}: {self.headline}>"

    def settle_kinds(self) -> None:
        """Narrow the fault kinds of a bad free or access by the stacks that follow its headline."""
        innermost = {frame.function.rpartition("_")[2] for frame in self.stacks.get(FAULTING, [])[:3]}
        was_freed = FREED in self.stacks
        if self.kinds == (INVALID_FREE,) and was_freed:
            self.kinds = (DOUBLE_FREE, USE_AFTER_FREE, INVALID_FREE)  # a realloc reads before it frees
        elif self.kinds == (INVALID_FREE,) and self.tool == VALGRIND and ALLOCATED not in self.stacks:
            self.kinds = (INVALID_FREE, DOUBLE_FREE)  # it forgets old blocks, and a report may be cut short
        elif self.kinds == WILD_ACCESS and "free" in innermost:
            self.kinds = (INVALID_FREE, DOUBLE_FREE)
        elif self.kinds == WILD_ACCESS and (was_freed or ALLOCATED in self.stacks):
            self.kinds = (USE_AFTER_FREE,) if was_freed else (OUT_OF_BOUNDS,)
        elif self.kinds == WILD_ACCESS and not any(innermost):
            self.kinds = (*WILD_ACCESS, INVALID_FREE)  # without symbols, the crash may be within `free`


def read_report(report: ReportLike) -> list[ReportedError]:
    """The errors in a file or in pasted text, in order."""
    if is_pasted(report):
        name, text = "<report>", str(report)
    else:
        name = "<report>" if isinstance(report, bytes) else display_name(report)
        data = report if isinstance(report, bytes) else read_bytes(report)
        text = data.decode("utf-16" if data[:2] in UTF16_MARKS else "utf-8", "replace")
    errors = list(_errors(plain_text(text)))
    # A summary or the shell's last word only repeats what an error with a stack has said.
    errors = (
        [e for e in errors if e.stacks] or [e for e in errors if "SEG" not in e.headline.upper()] or errors
    )
    if not errors:
        problem = "this holds no error of a sanitizer, Valgrind or an allocator"
        raise InputError(Diagnostic(problem, name))
    for error in errors:
        error.settle_kinds()
    return errors


def _errors(text: str) -> Iterator[ReportedError]:
    error: ReportedError | None = None
    section = ""
    lines = text.split("\n")
    if read_frame(lines[-1][:_LONGEST_LINE]) and not _WHOLE_FRAME.search(lines[-1].rstrip()[-80:]):
        lines.pop()  # it is cut short, and would name another function or line
    for whole_line in lines:
        line = whole_line[:_LONGEST_LINE].rstrip()
        if frame := read_frame(line):
            if error and section:
                error.stacks.setdefault(section, []).append(frame)
        elif headline := HEADLINE.search(line):
            tool, kinds = tool_and_kinds(headline)
            if error and error.tool == VALGRIND and tool == LIBC:
                section = ""
                continue
            error = ReportedError(tool, headline[headline.lastindex or 0], kinds)
            section = ALLOCATED if kinds == (LEAK,) else FAULTING
            yield error
        elif error and line.startswith("Cause:") and len(error.stacks) > 1:
            # HWASan lists causes, likeliest first. Only an earlier free can be the cause of a bad free.
            if error.kinds == (INVALID_FREE,) and FREED not in error.stacks:
                error.stacks.pop(ALLOCATED, None)
            else:
                error = None
        elif error:
            section = next((name for name, start in SECTIONS if start.search(line)), section)
            if size := SIZE.search(line):
                error.size = int(size[size.lastindex or 0].replace(",", ""))
