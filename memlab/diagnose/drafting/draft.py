"""Writes the starting file. Every fact in it is open, so it says nothing until the user has chosen."""

from __future__ import annotations

import json
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from memlab.diagnose.drafting.choices import QUESTIONS
from memlab.diagnose.drafting.missing import Sighting, Signature, sightings
from memlab.display import counted
from memlab.errors import MemlabError
from memlab.ir import Type
from memlab.program import Program
from memlab.semantics import Contract, Contracts
from memlab.semantics.toml_format import OPEN
from memlab.semantics.validation import find_problem
from memlab.trace import Trace

_HOW_TO_FILL = f"""
# Replace each "{OPEN}" by an answer, or delete its line if that does not happen. An answer is a position
# such as 0, a list such as [0, 2], "all", a slice such as "1:", or [] for none. An entry that has a "{OPEN}",
# or no line at all, proves nothing. Pass this file as --contracts; docs/contracts.md has all the facts."""
_ASSUMED = """
# The functions below are assumed to obey the ABI: they keep and free no argument, and return new buffers.
# If one does not, remove the # before its entry and make its choices."""
_VERSION_LINE = re.compile(r"""^[ \t]*["']?version["']?[ \t]*=[ \t]*\d+[ \t]*(#.*)?\n?""", re.M)
_MOST_FULL_SIGNATURES, _WIDTH, _LONGEST_LINE = 4, 110, 240


def draft_contracts(*sources: Program | Trace) -> str:
    """The text of a contracts file for what has no contract in these programs, or in any stage of a log.

    It begins with the contracts file that the first of them was loaded with, if there is one.
    """
    draft = Draft()
    for source in sources:
        found = [source] if isinstance(source, Program) else stages_of(source)
        for program in found:
            if isinstance(program, MemlabError):
                warnings.warn(f"a stage is left out: {program}", stacklevel=2)
            else:
                draft.add(program)
    return draft.text()


def stages_of(trace: Trace) -> Iterator[Program | MemlabError]:
    for stage in trace.stages:
        try:
            yield stage.program
        except MemlabError as error:
            yield error


class Draft:
    """Gathers what programs lack. It keeps none of them."""

    def __init__(self) -> None:
        self._known: Contracts | None = None
        self._entries: dict[str, _Entry] = {}

    def add(self, program: Program) -> None:
        self._known = self._known or program.contracts
        for seen in sightings(program):
            if seen.key not in program.contracts.open:
                entry = self._entries.setdefault(seen.key, _Entry(seen))
                entry.add(seen, is_declared=seen.key in program.contracts.declared)

    def summary(self) -> str:
        keys = [key for key, entry in self._entries.items() if not (entry.is_assumed or entry.obstacle)]
        functions = sum(key.startswith("@") for key in keys)
        counts = f"{counted(len(keys) - functions, 'op')} and {counted(functions, 'function')}"
        still = len(self._known.open) if self._known else 0
        return f"{counts} with choices to make" + (f", besides {still:,} open already" if still else "")

    def text(self) -> str:
        known = _VERSION_LINE.sub("", self._known.text).strip() if self._known else ""
        entries = sorted(self._entries.values(), key=lambda e: (e.first.key.startswith("@"), e.first.key))
        needed = ["\n".join(entry.lines()) for entry in entries if not entry.is_assumed]
        assumed = ["\n".join(entry.lines()) for entry in entries if entry.is_assumed]
        parts = ["version = 2", known]
        for head, blocks in ((_HOW_TO_FILL, needed), (_ASSUMED, assumed)):
            if new := [block for block in blocks if block.partition("\n")[0] not in known.split("\n")]:
                parts += ["" if head.strip() in known else head.strip(), *new]
        return "\n\n".join(filter(None, parts)) + "\n"


class _Entry:
    """All that was seen of one op or function. With an `obstacle`, it cannot be an entry of its own."""

    def __init__(self, first: Sighting) -> None:
        self.first, self.is_assumed, self.obstacle = first, True, ""
        self._signatures: dict[Signature, None] = {}
        self._choices: dict[str, dict[int | str, None]] = {}

    def add(self, seen: Sighting, is_declared: bool) -> None:
        self.is_assumed &= seen.is_assumed
        self._signatures[seen.signature] = None
        for fact, among in seen.choices:
            self._choices.setdefault(fact, {}).update(dict.fromkeys(among))
        if is_declared:
            self.obstacle = "It has a contract already, which does not cover this. Add the facts to that one."
        elif seen.key.endswith(".*") or find_problem(seen.key, Contract()):
            self.obstacle = "No contract can have this name."

    def lines(self) -> Iterator[str]:
        key, off = self.first.key, "# " if self.is_assumed or self.obstacle else ""
        yield f"{off}[{'functions' if key.startswith('@') else 'ops'}.{_quoted(key)}]"
        example = f"{self.first.place}: {_shortened(self.first.line)}".removesuffix(": ")
        for text in filter(None, (self.obstacle, *_signature_lines(list(self._signatures)), example)):
            yield f"# {_printable(text)}"
        for fact in (fact for fact in QUESTIONS if fact in self._choices):
            start = f'{off}{fact} = "{OPEN}"'
            yield f"{start:<16} # {QUESTIONS[fact]}: {_options(self._choices[fact], fact)}"


def _options(among: Iterable[int | str], fact: str) -> str:
    numbers = sorted(option for option in among if isinstance(option, int))
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    positions = [f"{run[0]} to {run[-1]}" if len(run) > 3 else ", ".join(map(str, run)) for run in runs]
    listed = ", ".join(positions or map(str, among))
    return f"result {listed}" if fact in ("views", "aliases") else listed


def _signature_lines(signatures: Sequence[Signature]) -> list[str]:
    """If there are many, those after the first are shown without the parameters of their types."""
    whole = signatures if len(signatures) <= _MOST_FULL_SIGNATURES else signatures[:1]
    lines = [_arrow([list(map(str, side)) for side in signature]) for signature in whole]
    outlines = {_arrow([list(map(_outline, side)) for side in s]): None for s in signatures[len(whole) :]}
    rest = f"and {len(signatures) - 1:,} more: {'; '.join(outlines)}" if outlines else ""
    return lines + textwrap.wrap(rest, _WIDTH, subsequent_indent="  ", break_long_words=False)


def _outline(type_: Type) -> str:
    name, has_parameters, _ = str(type_).partition("<")
    return f"{name}<…>" if has_parameters else name


def _arrow(sides: Sequence[Sequence[str]]) -> str:
    def listed(types: Sequence[str]) -> str:
        runs = ((_shortened(text, _WIDTH), len(list(run))) for text, run in groupby(types))
        return ", ".join(
            f"{count} of {text}" if count > 2 else ", ".join([text] * count) for text, count in runs
        )

    return " -> ".join(f"({listed(side)})" for side in sides)


def _shortened(text: str, longest: int = _LONGEST_LINE) -> str:
    return text if len(text) <= longest else f"{text[:longest]}…"


def _printable(text: str) -> str:
    """A comment ends with its line, and TOML allows no control character in it."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _quoted(key: str) -> str:
    escaped = json.dumps(key, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in escaped)
