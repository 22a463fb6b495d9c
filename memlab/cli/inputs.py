"""Loading what the command line names."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from memlab.program import Program, load


def load_program(file: str, args: Namespace) -> Program:
    return load(Path(file), opt_tool=args.opt_tool, contracts=args.contracts)
