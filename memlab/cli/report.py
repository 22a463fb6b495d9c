"""`memlab report`: the workbench as one page that needs no kernel and no network."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from memlab.cli import DONE
from memlab.cli.outputs import refuse_to_replace
from memlab.diagnose import is_log, load_log
from memlab.display import progress
from memlab.errors import InputError
from memlab.files import display_name, read_bytes, write_text
from memlab.program import load
from memlab.widgets import Workbench
from memlab.widgets.draw.graphviz_engine import warm_up
from memlab.widgets.session.subjects import Subject, as_subject, through_passes


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE|LOG", help="MLIR, or a log of --mlir-print-ir-after-all")
    parser.add_argument(
        "-o", dest="output", metavar="OUT.html", required=True, help="where to write the page"
    )
    passes = parser.add_mutually_exclusive_group()
    passes.add_argument("--passes", metavar="'--a --b'", help="run these in place of deallocation")
    passes.add_argument("--as-is", action="store_true", help="run no pass")
    parser.add_argument("--upstream", action="store_true", help="run MLIR's own passes in place of memlab's")


def run(args: Namespace) -> int:
    refuse_to_replace(args.output, args, args.file)
    warm_up()
    page = Workbench(_subject(args)).to_html(lambda stages: progress(iterable=stages, unit="stage"))
    write_text(args.output, page)
    return DONE


def _subject(args: Namespace) -> Subject:
    # A pipe can be read only once.
    source = (
        Path(args.file) if os.path.isfile(args.file) or os.path.isdir(args.file) else read_bytes(args.file)
    )
    if is_log(source):
        if args.passes or args.upstream:
            raise InputError("a log has its passes already; --passes and --upstream are for a program")
        return as_subject(load_log(source, opt_tool=args.opt_tool, contracts=args.contracts))
    program = load(source, opt_tool=args.opt_tool, contracts=args.contracts, name=display_name(args.file))
    return as_subject(program) if args.as_is else through_passes(program, args.passes or "", args.upstream)
