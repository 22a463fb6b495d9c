"""`memlab run`: interpret a function on a checked heap."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace

from memlab.cli import DONE, FAULT, UNDECIDED
from memlab.cli.inputs import add_argument_option, argument_value, count, load_program
from memlab.cli.suites.files import load_readable_parts
from memlab.errors import InputError
from memlab.interpreter.records.witness import Witness
from memlab.interpreter.running import MAX_BYTES, MAX_STEPS
from memlab.program import as_contracts

_STATUS = {"safe": DONE, "fault": FAULT, "undecided": UNDECIDED}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="an MLIR file, or - for standard input")
    parser.add_argument("--entry", metavar="NAME", help="the function to run (default: main)")
    add_argument_option(parser)
    parser.add_argument("--witness", metavar="FILE.json", help="replay the inputs that a check or a run gave")
    parser.add_argument(
        "--lifetimes-only", action="store_true", help="skip what cannot affect control flow or lifetimes"
    )
    parser.add_argument("--keep-going", action="store_true", help="carry on after a fault where possible")
    parser.add_argument(
        "--max-steps", type=count, metavar="N", help=f"default: {MAX_STEPS}, and more in hot loops"
    )
    parser.add_argument(
        "--max-bytes", type=count, default=MAX_BYTES, metavar="N", help="default: %(default)s"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: Namespace) -> int:
    if args.witness and (args.entry or args.arg):
        raise InputError("a witness names its own function and arguments; leave out --entry and --arg")
    entry = Witness.load(args.witness) if args.witness else args.entry or "main"
    values = [argument_value(text) for text in args.arg]
    options = {name: getattr(args, name) for name in ("keep_going", "max_steps", "max_bytes")}
    args.contracts = as_contracts(args.contracts)  # once, because a pipe cannot be read again
    program = (load_readable_parts if args.witness else load_program)(args.file, args)
    result = program.run(
        entry, *values, **options, **({"lifetimes_only": True} if args.lifetimes_only else {})
    )
    if args.json:
        print(json.dumps(result.to_json()))
    else:
        sys.stdout.write(result.output)
        for value in result.results:
            if value is not None:
                print(str(value).lower() if isinstance(value, bool) else value)
        sys.stdout.flush()
        print(result.report(), file=sys.stderr)
    return _STATUS[result.verdict]
