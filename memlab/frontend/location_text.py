"""The location that is printed for an op, with the mark that says which pass generated it."""

from __future__ import annotations

import re

from memlab.ir.nodes import Argument, Generated, Op
from memlab.ir.syntax import STRING, quote, unquote

_MARKED = re.compile(rf"fused<{{cause = ({STRING}), memlab.generated_by = ({STRING})}}>\[(.*)\]", re.S)


def location_text(node: Op | Argument, quoted_file: str) -> str:
    """What goes between the brackets of `loc(...)`."""
    location = unmarked_location(node, quoted_file)
    if isinstance(node, Op) and node.generated:
        cause, pass_name = quote(node.generated.rule), quote(node.generated.pass_name)
        return f"fused<{{cause = {cause}, memlab.generated_by = {pass_name}}}>[{location}]"
    return location


def unmarked_location(node: Op | Argument, quoted_file: str) -> str:
    """The user's location, or else the position in the user's file."""
    line, column = (node.line, node.column) if isinstance(node, Op) else node.position
    return node.location or (f"{quoted_file}:{line}:{column}" if line else "unknown")


def split_mark(location: str) -> tuple[Generated | None, str]:
    """The mark of a printed location, if it has one, and the location within."""
    marked = _MARKED.fullmatch(location)
    return (Generated(unquote(marked[2]), unquote(marked[1])), marked[3]) if marked else (None, location)
