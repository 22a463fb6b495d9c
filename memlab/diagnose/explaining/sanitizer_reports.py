"""Reads what the sanitizers, Valgrind and the C library say about a faulty run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memlab.diagnose.common.terminal import UTF16_MARKS, is_pasted, plain_text
from memlab.errors import Diagnostic, InputError
from memlab.files import display_name, read_bytes
from memlab.interpreter.records.faults import (
    DOUBLE_FREE,
    INVALID_FREE,
    LEAK,
    OUT_OF_BOUNDS,
    STACK_OVERFLOW,
    UNINITIALIZED_READ,
    USE_AFTER_FREE,
)

ReportLike = str | bytes | os.PathLike[str]

# What each of an error's stacks shows.
FAULTING, FREED, ALLOCATED = "faulting", "freed", "allocated"
ASAN, LSAN, VALGRIND, LIBC = "AddressSanitizer", "LeakSanitizer", "Valgrind", "the C library"
MSAN = "MemorySanitizer"

_WILD_ACCESS = (USE_AFTER_FREE, OUT_OF_BOUNDS)
_CORRUPTION = (*_WILD_ACCESS, DOUBLE_FREE, INVALID_FREE)
# The first line of an error, and the faults that can cause it, likeliest first.
_HEADLINES: Sequence[tuple[str, str, tuple[str, ...]]] = (
    (ASAN, r"ERROR: \w+Sanitizer: (attempting double-free)", (DOUBLE_FREE,)),
    (ASAN, r"ERROR: \w+Sanitizer: ((?:heap|stack)-use-after-\w+)", (USE_AFTER_FREE,)),
    (
        ASAN,
        r"ERROR: \w+Sanitizer: (attempting free on address|bad-free|alloc-dealloc-mismatch)",
        (INVALID_FREE,),
    ),
    (ASAN, r"ERROR: \w+Sanitizer: ([\w\-]+-buffer-(?:over|under)flow)", (OUT_OF_BOUNDS,)),
    (ASAN, r"ERROR: \w+Sanitizer: (SEGV|BUS|unknown-crash|access-violation|use-after-poison)", _WILD_ACCESS),
    (MSAN, r"MemorySanitizer: (use-of-uninitialized-value)$", (UNINITIALIZED_READ,)),
    (MSAN, r"ERROR: MemorySanitizer: (stack-overflow)", (STACK_OVERFLOW,)),
    (ASAN, r"ERROR: \w+Sanitizer: (stack-overflow)", (STACK_OVERFLOW,)),
    (ASAN, r"ERROR: AddressSanitizer: ([\w\-]+)", ()),
    (LSAN, r"((?:Direct|Indirect) leak of \d+ byte\(s\))", (LEAK,)),
    (VALGRIND, r"(Invalid free\(\)|Mismatched free\(\))", (INVALID_FREE,)),
    (VALGRIND, r"(Invalid (?:read|write) of size \d+)", _WILD_ACCESS),
    (
        VALGRIND,
        r"([\d,]+ (?:\(.*\) )?bytes in [\d,]+ blocks are \w+ly lost)",
        (LEAK,),
    ),
    (
        VALGRIND,
        r"(Conditional jump or move depends on uninitialised value|Use of uninitialised value of size \d+"
        r"|Syscall param \S+ (?:contains|points to) uninitialised byte)",
        (UNINITIALIZED_READ,),
    ),
    (VALGRIND, r"(Stack overflow) in thread", (STACK_OVERFLOW,)),
    (VALGRIND, r"(definitely lost: [1-9][\d,]* bytes)", (LEAK,)),
    (LIBC, r"(double free or corruption \(out\))", (DOUBLE_FREE, INVALID_FREE, OUT_OF_BOUNDS)),
    (
        LIBC,
        r"(double free (?:detected in tcache|or corruption)(?: \d+| \(.*?\))?|Double free of)",
        (DOUBLE_FREE,),
    ),
    (
        LIBC,
        r"((?:free|munmap_chunk|realloc)\(\): invalid (?:pointer|size)|being freed was not allocated)",
        (INVALID_FREE, DOUBLE_FREE, OUT_OF_BOUNDS),
    ),
    (
        LIBC,
        r"((?:malloc\w*|free|realloc)\(\): (?!double)\w.*|corrupted (?:size|double).*)",
        _CORRUPTION,
    ),
    (LIBC, r"(Segmentation fault|SIGSEGV)", (INVALID_FREE, *_WILD_ACCESS, STACK_OVERFLOW)),
)
_HEADLINE = re.compile("|".join(pattern for _, pattern, _ in _HEADLINES))
_FRAME = re.compile(r"(?:#\d+ +(?:0x[0-9a-f]+ +(?:in )?|(?=\w+ \())|\b(?:at|by) 0x[0-9A-Fa-f]+: )(.*)")
_WHOLE_FRAME = re.compile(r"(?:\)|:\d+:\d+)$")
_POSITION = re.compile(r"(?:\) at | \(| )(?!.*\) at )(.+?):(\d{1,9})(?::(\d{1,9}))?\)?$")
_BUILD_ID = re.compile(r" \(BuildId: \w+\)")
_SECTIONS = (
    (FREED, re.compile(r"freed by thread|block of size [\d,]+ free'd")),
    (ALLOCATED, re.compile(r"allocated by thread|Block was alloc'd|block of size [\d,]+ alloc'd")),
    (ALLOCATED, re.compile(r"created by a heap allocation")),
    ("", re.compile(r"stored to memory at")),
    ("", re.compile(r"created by|is located in stack|SUMMARY|Process terminating|uninitialised|loss record")),
)
_SIZE = re.compile(r"(\d{1,18})-byte region|block of size (\d[\d,]{0,24})")
_LONGEST_LINE = 2000


class StackFrame(NamedTuple):
    """One frame of a reported stack. Line 0 means that the build had no line information."""

    function: str
    file: str = ""
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        position = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        return f"{self.function or '?'} {position}".strip()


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
        elif self.kinds == _WILD_ACCESS and "free" in innermost:
            self.kinds = (INVALID_FREE, DOUBLE_FREE)
        elif self.kinds == _WILD_ACCESS and (was_freed or ALLOCATED in self.stacks):
            self.kinds = (USE_AFTER_FREE,) if was_freed else (OUT_OF_BOUNDS,)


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
        problem = "this holds no error of a sanitizer, Valgrind or the C library"
        raise InputError(Diagnostic(problem, name))
    for error in errors:
        error.settle_kinds()
    return errors


def _errors(text: str) -> Iterator[ReportedError]:
    error: ReportedError | None = None
    section = ""
    lines = text.split("\n")
    if _FRAME.search(lines[-1][:_LONGEST_LINE]) and not _WHOLE_FRAME.search(lines[-1].rstrip()[-80:]):
        lines.pop()  # it is cut short, and would name another function or line
    for whole_line in lines:
        line = whole_line[:_LONGEST_LINE].rstrip()
        if found := _FRAME.search(line):
            if error and section:
                error.stacks.setdefault(section, []).append(_frame(found[1]))
        elif headline := _HEADLINE.search(line):
            assert headline.lastindex
            tool, _, kinds = _HEADLINES[headline.lastindex - 1]
            if error and error.tool == VALGRIND and tool == LIBC:
                section = ""
                continue
            error = ReportedError(tool, headline[headline.lastindex], kinds)
            section = ALLOCATED if kinds == (LEAK,) else FAULTING
            yield error
        elif error:
            section = next((name for name, start in _SECTIONS if start.search(line)), section)
            if size := _SIZE.search(line):
                error.size = int((size[1] or size[2]).replace(",", ""))


def _frame(text: str) -> StackFrame:
    text = _BUILD_ID.sub("", text)
    function = re.split(r"[ (]", text, maxsplit=1)[0].strip("?")
    position = _POSITION.search(text)
    if position is None:
        return StackFrame(function)
    return StackFrame(function, position[1].lstrip("("), int(position[2]), int(position[3] or 0))
