"""What a pass did to a program, told from the identities of its ops."""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

from memlab.ir import Module, Op


class Change(NamedTuple):
    """`action` is added, erased, moved or rewritten. An erased `op` belongs to the stage before."""

    action: str
    op: Op


def changes(before: Module, after: Module) -> list[Change]:
    olds = {op.id: op for op in before.walk()}
    ops = after.walk()
    moved = _reordered(ops, {op_id: place for place, op_id in enumerate(olds)}, olds)
    found = []
    for op in ops[1:]:
        old = olds.get(op.id)
        if old is None:
            found.append(Change("added", op))
        elif op in moved or (old.parent and old.block.id != op.block.id):
            found.append(Change("moved", op))
        elif _summary(op) != _summary(old):
            found.append(Change("rewritten", op))
    surviving = {op.id for op in ops}
    return found + [Change("erased", op) for op in olds.values() if op.id not in surviving and op.parent]


def _summary(op: Op) -> tuple[object, ...]:
    return op.properties, op.attributes, [v.id for v in op.operands], [v.type for v in op.results]


def _reordered(ops: list[Op], old_places: dict[int, int], olds: dict[int, Op]) -> set[Op]:
    """The fewest ops whose moving explains the new order of each block."""
    moved: set[Op] = set()
    for block in (block for op in ops for block in op.blocks):
        stayed = [
            op for op in block.ops if (old := olds.get(op.id)) and old.parent and old.block.id == block.id
        ]
        tails: list[int] = []
        lengths = []
        for op in stayed:
            length = bisect_left(tails, old_places[op.id])
            tails[length : length + 1] = [old_places[op.id]]
            lengths.append(length)
        wanted = len(tails) - 1
        for op, length in zip(reversed(stayed), reversed(lengths)):
            if length == wanted:
                wanted -= 1
            else:
                moved.add(op)
    return moved
