"""Resolves a conflict of bufferization by moving the read of a tensor up."""

from __future__ import annotations

from collections.abc import Callable

from memlab.ir import Module, Op, Value
from memlab.ir.copying import copy_module

# On tensors and numbers, the ops of these dialects only compute their results.
_PURE_DIALECTS = frozenset(
    ("affine", "arith", "complex", "index", "linalg", "math", "scf", "tensor", "vector")
)

Move = Callable[[Module, Op, Op], Module]  # of a module, the write and the read


class CannotMove(Exception):
    """Its text says why."""


def read_before_write(module: Module, write: Op, read: Op) -> Module:
    """A copy of the module in which the read, and what it needs, stands just before the write."""
    copy, write, read = _in_a_copy(module, write, read)
    _move_up([read], write.block.ops.index(write), write)
    return copy


def read_soon_after_write(module: Module, write: Op, read: Op) -> Module:
    """A copy in which the read stands just after the write, with the ops that consume its result."""
    copy, write, read = _in_a_copy(module, write, read)
    users = [op for op in read.block.ops if op.results and not set(read.results).isdisjoint(op.operands)]
    _move_up([read, *users], write.block.ops.index(write) + 1, write)
    return copy


def _in_a_copy(module: Module, write: Op, read: Op) -> tuple[Module, Op, Op]:
    copy = copy_module(module)
    ops = {op.id: op for op in copy.walk()}
    if write.id not in ops or read.id not in ops:
        raise CannotMove("the write or the read is not in the input, but was made by an earlier pass")
    write, read = _side_by_side(ops[write.id], ops[read.id])
    if read.block.ops.index(read) < write.block.ops.index(write):
        raise CannotMove("the read already stands before the write, in a loop")
    return copy, write, read


def _move_up(ops: list[Op], position: int, write: Op) -> None:
    """Move the ops, and all that they are computed from, to this position of the write's block."""
    block = write.block
    rest = block.ops[position:]
    moving = _needed_by(ops, rest)
    if write in moving:
        raise CannotMove("the read also needs the result of the write")
    if not all(op.results and _is_pure(op) for op in moving):
        raise CannotMove("the read returns the tensor or has other effects, so it must stay where it is")
    block.set_ops([*block.ops[:position], *sorted(rest, key=lambda op: op not in moving)])


def _side_by_side(write: Op, read: Op) -> tuple[Op, Op]:
    """The two ops, or those around them, in the innermost block that holds both."""
    around_write = {op.block: op for op in (write, *write.ancestors()) if op.parent}
    read = next(op for op in (read, *read.ancestors()) if op.block in around_write)
    if around_write[read.block] is read:
        raise CannotMove("the write and the read lie within one op")
    return around_write[read.block], read


def _needed_by(ops: list[Op], among: list[Op]) -> set[Op]:
    """The ops, and those others from whose results they are computed."""
    needed = set(ops)
    operands: set[Value] = set()
    for op in reversed(among):
        if op in needed or not operands.isdisjoint(op.results):
            needed.add(op)
            operands.update(value for inner in op.walk() for value in inner.operands)
    return needed


def _is_pure(op: Op) -> bool:
    return all(
        inner.dialect in _PURE_DIALECTS
        and (inner.results or inner is inner.block.ops[-1])
        and not any(value.type.is_buffer for value in inner.operands)
        for inner in op.walk()
    )
