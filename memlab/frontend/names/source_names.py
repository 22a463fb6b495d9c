"""MLIR drops names when it parses. This reads them back from the positions that it keeps."""

from __future__ import annotations

import re

from memlab.errors import Source
from memlab.ir import Block, Op

_NAME = r"[\w$.\-]+"
_GROUP = rf"%{_NAME}(?:\s*:\s*\d+)?"
_ONE_RESULT = re.compile(rf"\s*%({_NAME}) = ")
_RESULTS = re.compile(rf"({_GROUP}(?:\s*,\s*{_GROUP})*)\s*=\s*$")
_ARGUMENT = re.compile(rf"%({_NAME})")
_LABEL = re.compile(rf"\^({_NAME})\s*[(:]")
_COMMENT = re.compile(r"//.*")
# How far above an op its result list or block label may start.
_LINES_ABOVE = 8
_CHARACTERS_PER_RESULT = 120


def recover_names(root: Op, source: Source) -> None:
    # Columns count bytes; Latin-1 makes one character of each.
    lines = source.lines if source.text.isascii() else source.text.encode().decode("latin-1").split("\n")
    # Ops that a custom syntax implies share their parent's position and must not take its names.
    claimed: set[tuple[int, int]] = set()
    for op in root.walk():
        if op.results and 0 < op.line <= len(lines) and (op.line, op.column) not in claimed:
            claimed.add((op.line, op.column))
            _name_results(op, lines)
        for region in op.regions:
            for block in region.blocks:
                for arg in block.args:
                    line, column = arg.position
                    if 0 < line <= len(lines) and (name := _ARGUMENT.match(lines[line - 1], column - 1)):
                        arg.name = name[1]
            for block in region.blocks[1:]:
                _name_block(block, lines)


def _text_before(lines: list[str], line: int, column: int, reach: int) -> str:
    text = lines[line - 1][max(column - 1 - reach, 0) : column - 1]
    above = line - 1
    while len(text) < reach and above > max(line - 1 - _LINES_ABOVE, 0):
        above -= 1
        text = _COMMENT.sub("", lines[above][:reach]) + "\n" + text
    return text


def _name_results(op: Op, lines: list[str]) -> None:
    single = _ONE_RESULT.fullmatch(lines[op.line - 1], 0, op.column - 1)
    if single and len(op.results) == 1:
        op.results[0].name = single[1]
        return
    found = _RESULTS.search(_text_before(lines, op.line, op.column, _CHARACTERS_PER_RESULT * len(op.results)))
    names: list[str] = []
    for group in found[1].split(",") if found else ():
        name, _, count = (part.strip() for part in group.strip()[1:].partition(":"))
        names += [f"{name}#{i}" for i in range(int(count))] if count and count != "1" else [name]
    if len(names) >= len(op.results):
        for value, name in zip(op.results, names[-len(op.results) :]):
            value.name = name


def _name_block(block: Block, lines: list[str]) -> None:
    line, column = block.args[0].position if block.args else (block.line, block.column)
    if 0 < line <= len(lines) and (labels := _LABEL.findall(_text_before(lines, line, column, 600))):
        block.label = labels[-1]
