"""`memlab blame`: name the first pass that breaks the program."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from memlab.cli.diagnosing import PROGRAM_SUFFIXES, add_shared_arguments, chosen_passes, finish, program_path
from memlab.diagnose import blame, is_log
from memlab.errors import Diagnostic, InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="LOG|FILE",
        help="a log or folder of IR dumps or, with --passes, a program; - for standard input",
    )
    parser.add_argument("--input", metavar="FILE", help="the program that the log's pipeline started from")
    add_shared_arguments(parser, "the opt tool's passes to run on FILE")


def run(args: Namespace) -> int:
    passes = chosen_passes(args)
    path = Path(args.file) if passes is None else program_path(args)
    if passes is not None and args.input:
        raise InputError("give either a log, or a program and its passes")
    if passes is None and path.suffix in PROGRAM_SUFFIXES and path.is_file() and not is_log(path):
        raise InputError(
            Diagnostic("this is a program, not a log; name the passes with --passes='--a --b'", args.file)
        )
    options = {"opt_tool": args.opt_tool, "contracts": args.contracts}
    given = Path(args.input) if args.input else None
    return finish(blame(path, passes, program=given, progress=sys.stderr.isatty(), **options), args)
