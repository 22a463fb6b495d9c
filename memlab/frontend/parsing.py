"""From a user's text or bytecode to a module."""

from __future__ import annotations

import re
from functools import partial
from itertools import accumulate

from memlab import weights
from memlab.errors import Diagnostic, InputError, Source, ToolCrash
from memlab.files import Data, decode
from memlab.frontend.location_text import split_mark
from memlab.frontend.messages import place_in_input, tool_diagnostics
from memlab.frontend.names.source_names import recover_names
from memlab.frontend.probe import require_faithful
from memlab.frontend.tool import GENERIC_FORM, PART_MARKER, SPLIT, OptTool
from memlab.frontend.weights.lifting import lift, lift_text, misplaced
from memlab.ir import Module, Op
from memlab.ir.locations import decode_location, first_position, location_name
from memlab.ir.memory import collector_paused
from memlab.ir.names import identifier, name_values
from memlab.ir.nodes import Argument
from memlab.ir.reader import read_generic
from memlab.ir.syntax import STRING, Unbalanced, skip_brackets
from memlab.limits import MAX_NESTING

BYTECODE_MAGIC = b"ML\xefR"
PART_BREAK = re.compile(r"^[ \t]*// -----[ \t]*$", re.M)
CODE = re.compile(r"^[ \t]*[^\s/]", re.M)
_TRAILING_LOCATION = re.compile(rf"{STRING}|//[^\n]*|[=\[,<(]\s*loc\(|(?<![\w.%@#!^$])(loc)\(")
_HAS_LOCATION = re.compile(r"loc(?<!\wloc)\(")
_ALL_BUT_BRACES = bytes(set(range(256)) - set(b"{}"))
_DIGITS_QUOTED = 256
_BRACE = re.compile(rf"{STRING}|//[^\n]*|[{{}}]")


def parse_bytes(data: Data, name: str, tool: OptTool) -> Module:
    source = Source(name)
    if data[: len(BYTECODE_MAGIC)] != BYTECODE_MAGIC:
        source.text = decode(lift(data, source.weights), name)
        return parse_text(source, tool)
    root, resources = _read_bytecode(data, source, tool)
    _use_own_locations(root, use_names=True)
    _tell_source_of_locations(root, source)
    name_values(root)
    return Module(root, source, [resources])


def _read_bytecode(data: Data, source: Source, tool: OptTool) -> tuple[Op, str]:
    """The top op and the resources. Only the tool tells which op has a literal, so it may take two tries."""
    from memlab.frontend.weights.bytecode import lift_bytecode, with_own_alignments

    left: set[weights.Literal] = set()
    while True:
        lifted = lift_bytecode(data, source.weights, left)
        try:
            root = _read(lifted, (), source, tool)[0]
            unwanted = misplaced(root)
            if unwanted <= left:
                break
        except (InputError, ToolCrash):  # an op may refuse a stand-in
            unwanted = source.weights
            if unwanted <= left:
                raise
        left |= unwanted
    if not (b"dense_resource" in lifted or _has_blob(root)):
        return root, ""
    return root, lift_text(with_own_alignments(_resources(tool.run([], lifted).output)), source.weights)


def parse_text(source: Source, tool: OptTool) -> Module:
    _set_text(source, lift_text(source.text, source.weights))
    try:
        return _parse_lifted(source, tool)
    except InputError as error:
        # A column on the line of a stand-in is not that of the user's file.
        lines, named = source.text.split("\n"), {diagnostic.line for diagnostic in error.diagnostics}
        text = "\n".join(weights.restored(line) if n in named else line for n, line in enumerate(lines, 1))
        if text == source.text:
            raise
    _set_text(source, text)
    return _parse_lifted(source, tool)


def _set_text(source: Source, text: str) -> None:
    """The lines that diagnostics quote keep the start of each literal."""
    source.text = text
    source.weights |= weights.literals_in(text)
    if source.weights:
        source.lines = weights.restored(text, _DIGITS_QUOTED).split("\n")


def _parse_lifted(source: Source, tool: OptTool) -> Module:
    if "\0" in source.text:
        line = source.text.count("\n", 0, source.text.index("\0")) + 1
        raise InputError(Diagnostic("this is neither UTF-8 text nor MLIR bytecode", source.name, line, 1))
    if not CODE.search(source.text):
        raise InputError(Diagnostic("there is no MLIR in this input", source.name))
    parts = PART_BREAK.split(source.text) if "// -----" in source.text else [source.text]
    with collector_paused():
        try:
            return _parse_parts(parts, source, tool)
        except InputError as error:
            if len(parts) == 1:
                raise
            try:  # the marker may be a mere rule between functions that call each other
                return _parse_parts([source.text], source, tool)
            except InputError:
                raise error from None


def join_parts(tops: list[Op]) -> Op:
    """One root for the modules of a file's parts."""
    if len(tops) == 1:
        return tops[0]
    root = Op("builtin.module", [])
    root.add_region().add_block().set_ops(tops)
    return root


def _parse_parts(parts: list[str], source: Source, tool: OptTool) -> Module:
    text, flags = PART_MARKER.join(parts), SPLIT if len(parts) > 1 else ()
    tops = _read(text, flags, source, tool)
    if len(tops) != len(parts):
        raise InputError(
            Diagnostic(f"{tool.name} printed {len(tops)} modules, not {len(parts)}", source.name)
        )
    root = join_parts(tops)
    if _HAS_LOCATION.search(text):
        _use_own_locations(root, use_names=False)
        _find_positions(root, text, flags, source, tool)
        _tell_source_of_locations(root, source)
    recover_names(root, source)
    name_values(root)
    return Module(root, source, [_resources(part) for part in parts])


def _read(data: str | bytes, flags: tuple[str, ...], source: Source, tool: OptTool) -> list[Op]:
    if isinstance(data, str):
        _refuse_deep_nesting(data, source)
    try:
        outcome = tool.lifting_into(source.weights).reprint([*GENERIC_FORM, *flags], data)
        tops = read_generic(outcome.output, source) if outcome.ok else []
    except (ToolCrash, InputError) as error:
        raise type(error)(*(d._replace(file=source.name) for d in error.diagnostics)) from None
    if not outcome.ok:
        from memlab.frontend.versions import version_notes

        errors = tool_diagnostics(outcome.errors, tool, source, place_in_input)
        raise InputError(*errors, *version_notes(data, errors, tool))
    if not tops:
        raise InputError(Diagnostic(f"'{tool.path}' printed no IR; is it an opt tool?", source.name))
    require_faithful(tool)
    return tops


def _refuse_deep_nesting(text: str, source: Source) -> None:
    """The tool's parser recurses, and would crash or print gigabytes of indentation."""
    # Counting all braces is quick. Only if that finds deep nesting need strings and comments be told apart.
    braces = text.encode(errors="replace").translate(None, _ALL_BUT_BRACES)
    if max(accumulate(1 if brace == ord("{") else -1 for brace in braces), default=0) <= MAX_NESTING:
        return
    depth = 0
    for token in _BRACE.finditer(text):
        depth += (text[token.start()] == "{") - (text[token.start()] == "}")
        if depth > MAX_NESTING:
            line = text.count("\n", 0, token.start()) + 1
            raise InputError(source.at(line, 1, f"regions nest deeper than the limit of {MAX_NESTING}"))


def _has_blob(root: Op) -> bool:
    return any(weights.names_a_blob(op.properties + op.attributes) for op in root.walk())


def _resources(text: str) -> str:
    """The tool does not print resources in local scope, so they are taken from its input."""
    end = text.rfind("#-}")
    start = text.rfind("{-#", 0, max(end, 0))
    is_comment = "//" in text[text.rfind("\n", 0, max(start, 0)) + 1 : max(start, 0)]
    return "" if start < 0 or is_comment else text[start : end + 3]


def _located(root: Op) -> list[Op | Argument]:
    found: list[Op | Argument] = []
    for op in root.walk():
        found += (op, *op.arguments)
    return found


def _use_own_locations(root: Op, use_names: bool) -> None:
    for node in _located(root):
        if isinstance(node, Op):
            node.generated, node.location = split_mark(node.location)
        if use_names:
            if node.location:
                _move(node, first_position(node.location))
            for value in node.results if isinstance(node, Op) else [node]:
                is_generated = isinstance(node, Op) and node.generated
                name = "" if is_generated else identifier(location_name(node.location))
                value.name = name and f"?{name}"


def _tell_source_of_locations(root: Op, source: Source) -> None:
    """So that every diagnostic names the place in the user's own source. An op wins over what it implies."""
    located = [node for node in reversed(_located(root)) if node.location]
    source.describe = partial(_describe, {(node.line, node.column): node.location for node in located})


def _describe(locations: dict[tuple[int, int], str], line: int, column: int) -> str:
    return str(decode_location(locations.get((line, column), "")))


def _find_positions(root: Op, text: str, flags: tuple[str, ...], source: Source, tool: OptTool) -> None:
    """A `loc(...)` replaces the op's place in the file. Parse once more without them to get it back."""
    outcome = tool.reprint([*GENERIC_FORM, *flags], _blank_locations(text))
    if outcome.ok:
        for node, twin in zip(_located(root), _located(join_parts(read_generic(outcome.output, source)))):
            _move(node, (twin.line, twin.column) if isinstance(twin, Op) else twin.position)


def _move(node: Op | Argument, position: tuple[int, int]) -> None:
    if isinstance(node, Op):
        node.line, node.column = position
    else:
        node.position = position


def _blank_locations(text: str) -> str:
    pieces, done = [], 0
    for match in _TRAILING_LOCATION.finditer(text):
        if match[1] and match.start() >= done:
            try:
                end = skip_brackets(text, match.end() - 1)
            except Unbalanced:
                break
            blank = re.sub(rb"[^\n]", b" ", text[match.start() : end].encode()).decode()
            pieces += [text[done : match.start()], blank]
            done = end
    return "".join([*pieces, text[done:]])
