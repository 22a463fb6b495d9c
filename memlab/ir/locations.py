"""What MLIR's location text says: a place in the user's own source, a scope and a call stack."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from memlab.ir.syntax import STRING, skip_brackets, unquote

_FILE_POSITION = re.compile(rf"{STRING}:(\d+):(\d+)")
_NAME = re.compile(rf"({STRING})(?:\(|$)")
_TOKEN = re.compile(rf"(?P<text>{STRING})(?::(?P<line>\d+)(?::(?P<column>\d+))?)?|callsite\(|[<()\[\],]")
# JAX puts these before the scopes that the user named.
_JIT_SCOPE = re.compile(r"p?jit\(.*\)")


class Frame(NamedTuple):
    """A place in a source file. `function` is "" unless a call site names it."""

    file: str
    line: int
    column: int = 0
    function: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class SourceLocation(NamedTuple):
    """Where an op comes from in the program that was compiled to MLIR. It prints as `attn (model.py:6)`.

    `scopes` are the parts of its name, outermost first. `stack` starts at its own place, then the callers'.
    """

    scopes: tuple[str, ...] = ()
    stack: tuple[Frame, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.scopes or self.stack)

    def __str__(self) -> str:
        return f"{self.scope} ({self.place})" if self.scope and self.place else str(self.place or self.scope)

    @property
    def place(self) -> Frame | None:
        return self.stack[0] if self.stack else None

    @property
    def scope(self) -> str:
        """Its name, or else the function that it stands in."""
        return "/".join(self.scopes) or (self.stack[0].function if self.stack else "")


@lru_cache(maxsize=1 << 12)
def decode_location(location: str) -> SourceLocation:
    """Decode the text within `loc(...)`. Of fused locations, the first that has a place gives the stack."""
    decoder, offset = _Decoder(), 0
    while token := _TOKEN.search(location, offset):
        is_metadata = token[0] == "<"
        offset = skip_brackets(location, token.start()) if is_metadata else token.end()
        if not is_metadata:
            decoder.take(token)
    parts = decoder.names[0].split("/") if decoder.names else []
    return SourceLocation(tuple(p for p in parts if p and not _JIT_SCOPE.fullmatch(p)), tuple(decoder.stack))


class _Decoder:
    """Reads tokens in one sweep, since call sites may nest deeper than Python may recurse."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.stack: list[Frame] = []
        self._open: list[tuple[str, int]] = []  # each open bracket, and how many frames came before it
        self._call_sites = 0
        self._ignored_from: int | None = None  # the depth of a fused location that has given its stack

    def take(self, token: re.Match[str]) -> None:
        if token["line"]:
            self._place(Frame(unquote(token["text"]), int(token["line"]), int(token["column"] or 0)))
        elif token["text"]:
            self.names.append(unquote(token["text"]))
        elif token[0] == ",":
            if self._ignored_from is None and self._open and len(self.stack) > self._open[-1][1]:
                self._ignored_from = len(self._open)
        elif token[0] not in ")]":
            self._open.append((token[0], len(self.stack)))
            self._call_sites += token[0] == "callsite("
        elif self._open:
            if self._ignored_from == len(self._open):
                self._ignored_from = None
            self._call_sites -= self._open.pop()[0] == "callsite("

    def _place(self, frame: Frame) -> None:
        if self._call_sites and self.names and self._open[-1][0] == "(":
            frame = frame._replace(function=self.names.pop())
        if self._ignored_from is None and frame.line:
            self.stack.append(frame)


def first_position(location: str) -> tuple[int, int]:
    found = _FILE_POSITION.search(location)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def location_name(location: str) -> str:
    """The name in a name location, such as `"weights"("model.py":3:1)`."""
    found = _NAME.match(location)
    return unquote(found[1]) if found else ""
