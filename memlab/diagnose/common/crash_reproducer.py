"""The file that --mlir-pass-pipeline-crash-reproducer writes holds a program and its pipeline."""

from __future__ import annotations

import os
import re

from memlab.diagnose.common.terminal import is_pasted
from memlab.diagnose.common.tool_pipeline import PassesLike, split_flags
from memlab.errors import Diagnostic, InputError
from memlab.files import read_bytes
from memlab.ir.syntax import STRING, unquote
from memlab.program import Program

_PIPELINE = re.compile(rf"\bmlir_reproducer: \{{[^\"]*?\bpipeline: ({STRING})")
_RUN_REPRODUCER = ("--run-reproducer", "-run-reproducer")
_TAIL_BYTES = 1 << 20


def is_reproducer(source: object) -> bool:
    """Whether a program, file or text is one. A pipe is left unread, and is not."""
    if isinstance(source, Program):
        return _own_passes(source) is not None
    if isinstance(source, bytes):
        text = source[-_TAIL_BYTES:].decode(errors="replace")
    elif is_pasted(source):
        text = str(source)
    elif isinstance(source, str | os.PathLike) and os.path.isfile(source):
        text = _tail(source).decode(errors="replace")
    else:
        return False
    return bool(_PIPELINE.search(text)) and "IR Dump " not in text


def _tail(path: str | os.PathLike[str]) -> bytes:
    """A log may be too large to read whole."""
    if os.path.getsize(path) <= _TAIL_BYTES:
        return read_bytes(path)
    with open(path, "rb") as file:
        file.seek(-_TAIL_BYTES, os.SEEK_END)
        return file.read()


def _own_passes(program: Program) -> list[str] | None:
    found = _PIPELINE.search("".join(program.module.resources))
    return [f"--pass-pipeline={unquote(found[1])}"] if found else None


def with_own_passes(passes: PassesLike | None, program: Program) -> list[str] | None:
    """The flags, in which the program's own pipeline stands for --run-reproducer, or for no flags at all."""
    own = _own_passes(program)
    if passes is None:
        return own
    flags = split_flags(passes)
    if own is None and any(flag in _RUN_REPRODUCER for flag in flags):
        raise InputError(
            Diagnostic("--run-reproducer needs a crash reproducer, and this is none", program.name)
        )
    return [one for flag in flags for one in (own or [] if flag in _RUN_REPRODUCER else [flag])]
