"""Reading what the command line gives."""

from __future__ import annotations

from argparse import ArgumentTypeError, Namespace
from pathlib import Path

from memlab.program import Program, load


def load_program(file: str, args: Namespace) -> Program:
    return load(Path(file), opt_tool=args.opt_tool, contracts=args.contracts)


def count(text: str) -> int:
    """The type of an option that sets a budget."""
    if not text.replace("_", "").isdecimal():
        raise ArgumentTypeError(f"expected a whole number that is not negative, not '{text}'")
    return int(text)
