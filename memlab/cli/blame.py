"""`memlab blame`: name the first pass that breaks the program."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from memlab.cli import DONE, FAULT, REFUSED, UNDECIDED
from memlab.diagnose import Blame, Explanation, blame, is_log
from memlab.diagnose.tool_pipeline import split_flags
from memlab.errors import Diagnostic, InputError
from memlab.files import display_name

_STATUS = {"safe": DONE, "fault": FAULT, "undecided": UNDECIDED, "refused": REFUSED, "mismatch": REFUSED}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="LOG|FILE",
        help="a log or folder of IR dumps or, with --passes, a program; - for standard input",
    )
    parser.add_argument("--input", metavar="FILE", help="the program that the log's pipeline started from")
    add_shared_arguments(parser, "the opt tool's passes to run on FILE")


def add_shared_arguments(parser: ArgumentParser, passes_help: str) -> None:
    """The flags that blame, explain and reduce all take."""
    parser.add_argument(
        "--passes", metavar="'--A --B'", action="append", help=f"{passes_help}; write --passes='--a --b'"
    )
    parser.add_argument("--pass-pipeline", metavar="PIPELINE", help="the same, as a textual pipeline")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def chosen_passes(args: Namespace) -> list[str] | None:
    if args.passes is None and args.pass_pipeline is None:
        return None
    flags = [flag for text in args.passes or () for flag in split_flags(text)]
    return flags + ([f"--pass-pipeline={args.pass_pipeline}"] if args.pass_pipeline else [])


def finish(result: Blame | Explanation, args: Namespace) -> int:
    print(json.dumps({"file": display_name(args.file), **result.to_json()}) if args.json else result)
    return _STATUS[result.verdict]


def run(args: Namespace) -> int:
    path, passes = Path(args.file), chosen_passes(args)
    if passes is not None and (args.input or path.is_dir()):
        raise InputError("give either a log, or a program and its passes")
    if passes is None and path.suffix in (".mlir", ".mlirbc") and path.is_file() and not is_log(path):
        raise InputError(
            Diagnostic("this is a program, not a log; name the passes with --passes='--a --b'", args.file)
        )
    options = {"opt_tool": args.opt_tool, "contracts": args.contracts}
    given = Path(args.input) if args.input else None
    return finish(blame(path, passes, program=given, progress=sys.stderr.isatty(), **options), args)
