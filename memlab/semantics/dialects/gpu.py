"""The `gpu` dialect."""

from __future__ import annotations

from memlab.ir import Op
from memlab.semantics.definition import (
    FUNCTION,
    HAS_BODY,
    MODULE,
    PURE,
    READS,
    RETURN,
    WRITES,
    YIELD,
    Definition,
    Ops,
)
from memlab.semantics.dialects.memref import allocated_sizes
from memlab.semantics.model import GLOBAL, GPU, Contract, RegionFlow, Role


def _second_to_last(op: Op) -> list[int]:
    return [len(op.operands) - 2]


OPS: Ops = {
    # An asynchronous op uses its buffers until its token is awaited.
    "*": Contract(reads="all", writes="all", handles="all"),
    "module": MODULE,
    "func": FUNCTION,
    "return": RETURN,
    "terminator yield": YIELD,
    "alloc": Definition(Contract(fresh=0, allocator=GPU, handles="all"), sizes=allocated_sizes),
    "dealloc": Contract(frees="all", allocator=GPU),
    "memcpy": Contract(reads=-1, writes=_second_to_last, handles="all", role=Role.COPY),
    "memset": Contract(writes="all", handles="all"),
    "launch": Contract(regions=RegionFlow("body", scopes_stack=True), handles="all"),
    "all_reduce warp_execute_on_lane_0": HAS_BODY,
    "dynamic_shared_memory": Contract(fresh=0, allocator=GLOBAL),
    "host_register": Contract(lingers=0),
    "host_unregister": PURE,
    "printf subgroup_mma_load_matrix": READS,
    "subgroup_mma_store_matrix": WRITES,
}
DIALECTS = {"gpu": OPS}
