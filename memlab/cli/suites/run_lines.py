"""The passes that the `// RUN:` lines of a lit test give to an opt tool. The lines are read, never run."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from memlab.frontend.tool import OptTool
from memlab.passes.pass_list import MLIR_PIPELINE

_RUN = re.compile(r"^[ \t]*//[ \t]*RUN:(.*)", re.M)
_OPT_TOOL = re.compile(r"(?:^|[%/_{\-])opt(?:-\d+)?(?:\.exe)?\}?$")
_IN_HELP = re.compile(r"^( {2}| {6})--?([\w\-.]+)", re.M)
_PASS_INDENT = 6
# An option with which a pass reads or writes a file or starts a program, or one that lit would fill in.
_OUTSIDE_OPTION = r"%|[={\s][\w\-]*(?:file|path|dir|toolkit|dump|cmd|command|output|librar)[\w\-]*\s*="
# A pass that does so with no option.
_OUTSIDE_PASS = r"gpu-module-to-binary|snapshot-op-locations|iree-[a-z]+-(?:dump|serialize)-"
_REACHES_OUTSIDE = re.compile(f"{_OUTSIDE_OPTION}|{_OUTSIDE_PASS}")
# With this op a transform script runs any pass with any options.
_SCRIPTED_PASS = "transform.apply_registered_pass"
_RUNS_SCRIPT = re.compile(r"transform-(?:dialect-)?interpreter")
_PIPELINE = "pass-pipeline"


class RunLine(NamedTuple):
    """`passes` are those up to the first that cannot be run, and `stop` says why that one cannot."""

    line: int
    passes: tuple[str, ...]
    stop: str


class ToolFlags:
    """Which flags of an opt tool are passes, as its help lists them."""

    def __init__(self, tool: OptTool) -> None:
        listed = _IN_HELP.findall(tool.run(["--help-hidden"], "").output)
        self._tool = tool.name
        # memlab makes up for a tool that has only the parts of the deallocation pipeline.
        self._passes = {
            _PIPELINE,
            MLIR_PIPELINE,
            *(name for indent, name in listed if len(indent) == _PASS_INDENT),
        }
        self._others = {name for _, name in listed} - self._passes

    def run_lines(self, text: str) -> Iterator[RunLine]:
        """Each line that gives passes to an opt tool, unless an earlier one has the same."""
        seen: set[tuple[tuple[str, ...], str]] = {((), "")}
        obstacle = partial(self._obstacle, has_scripted_pass=_SCRIPTED_PASS in text)
        for line, command in _commands(text):
            flags = [flag for flag in _flags_for_the_test(command) if _name(flag) not in self._others]
            passes = tuple(takewhile(lambda flag: not obstacle(flag), flags))
            stop = obstacle(flags[len(passes)]) if len(passes) < len(flags) else ""
            if (passes, stop) not in seen:
                seen.add((passes, stop))
                yield RunLine(line, passes, stop)

    def _obstacle(self, flag: str, has_scripted_pass: bool) -> str:
        if _name(flag) not in self._passes:
            return f"{self._tool} has no pass --{_name(flag)}"
        if has_scripted_pass and _RUNS_SCRIPT.search(flag):
            return f"{_SCRIPTED_PASS} may use other files or programs"
        return f"--{_name(flag)} may use other files or programs" if _REACHES_OUTSIDE.search(flag) else ""


def _name(flag: str) -> str:
    return flag.lstrip("-").partition("=")[0]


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
        if word.startswith("-") and name in (_PIPELINE, "p"):
            yield f"--{_PIPELINE}={value if equals else following}"
        elif word.startswith("-") and word.strip("-"):
            yield f"--{word.lstrip('-')}"
