"""Splitting MLIR text at its top level, stepping over brackets and strings."""

from __future__ import annotations

import re
from collections.abc import Iterator

STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
# `->` and the comparisons of an integer set hold angle brackets that pair with nothing.
_TOKEN = re.compile(STRING + r"|->| [<>]= |[()\[\]{}<>,]")
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_NAMED_ESCAPES = {b"n": b"\n", b"t": b"\t"}
_OPENERS = frozenset("([{<")
_CLOSERS = frozenset(")]}>")


class Unbalanced(ValueError):
    """The text ends inside a bracket."""


def _tokens(text: str, start: int) -> Iterator[tuple[str, int, int]]:
    """Each bracket or comma, its offset, and the nesting depth after it."""
    depth = 0
    for match in _TOKEN.finditer(text, start):
        offset = match.start()
        if match.end() - offset == 1:
            token = text[offset]
            depth += (token in _OPENERS) - (token in _CLOSERS)
            yield token, offset, depth


def skip_brackets(text: str, start: int) -> int:
    """The offset just past the bracket that closes the one at `start`."""
    for _, offset, depth in _tokens(text, start):
        if depth == 0:
            return offset + 1
    raise Unbalanced(text[start : start + 80])


def split_list(text: str) -> list[str]:
    """The items of a comma-separated list that is given without its brackets."""
    items, start = [], 0
    for token, offset, depth in _tokens(text, 0):
        if token == "," and depth == 0:
            items.append(text[start:offset].strip())
            start = offset + 1
    last = text[start:].strip()
    return [*items, last] if last else items


def unquote(literal: str) -> str:
    return unquote_bytes(literal).decode(errors="replace")


def unquote_bytes(literal: str) -> bytes:
    def unescape(match: re.Match[bytes]) -> bytes:
        code = match[1]
        return bytes([int(code, 16)]) if len(code) == 2 else _NAMED_ESCAPES.get(code, code)

    return _ESCAPE.sub(unescape, literal[1:-1].encode())


def quote(text: str) -> str:
    data = text.encode(errors="replace")
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in data) + '"'
