"""`memlab run`: interpret a function on a checked heap."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from memlab.cli import DONE, FAULT, UNDECIDED
from memlab.cli.inputs import count, load_program
from memlab.errors import InputError
from memlab.interpreter.records.witness import BufferInput, Witness
from memlab.interpreter.running import MAX_BYTES, MAX_STEPS

_STATUS = {"safe": DONE, "fault": FAULT, "undecided": UNDECIDED}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="an MLIR file, or - for standard input")
    parser.add_argument("--entry", metavar="NAME", help="the function to run (default: main)")
    parser.add_argument(
        "--arg",
        action="append",
        default=[],
        metavar="VALUE",
        help="the next argument: 3, 0.5, true, [[1, 2], [3, 4]], zeros:4x8, default or FILE.npy",
    )
    parser.add_argument("--witness", metavar="FILE.json", help="replay the inputs that a check or a run gave")
    parser.add_argument(
        "--lifetimes-only", action="store_true", help="skip what cannot affect control flow or lifetimes"
    )
    parser.add_argument("--keep-going", action="store_true", help="carry on after a fault where possible")
    parser.add_argument(
        "--max-steps", type=count, default=MAX_STEPS, metavar="N", help="default: %(default)s"
    )
    parser.add_argument(
        "--max-bytes", type=count, default=MAX_BYTES, metavar="N", help="default: %(default)s"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: Namespace) -> int:
    if args.witness and (args.entry or args.arg):
        raise InputError("a witness names its own function and arguments; leave out --entry and --arg")
    entry = Witness.load(args.witness) if args.witness else args.entry or "main"
    values = [_argument(text) for text in args.arg]
    options = {name: getattr(args, name) for name in ("keep_going", "max_steps", "max_bytes")}
    program = load_program(args.file, args)
    result = program.run(entry, *values, lifetimes_only=args.lifetimes_only, **options)
    if args.witness and result.verdict == "undecided" and not args.lifetimes_only:
        # A witness is about lifetimes, so it replays even where the values cannot be computed.
        result = program.run(entry, lifetimes_only=True, **options)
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


def _argument(text: str) -> Any:
    try:
        if text == "default":
            return None
        if text.startswith("zeros:"):
            return BufferInput([int(size) for size in text.removeprefix("zeros:").split("x")])
        if text.endswith(".npy"):
            import numpy as np

            return np.load(text, allow_pickle=False)
        if text.startswith("[") or text.lower() in ("true", "false"):
            return json.loads(text.lower())
        is_whole = text.lstrip("+-").isdigit() or "0x" in text
        return int(text, 16 if "0x" in text else 10) if is_whole else float(text)
    except (ValueError, OSError, EOFError, RecursionError) as error:
        hint = "give a number, true, false, a list, zeros:4x8, default or a .npy file"
        raise InputError(
            f"cannot read --arg {text:.80}: {error if text.endswith('.npy') else hint}"
        ) from None
