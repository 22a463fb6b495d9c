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
        tensor = next((t for t in candidates if t not in named and _fits(t, buffer)), None)
        if tensor is None:
            continue
        name = tensor.name.removeprefix("?")
        if tensor.op is not cause:
            buffer.name = f"?{name}_copy"
        elif cause.id not in survivors or not survivors[cause.id].results:
            named.add(tensor)
            buffer.name = f"?{name}"
        elif not is_view:  # the result lives on under its own name
            named.add(tensor)
            buffer.name = f"?{name}_buffer"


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
