"""The data that a DMA moves. It moves at the start; `ordering` keeps the uses pending until the wait."""

from __future__ import annotations

from collections.abc import Iterator

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.ops.access import check_whole, copy_contents
from memlab.interpreter.ops.indexing import map_of
from memlab.interpreter.records.values import Buffer, Env, Step, Stop
from memlab.ir import Op, Value
from memlab.semantics.geometry import row_major


def _place(op: Op, role: str, operands: Iterator[Value], env: Env) -> tuple[Value, int]:
    """Reads a buffer and its indices off the operands, and gives the position of that element."""
    value = next(operands)
    buffer = env[value]
    if op.dialect == "affine":
        mapping = map_of(op, f"{role}_map")
        indices = mapping.apply([env[next(operands)] for _ in range(mapping.dimensions + mapping.symbols)])
    else:
        indices = [env[next(operands)] for _ in buffer.sizes]
    return value, buffer.offset + sum(index * stride for index, stride in zip(indices, buffer.strides))


def start(machine: Machine, op: Op) -> Step:
    def step(env: Env) -> None:
        machine.touch_operands(op, env)
        operands = iter(op.operands)
        ends = [_place(op, role, operands, env) for role in ("src", "dst")]
        counted = [] if op.dialect == "affine" else [next(operands)]
        _place(op, "tag", operands, env)
        count, *strided = (env[value] for value in (*counted, *operands))
        stride, chunk = strided or (count, count)
        (source, _), (target, _) = ends
        spaces = [value.type.shaped.space.partition(" :")[0] or "0" for value in (source, target)]
        if source.type.element is not target.type.element or any(
            tuple(env[value].strides) != row_major(env[value].sizes) for value in (source, target)
        ):
            raise Stop(f"{op.name} is run only between contiguous buffers of one element type", op)
        if count <= 0:
            return
        if strided and (
            chunk <= 0 or count % chunk or spaces[0] == spaces[1] or not "".join(spaces).isdigit()
        ):
            raise Stop(f"a strided {op.name} is run only in whole chunks between numbered memory spaces", op)
        # The stride is that of the slower memory, which has the lower number.
        slower = int(int(spaces[1]) < int(spaces[0])) if strided else 0
        views = []
        for side, (value, first) in enumerate(ends):
            buffer, strides = env[value], (stride if side == slower else chunk, 1)
            view = Buffer(
                buffer.allocation, buffer.shift, first, (count // chunk, chunk), strides, buffer.name
            )
            check_whole(machine, op, value, view)
            views.append(view)
        copy_contents(machine, op, target, *views)

    return step


def wait(machine: Machine, op: Op) -> Step:
    return lambda env: machine.touch_operands(op, env)


BUILDERS = {
    "memref.dma_start": start,
    "affine.dma_start": start,
    "memref.dma_wait": wait,
    "affine.dma_wait": wait,
}
