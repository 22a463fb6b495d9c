"""What to tell a user whose input may come from another version of LLVM than the opt tool."""

from __future__ import annotations

import os
import re
import sysconfig
from collections.abc import Sequence
from functools import cache
from glob import glob

from memlab.errors import Diagnostic
from memlab.frontend.tool import OptTool

_OF_THE_PARSER = re.compile(
    r"expected |custom op |unregistered operation |unknown (?:attribute|type) |invalid properties "
)
_PRODUCER = re.compile(rb"MLIR(\d+)\.")
_HEADER_BYTES = 64
_OPT_TOOL = re.compile(r"(?!(?:wasm|spirv|xdsl|mlir-transform|mlir-minimal)-)[\w.\-]+-opt(?:-\d+)?")
_MOST_TOOLS = 4


def version_notes(data: str | bytes, errors: Sequence[Diagnostic], tool: OptTool) -> list[Diagnostic]:
    """A note with the remedies, if the `errors` that the tool gave for `data` may be a matter of versions."""
    tools = [name for name in _tools_on_path(os.environ.get("PATH", "")) if name != tool.path]
    if isinstance(data, str):
        if not _OF_THE_PARSER.match(errors[0].message):
            return []
        cause = "this may be the syntax of another version of LLVM"
    elif producer := _PRODUCER.search(data, 0, _HEADER_BYTES):
        version = producer[1].decode()
        cause = f"this is bytecode of LLVM {version}, which another version may not read"
        tools = [name for name in tools if name.endswith(f"-{version}")] or tools
    else:
        cause = "this may be bytecode of another version of LLVM"
    found = f"; the PATH has {', '.join(tools[:_MOST_TOOLS])}" if tools else ""
    remedies = (
        f"name the opt tool that wrote it with --opt-tool (opt_tool= in Python{found}), "
        "or have that tool print it with --mlir-print-op-generic"
    )
    return [Diagnostic(f"{cause}: {remedies}", errors[0].file, severity="note")]


@cache
def _tools_on_path(search_path: str) -> list[str]:
    """They are told by their names, and never run."""
    bundled = os.path.join(sysconfig.get_path("scripts"), "iree-opt")
    tools: dict[str, str] = {}
    for folder in search_path.split(os.pathsep):
        for name in sorted(glob("*-opt*", root_dir=folder), reverse=True):
            path = os.path.join(folder, name)
            if _OPT_TOOL.fullmatch(name) and os.access(path, os.X_OK):
                # The bundled tool may hide the user's own of the same name.
                tools.setdefault(os.path.realpath(path), path if name == "iree-opt" else name)
    tools.pop(os.path.realpath(bundled), None)
    return list(dict.fromkeys(tools.values()))
