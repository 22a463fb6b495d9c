"""Values that are no buffers but refer to one: tensors, raw pointers and async tokens."""

from __future__ import annotations

from memlab.ir import INDEX, Op, Type, Value
from memlab.semantics import GLOBAL, Effects, Role
from memlab.semantics.selectors import positions

_POINTER_SIZED = (INDEX, Type("i64"))
_NARROW_POINTER = Type("i32")


def is_pointer(type_: Type) -> bool:
    return type_ in _POINTER_SIZED or type_ is _NARROW_POINTER or type_.is_raw


def may_be_handle(type_: Type) -> bool:
    """Whether the type is one that refers to memory even where no integer is taken for an address."""
    return type_.is_tensor or type_.is_of_a_dialect


def stores_pointer(op: Op, effects: Effects) -> bool:
    """Whether the op may put its first operand, an address, in memory."""
    # An op that no contract covers, such as llvm.store, may put one pointer where the other points.
    is_opaque_write = not effects.declared and not op.results and effects.role is not Role.CALL
    if not (effects.contract.access or (is_opaque_write and op.attr("callee") is None)):
        return False
    return len(op.operands) > 1 and is_pointer(op.operands[0].type)


def derived_results(op: Op, effects: Effects, handle: Value) -> list[Value]:
    """Return the results that refer to the handle's buffer. A number that is read through it does not."""
    if handle.type.is_tensor:
        outputs = positions(effects.contract.writes, op, op.operands)
        if outputs and all(op.operands[i] is not handle for i in outputs):
            return []
    is_new = effects.declared and effects.allocator != GLOBAL
    fresh = positions(effects.contract.fresh, op, op.results) if is_new else ()

    def refers(type_: Type) -> bool:
        is_address = type_ in _POINTER_SIZED or (type_ is _NARROW_POINTER and effects.declared)
        return type_.is_buffer or may_be_handle(type_) or (is_address and is_pointer(handle.type))

    return [result for i, result in enumerate(op.results) if i not in fresh and refers(result.type)]
