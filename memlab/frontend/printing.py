"""Prints a module in custom syntax, with the user's names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from memlab.errors import ToolError
from memlab.frontend.location_text import location_text
from memlab.frontend.names.labels import restore_labels
from memlab.frontend.tagged import TAG, errors_on_source, reprint, run_tool, tag
from memlab.frontend.tool import PART_MARKER, SPLIT, OptTool
from memlab.ir import Module, Op, Value
from memlab.ir.nodes import Argument
from memlab.ir.syntax import quote, skip_brackets
from memlab.ir.writer import Locate

_NAMES_FLAG = "--mlir-use-nameloc-as-prefix"
_BARE = rf"{TAG}\d+(?:_\d+)?"
_TOKEN = f"%{_BARE}"
_GENERIC_OP = re.compile(r'"(\w+\.[\w.]+)"\(')
_WRAPPED_LOCATION = re.compile(rf'loc\("{TAG}\d+"')
# One use or definition of a value, or the whole result list of an op with several.
VALUE_TOKEN = re.compile(
    rf"(%(?:(?<=  %){_BARE}(?::\d+|(?=, %))(?:, {_TOKEN}(?::\d+)?)* = |{_BARE}(?:#\d+)?))"
)


def print_module(module: Module, tool: OptTool, locations: bool = False, generic: bool = False) -> str:
    """Verified MLIR text, with stand-ins for its weights."""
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
    pieces = VALUE_TOKEN.split(text)
    names = {
        token: "%" + values[0].name if len(values) == 1 else result_list(values) + " = "
        for token, values in values_by_token(module, pieces[1::2]).items()
    }
    pieces[1::2] = [names.get(token, token) for token in pieces[1::2]]
    text = "".join(pieces)
    if not generic and not _reads_back(module, tool, text):
        return print_module(module, tool, locations, generic=True)
    return text.replace(PART_MARKER, "// -----").rstrip("\n") + "\n"


def _reads_back(module: Module, tool: OptTool, text: str) -> bool:
    """An op that came in generic form may have attributes that its custom syntax cannot spell."""
    came_generic = set(_GENERIC_OP.findall(module.source.text))
    if came_generic <= set(_GENERIC_OP.findall(text) if came_generic else ()):
        return True
    flags = ["--mlir-print-op-generic", "--mlir-print-local-scope"]
    split = SPLIT if len(module.parts) > 1 else ()
    return tool.run([*flags, *split], text).output == run_tool(module, tool, flags).output


def print_tagged(module: Module, tool: OptTool, flags: Sequence[str], locate: Locate = tag) -> str:
    """Custom syntax in which each value is named after the id of its op, or its own if it is an argument."""
    flags = ["--mlir-print-assume-verified", *flags]  # the tool verifies what it reads
    outcome = reprint(module, tool, [_NAMES_FLAG, *flags], locate)
    if not outcome.ok and _NAMES_FLAG in outcome.errors:  # before LLVM 20, the tool chooses the names
        outcome = reprint(module, tool, flags, locate)
    if not outcome.ok:
        raise ToolError(*errors_on_source(outcome.errors, module, tool))
    return restore_labels(outcome.output, module.root)


def values_by_token(module: Module, tokens: Iterable[str]) -> dict[str, Sequence[Value]]:
    """The values that each `VALUE_TOKEN` of `print_tagged` stands for: several for `%r:2 = `, else one."""
    by_id: dict[int, Sequence[Value]] = {}
    for op in module.walk():
        by_id[op.id] = op.results
        if op.regions:
            by_id.update({arg.id: (arg,) for arg in op.arguments})
    found: dict[str, Sequence[Value]] = {}
    start = len(TAG) + 1
    for token in set(tokens):
        if token[-1] == " ":
            found[token] = results = by_id[int(re.split(r"\D", token[start:], maxsplit=1)[0])]
            rest = iter(results)
            for group in token.removesuffix(" = ").split(", "):
                name, _, count = group.partition(":")
                for i in range(int(count or 1)):
                    found[f"{name}#{i}" if count else name] = (next(rest),)
        elif token[start:].isdigit() and len(values := by_id.get(int(token[start:]), ())) == 1:
            found[token] = values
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
