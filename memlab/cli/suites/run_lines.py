"""The passes that the `// RUN:` lines of a lit test give to an opt tool. The lines are read, never run."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import dropwhile, filterfalse, takewhile
from typing import NamedTuple

from memlab.cli.suites.allowed_passes import PIPELINE, AllowedPasses

_DIRECTIVE = re.compile(r"^[ \t]*//+[ \t]*(RUN|DEFINE|REDEFINE):(.*)", re.M)
_LONGEST_COMMAND = 1 << 16  # definitions that use each other twice over would grow without bound
_OPT_TOOL = re.compile(r"(?:^|[%/_{\-])opt(?:-\d+)?(?:\.exe)?\}?$")


class RunLine(NamedTuple):
    """`passes` are those up to the first that cannot be run, and `stop` says why that one cannot."""

    line: int
    passes: tuple[str, ...]
    stop: str


def run_lines(text: str, allowed: AllowedPasses) -> Iterator[RunLine]:
    """Each line that gives passes to an opt tool, unless an earlier one has the same."""
    seen: set[tuple[tuple[str, ...], str]] = {((), "")}
    for line, flags in ((line, flags) for line, command in _commands(text) for flags in _uses(command)):
        passes: tuple[str, ...] = ()
        stop = ""
        for flag in filterfalse(allowed.is_setting, flags):
            if stop := allowed.obstacle(flag, text):
                break
            passes += (flag,)
        if (passes, stop) not in seen:
            seen.add((passes, stop))
            yield RunLine(line, passes, stop)


def _commands(text: str) -> Iterator[tuple[int, str]]:
    """Each command with its first line. As in lit, the latest definition is substituted first."""
    definitions: dict[str, str] = {}
    for line, keyword, words in _directives(text):
        if keyword != "RUN":
            name, _, value = words.partition("=")
            definitions[name.strip()] = value.strip()
            continue
        for name in reversed(definitions):
            if name and len(words) + words.count(name) * len(definitions[name]) <= _LONGEST_COMMAND:
                words = words.replace(name, definitions[name])
        yield line, words


def _directives(text: str) -> Iterator[tuple[int, str, str]]:
    """The first line, the keyword and the words of each. A backslash continues it."""
    line, counted, first, words = 1, 0, 0, ""
    for found in _DIRECTIVE.finditer(text):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        first = first or line
        words += " " + found[2].strip().removesuffix("\\")
        if not found[2].rstrip().endswith("\\"):
            yield first, found[1], words
            first, words = 0, ""


def _uses(command: str) -> Iterator[list[str]]:
    """The flags of each opt tool that is given the test, with those of the tools piped after it."""
    for programs in _pipes(command):
        if any(word.lstrip("<") == "%s" for word in programs[0]):
            programs = programs[1:] if programs[0] == ["cat", "%s"] else programs
            tools = takewhile(lambda words: words and _OPT_TOOL.search(words[0]), map(_without_env, programs))
            yield [flag for tool in tools for flag in _flags(tool)]


def _pipes(command: str) -> list[list[list[str]]]:
    """The words of each program of each pipe."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars="|&;")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        return []
    pipes: list[list[list[str]]] = [[[]]]
    for word in words:
        if word in ("&&", "||", ";"):
            pipes.append([[]])
        elif word in ("|", "|&"):
            pipes[-1].append([])
        else:
            pipes[-1][-1].append(word)
    return pipes


def _without_env(words: list[str]) -> list[str]:
    return list(dropwhile(lambda word: word == "env" or "=" in word, words))


def _flags(words: Sequence[str]) -> Iterator[str]:
    for word, following in zip(words, [*words[1:], ""]):
        name, equals, value = word.lstrip("-").partition("=")
        if word.startswith("-") and name in (PIPELINE, "p"):
            yield f"--{PIPELINE}={value if equals else following}"
        elif word.startswith("-") and word.strip("-"):
            yield f"--{word.lstrip('-')}"
