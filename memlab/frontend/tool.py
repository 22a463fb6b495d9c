"""Runs an opt tool as a subprocess, so that its crashes are not ours."""

from __future__ import annotations

import copy
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder
from subprocess import PIPE, CompletedProcess, Popen, TimeoutExpired
from threading import Thread
from typing import IO, NamedTuple

from memlab.errors import ToolCrash, ToolError
from memlab.frontend.names.input_name import with_standard_name
from memlab.frontend.weights.lifting import lift
from memlab.limits import TOOL_SECONDS, TOOL_SECONDS_PER_MEGABYTE
from memlab.weights import Literal

GENERIC_FORM = ("--mlir-print-op-generic", "--mlir-print-debuginfo", "--mlir-print-local-scope")
# MLIR's own marker also splits at a comment of many dashes, so the tool is given one of ours.
PART_MARKER = "// memlab: next part"
SPLIT = (f"--split-input-file={PART_MARKER}", f"--output-split-marker={PART_MARKER}")

# With these, the tool dumps the IR after each pass that changes it, and so tells of passes of its own.
_SHOW_CHANGES = ("--mlir-print-ir-after-all", "--mlir-print-ir-after-change")
_CHANGE = re.compile(r"^// -----// IR Dump After (.*?) //----- //$", re.M)
_INDEX_OP = re.compile(r"index(?<![\w.]index)\.[a-z]")
_LOADS_INDEX = "!memlab_loads_index = !transform.any_op "
_ON_FIRST_LINE = re.compile(r'(<stdin>(?::1 offset )?"?:1:)(\d+)')
_CRASH_REPORT = re.compile(r"^(PLEASE submit a bug report|Please report issues|Stack dump)", re.M)


class ToolOutput(NamedTuple):
    ok: bool
    output: str
    errors: str


class OptTool:
    """`mlir-opt` or any tool built like it. The default is `$MEMLAB_OPT`, else the bundled `iree-opt`.

    It is given as a path, or as a command with arguments that are quoted as for a shell. No shell is run.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        chosen = path or os.environ.get("MEMLAB_OPT")
        self.is_bundled = not chosen
        self.command = command_words(chosen) if chosen else [_bundled_path()]
        self.path = self.command[0]
        self.name = os.path.basename(self.path)
        self.meanwhile: list[Callable[[], object]] = []  # done once, during the next run of the tool
        self._weights: set[Literal] | None = None
        self._seconds = TOOL_SECONDS

    @contextmanager
    def limited_to(self, seconds: float) -> Iterator[None]:
        """Meanwhile a run has this long, plus the allowance for its size, unless the user has set a limit."""
        usual, self._seconds = self._seconds, seconds
        try:
            yield
        finally:
            self._seconds = usual

    def lifting_into(self, weights: set[Literal]) -> OptTool:
        """The same tool, with stand-ins in its output for the literals that it adds to `weights`."""
        tool = copy.copy(self)
        tool._weights = weights
        return tool

    def __repr__(self) -> str:
        return f"OptTool({shlex.join(self.command)!r})"

    def run(self, flags: Sequence[str], data: str | bytes) -> ToolOutput:
        """Feed `data` to the tool. An error that it reports is returned; a crash or hang is raised."""
        if self.is_bundled and isinstance(data, str) and "index." in data and _INDEX_OP.search(data):
            return self._run_with_index_dialect(flags, data)
        return self._run(flags, data.encode(errors="replace") if isinstance(data, str) else data)

    def reprint(self, flags: Sequence[str], data: str | bytes) -> ToolOutput:
        """As `run`, for flags that name no pass. Raises a `ToolError` if the tool changes the IR anyway."""
        if self.is_bundled:
            return self._run_on_any_version(flags, data)
        outcome = self.run([*flags, *_SHOW_CHANGES], data)
        if change := _CHANGE.search(outcome.errors):
            raise self.changed_its_input(f"it ran {change[1]}")
        lacks_flags = not outcome.ok and any(flag in outcome.errors for flag in _SHOW_CHANGES)
        ok, output, errors = self.run(flags, data) if lacks_flags else outcome
        if isinstance(data, str):
            output, errors = with_standard_name(data, output, errors)
        return ToolOutput(ok, output, errors)

    def changed_its_input(self, evidence: str) -> ToolError:
        return ToolError(
            f"the opt tool '{self.path}' transforms its input when only asked to print it ({evidence}), "
            "so memlab would judge another program; give a tool that runs no pass unless one is named"
        )

    def _run_on_any_version(self, flags: Sequence[str], data: str | bytes) -> ToolOutput:
        outcome = self.run(flags, data)
        if outcome.ok or isinstance(data, bytes):
            return outcome
        from memlab.frontend.respelling import respelled

        text = respelled(data)
        return outcome if text == data else self.run(flags, text)

    def _run_with_index_dialect(self, flags: Sequence[str], text: str) -> ToolOutput:
        """The bundled tool does not register `index`, but loads it along with the `transform` dialect."""
        text = _LOADS_INDEX + text.replace(PART_MARKER, PART_MARKER + _LOADS_INDEX)
        ok, *said = self._run(flags, text.encode(errors="replace"))

        def unshift(place: re.Match[str]) -> str:
            return f"{place[1]}{max(int(place[2]) - len(_LOADS_INDEX), 1)}"

        return ToolOutput(ok, *(_ON_FIRST_LINE.sub(unshift, part) for part in said))

    def _run(self, flags: Sequence[str], data: bytes) -> ToolOutput:
        seconds = _time_limit(self._seconds, len(data))
        command = [*self.command, "--allow-unregistered-dialect", *flags]
        try:
            done = self._communicate(command, data, seconds)
        except TimeoutExpired:
            raise ToolError(
                f"{self.name} did not finish within {seconds:.0f} s; set MEMLAB_OPT_TIMEOUT to wait longer"
            ) from None
        except OSError as error:
            raise ToolError(f"cannot run the opt tool '{' '.join(self.command)}': {error.strerror}") from None
        errors = done.stderr.decode(errors="replace")
        report = _CRASH_REPORT.search(errors)
        if done.returncode not in (0, 1) or (done.returncode and report):
            how = f"signal {-done.returncode}" if done.returncode < 0 else f"exit status {done.returncode}"
            said = errors[: report.start() if report else None].strip()[-600:]
            crash = ToolCrash(f"{self.name} crashed ({how})" + (f": {said}" if said else ""))
            crash.log = errors
            raise crash
        output = done.stdout if self._weights is None else lift(done.stdout, self._weights)
        return ToolOutput(done.returncode == 0, output.decode(errors="replace").replace("\r\n", "\n"), errors)

    def _communicate(self, command: list[str], data: bytes, seconds: float) -> CompletedProcess[bytes]:
        # Symbolising the stack of a crash takes seconds and is of no use here.
        environment = {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1"}
        with Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment) as process:
            try:
                if self.meanwhile:
                    Thread(target=_feed, args=(process.stdin, data), daemon=True).start()
                    process.stdin, data = None, b""
                while self.meanwhile:
                    self.meanwhile.pop()()
                output, errors = process.communicate(data, seconds)
            finally:
                process.kill()  # if it is still running
        return CompletedProcess(command, process.returncode, output, errors)

    def version(self) -> str:
        lines = self.run(["--version"], "").output.splitlines()
        return next((line.strip() for line in lines if "version" in line), "unknown version")


def _feed(stream: IO[bytes], data: bytes) -> None:
    with suppress(OSError), stream:  # a tool that fails may not read all
        stream.write(data)


def command_words(tool: str | os.PathLike[str]) -> list[str]:
    """The name of a file is one word, whatever spaces and quotes it has."""
    if not isinstance(tool, str) or os.path.exists(tool) or tool.isspace():
        return [os.fspath(tool)]
    try:
        program, *arguments = shlex.split(tool)
    except ValueError as error:
        raise ToolError(f"cannot read the opt tool's command '{tool}': {str(error).lower()}") from None
    return [os.path.expanduser(program), *arguments]


def _time_limit(seconds: float, size: int) -> float:
    chosen = os.environ.get("MEMLAB_OPT_TIMEOUT")
    try:
        return float(chosen) if chosen else seconds + TOOL_SECONDS_PER_MEGABYTE * size / 1e6
    except ValueError:
        raise ToolError(f"MEMLAB_OPT_TIMEOUT must be a number of seconds, not '{chosen}'") from None


def _bundled_path() -> str:
    # Importing the package would load its bindings, which takes ten times as long as a run of the tool.
    spec = PathFinder.find_spec("iree")
    name = "iree-opt.exe" if os.name == "nt" else "iree-opt"
    for folder in (spec and spec.submodule_search_locations) or ():
        path = os.path.join(folder, "compiler", "_mlir_libs", name)
        if os.path.exists(path):
            return path
    raise ToolError("the bundled opt tool is missing; install iree-base-compiler 3.11 or pass --opt-tool")
