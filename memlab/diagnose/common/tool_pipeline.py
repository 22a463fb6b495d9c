"""Runs a pipeline of the opt tool one pass at a time."""

from __future__ import annotations

import copy
import re
import shlex
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

from memlab.diagnose.common.stages import (
    CRASH,
    INVALID_IR,
    REFUSED,
    Failure,
    ToolStage,
    ToolTrace,
    mark_pending_leaks,
)
from memlab.errors import InputError, ToolCrash, ToolError
from memlab.frontend.probe import require_faithful
from memlab.frontend.tagged import are_same, run_tool
from memlab.frontend.tool import OptTool
from memlab.frontend.tool_passes import run_tool_pass
from memlab.ir import Module
from memlab.ir.syntax import skip_brackets
from memlab.passes.pass_list import Pass, upstream_passes
from memlab.program import Program
from memlab.trace import INPUT, Stage, Trace

PassesLike = str | Sequence[str]

UNVERIFIED = "--verify-each=false"
# These change how the tool reads, prints or checks, which is memlab's to decide.
_DRIVER_FLAG = re.compile(r"-+(mlir-|verify-|allow-unregistered|split-input|dump-pass|emit-bytecode|o$|o=)")
_LOGGING = ("--mlir-print-ir-after-all", "--mlir-disable-threading", "--mlir-print-debuginfo")
_PIPELINE_DUMP = re.compile(r"^Pass Manager with \d+ passes:\n([\w.]+)", re.M)
_UNKNOWN_FLAG = re.compile(r"Unknown command line argument '(.*?)'")


def split_flags(passes: PassesLike) -> list[str]:
    """The flags in a piece of a command line. A textual pipeline needs no quotes around its spaces."""
    try:
        words = shlex.split(passes) if isinstance(passes, str) else list(passes)
    except ValueError as error:
        raise InputError(f"cannot read the passes: {str(error).lower()}") from None
    flags: list[str] = []
    for word in filter(str.strip, words):
        last = flags[-1] if flags else ""
        if last.count("(") + last.count("{") > last.count(")") + last.count("}"):
            flags[-1] += f" {word}"
        elif last.lstrip("-") in ("pass-pipeline", "o"):
            flags[-1] += f"={word}"
        else:
            flags.append(word)
    return [flag if flag.startswith("-") else f"--pass-pipeline={flag}" for flag in flags]


def named_passes(flags: Sequence[str]) -> list[Pass]:
    return upstream_passes(flag for flag in flags if not _DRIVER_FLAG.match(flag))


class ToolPipeline:
    """`passes` are single passes: each pipeline flag is replaced by those within it.

    `settings` are the flags that are no passes, which every run of the tool is given.
    """

    def __init__(self, passes: PassesLike, tool: OptTool) -> None:
        require_faithful(tool)
        self.tool = tool
        self.passes: list[Pass] = []
        self.settings: list[str] = []
        self.flags = split_flags(passes)
        named = named_passes(self.flags)
        distinct = {one.name: one._replace(anchors=()).flag for one in named}
        single = {one.name for one in self._contents(list(distinct.values()))}
        for one in named:
            contents = [one] if one.name in single else self._contents([one.flag])
            self.passes += contents
            self.settings += [] if contents else [one.flag]
        if not self.passes:
            raise InputError("there is no pass to run; write --passes='--first --second'")

    def _contents(self, flags: Sequence[str]) -> list[Pass]:
        """The passes that the tool would run for these flags."""
        try:
            errors = self.tool.run(["--dump-pass-pipeline", *flags], "module {}").errors
        except ToolCrash:
            return named_passes(flags)
        if unknown := _UNKNOWN_FLAG.search(errors):
            advice = "; name a tool that has it with --opt-tool" if self.tool.is_bundled else ""
            raise InputError(f"{self.tool.name} has no pass {unknown[1].partition('=')[0]}{advice}")
        dump = _PIPELINE_DUMP.search(errors)
        if dump is None:
            raise InputError(f"{self.tool.name} does not accept the passes: {errors.strip()[:400]}")
        text = errors[dump.start(1) : skip_brackets(errors, dump.end())]
        return upstream_passes([re.sub(r"\n *", "", text)])

    def commands(self, count: int) -> list[list[str]]:
        """The flags for as few runs of the tool as carry out the first `count` passes."""
        commands = []
        for is_nested, group in groupby(self.passes[:count], lambda one: bool(one.anchors)):
            passes = list(group)
            flags = [_textual(passes)] if is_nested else [one.flag for one in passes]
            commands.append([*self.settings, *flags])
        return commands

    def fails_on(self, text: str, count: int, kind: str) -> bool:
        """Whether the first `count` passes, given this very text, end in a crash or else in an error."""
        try:
            for flags in self.commands(count):
                ok, text, _ = self.tool.run(flags, text)
                if not ok:
                    return kind != CRASH
        except ToolCrash:
            return kind == CRASH
        return False

    def trace(self, program: Program) -> ToolTrace:
        """The stage after each pass, up to the first that fails."""
        stages: list[Stage] = [Stage(INPUT, program)]
        for one in self.passes:
            stage = self._run(one, stages[-1].program)
            stages.append(stage)
            if stage.failure:
                break
        mark_pending_leaks(stages, [INPUT, *(one.name for one in self.passes)])
        return ToolTrace(stages)

    @cached_property
    def _commands_as_named(self) -> list[list[str]]:
        """The user's own flags. The tool takes a textual pipeline only alone, so each gets its own run."""
        commands: list[list[str]] = [[]]
        for flag in (flag for given in self.flags for flag in self._spelled_for_tool(given)):
            if "pass-pipeline=" in flag:
                commands += [[flag], []]
            elif flag not in self.settings:
                commands[-1].append(flag)
        return [[*self.settings, *flags] for flags in commands if flags]

    def _spelled_for_tool(self, flag: str) -> list[str]:
        """The flag itself, unless only memlab takes it, as for a tool without the deallocation pipeline."""
        flags = [one.flag for one in named_passes([flag])]
        if flags in ([], [flag]):
            return flags
        try:
            return [flag] if self.tool.run([flag], "module {}").ok else flags
        except ToolCrash:
            return flags

    def agrees_with_whole(self, trace: Trace) -> bool:
        """Whether a trace of the single passes ends as the whole pipeline does.

        It may not, because a pipeline can give its passes options that they do not print.
        """
        commands, last = self._commands_as_named, trace[-1]
        if commands == [[*self.settings, self.passes[0].flag]] and len(self.passes) == 1:
            return True
        has_failed = isinstance(last, ToolStage) and last.failure is not None
        module = trace[0].program.module
        try:
            for flags in commands:
                module = run_tool_pass(module, self.tool, flags, "pass-pipeline").module
        except ToolError:
            return has_failed
        return not has_failed and print_alike(module, last.program.module, self.tool)

    def log(self, program: Program) -> bytes:
        """What the whole pipeline prints with --mlir-print-ir-after-all."""
        text, log = program.text(locations=True, generic=True), ""
        split = ["--split-input-file"] if len(program.module.parts) > 1 else []
        try:
            for flags in self._commands_as_named:
                ok, text, errors = self.tool.run([*flags, *_LOGGING, *split], text)
                log += errors
                if not ok:
                    break
        except ToolCrash as crash:
            log += crash.log
        return log.encode()

    def undivided(self) -> ToolPipeline:
        """The same pipeline with each of its flags as one pass."""
        whole = copy.copy(self)
        whole.passes = [one for one in named_passes(self.flags) if one.flag not in self.settings]
        return whole

    def _run(self, one: Pass, program: Program) -> ToolStage:
        flags = [*self.settings, one.flag]
        try:
            module = run_tool_pass(program.module, self.tool, flags, one.name).module
            stage = ToolStage(one.name, Program(module, program.contracts, self.tool), one.options)
            stage.unchanged = are_same(module, program.module)
            return stage
        except ToolCrash as crash:
            failure = Failure(CRASH, crash.diagnostics)
        except ToolError as error:
            failure = Failure(
                INVALID_IR if self._runs_unverified(program, flags) else REFUSED, error.diagnostics
            )
        return ToolStage(one.name, None, one.options, failure)

    def _runs_unverified(self, program: Program, flags: list[str]) -> bool:
        """Whether the pass succeeds with the verifier off, which shows that the error was the verifier's."""
        try:
            return run_tool(program.module, self.tool, [*flags, UNVERIFIED]).ok
        except ToolCrash:  # the printer may not survive invalid IR
            return True


def print_alike(one: Module, other: Module, tool: OptTool) -> bool:
    """Whether two modules differ only in ids, locations and attributes that have their default."""
    first, second = (run_tool(module, tool, ["--mlir-print-op-generic"]).output for module in (one, other))
    return first == second


def _textual(passes: Sequence[Pass]) -> str:
    def nested(one: Pass) -> str:
        text = one.name + (f"{{{one.options}}}" if one.options else "")
        return "".join(f"{anchor}(" for anchor in one.anchors[1:]) + text + ")" * len(one.anchors[1:])

    return f"--pass-pipeline={passes[0].anchors[0]}({','.join(map(nested, passes))})"
