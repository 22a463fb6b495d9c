"""`memlab peak`: how much memory a program holds at once, why, and what would lower it."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace

from memlab.cli import DONE
from memlab.cli.inputs import add_argument_option, argument_value, load_program, pass_flags


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="MLIR on tensors or buffers; - for standard input")
    parser.add_argument(
        "--entry", metavar="NAME", help="the function (default: the one with the highest peak)"
    )
    add_argument_option(parser)
    parser.add_argument("--no-advice", action="store_true", help="try no ways to lower the peak; quicker")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.usage = "memlab peak FILE [--entry NAME] [--arg VALUE]... [--PASS[=OPTIONS]]..."
    parser.epilog = "Passes, as for `memlab opt`, replace the default ones, which bufferize and deallocate."
    parser.set_defaults(extra=[])


def run(args: Namespace) -> int:
    values = [argument_value(text) for text in args.arg]
    passes = pass_flags(args)
    report = load_program(args.file, args).peak(args.entry, *values, passes=passes)
    with_advice = not args.no_advice
    print(json.dumps(report.to_json(with_advice)) if args.json else report.text(with_advice))
    return DONE
