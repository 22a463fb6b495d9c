"""`memlab reduce`: shrink a program while its fault remains, and write a bug report."""

from __future__ import annotations

import json
import signal
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from memlab.cli import DONE, INTERRUPTED, UNDECIDED
from memlab.cli.diagnosing import add_shared_arguments, chosen_passes, program_path
from memlab.cli.outputs import refuse_to_replace
from memlab.diagnose import reduce
from memlab.diagnose.reducing.bug_report import SIGNATURE
from memlab.diagnose.reducing.target import NothingToReduce
from memlab.errors import Diagnostic, InputError
from memlab.files import display_name, read_bytes, write_text


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="MLIR text or bytecode; - for standard input")
    parser.add_argument("-o", dest="output", metavar="OUT", default="-", help="where to write the reproducer")
    parser.add_argument(
        "--report", metavar="FILE.md", help="where to write the bug report (default: beside OUT)"
    )
    parser.add_argument("--kind", metavar="KIND", help="the kind of fault to keep, if there are several")
    parser.add_argument(
        "--timeout", type=float, metavar="SECONDS", help="settle for the best so far after this long"
    )
    add_shared_arguments(parser, "the opt tool's passes, of which the same one must break the reproducer")


def run(args: Namespace) -> int:
    named = [
        Path(name).resolve() for name in (args.file, args.output, args.report) if name not in (None, "-")
    ]
    if len(set(named)) < len(named):
        raise InputError(
            Diagnostic("the input, the reproducer and the report each need a file of their own", args.file)
        )
    for output in filter(None, (args.output, args.report or _beside(args.output))):
        refuse_to_replace(output, args, args.file)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        result = reduce(
            program_path(args),
            chosen_passes(args),
            kind=args.kind,
            output=None if args.json and args.output == "-" else args.output,
            timeout=args.timeout,
            opt_tool=args.opt_tool,
            contracts=args.contracts,
        )
    except NothingToReduce as problem:
        if not problem.is_undecided:
            raise
        print(problem, file=sys.stderr)
        return UNDECIDED
    report = args.report or _beside(args.output)
    if report:
        write_text(report, result.report)
    if args.json:
        print(json.dumps({"file": display_name(args.file), "report_file": report, **result.to_json()}))
    elif report != "-":
        print(result.report, end="", file=sys.stderr if args.output == "-" else sys.stdout)
    print(
        result.summary + (f"\nThe bug report is in {report}" if report not in (None, "-") else ""),
        file=sys.stderr,
    )
    return INTERRUPTED if result.stopped == "interrupted" else DONE


def _beside(output: str) -> str | None:
    """A file that nobody named is replaced only if it is an earlier report."""
    if not Path(output).is_file() or output == "-":
        return None
    path = Path(output).with_suffix(".report.md")
    return str(path) if not path.exists() or SIGNATURE.encode() in read_bytes(path) else None
