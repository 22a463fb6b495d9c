"""The text of one IR dump: where it ends, which op it shows, and where the ops within it stand.

MLIR indents what it prints, so none of this needs a parser for custom syntax.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from memlab.ir.syntax import STRING, unquote

SYMBOL = rf"@({STRING}|[\w$.\-]+)"
_OP_NAME = r'"([\w$]+\.[\w.$]+)"\(|(module|[a-z_][\w$]*\.[\w.$]+)(?= )'
_FIRST_OP = re.compile(rf"^(?:{_OP_NAME})(?:.*\{{$|[^:\n]*@|.*sym_name)", re.M)
_ALIAS = re.compile(r"^([#!][\w$.\-]+) = .*\n", re.M)
_LATE_ALIASES = re.compile(r"(?:#loc\d* = .*\n)*")
_RESOURCES = re.compile(r"\n*(\{-#\n(?:.*\n)*?#-\})\n")
_CUSTOM_SYMBOL = re.compile(rf' *[\w.$]+ (?:"?\w+"? )*{SYMBOL}')
_GENERIC_SYMBOL = re.compile(rf"\bsym_name = ({STRING})")
# Diagnostics from another thread or process may land in the middle of a dump, but never indented.
_DIAGNOSTIC = re.compile(r"^(?![ }^]).*\b(?:warning|remark|note): .*\n(?:.*\n *\^~*\n)?", re.M)


class Unit(NamedTuple):
    """An op that passes run on, such as a function. `symbol` is "" if it has no name."""

    op: str
    symbol: str


class DumpText(NamedTuple):
    aliases: str
    body: str
    resources: str
    rest: str  # whatever the log says after the IR


def split_dump(text: str) -> DumpText | None:
    """Split a dump's text into its parts; None if it holds no whole op."""
    first = _FIRST_OP.search(text)
    end = _op_end(text, first.start(), "") if first else None
    if first is None or end is None:
        return None
    late = _LATE_ALIASES.match(text, end)
    assert late
    resources = _RESOURCES.match(text, late.end())
    aliases = "".join(alias[0] for alias in _ALIAS.finditer(text, 0, first.start())) + late[0]
    body = text[first.start() : end]
    if any(word in body for word in ("warning: ", "remark: ")):
        body = _DIAGNOSTIC.sub("", body)
    return DumpText(aliases, body, resources[1] if resources else "", text[(resources or late).end() :])


def _op_end(text: str, start: int, indent: str) -> int | None:
    end = text.find("\n", start)
    while end > 0 and text[end - 1] == "{":
        closing = text.find(f"\n{indent}}}", end)
        end = text.find("\n", closing + 1) if closing >= 0 else -1
    return end + 1 if end >= 0 else None


def unit_of(body: str) -> Unit:
    first = body[: body.index("\n")].lstrip()
    name = re.match(_OP_NAME, first)
    assert name
    last = body[body.rfind("\n", 0, -1) + 1 :]
    found = _GENERIC_SYMBOL.search(first + last) if name[1] else _CUSTOM_SYMBOL.match(first)
    return Unit(full_name(name[1] or name[2]), symbol_name(found[1]) if found else "")


def full_name(op: str) -> str:
    return op if "." in op else f"builtin.{op}"


def symbol_name(text: str) -> str:
    return unquote(text) if text.startswith('"') else text


class Place(NamedTuple):
    unit: Unit
    start: int
    end: int
    indent: str


def places(body: str, op: str) -> Iterator[Place]:
    """The outermost ops of one name within the op that `body` shows."""
    spellings = rf'"{re.escape(op)}"\(|(?:builtin\.)?{re.escape(op.removeprefix("builtin."))} '
    done = 0
    for found in re.finditer(rf"\n( +)(?:{spellings})", body):
        start = found.start() + 1
        if start >= done and (end := _op_end(body, start, found[1])):
            done = end
            yield Place(unit_of(body[start:end]), start, end, found[1])


def with_own_aliases(aliases: str, body: str, suffix: str) -> tuple[str, str]:
    """Rename aliases, because each dump numbers its own from zero."""
    names = set(_ALIAS.findall(aliases))

    def rename(text: str) -> str:
        return re.sub(rf"{STRING}|[#!][\w$.\-]+", lambda m: m[0] + suffix if m[0] in names else m[0], text)

    return (rename(aliases), rename(body)) if names else ("", body)
