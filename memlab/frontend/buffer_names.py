"""Names each buffer that a pass of the opt tool made after the tensor or memref that it stands for."""

from __future__ import annotations

from collections.abc import Mapping

from memlab.ir import Op, Value

_ORIGINS = ("llvm.call", "llvm.alloca", "llvm.mlir.addressof")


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


def name_tensors(causes: Mapping[Op, Op], survivors: Mapping[int, Op]) -> None:
    """The last op that computes a replaced op's tensor gives it the old name."""
    heirs = {
        cause: op
        for op, cause in causes.items()
        if cause.id not in survivors and len(op.results) == len(cause.results) == 1
        if op.results[0].type.is_tensor and op.results[0].type is cause.results[0].type
    }
    for cause, op in heirs.items():
        op.results[0].name = f"?{cause.results[0].name.removeprefix('?')}"


def name_pointers(causes: Mapping[Op, Op], survivors: Mapping[int, Op]) -> None:
    """A lowered memref gives its name and id to the pointer that is allocated, or else to its descriptor."""
    heirs: dict[Op, Op] = {}
    for op, cause in causes.items():
        is_heir = op.dialect == "llvm" and len(op.results) == 1 and op.results[0].type.is_raw
        if (
            is_heir
            and cause.id not in survivors
            and (cause not in heirs or heirs[cause].name not in _ORIGINS)
        ):
            heirs[cause] = op
    for cause, op in heirs.items():
        if old := next((value for value in cause.results if value.type.is_memref or value.type.is_raw), None):
            op.results[0].id, op.results[0].name = old.id, old.name.partition("#")[0]
            if op.name in _ORIGINS:
                op.generated = cause.generated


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
