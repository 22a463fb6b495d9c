"""`memlab blame`: name the first pass that breaks the program."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from memlab.cli.diagnosing import (
    add_blame_arguments,
    add_json_argument,
    blame_as_asked,
    chosen_passes,
    finish,
)
from memlab.cli.suites.workers import add_jobs_argument
from memlab.errors import InputError

_TEST_SECONDS = 60
_MOST_SECONDS = 1_000_000


def add_arguments(parser: ArgumentParser) -> None:
    add_blame_arguments(parser, "a log or folder of IR dumps or, with --passes, a program")
    parser.add_argument(
        "--lit",
        action="store_true",
        help="FILE is a lit test or a folder of them: run the passes of RUN lines",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=_TEST_SECONDS,
        metavar="SECONDS",
        help=f"with --lit, the CPU time that one test may take (default: {_TEST_SECONDS}; 0 for no limit)",
    )
    add_jobs_argument(parser)
    add_json_argument(parser)


def run(args: Namespace) -> int:
    if args.lit:
        from memlab.cli.suites.lit import blame_tests

        if chosen_passes(args) is not None or args.input:
            raise InputError("with --lit, each test is its own input and names its own passes")
        if not 0 <= args.timeout <= _MOST_SECONDS:
            raise InputError(f"--timeout takes from 0 to {_MOST_SECONDS:,} seconds")
        return blame_tests(args)
    return finish(blame_as_asked(args), args)
