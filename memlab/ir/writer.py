"""Writes the generic form, which every opt tool reads."""

from __future__ import annotations

from collections.abc import Callable

from memlab.ir.nodes import Argument, Block, Op

Locate = Callable[[Op | Argument], str]


def write_generic(root: Op, locate: Locate) -> str:
    """`locate` gives the text within each `loc(...)`. Values and blocks are named by their ids."""
    lines: list[str] = []
    _write_op(root, locate, lines)
    return "\n".join(lines)


def _write_op(op: Op, locate: Locate, lines: list[str]) -> None:
    operands, results = op.operands, op.results
    head = f'"{op.name}"({", ".join([f"%{value.id}" for value in operands])})'
    if results:
        head = f"{', '.join([f'%{value.id}' for value in results])} = {head}"
    if op.successors:
        head += f"[{', '.join([f'^{block.id}' for block in op.successors])}]"
    if op.properties:
        head += f" <{{{op.properties}}}>"
    if op.regions:
        opening = head + " ({"
        for region in op.regions:
            lines.append(opening)
            for block in region.blocks:
                _write_block(block, locate, lines)
            opening = "}, {"
        head = "})"
    if op.attributes:
        head += f" {{{op.attributes}}}"
    operand_types = ", ".join([value.type.text for value in operands])
    result_types = ", ".join([value.type.text for value in results])
    lines.append(f"{head} : ({operand_types}) -> ({result_types}) loc({locate(op)})")


def _write_block(block: Block, locate: Locate, lines: list[str]) -> None:
    args = ", ".join([f"%{arg.id}: {arg.type.text} loc({locate(arg)})" for arg in block.args])
    lines.append(f"^{block.id}({args}):" if args else f"^{block.id}:")
    for op in block.ops:
        _write_op(op, locate, lines)
