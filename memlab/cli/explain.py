"""`memlab explain`: find the fault behind a report of ASan, Valgrind or the C library."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from memlab.cli.diagnosing import add_shared_arguments, chosen_passes, finish, program_path
from memlab.diagnose import explain
from memlab.diagnose.common.terminal import is_pasted
from memlab.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the program that was compiled; - for standard input")
    parser.add_argument(
        "--report", required=True, metavar="REPORT", help="a file, the text itself, or - for standard input"
    )
    add_shared_arguments(parser, "the opt tool's passes that ran on FILE before it was lowered")


def run(args: Namespace) -> int:
    if args.file == args.report == "-":
        raise InputError("only one of the program and the report can come from standard input")
    report = args.report if is_pasted(args.report) else Path(args.report)
    passes = chosen_passes(args)
    return finish(
        explain(program_path(args), report, passes, opt_tool=args.opt_tool, contracts=args.contracts), args
    )
