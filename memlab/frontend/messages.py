"""Turns what an opt tool wrote to standard error into diagnostics on the user's file."""

from __future__ import annotations

import re
from collections.abc import Callable

from memlab.errors import Diagnostic, Source
from memlab.frontend.tool import OptTool

_MESSAGE = re.compile(r"^(?:(.*?): ?)?(error|note): (.*)$", re.M)
_STDIN = re.compile(r"(?:within split at <stdin>:(\d+) offset |<stdin>):(\d+):(\d+)")
_MISSING_DIALECT = re.compile(r"Dialect `(\w+)' not found|dialect '(\w+)' (?:is unknown|not found)")
_NOISE = ("see current op", "Available dialects", "Registered dialects")
# A tool that reads LLVM IR too tries that next.
_NOT_LLVM_IR = "expected top-level entity"
_MOST_MESSAGES = 12
_LONGEST_MESSAGE = 600

# From the place that the tool names to a line and column of the user's file.
Placer = Callable[[str], tuple[int, int]]


def place_in_input(place: str) -> tuple[int, int]:
    found = _STDIN.search(place)
    return (int(found[2]) + int(found[1] or 1) - 1, int(found[3])) if found else (0, 0)


def tool_diagnostics(errors: str, tool: OptTool, source: Source, place: Placer) -> list[Diagnostic]:
    found: list[Diagnostic] = []
    for where, severity, message in _MESSAGE.findall(errors):
        line, column = place(where)
        if found and message == _NOT_LLVM_IR:
            continue
        if missing := _MISSING_DIALECT.search(message):
            message = (
                f"{tool.name} has no dialect '{missing[1] or missing[2]}'; pass an opt tool that has it "
                "with --opt-tool (opt_tool= in Python), or give the file in generic form"
            )
        elif severity == "note" and not (line and found and not message.startswith(_NOISE)):
            continue
        elif not line and where and not where.startswith(("<", "loc(")):
            message = f"{message} (at {where})"
        found.append(source.at(line, column, message[:_LONGEST_MESSAGE], severity))
    if not found:
        said = errors.strip().partition("\n")[0][:_LONGEST_MESSAGE] or "it gave no reason"
        found.append(Diagnostic(f"{tool.name} failed: {said}", source.name))
    return found[:_MOST_MESSAGES]
