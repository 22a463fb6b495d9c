"""What `blame`, `explain` and `reduce` have in common on the command line."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from memlab.cli import DONE, FAULT, REFUSED, UNDECIDED
from memlab.diagnose import Blame, Explanation, is_log
from memlab.diagnose.common.tool_pipeline import split_flags
from memlab.errors import Diagnostic, InputError
from memlab.files import display_name

PROGRAM_SUFFIXES = (".mlir", ".mlirbc")
_STATUS = {"safe": DONE, "fault": FAULT, "undecided": UNDECIDED, "refused": REFUSED, "mismatch": REFUSED}


def add_shared_arguments(parser: ArgumentParser, passes_help: str) -> None:
    # argparse takes the flag in `--passes --cse` for one of the command's own, so it arrives in `extra`.
    parser.add_argument(
        "--passes", metavar="'--A --B'", action="append", nargs="?", const="", help=passes_help
    )
    parser.add_argument("--pass-pipeline", metavar="PIPELINE", help="the same, as a textual pipeline")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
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


def finish(result: Blame | Explanation, args: Namespace) -> int:
    print(json.dumps({"file": display_name(args.file), **result.to_json()}) if args.json else result)
    return _STATUS[result.verdict]
