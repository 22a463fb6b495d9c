"""The passes that the `// RUN:` lines of a lit test give to an opt tool. The lines are read, never run."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import filterfalse, takewhile
from typing import NamedTuple

from memlab.cli.suites.allowed_passes import PIPELINE, AllowedPasses

_RUN = re.compile(r"^[ \t]*//[ \t]*RUN:(.*)", re.M)
_OPT_TOOL = re.compile(r"(?:^|[%/_{\-])opt(?:-\d+)?(?:\.exe)?\}?$")


class RunLine(NamedTuple):
    """`passes` are those up to the first that cannot be run, and `stop` says why that one cannot."""

    line: int
    passes: tuple[str, ...]
    stop: str


def run_lines(text: str, allowed: AllowedPasses) -> Iterator[RunLine]:
    """Each line that gives passes to an opt tool, unless an earlier one has the same."""
    seen: set[tuple[tuple[str, ...], str]] = {((), "")}
    for line, command in _commands(text):
        passes: tuple[str, ...] = ()
        stop = ""
        for flag in filterfalse(allowed.is_setting, _flags_for_the_test(command)):
            if stop := allowed.obstacle(flag, text):
                break
            passes += (flag,)
        if (passes, stop) not in seen:
            seen.add((passes, stop))
            yield RunLine(line, passes, stop)


def _commands(text: str) -> Iterator[tuple[int, str]]:
    """Each command with its first line. A backslash continues it."""
    line, counted, first, command = 1, 0, 0, ""
    for run in _RUN.finditer(text):
        line, counted = line + text.count("\n", counted, run.start()), run.start()
        first = first or line
        command += " " + run[1].strip().removesuffix("\\")
        if not run[1].rstrip().endswith("\\"):
            yield first, command
            first, command = 0, ""


def _flags_for_the_test(command: str) -> list[str]:
    """The flags of the opt tool that is given the test, and of those that its output is piped to."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars="|&;")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        return []
    programs: list[list[str]] = [[]]
    for word in takewhile(lambda word: word not in ("&&", "||", ";"), words):
        if word == "|":
            programs.append([])
        else:
            programs[-1].append(word)
    tools = takewhile(lambda program: program and _OPT_TOOL.search(program[0]), programs)
    is_given_test = any(word.lstrip("<") == "%s" for word in programs[0])
    return [flag for tool in tools for flag in _flags(tool)] if is_given_test else []


def _flags(words: Sequence[str]) -> Iterator[str]:
    for word, following in zip(words, [*words[1:], ""]):
        name, equals, value = word.lstrip("-").partition("=")
        if word.startswith("-") and name in (PIPELINE, "p"):
            yield f"--{PIPELINE}={value if equals else following}"
        elif word.startswith("-") and word.strip("-"):
            yield f"--{word.lstrip('-')}"
