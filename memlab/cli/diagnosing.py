"""What `blame`, `explain`, `reduce` and `report` have in common on the command line."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from memlab.cli import DONE, FAULT, REFUSED, UNDECIDED
from memlab.cli.suites.files import PROGRAM_SUFFIXES
from memlab.diagnose import Blame, Explanation, blame, is_log
from memlab.diagnose.common.crash_reproducer import is_reproducer
from memlab.diagnose.common.tool_pipeline import split_flags
from memlab.errors import Diagnostic, InputError
from memlab.files import display_name

_STATUS = {"safe": DONE, "fault": FAULT, "undecided": UNDECIDED, "refused": REFUSED, "mismatch": REFUSED}


def add_shared_arguments(parser: ArgumentParser, passes_help: str) -> None:
    _add_passes_arguments(parser, passes_help)
    add_json_argument(parser)


def add_blame_arguments(parser: ArgumentParser, file_help: str) -> None:
    parser.add_argument("file", metavar="LOG|FILE", help=f"{file_help}; - for standard input")
    parser.add_argument("--input", metavar="FILE", help="the program that the log's pipeline started from")
    _add_passes_arguments(parser, "the opt tool's passes to run on FILE")


def add_json_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _add_passes_arguments(parser: ArgumentParser, passes_help: str) -> None:
    # argparse takes the flag in `--passes --cse` for one of the command's own, so it arrives in `extra`.
    parser.add_argument(
        "--passes", metavar="'--A --B'", action="append", nargs="?", const="", help=passes_help
    )
    parser.add_argument("--pass-pipeline", metavar="PIPELINE", help="the same, as a textual pipeline")
    parser.set_defaults(extra=[])


def chosen_passes(args: Namespace) -> list[str] | None:
    if args.extra and (args.passes != [""] or not all(word.startswith("-") for word in args.extra)):
        raise InputError(f"unrecognized arguments: {' '.join(args.extra)}; name passes as --passes='--a --b'")
    if args.passes is None and args.pass_pipeline is None:
        return None
    flags = [flag for text in args.passes or () for flag in split_flags(text)]
    flags += args.extra
    return flags + ([f"--pass-pipeline={args.pass_pipeline}"] if args.pass_pipeline else [])


def program_path(args: Namespace) -> Path:
    """A log would be read as one program with a copy of each function for every pass."""
    path = Path(args.file)
    if path.suffix not in PROGRAM_SUFFIXES and is_log(path):
        advice = "give it to `memlab blame` without passes"
        raise InputError(Diagnostic(f"this is a log of IR dumps, not a program; {advice}", args.file))
    return path


def blame_as_asked(args: Namespace) -> Blame:
    """For the arguments of `add_blame_arguments`."""
    passes = chosen_passes(args)
    path = Path(args.file) if passes is None else program_path(args)
    if passes is not None and args.input:
        raise InputError("give either a log, or a program and its passes")
    is_program = path.suffix in PROGRAM_SUFFIXES and path.is_file()
    if passes is None and is_program and not is_log(path) and not is_reproducer(path):
        raise InputError(
            Diagnostic("this is a program, not a log; name the passes with --passes='--a --b'", args.file)
        )
    options = {"opt_tool": args.opt_tool, "contracts": args.contracts}
    given = Path(args.input) if args.input else None
    return blame(path, passes, program=given, progress=sys.stderr.isatty(), **options)


def finish(result: Blame | Explanation, args: Namespace) -> int:
    print(json.dumps({"file": display_name(args.file), **result.to_json()}) if args.json else result)
    return _STATUS[result.verdict]
