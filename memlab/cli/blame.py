"""`memlab blame`: name the first pass that breaks the program."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from memlab.cli.diagnosing import add_blame_arguments, add_json_argument, blame_as_asked, finish


def add_arguments(parser: ArgumentParser) -> None:
    add_blame_arguments(parser, "a log or folder of IR dumps or, with --passes, a program")
    add_json_argument(parser)


def run(args: Namespace) -> int:
    return finish(blame_as_asked(args), args)
