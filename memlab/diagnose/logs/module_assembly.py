"""Builds the text of a whole module from a dump of it and later dumps of its functions."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from memlab.diagnose.logs.dump_order import ModuleDumps
from memlab.diagnose.logs.dump_text import (
    SYMBOL,
    DumpText,
    Place,
    Unit,
    places,
    symbol_name,
    with_own_aliases,
)
from memlab.diagnose.logs.dumps import Dump
from memlab.ir.syntax import Unbalanced, skip_brackets

_EMPTY = DumpText("", "module {\n}\n", "", "")
_DEFINITION = re.compile(rf'^ +[\w.$]+\.(?:func|global) (?:"?\w+"? )*{SYMBOL}|sym_name = ("[^"]*")', re.M)
_TYPES = r"\([^\n]*?\) -> .*?"
_END = r"(?: loc\(.*\))?$"
_USES = {
    "func.func": re.compile(
        rf'(?:\b(?:func\.)?call {SYMBOL}\([^)]*\)|"func\.call"\(.*callee = {SYMBOL}).*? : ({_TYPES}){_END}',
        re.M,
    ),
    "memref.global": re.compile(
        rf'(?:memref\.get_global {SYMBOL}|"memref\.get_global"\(.*name = {SYMBOL}).*? : (?:\(\) -> )?(.*)',
        re.M,
    ),
}


def module_text(state: ModuleDumps, start: DumpText | None, later: Dump | None) -> str:
    """The module's text. Until the log shows all of it, the rest comes from the input `start` or `later`."""
    aliases, body, resources, _ = state.base.read() if state.base else start or _EMPTY
    splicer = _Splicer(aliases, body)
    patches = (dump for layer in state.layers for dump in layer)
    for op, group in groupby(patches, lambda dump: dump.unit.op if dump.unit else ""):
        splicer.replace(op, list(group))
    if state.layers:
        splicer.declare_missing(later)
    return splicer.aliases + splicer.body + (resources or splicer.resources)


def defined_symbols(body: str) -> set[str]:
    return {symbol_name(custom or generic) for custom, generic in _DEFINITION.findall(body)}


class _Splicer:
    def __init__(self, aliases: str, body: str) -> None:
        self.aliases = aliases
        self.body = body
        self.resources = ""
        self._read: dict[tuple[str, int, str], dict[Unit, list[str]]] = {}

    def replace(self, op: str, dumps: Sequence[Dump]) -> None:
        known: dict[Unit | None, list[Place]] = {}
        for place in places(self.body, op):
            known.setdefault(place.unit, []).append(place)
        by_unit: dict[Unit | None, list[Dump]] = {}
        for dump in dumps:
            by_unit.setdefault(dump.unit, []).append(dump)
        texts: dict[Place, str] = {}
        added: list[str] = []
        for unit, versions in by_unit.items():
            namesakes = known.get(unit, [])
            if not namesakes:
                added += self._texts(versions[-1])[:1]
            elif len(namesakes) == 1 or versions[-1].shows_module:
                texts.update(zip(namesakes, self._texts(versions[-1])))
            else:
                for text in (text for dump in versions for text in self._texts(dump)):
                    texts[self._most_alike(text, namesakes, texts)] = text
        pieces, done = [], 0
        for place in sorted(texts, key=lambda place: place.start):
            pieces += [self.body[done : place.start], _indented(texts[place], place.indent)]
            done = place.end
        self.body = "".join([*pieces, self.body[done:]])
        self._append(added)

    def _most_alike(self, text: str, namesakes: list[Place], texts: dict[Place, str]) -> Place:
        """Choose by similarity among functions of one name, since a dump does not name its module."""
        words = Counter(text.split())

        def distance(place: Place) -> int:
            others = Counter((texts.get(place) or self.body[place.start : place.end]).split())
            return (words - others).total() + (others - words).total()

        return min(namesakes, key=distance)

    def _texts(self, dump: Dump) -> list[str]:
        """The op that the dump is about. A dump of the whole module may hold several of its name."""
        assert dump.unit
        return self._ops_in(dump, dump.unit.op).get(dump.unit, [])

    def _ops_in(self, dump: Dump, op: str) -> dict[Unit, list[str]]:
        key = (dump.file.name, dump.start, op)
        if key not in self._read:
            parts = dump.read()
            aliases, body = with_own_aliases(parts.aliases, parts.body, f"_dump{len(self._read)}")
            self.aliases += aliases
            self.resources = self.resources or parts.resources
            ops: dict[Unit, list[str]] = {dump.unit: [body]} if dump.unit and not dump.shows_module else {}
            for place in places(body, op) if dump.shows_module else ():
                ops.setdefault(place.unit, []).append(_unindented(body, place))
            self._read[key] = ops
        return self._read[key]

    def _append(self, texts: Sequence[str]) -> None:
        end = self.body.rindex("\n}") + 1
        self.body = "".join([self.body[:end], *(_indented(text, "  ") for text in texts), self.body[end:]])

    def declare_missing(self, later: Dump | None) -> None:
        """Declare the symbols that a log has yet to show, if it starts with passes on functions."""
        missing = list(self._missing())
        wants_globals = later and any(unit.op == "memref.global" for unit, _ in missing)
        lent = self._ops_in(later, "memref.global") if later and wants_globals else {}
        self._append([lent[unit][0] if unit in lent else declaration for unit, declaration in missing])

    def _missing(self) -> Iterator[tuple[Unit, str]]:
        defined = defined_symbols(self.body)
        for op, use in _USES.items():
            for custom, generic, type_text in use.findall(self.body):
                spelling = custom or generic
                if (name := symbol_name(spelling)) not in defined:
                    defined.add(name)
                    yield Unit(op, name), _declaration(op, spelling, type_text)


def _declaration(op: str, spelling: str, type_text: str) -> str:
    if op == "func.func":
        return f"func.func private @{spelling}{type_text}\n"
    with suppress(Unbalanced):  # the opt tool will say what is wrong with it
        type_text = type_text[: skip_brackets(type_text, 0)]
    return f'memref.global "private" @{spelling} : {type_text}\n'


def _indented(text: str, indent: str) -> str:
    return indent + text[:-1].replace("\n", "\n" + indent) + "\n"


def _unindented(body: str, place: Place) -> str:
    return body[place.start + len(place.indent) : place.end].replace("\n" + place.indent, "\n")
