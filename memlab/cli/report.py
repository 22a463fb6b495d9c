"""`memlab report`: the workbench as one page that needs no kernel and no network."""

from __future__ import annotations

import multiprocessing
import os
import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from memlab.cli import DONE
from memlab.cli.diagnosing import add_blame_arguments, blame_as_asked, chosen_passes
from memlab.cli.inputs import load_program
from memlab.cli.outputs import refuse_to_replace
from memlab.diagnose import is_log, load_log
from memlab.display import progress
from memlab.errors import Diagnostic, InputError
from memlab.files import display_name, read_bytes, write_text
from memlab.passes.pass_list import DEFAULT, MLIR_PIPELINE, upstream_passes
from memlab.passes.registry import PASSES
from memlab.program import load
from memlab.widgets import Workbench
from memlab.widgets.draw.graphviz_engine import warm_up
from memlab.widgets.export.report import Job
from memlab.widgets.session.subjects import Subject, as_subject, through_passes


def add_arguments(parser: ArgumentParser) -> None:
    add_blame_arguments(parser, "MLIR, or a log or folder of IR dumps")
    parser.add_argument(
        "-o", dest="output", metavar="OUT.html", required=True, help="where to write the page"
    )
    parser.add_argument("--as-is", action="store_true", help="run no pass, and look for no culprit in a log")
    parser.add_argument("--upstream", action="store_true", help="deallocate with MLIR's own passes")
    parser.add_argument(
        "--embed-source", action="store_true", help="put the source files that locations name in the page"
    )
    parser.add_argument(
        "--source",
        action="append",
        default=[],
        metavar="PATH",
        help="embed source, also from this file or folder outside the input's; may be repeated",
    )


def run(args: Namespace) -> int:
    refuse_to_replace(args.output, args, args.file, *([args.input] if args.input else []), *args.source)
    warm_up()
    view = Workbench(_subject(args), sources=args.source, embed_source=args.embed_source or bool(args.source))
    page = view.to_html(lambda stages: progress(iterable=stages, unit="stage"), _in_second_process)
    write_text(args.output, page)
    return DONE


@contextmanager
def _in_second_process(jobs: Sequence[Job]) -> Iterator[Sequence[Job]]:
    """Starts the jobs there. Once a result is wanted, this process helps with those that are left.

    Only a fork has the stages without loading them again, and only on Linux is it safe.
    """
    if sys.platform != "linux":
        yield jobs
        return
    receiver, sender = multiprocessing.Pipe(duplex=False)
    queue, queue_end = os.pipe()  # a byte for each job that nobody has started
    os.write(queue_end, bytes(range(len(jobs))))
    os.close(queue_end)

    def work_off_queue() -> dict[int, list[str]]:
        return {number: jobs[number]() for (number,) in iter(partial(os.read, queue, 1), b"")}

    def send() -> None:
        receiver.close()
        with suppress(BaseException):
            sender.send(work_off_queue())

    @cache
    def results() -> dict[int, list[str]]:
        done = work_off_queue()
        with suppress(EOFError, OSError):
            done |= receiver.recv()
        return done

    def result(number: int) -> list[str]:
        """If the worker has failed, its job is done here, where an error is reported as usual."""
        return results()[number] if number in results() else jobs[number]()

    worker = multiprocessing.get_context("fork").Process(target=send)
    worker.start()
    sender.close()
    try:
        yield [partial(result, number) for number in range(len(jobs))]
    finally:
        os.close(queue)
        receiver.close()
        worker.terminate()
        worker.join()


def _subject(args: Namespace) -> Subject:
    passes = chosen_passes(args)
    if passes is not None and args.as_is:
        raise InputError("--as-is runs no pass; leave out either it or the passes")
    if passes is not None and (args.input or not _needs_memlab(passes)):
        return as_subject(blame_as_asked(args))
    # A pipe can be read only once.
    source = (
        Path(args.file) if os.path.isfile(args.file) or os.path.isdir(args.file) else read_bytes(args.file)
    )
    if is_log(source):
        if passes or args.upstream:
            raise InputError("a log has its passes already; --passes and --upstream are for a program")
        given = load_program(args.input, args) if args.input else None
        log = load_log(source, program=given, opt_tool=args.opt_tool, contracts=args.contracts)
        return as_subject(log, judge=not args.as_is)
    if args.input:
        raise InputError(Diagnostic("this is a program; --input is for a log", display_name(args.file)))
    program = load(source, opt_tool=args.opt_tool, contracts=args.contracts, name=display_name(args.file))
    if args.as_is:
        return as_subject(program)
    return through_passes(program, shlex.join(passes or ()), args.upstream)


def _needs_memlab(flags: Sequence[str]) -> bool:
    """Whether a flag names a pass that only memlab has."""
    only_ours = {DEFAULT, *PASSES} - {one.name for one in upstream_passes([MLIR_PIPELINE])}
    return any(flag.lstrip("-").partition("=")[0] in only_ours for flag in flags)
