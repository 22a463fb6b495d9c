"""`memlab contracts`: a starting contracts file for the ops and functions that have no contract."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from memlab.cli import DONE, REFUSED
from memlab.cli.outputs import refuse_to_replace
from memlab.cli.suites.files import files_in, parts_in
from memlab.diagnose import is_log, load_log
from memlab.diagnose.drafting.draft import Draft, stages_of
from memlab.display import progress
from memlab.errors import Diagnostic, InputError, MemlabError
from memlab.files import display_name, read_bytes, write_text
from memlab.program import Program, as_contracts


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="MLIR files, folders, logs of IR dumps, or - for standard input",
    )
    parser.add_argument("-o", dest="output", metavar="OUT.toml", default="-", help="a file that is new")


def run(args: Namespace) -> int:
    """What can be read is drafted, even if the rest cannot."""
    refuse_to_replace(args.output, args, *args.files)
    if args.output != "-" and os.path.isfile(args.output) and os.path.getsize(args.output):
        message = "this file exists; to add to it, pass it as --contracts and choose another name for -o"
        raise InputError(Diagnostic(message, display_name(args.output)))
    args.contracts = as_contracts(args.contracts)
    draft, errors, is_any_read = Draft(), dict[str, None](), False
    for file in progress(iterable=files_in(args.files), unit="file"):
        for found in _programs(file, args):
            if isinstance(found, Program):
                draft.add(found)
                is_any_read = True
            else:
                errors[str(found)] = None
    for error in errors:
        print(error, file=sys.stderr)
    if is_any_read or not errors:
        write_text(args.output, draft.text())
        print(draft.summary(), file=sys.stderr)
    return REFUSED if errors else DONE


def _programs(file: str, args: Namespace) -> Iterator[Program | MemlabError]:
    try:
        source = Path(file) if os.path.isfile(file) else read_bytes(file)  # a pipe can be read only once
        if is_log(source):
            yield from stages_of(load_log(source, opt_tool=args.opt_tool, contracts=args.contracts))
        else:
            data = source if isinstance(source, bytes) else read_bytes(source)
            parts = parts_in(data, display_name(file), args)
            yield from filter(None, (part.program or part.error for part in parts))
    except MemlabError as error:
        yield error
