"""Prints a module in custom syntax, with the user's names."""

from __future__ import annotations

import re
from collections.abc import Sequence

from memlab.errors import ToolError
from memlab.frontend.tagged import TAG, errors_on_source, run_tool, tag
from memlab.frontend.tool import PART_MARKER, OptTool
from memlab.ir import Module, Op, Value
from memlab.ir.locations import location_text
from memlab.ir.nodes import Argument
from memlab.ir.syntax import quote, skip_brackets
from memlab.ir.writer import Locate

_NAMES_FLAG = "--mlir-use-nameloc-as-prefix"
_BARE = rf"{TAG}\d+(?:_\d+)?"
_TOKEN = f"%{_BARE}"
_RESULT_LIST = re.compile(rf"^ *(%{TAG}(\d+)(?::\d+|(?=, %))(?:, {_TOKEN}(?::\d+)?)*) = ", re.M)
_WRAPPED_LOCATION = re.compile(rf'loc\("{TAG}\d+"')
# One use or definition of a value, or the whole result list of an op with several.
VALUE_TOKEN = re.compile(
    rf"(%(?:(?<=  %){_BARE}(?::\d+|(?=, %))(?:, {_TOKEN}(?::\d+)?)* = |{_BARE}(?:#\d+)?))"
)


def print_module(module: Module, tool: OptTool, locations: bool = False, generic: bool = False) -> str:
    """Verified MLIR text."""
    flags = ["--mlir-print-op-generic"] if generic else []
    if locations:
        file = quote(module.source.name)

        def tag_and_location(node: Op | Argument) -> str:
            return f"{tag(node)}({location_text(node, file)})"

        flags += ["--mlir-print-debuginfo", "--mlir-print-local-scope"]
        parts = _unwrap_locations(print_tagged(module, tool, flags, tag_and_location)).split(PART_MARKER)
        text = PART_MARKER.join(
            part + (extra and extra + "\n") for part, extra in zip(parts, module.resources)
        )
    else:
        text = print_tagged(module, tool, flags)
    names = {
        token: f"%{values[0].name}" if len(values) == 1 else result_list(values) + " = "
        for token, values in values_by_token(module, text).items()
    }
    pieces = VALUE_TOKEN.split(text)
    pieces[1::2] = [names.get(token, token) for token in pieces[1::2]]
    return "".join(pieces).replace(PART_MARKER, "// -----").rstrip("\n") + "\n"


def print_tagged(module: Module, tool: OptTool, flags: Sequence[str], locate: Locate = tag) -> str:
    """Custom syntax in which each value is named after the id of its op, or its own if it is an argument."""
    outcome = run_tool(module, tool, [_NAMES_FLAG, *flags], locate)
    if not outcome.ok and _NAMES_FLAG in outcome.errors:  # before LLVM 20, the tool chooses the names
        outcome = run_tool(module, tool, flags, locate)
    if not outcome.ok:
        raise ToolError(*errors_on_source(outcome.errors, module, tool))
    return outcome.output


def values_by_token(module: Module, tagged_text: str) -> dict[str, Sequence[Value]]:
    """The values that each `%...` of `print_tagged` stands for: several for `%r:2 = `, else one."""
    found: dict[str, Sequence[Value]] = {}
    with_several: dict[int, Op] = {}
    for op in module.walk():
        if len(op.results) == 1:
            found[f"%{TAG}{op.id}"] = op.results
        elif op.results:
            with_several[op.id] = op
        for region in op.regions:
            for block in region.blocks:
                for arg in block.args:
                    found[f"%{TAG}{arg.id}"] = (arg,)
    for groups, op_id in _RESULT_LIST.findall(tagged_text) if with_several else ():
        results = iter(with_several[int(op_id)].results)
        for group in groups.split(", "):
            name, _, count = group.partition(":")
            members = [next(results) for _ in range(int(count or 1))]
            found.update({f"{name}#{i}" if count else name: (value,) for i, value in enumerate(members)})
        found[groups + " = "] = with_several[int(op_id)].results
    return found


def result_groups(values: Sequence[Value]) -> list[tuple[str, Value]]:
    """How results are written where they are defined: `%r:2` for `%r#0` and `%r#1`."""
    groups: list[tuple[str, Value]] = []
    for value in values:
        base, _, number = value.name.partition("#")
        if number in ("", "0"):
            groups.append((f"%{base}", value))
        else:
            groups[-1] = (f"%{base}:{int(number) + 1}", groups[-1][1])
    return groups


def result_list(values: Sequence[Value]) -> str:
    return ", ".join(text for text, _ in result_groups(values))


def _unwrap_locations(text: str) -> str:
    pieces, done = [], 0
    for match in _WRAPPED_LOCATION.finditer(text):
        end = skip_brackets(text, match.start() + 3)
        pieces += [text[done : match.start()], f"loc({text[match.end() + 1 : end - 2] or 'unknown'})"]
        done = end
    return "".join([*pieces, text[done:]])
