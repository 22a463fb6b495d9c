"""The `builtin` and `func` dialects: modules, functions and calls."""

from __future__ import annotations

from memlab.ir import Op
from memlab.semantics.definition import FUNCTION, MODULE, PURE, RETURN, Definition, Ops, Unfollowed
from memlab.semantics.geometry import View
from memlab.semantics.model import GLOBAL, Contract, Role

# The function-boundary ABI: arguments are lent for the call, and results belong to the caller.
CALL = Contract(reads="all", writes="all", fresh="all", role=Role.CALL)


def _buffer_to_buffer(op: Op) -> dict[int, int]:
    return {0: 0} if len(op.operands) == len(op.results) == 1 else {}


def _buffers_from_elsewhere(op: Op) -> list[int]:
    return [] if any(value.type.is_buffer for value in op.operands) else list(range(len(op.results)))


def _assembles_a_buffer(op: Op) -> bool:
    from_parts = any(not (value.type.is_buffer or value.type.is_tensor) for value in op.operands)
    return from_parts and any(value.type.is_buffer for value in op.results)


_BUFFER_FROM_PARTS = Unfollowed(
    "makes a buffer from a descriptor or pointer, whose allocation is not followed",
    "check the program at a stage before its memrefs are lowered",
    _assembles_a_buffer,
    hides_buffers=True,
)

DIALECTS: dict[str, Ops] = {
    "builtin": {
        "module": MODULE,
        # A buffer cast from something else is memory that belongs to no one here, like a global.
        "unrealized_conversion_cast": Definition(
            Contract(views=_buffer_to_buffer, handles="all", fresh=_buffers_from_elsewhere, allocator=GLOBAL),
            view=View(),
            unfollowed=_BUFFER_FROM_PARTS,
        ),
    },
    "func": {"func": FUNCTION, "call call_indirect": CALL, "return": RETURN, "constant": PURE},
}
