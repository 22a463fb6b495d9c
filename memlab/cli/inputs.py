"""Reading what the command line gives."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from memlab.errors import InputError
from memlab.frontend.tool import OptTool
from memlab.program import Program, load


def load_program(file: str, args: Namespace) -> Program:
    return load(Path(file), opt_tool=args.opt_tool, contracts=args.contracts)


def chosen_tool(args: Namespace, modules: Sequence[str]) -> OptTool:
    """The `modules` that the command will need are imported while the opt tool runs."""
    tool = OptTool(args.opt_tool)
    tool.meanwhile = [partial(import_module, name) for name in modules if name not in sys.modules]
    return tool


def count(text: str) -> int:
    """The type of an option that sets a budget."""
    if not text.replace("_", "").isdecimal():
        raise ArgumentTypeError(f"expected a whole number that is not negative, not '{text}'")
    return int(text)


def pass_flags(args: Namespace) -> list[str]:
    """The flags that the command does not know itself."""
    flags: list[str] = args.extra
    if stray := next((flag for flag in flags if not flag.startswith("-")), None):
        raise InputError(f"unexpected '{stray}': give one file, and options as --PASS=OPTIONS")
    return flags


def add_argument_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--arg",
        action="append",
        default=[],
        metavar="VALUE",
        help="the next argument: 3, 0.5, true, [[1, 2], [3, 4]], zeros:4x8, default or FILE.npy",
    )


def argument_value(text: str) -> Any:
    try:
        if text == "default":
            return None
        if text.startswith("zeros:"):
            from memlab.interpreter.records.witness import BufferInput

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
