"""Sends a module through the opt tool with each op's and argument's id as its location."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence

from memlab import weights
from memlab.errors import Diagnostic
from memlab.frontend.messages import tool_diagnostics
from memlab.frontend.tool import PART_MARKER, SPLIT, OptTool, ToolOutput
from memlab.frontend.weights.needed import weights_needed
from memlab.ir import Module, Op
from memlab.ir.nodes import Argument
from memlab.ir.writer import Locate, write_generic

TAG = "memlab_"
TAG_PATTERN = re.compile(rf'"{TAG}(\d+)"')


def tag(node: Op | Argument) -> str:
    return f'"{TAG}{node.id}"'


def are_same(one: Module, other: Module) -> bool:
    """Whether two modules have the same ops under the same ids."""
    is_as_long = len(one.walk()) == len(other.walk())
    return is_as_long and write_generic(one.root, tag) == write_generic(other.root, tag)


def generic_text(
    module: Module, locate: Locate, separator: str, given: Container[weights.Literal] | None = None
) -> str:
    """It has the `given` weights, by default all, and stand-ins for the others."""
    parts = zip(module.parts, module.resources)
    text = f"{separator}\n".join(f"{write_generic(part, locate)}\n{resources}\n" for part, resources in parts)
    return weights.restored(text, only=given)


def run_tool(module: Module, tool: OptTool, flags: Sequence[str], locate: Locate = tag) -> ToolOutput:
    split = SPLIT if len(module.parts) > 1 else ()
    return tool.run(
        [*flags, *split], generic_text(module, locate, PART_MARKER, weights_needed(module, flags))
    )


def reprint(module: Module, tool: OptTool, flags: Sequence[str], locate: Locate) -> ToolOutput:
    """As `run_tool`, for flags that name no pass."""
    split = SPLIT if len(module.parts) > 1 else ()
    return tool.reprint([*flags, *split], generic_text(module, locate, PART_MARKER, given=()))


def errors_on_source(errors: str, module: Module, tool: OptTool) -> list[Diagnostic]:
    """The tool's complaints, placed where the ops that it names stand in the user's file."""
    ops = {op.id: op for op in module.walk()}

    def place(where: str) -> tuple[int, int]:
        found = TAG_PATTERN.search(where)
        op = ops.get(int(found[1])) if found else None
        return (op.line, op.column) if op else (0, 0)

    # A name location prints as `<unknown>:0: error: loc("name"): message`.
    errors = re.sub(r"^.*?(error|note): (loc\(.*?\)): ", r"\2: \1: ", errors, flags=re.M)
    return tool_diagnostics(errors, tool, module.source, place)
