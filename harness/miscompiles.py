"""Plants in printed IR the mistakes of a faulty pass that change results but need not misuse memory.

Each function yields the text with one mistake, for every place where it can be made. Some may not verify.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

_COPY = re.compile(r"^( *)memref\.copy (%\w+), (%\w+) .*\n", re.M)
_ANY_COPY = re.compile(r'^ *(memref\.copy|"?llvm\.intr\.memcpy|llvm\.call @memrefCopy)\b.*\n', re.M)
_SLICE = re.compile(
    r"^( *)%\w+ = (?:memref\.subview|tensor\.extract_slice|tensor\.insert_slice %\w+ into) %\w+\[(%?\w+)",
    re.M,
)


def in_place_writes(text: str) -> Iterator[str]:
    """The ops that were to work on a copy work on the original. The copy's buffer is still freed."""
    for copy in _COPY.finditer(text):
        indent, source, target = copy.groups()
        end = re.compile(rf"^(?!{indent})", re.M).search(text, copy.end())
        assert end
        lines = text[copy.end() : end.start()].splitlines(keepends=True)
        rewritten = [line if "dealloc" in line else re.sub(rf"{target}\b", source, line) for line in lines]
        if rewritten != lines:
            yield "".join([text[: copy.start()], *rewritten, text[end.start() :]])


def dropped_copies(text: str) -> Iterator[str]:
    for copy in _ANY_COPY.finditer(text):
        yield text[: copy.start()] + text[copy.end() :]


def shifted_slices(text: str) -> Iterator[str]:
    """The first offset is one lower, or is 1 if it was 0."""
    for found in _SLICE.finditer(text):
        indent, offset = found.groups()
        if offset.isdigit():
            before, shifted = "", str(abs(int(offset) - 1))
        else:
            shifted = "%shifted"
            before = (
                f"{indent}%unit = arith.constant 1 : index\n"
                f"{indent}%larger = arith.maxui {offset}, %unit : index\n"
                f"{indent}%smaller = arith.minui {offset}, %unit : index\n"
                f"{indent}%shifted = arith.subi %larger, %smaller : index\n"
            )
        yield (
            text[: found.start()]
            + before
            + text[found.start() : found.start(2)]
            + shifted
            + text[found.end() :]
        )


MISTAKES: dict[str, Callable[[str], Iterator[str]]] = {
    "in-place write": in_place_writes,
    "dropped copy": dropped_copies,
    "shifted slice": shifted_slices,
}
