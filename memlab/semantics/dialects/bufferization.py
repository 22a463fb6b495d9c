"""The `bufferization` dialect: clones, conditional frees and the border with tensors."""

from __future__ import annotations

from memlab.semantics.definition import PURE, WRITES, Definition, Ops, Unfollowed
from memlab.semantics.model import GLOBAL, Contract, Role

_FREES_A_TENSOR = Unfollowed(
    "may free a buffer that is not on the heap, or that a tensor in later use shares",
    "check the program after --one-shot-bufferize",
    may_free=True,
)

OPS: Ops = {
    "clone": Contract(reads=0, fresh=0, role=Role.CLONE),
    "dealloc": Contract(frees="segment 0", role=Role.CONDITIONAL_FREE),
    "to_tensor": Definition(Contract(reads=0, handles=0), needs_own_memory=True),
    "to_buffer to_memref": Contract(fresh=0, allocator=GLOBAL),
    "materialize_in_destination": Definition(WRITES, needs_own_memory=True),
    "alloc_tensor": Contract(fresh=0),  # a tensor of its own, even if it is a copy
    "dealloc_tensor": Definition(PURE, unfollowed=_FREES_A_TENSOR),
}
DIALECTS = {"bufferization": OPS}
