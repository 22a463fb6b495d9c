"""Splitting MLIR text at its top level, stepping over brackets and strings."""

from __future__ import annotations

import re

STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
# `->` and the comparisons of an integer set hold angle brackets that pair with nothing.
_TOKEN = re.compile(STRING + r"|->| [<>]= |[()\[\]{}<>,]")
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_NAMED_ESCAPES = {b"n": b"\n", b"t": b"\t"}
_DEPTHS = {**dict.fromkeys("([{<", 1), **dict.fromkeys(")]}>", -1)}


class Unbalanced(ValueError):
    """The text ends inside a bracket."""


def skip_brackets(text: str, start: int) -> int:
    """The offset just past the bracket that closes the one at `start`."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += _DEPTHS.get(token[0], 0)
        if depth == 0 and len(token[0]) == 1:
            return token.end()
    raise Unbalanced(text[start : start + 80])


def split_list(text: str) -> list[str]:
    """The items of a comma-separated list that is given without its brackets."""
    items, start, depth = [], 0, 0
    for token in _TOKEN.finditer(text) if "," in text else ():
        if (mark := token[0]) != ",":
            depth += _DEPTHS.get(mark, 0)
        elif depth == 0:
            items.append(text[start : token.start()].strip())
            start = token.end()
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
