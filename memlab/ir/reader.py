"""Reads the generic form as an opt tool prints it with debug info and local scope: one op per line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from memlab.errors import InputError, Source
from memlab.ir.memory import allow_nesting, collector_paused
from memlab.ir.nodes import Block, Op, Region, Value
from memlab.ir.syntax import STRING, Unbalanced, skip_brackets, split_list
from memlab.ir.types import INDEX, Type, function_type
from memlab.limits import MAX_NESTING

_HEAD = re.compile(r'(?:(%[^"=]*) = )?"([^"]*)"\(([^)]*)\)(?:\[([^\]]*)\])?')
_LABEL = re.compile(r"\^[^(:]+")
_LOCATION_OR_BRACKET = re.compile(rf"{STRING}| loc\(|[(<]")
# What the tool calls its input: standard input, or one `// -----` part of it.
_POSITION = re.compile(r'"(?:<stdin>|within split at <stdin>:(\d+) offset )":(\d+):(\d+)')
_PLAIN_POSITION = ' loc("<stdin>":'


class _Tail(NamedTuple):
    properties: str
    attributes: str
    results: tuple[Type, ...]


class _Scope:
    """The names of one open region. A name used above its definition waits in `forward`."""

    __slots__ = ("block", "blocks", "defined", "forward", "region", "results")

    def __init__(self, region: Region, results: str | None) -> None:
        self.region = region
        self.results = results
        self.block: Block | None = None
        self.blocks: dict[str, Block] = {}
        self.defined: list[str] = []
        self.forward: list[tuple[Op, int, str]] = []


def read_generic(text: str, source: Source) -> list[Op]:
    """The top-level ops of the text. Values come back without names. `source` is what the IR came from."""
    with collector_paused():
        try:
            return _Reader(text).read(source)
        except (ValueError, IndexError, KeyError) as error:
            raise InputError(f"the opt tool printed something that is not generic MLIR: {error}") from None


class _Reader:
    def __init__(self, text: str) -> None:
        self._lines: Iterator[str] = iter(text.split("\n"))
        self._values: dict[str, Value] = {}
        self._tails: dict[str, _Tail] = {}
        self._outside = _Scope(Region(Op("", [])), None)
        self._scopes = [self._outside]
        self._deepest = 0

    def read(self, source: Source) -> list[Op]:
        for line in self._lines:
            line = line.lstrip()
            first = line[:1]
            if first == "%" or first == '"':
                self._op(line)
            elif first == "}":
                self._close_region(line)
            elif first == "^":
                self._label(line)
            elif line.startswith("{-#"):
                next((rest for rest in self._lines if rest.startswith("#-}")), None)
            elif first and first != "/":
                raise ValueError(line[:80])
        if len(self._scopes) > 1 or self._outside.forward:
            raise ValueError("it ends too early")
        allow_nesting(self._deepest, source)
        tops = self._outside.block.ops if self._outside.block else []
        for op in tops:
            del op.block
        return tops

    def _op(self, line: str) -> None:
        head = _HEAD.match(line)
        if head is None:
            raise ValueError(line[:80])
        results, name, operands, successors = head.groups()
        scope = self._scopes[-1]
        op = Op(name, [])
        if operands:
            names = operands.split(", ")
            try:
                values = self._values
                op.operands = [values[operand] for operand in names]
            except KeyError:
                op.operands = [self._use_early(op, i, operand) for i, operand in enumerate(names)]
        if successors:
            op.successors = [self._block(scope, label) for label in successors.split(", ")]
        block = scope.block
        if block is None:
            block = scope.block = scope.region.add_block()
        op.block = block
        block.ops.append(op)
        rest = line[head.end() :]
        if not rest.endswith((" ({", ")")):
            rest = self._continued(rest, " ({", ")")
        if rest[-1] == "{":
            op.properties = rest[3:-5]
            self._open_region(op, results)
        else:
            self._finish(op, results, rest, scope)

    def _continued(self, text: str, *endings: str) -> str:
        """A few attributes print over several lines."""
        for line in self._lines:
            text += "\n" + line
            if line.endswith(endings):
                return text
        raise ValueError(text[:80])

    def _use_early(self, op: Op, position: int, name: str) -> Value:
        if name in self._values:
            return self._values[name]
        self._scopes[-1].forward.append((op, position, name))
        return Value(INDEX, op)

    def _finish(self, op: Op, results: str | None, rest: str, scope: _Scope) -> None:
        text, plain, position = rest.rpartition(_PLAIN_POSITION)
        line, _, column = position[:-1].partition(":")
        if plain and column.isdigit() and line.isdigit():
            op.line, op.column = int(line), int(column)
        elif rest.endswith(" loc(unknown)"):
            text, op.location = rest[: -len(" loc(unknown)")], "unknown"
        else:
            try:
                text, location = _split_location(rest)
            except Unbalanced:
                self._finish(op, results, self._continued(rest, ")"), scope)
                return
            op.line, op.column, op.location = _decode_location(location)
        tail = self._tails.get(text)
        if tail is None:
            tail = self._tails[text] = _decode_tail(text)
        if tail.properties:
            op.properties = tail.properties
        op.attributes = tail.attributes
        if results and len(tail.results) == 1:
            value = self._values[results] = Value(tail.results[0], op)
            op.results.append(value)
            scope.defined.append(results)
        elif results:
            op.results = [Value(type_, op) for type_ in tail.results]
            names = _result_names(results)
            scope.defined += names
            self._values.update(zip(names, op.results))

    def _open_region(self, op: Op, results: str | None) -> None:
        self._scopes.append(_Scope(op.add_region(), results))
        if len(self._scopes) > self._deepest:
            self._deepest = len(self._scopes)
            if self._deepest > MAX_NESTING + 2:
                raise InputError(f"regions nest deeper than the limit of {MAX_NESTING}")

    def _close_region(self, line: str) -> None:
        scope = self._scopes.pop()
        outer = self._scopes[-1]
        for op, position, name in scope.forward:
            if name in self._values:
                op.operands[position] = self._values[name]
            else:
                outer.forward.append((op, position, name))
        for name in scope.defined:
            self._values.pop(name, None)
        if line == "}, {":
            self._open_region(scope.region.op, scope.results)
        else:
            self._finish(scope.region.op, scope.results, line[2:], outer)

    def _block(self, scope: _Scope, label: str) -> Block:
        if label not in scope.blocks:
            scope.blocks[label] = Block(scope.region)
        return scope.blocks[label]

    def _label(self, line: str) -> None:
        scope = self._scopes[-1]
        label = _LABEL.match(line)
        if label is None:
            raise ValueError(line[:80])
        block = scope.block = self._block(scope, label[0])
        scope.region.blocks.append(block)
        if line[label.end()] != "(":
            return
        simple = _SIMPLE_ARGUMENTS.fullmatch(line, label.end())
        for item in simple[1].split(", ") if simple else _argument_list(line, label.end()):
            name, _, rest = item.partition(": ")
            type_text, location = rest[:-1].split(" loc(") if simple else _split_location(rest)
            arg = self._values[name] = block.add_argument(Type(type_text))
            line_number, column, arg.location = _decode_location(location)
            arg.position = (line_number, column)
            scope.defined.append(name)


# Most labels are those of linalg bodies, which need no bracket matching.
_SIMPLE_ARGUMENTS = re.compile(r'\(((?:%\w+: \w+ loc\((?:unknown|"[\w<>]+"(?::\d+:\d+)?)\)(?:, )?)+)\):')


def _argument_list(line: str, start: int) -> list[str]:
    return split_list(line[start + 1 : skip_brackets(line, start) - 1])


def _result_names(text: str) -> list[str]:
    names = []
    for group in text.split(", "):
        name, _, count = group.partition(":")
        names += [f"{name}#{i}" for i in range(int(count))] if count else [name]
    return names


def _split_location(text: str) -> tuple[str, str]:
    """What precedes the closing ` loc(...)`, and what is within it."""
    if text.count(" loc(") == 1 and (start := text.find(" loc(")) and text[start + 5 :].count('"') % 2 == 0:
        return text[:start], text[start + 5 : -1]
    offset = 0
    while token := _LOCATION_OR_BRACKET.search(text, offset):
        offset = token.end() if token[0][0] == '"' else skip_brackets(text, token.end() - 1)
        if token[0] == " loc(" and offset == len(text):
            return text[: token.start()], text[token.end() : -1]
    raise Unbalanced(text[:80])


def _decode_location(location: str) -> tuple[int, int, str]:
    position = _POSITION.fullmatch(location)
    if position is None:
        return 0, 0, location
    return int(position[2]) + int(position[1] or 1) - 1, int(position[3]), ""


def _decode_tail(text: str) -> _Tail:
    properties = attributes = ""
    start = 0
    if text.startswith(" <{"):
        start = skip_brackets(text, 1)
        properties = text[3 : start - 2]
    if text.startswith(" {", start):
        end = skip_brackets(text, start + 1)
        attributes, start = text[start + 2 : end - 1], end
    if not text.startswith(" : (", start):
        raise ValueError(text[start : start + 80])
    return _Tail(properties, attributes, function_type(text[start + 3 :])[1])
