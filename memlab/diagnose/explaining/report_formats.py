"""How each tool words its errors, its stacks and their frames."""

from __future__ import annotations

import re
from typing import NamedTuple

from memlab.interpreter.records.faults import (
    DOUBLE_FREE,
    INVALID_FREE,
    LEAK,
    OUT_OF_BOUNDS,
    STACK_OVERFLOW,
    UNINITIALIZED_READ,
    USE_AFTER_FREE,
)

# What each of an error's stacks shows.
FAULTING, FREED, ALLOCATED = "faulting", "freed", "allocated"
VALGRIND, LIBC = "Valgrind", "the C library"
_A_SANITIZER = "a sanitizer"  # whichever the line names

WILD_ACCESS = (USE_AFTER_FREE, OUT_OF_BOUNDS)
_BAD_POINTER_FREED = (INVALID_FREE, DOUBLE_FREE, OUT_OF_BOUNDS)
_CORRUPTION = (*WILD_ACCESS, DOUBLE_FREE, INVALID_FREE)
_ERROR = r"(?:ERROR|WARNING): \w+Sanitizer: "
# For each tool, the first line of each error, and the faults that can cause it, likeliest first.
_HEADLINES: dict[str, dict[str, tuple[str, ...]]] = {
    _A_SANITIZER: {
        _ERROR + r"(attempting double-free)": (DOUBLE_FREE,),
        _ERROR + r"((?:heap|stack)-use-after-\w+)": (USE_AFTER_FREE,),
        _ERROR + r"(attempting free on address|bad-free|invalid-free|alloc-dealloc-mismatch)": (
            INVALID_FREE,
        ),
        _ERROR + r"([\w\-]+-buffer-(?:over|under)flow|allocation-tail-overwritten)": (OUT_OF_BOUNDS,),
        _ERROR + r"(SEGV|BUS|unknown-crash|access-violation|use-after-poison|tag-mismatch)": WILD_ACCESS,
        _ERROR + r"(stack-overflow)": (STACK_OVERFLOW,),
        _ERROR + r"(use-of-uninitialized-value)": (UNINITIALIZED_READ,),
        r"\w+Sanitizer: (CHECK failed): sanitizer_allocator": (INVALID_FREE, DOUBLE_FREE),
        _ERROR + r"(?!detected memory leaks)(data race|[\w\-]+)": (),
    },
    "LeakSanitizer": {r"((?:Direct|Indirect) leak of \d+ byte\(s\))": (LEAK,)},
    VALGRIND: {
        r"(Invalid free\(\)|Mismatched free\(\))": (INVALID_FREE,),
        r"(Invalid (?:read|write) of size \d+)": WILD_ACCESS,
        r"([\d,]+ (?:\(.*\) )?bytes in [\d,]+ blocks are \w+ly lost)": (LEAK,),
        r"(Conditional jump or move depends on uninitialised value)": (UNINITIALIZED_READ,),
        r"(Use of uninitialised value of size \d+)": (UNINITIALIZED_READ,),
        r"(Syscall param \S+ (?:contains|points to) uninitialised byte)": (UNINITIALIZED_READ,),
        r"(Stack overflow) in thread": (STACK_OVERFLOW,),
        r"(definitely lost: [1-9][\d,]* bytes)": (LEAK,),
    },
    "compute-sanitizer": {
        r"=== (Invalid __\w+__ \w+ of size \d+)": WILD_ACCESS,
        r"=== (Use-after-free) on allocation": (USE_AFTER_FREE,),
        r"=== (Uninitialized __\w+__ memory read)": (UNINITIALIZED_READ,),
        r"=== (Leaked [\d,]+ bytes) at": (LEAK,),
        r"=== Malloc/Free error encountered ?: (Double free)": (DOUBLE_FREE,),
        r"=== Malloc/Free error encountered ?: (Invalid pointer to free)": (INVALID_FREE,),
        r"=== Program hit \w*(?:INVALID|Invalid).* on CUDA API (call to \w*Free\w*)": (
            DOUBLE_FREE,
            INVALID_FREE,
        ),
    },
    "Scudo": {
        r"Scudo ERROR: (invalid chunk state|race on chunk header)": (DOUBLE_FREE,),
        r"Scudo ERROR: (misaligned pointer|allocation type mismatch|invalid sized delete)": (INVALID_FREE,),
        r"Scudo ERROR: (corrupted chunk header)": _BAD_POINTER_FREED,
    },
    "tcmalloc": {
        r"(Attempt to (?:free|realloc) invalid pointer)": _BAD_POINTER_FREED,
        r"(Attempted to free corrupted pointer)": _BAD_POINTER_FREED,
        r"(has been already deallocated|[Pp]ossible double free detected)": (DOUBLE_FREE, OUT_OF_BOUNDS),
        r"memory allocation bug: object at \w+ (has never been allocated)": (INVALID_FREE,),
        r"(memory stomping bug)": WILD_ACCESS,
    },
    "macOS's malloc": {
        r"malloc: .*?([Dd]ouble free)": (DOUBLE_FREE,),
        r"(pointer being (?:freed|realloc'd) was not allocated)": _BAD_POINTER_FREED,
        r"(Non-aligned pointer .*being freed)": (INVALID_FREE,),
        r"([Ii]ncorrect checksum for freed object)": _CORRUPTION,
        r"(Heap corruption detected|corruption of free block)": _CORRUPTION,
    },
    LIBC: {
        r"(double free or corruption \(out\))": (DOUBLE_FREE, INVALID_FREE, OUT_OF_BOUNDS),
        r"(double free (?:detected in tcache|or corruption)(?: \d+| \(.*?\))?)": (DOUBLE_FREE,),
        r"((?:free|munmap_chunk|realloc)\(\): invalid (?:pointer|size))": _BAD_POINTER_FREED,
        r"((?:malloc\w*|free|realloc)\(\): (?!double)\w.*|corrupted (?:size|double).*)": _CORRUPTION,
        r"(Segmentation fault|SIGSEGV)": (INVALID_FREE, *WILD_ACCESS, STACK_OVERFLOW),
    },
}
_MEANINGS = [(tool, kinds) for tool, headlines in _HEADLINES.items() for kinds in headlines.values()]
HEADLINE = re.compile("|".join(pattern for headlines in _HEADLINES.values() for pattern in headlines))

# The lines that start a stack. "" is one that says nothing about the buffer.
SECTIONS = (
    (FREED, re.compile(r"freed by thread|block of size [\d,]+ free'd|Previous write of size")),
    (ALLOCATED, re.compile(r"allocated (?:by thread|here)|Block was alloc'd|block of size [\d,]+ alloc'd")),
    (ALLOCATED, re.compile(r"created by a heap allocation")),
    ("", re.compile(r"created by|is located in stack|SUMMARY|Process terminating|uninitialised|loss record")),
    ("", re.compile(r"stored to memory at|Mutex M\d+")),
)
SIZE = re.compile(r"(\d{1,18})-byte region|block of size (\d[\d,]{0,24})|Leaked (\d[\d,]{0,24}) bytes")

# What stands before the function's name in a frame.
_FRAME_STARTS = (
    r"frame #\d+: 0x[0-9a-f]+ \S+`",  # lldb
    r"#\d+ +(?:0x[0-9a-f]+ +(?:in )?|(?=[\w:<]\S*(?: \(| \S+:\d| <null>|\()))",  # the sanitizers and gdb
    r"\b(?:at|by) 0x[0-9A-Fa-f]+: ",  # Valgrind
    r"=== +(?:at (?:0x[0-9a-f]+ in )?|(?:Host|Device) Frame: ?)",  # compute-sanitizer
    r"^\d+ +\S+\s+0x[0-9a-f]{8,} ",  # a crash report of macOS
)
_FRAME = re.compile(f"(?:{'|'.join(_FRAME_STARTS)})(.*)")
# What follows a frame's position: the binary and the offset within it.
_BINARY = re.compile(r" \(BuildId: \w+\)| \([^()]*\+0x[0-9a-f]+\)| \[0x[0-9a-f]+\].*")
_IN_PARENTHESES = re.compile(r"\((\d+)(?:,(\d+))?\)$")  # file(3,8), as Visual Studio writes it
_POSITION_FIRST = re.compile(r"(\S+:\d+):([A-Za-z_]\w*)")
_POSITION = re.compile(r"(?:\) at | at | in | \(| )(?!.*\) at )(.+?):(\d{1,9})(?::(\d{1,9}))?\)?$")


class StackFrame(NamedTuple):
    """One frame of a reported stack. Line 0 means that the build had no line information."""

    function: str
    file: str = ""
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        position = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        return f"{self.function or '?'} {position}".strip()


def tool_and_kinds(headline: re.Match[str]) -> tuple[str, tuple[str, ...]]:
    tool, kinds = _MEANINGS[(headline.lastindex or 0) - 1]
    named = re.search(r"\w+Sanitizer", headline[0])
    return named[0] if named else tool, kinds


def read_frame(line: str) -> StackFrame | None:
    if not (found := _FRAME.search(line)):
        return None
    text = re.sub(r" \+ \d+", "", _BINARY.sub("", found[1]))
    text = _IN_PARENTHESES.sub(lambda place: f":{place[1]}:{place[2] or 0}", text)
    if first := _POSITION_FIRST.match(text):
        text = f"{first[2]} {first[1]}"
    function = re.split(r"[ (+]", text, maxsplit=1)[0].strip("?")
    position = _POSITION.search(text)
    if position is None:
        return StackFrame(function)
    return StackFrame(function, position[1].lstrip("("), int(position[2]), int(position[3] or 0))
