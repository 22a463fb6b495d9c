"""The ops between a memref and the fields of its descriptor."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.numeric.scalars import codec
from memlab.interpreter.ops.access import trusted
from memlab.interpreter.ops.pointers import memory
from memlab.interpreter.records.result import UNMANAGED
from memlab.interpreter.records.values import Buffer, Env, Step, Stop
from memlab.ir import Op
from memlab.ir.llvm_types import I64, WORD
from memlab.semantics import STACK
from memlab.semantics.dialects import llvm


def _numbers(memref: Buffer) -> list[int]:
    return [memref.offset, *memref.sizes, *memref.strides]


def _fields(machine: Machine, op: Op) -> Step:
    allocated, aligned, *rest = op.results

    def step(env: Env) -> None:
        memref = env[op.operands[0]]
        env[allocated] = memory.moved(memref, allocated, op, memory.start_of(memref.allocation))
        env[aligned] = memory.moved(memref, aligned, op, memref.shift)
        env.update(zip(rest, _numbers(memref)))

    return step


def _spill(machine: Machine, op: Op) -> Step:
    rank, descriptor = op.results
    write = memory.writer(machine, op, I64)

    def step(env: Env) -> None:
        memref = env[op.operands[0]]
        numbers, env[rank] = _numbers(memref), len(memref.sizes)
        pointer = env[descriptor] = machine.heap.allocate(
            op, descriptor, STACK, WORD * (2 + len(numbers)), (), ()
        )
        for word, number in enumerate(numbers, 2):
            write(pointer.allocation, WORD * word, number)

    return step


def _define(op: Op, env: Env, numbers: Sequence[int]) -> None:
    rank, memref = len(numbers) // 2, env[op.operands[0]].renamed(op.results[0], op, "view")
    memref.offset, memref.sizes, memref.strides = numbers[0], numbers[1 : 1 + rank], numbers[1 + rank :]
    env[op.results[0]] = memref


def _memref(machine: Machine, op: Op) -> Step:
    """The pointer of an entry argument has no sizes of its own, so the static ones of the type hold."""
    shaped = op.results[0].type.shaped
    if shaped.shape is None:
        return lambda env: _define(op, env, [env[value] for value in op.operands[1:]])
    strides, offset = shaped.strided or ([None] * len(shaped.shape or ()), None)
    static = [offset, *(shaped.shape or ()), *strides]
    return lambda env: _define(op, env, [env[v] if n is None else n for v, n in zip(op.operands[1:], static)])


def _memref_at(machine: Machine, op: Op) -> Step:
    _, rank, descriptor = op.operands

    def step(env: Env) -> None:
        pointer, size = env[descriptor], WORD * (1 + 2 * max(env[rank], 0))
        start = memory.reach(machine, op, descriptor, pointer, 2 * WORD, size, "read")
        data = trusted(machine, pointer.allocation)
        _define(op, env, [codec(I64).load(data, at) for at in range(start, start + size, WORD)])

    return step


def _pair(machine: Machine, op: Op) -> Step:
    def step(env: Env) -> None:
        allocated, aligned = (env[operand] for operand in op.operands)
        owner = aligned.allocation
        if owner.allocator in UNMANAGED and allocated.allocation.allocator in UNMANAGED:
            return
        if allocated.allocation is not owner or allocated.shift != memory.start_of(owner):
            raise Stop("a memref is made from a descriptor whose pointers are not of one allocation", op)

    return step


BUILDERS: dict[str, Callable[[Machine, Op], Step]] = {
    llvm.FIELDS: _fields,
    llvm.SPILL: _spill,
    llvm.MEMREF: _memref,
    llvm.MEMREF_AT: _memref_at,
    llvm.PAIR: _pair,
}
