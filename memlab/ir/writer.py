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
    # Joining by hand is a third faster than `str.join` for lists as short as most of these.
    names = operand_types = defined = result_types = ""
    for value in op.operands:
        names += f",%{value.id}"
        operand_types += "," + value.type.text
    for value in op.results:
        defined += f",%{value.id}"
        result_types += "," + value.type.text
    head = f'{defined[1:]}="{op.name}"({names[1:]})' if defined else f'"{op.name}"({names[1:]})'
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
    lines.append(f"{head}:({operand_types[1:]})->({result_types[1:]}) loc({locate(op)})")


def _write_block(block: Block, locate: Locate, lines: list[str]) -> None:
    if block.args:
        args = ", ".join([f"%{arg.id}: {arg.type.text} loc({locate(arg)})" for arg in block.args])
        lines.append(f"^{block.id}({args}):")
    elif not block.ops or not block.is_entry:
        lines.append(f"^{block.id}:")
    for op in block.ops:
        _write_op(op, locate, lines)
