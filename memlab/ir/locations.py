"""MLIR location text for ops and block arguments, and what memlab reads from it."""

from __future__ import annotations

import re

from memlab.ir.nodes import Argument, Generated, Op
from memlab.ir.syntax import STRING, quote, unquote

_GENERATED = re.compile(rf"fused<{{cause = ({STRING}), memlab.generated_by = ({STRING})}}>")
_FILE_POSITION = re.compile(rf"{STRING}:(\d+):(\d+)")
_NAME = re.compile(rf"({STRING})(?:\(|$)")


def location_text(node: Op | Argument, quoted_file: str) -> str:
    """What goes between the brackets of `loc(...)`."""
    line, column = (node.line, node.column) if isinstance(node, Op) else node.position
    position = f"{quoted_file}:{line}:{column}" if line else "unknown"
    if isinstance(node, Op) and node.generated and not node.location:
        cause, pass_name = quote(node.generated.rule), quote(node.generated.pass_name)
        return f"fused<{{cause = {cause}, memlab.generated_by = {pass_name}}}>[{position}]"
    return node.location or position


def generated_mark(location: str) -> Generated | None:
    mark = _GENERATED.match(location)
    return Generated(unquote(mark[2]), unquote(mark[1])) if mark else None


def first_position(location: str) -> tuple[int, int]:
    found = _FILE_POSITION.search(location)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def location_name(location: str) -> str:
    """The name in a name location, such as `"weights"("model.py":3:1)`."""
    found = _NAME.match(location)
    return unquote(found[1]) if found else ""
