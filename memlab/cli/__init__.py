"""The `memlab` command. Each subcommand is a module with `add_arguments` and `run`, imported when chosen."""

from __future__ import annotations

import argparse
import gc
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from memlab import __version__
from memlab.cli.internal_errors import InternalError, internal_errors
from memlab.errors import MemlabError

DONE, FAULT, REFUSED, UNDECIDED, INTERNAL_ERROR, INTERRUPTED = 0, 1, 2, 3, 70, 130

COMMANDS = {
    "lab": "copy the lessons into a folder and open JupyterLab there",
    "opt": "run passes and print MLIR; with no pass, deallocate",
    "run": "interpret a function on a checked heap",
    "check": "prove memory safety for all inputs, or show an input that fails",
    "contracts": "write a starting contracts file for the ops and functions that have none",
    "peak": "explain the peak of memory, and measure ways to lower it",
    "blame": "name the first pass that breaks the program",
    "explain": "explain an ASan, Valgrind or glibc report",
    "reduce": "shrink a program while its fault remains",
    "report": "write the workbench as one offline HTML page",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = _with_negatives_attached(sys.argv[1:] if argv is None else argv)
    # A stream that the shell has closed is None.
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with internal_errors():
            status = _dispatch(words)
        sys.stdout.flush()
        return status
    except MemlabError as error:
        print(error, file=sys.stderr)
        return INTERNAL_ERROR if isinstance(error, InternalError) else REFUSED
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            print(f"error: {error}", file=sys.stderr)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again on exit
        return REFUSED
    except MemoryError:
        print("error: out of memory", file=sys.stderr)
        return REFUSED


def entry_point() -> NoReturn:
    command = "".join(sys.argv[1:2])
    # A command builds large graphs of objects, and `opt` just one, so looking for garbage is time lost.
    # `report` keeps most of what it builds, and `check` looks between programs.
    gc.set_threshold({"opt": 0, "check": 0, "report": 4_000_000}.get(command, 1_000_000))
    unwind_on_termination()
    status = main()
    if command in ("check", "opt"):
        # They leave nothing to clean up, and unloading the modules takes as long as a small proof.
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)
    gc.freeze()
    sys.exit(status)


def unwind_on_termination() -> None:
    """So that `kill` leaves no opt tool running and no half-written draft."""
    signal.signal(signal.SIGTERM, _exit_once)
    sys.unraisablehook = _signal_again


def _exit_once(number: int, _frame: object) -> None:
    """A worker may be terminated twice, and the second time must not cut its cleaning up short."""
    if not isinstance(sys.exc_info()[1], SystemExit):
        sys.exit(128 + number)


def _signal_again(dropped: sys.UnraisableHookArgs) -> None:
    """Python drops what a signal raises within a finaliser, such as those of z3's objects."""
    from threading import Timer

    if number := {SystemExit: signal.SIGTERM, KeyboardInterrupt: signal.SIGINT}.get(dropped.exc_type):
        Timer(0.01, os.kill, (os.getpid(), number)).start()
    else:
        sys.__unraisablehook__(dropped)


def _with_negatives_attached(words: Sequence[str]) -> list[str]:
    """argparse would take the number in `--arg -1e-3` for a flag."""
    attached: list[str] = []
    for word in words:
        if attached[-1:] == ["--arg"] and re.match(r"-([\d.]|inf|nan)", word):
            attached[-1] += f"={word}"
        else:
            attached.append(word)
    return attached


def _dispatch(words: list[str]) -> int:
    if not words or words[0] not in COMMANDS:
        _parser_of_commands().parse_args(words)
        return REFUSED
    name, command = words[0], import_module(f"memlab.cli.{words[0]}")
    parser = argparse.ArgumentParser(f"memlab {name}", description=COMMANDS[name], allow_abbrev=False)
    command.add_arguments(parser)
    _add_common_arguments(parser)
    # A command that sets `extra` takes flags of its own choosing, such as passes.
    if parser.get_default("extra") is not None:
        args, extra = parser.parse_known_args(words[1:])
        args.extra = extra
    else:
        args = parser.parse_args(words[1:])
    return int(command.run(args))


def _parser_of_commands() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="memlab",
        description="A workbench for buffer ownership in MLIR.",
        epilog="exit status: 0 done or safe, 1 fault found, 2 bad or refused input, 3 undecided, "
        "70 a bug in memlab",
    )
    parser.add_argument("--version", action="version", version=f"memlab {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparsers.add_parser(name, help=summary)
    return parser


def _add_common_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--opt-tool",
        metavar="COMMAND",
        help="your own mlir-opt, with any arguments (default: $MEMLAB_OPT, else bundled)",
    )
    parser.add_argument(
        "--contracts", metavar="FILE.toml", help="what your own ops and functions do to buffers"
    )
