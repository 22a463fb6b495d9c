"""Names each buffer that a pass of the opt tool made after the tensor that it holds."""

from __future__ import annotations

from collections.abc import Mapping

from memlab.ir import Op, Value


def name_buffers(causes: Mapping[Op, Op], survivors: Mapping[int, Op]) -> None:
    """`causes` has the old op that each new one comes from; `survivors` has the ops that kept their id."""
    named: set[Value] = set()
    for op, cause in causes.items():
        if len(op.results) != 1 or not op.results[0].type.is_memref:
            continue
        buffer = op.results[0]
        is_view = any(operand.type.is_buffer for operand in op.operands)
        candidates = cause.results if is_view else _held_by(buffer, cause, survivors.get(cause.id))
        fitting = [tensor for tensor in candidates if _fits(tensor, buffer)]
        tensor = min(fitting, key=named.__contains__, default=None)
        if tensor is None:
            continue
        if tensor.op is not cause or tensor in named:
            suffix = "_copy"
        else:  # a result that lives on keeps its own name
            suffix = "_buffer" if cause.id in survivors and survivors[cause.id].results else ""
        if not (is_view and suffix):
            named.add(tensor)
            buffer.name = f"?{tensor.name.removeprefix('?')}{suffix}"


def _held_by(buffer: Value, cause: Op, survivor: Op | None) -> list[Value]:
    """The tensors that a new allocation may hold, the likeliest first."""
    if survivor and buffer in survivor.operands and len(survivor.operands) == len(cause.operands):
        from_end = survivor.operands.index(buffer) - len(cause.operands)
        is_destination = -from_end <= len(cause.results) and cause.attr("callee") is None
        return [(cause.results if is_destination else cause.operands)[from_end]]
    return [*cause.results, *cause.operands]


def _fits(tensor: Value, buffer: Value) -> bool:
    if not tensor.type.is_tensor:
        return False
    held, room = tensor.type.shaped, buffer.type.shaped
    return held.shape == room.shape and held.element == room.element
