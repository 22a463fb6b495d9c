"""Keeps a command from writing over a file that it was given."""

from __future__ import annotations

import os
import stat
from argparse import Namespace
from pathlib import Path

from memlab.errors import Diagnostic, InputError
from memlab.files import display_name
from memlab.frontend.tool import command_words


def is_same_file(given: str | os.PathLike[str], output: str) -> bool:
    """Whether writing `output` would change what was read as `given`, under any name or link."""
    try:
        read = os.fstat(0) if given == "-" else os.stat(given)
        return output != "-" and stat.S_ISREG(read.st_mode) and os.path.samestat(read, os.stat(output))
    except OSError:
        return False


def refuse_to_replace(output: str, args: Namespace, *inputs: str) -> None:
    """Raise an error if `output` is the contracts file, the opt tool, or a file or folder of `inputs`."""
    tools = filter(None, (args.opt_tool, os.environ.get("MEMLAB_OPT")))
    given = [
        ("the contracts file", args.contracts),
        ("the contracts file", os.environ.get("MEMLAB_CONTRACTS")),
        *(("the opt tool", word) for tool in tools for word in command_words(tool)),
        *(("the input", name) for name in inputs),
    ]
    for folder in filter(os.path.isdir, inputs):
        given += [("the dump", path) for path in Path(folder).rglob("*.mlir")]
    for what, name in given:
        if name and is_same_file(name, output):
            message = f"the output would replace {what} {display_name(name)}; choose another name for it"
            raise InputError(Diagnostic(message, display_name(output)))
