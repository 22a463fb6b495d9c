"""The `memref` dialect: allocations and accesses."""

from __future__ import annotations

from memlab.ir import Op
from memlab.semantics.definition import BODY, DMA, DMA_WAIT, PURE, YIELD, Definition, Ops, Size
from memlab.semantics.dialects import memref_views
from memlab.semantics.geometry import mixed
from memlab.semantics.model import GLOBAL, STACK, Access, Contract, RegionFlow, Role


def allocated_sizes(op: Op) -> list[Size]:
    """The dynamic sizes are the last group of operands but for the symbols of the layout."""
    return mixed(op.results[0].type.shaped.shape or (), op.segments()[-2])


def _reallocated_sizes(op: Op) -> list[Size]:
    return mixed(op.results[0].type.shaped.shape or (), op.operands[1:])


OPS: Ops = {
    "alloc": Definition(Contract(fresh=0), sizes=allocated_sizes),
    "alloca": Definition(Contract(fresh=0, allocator=STACK), sizes=allocated_sizes),
    "get_global": Contract(fresh=0, allocator=GLOBAL, role=Role.GLOBAL),
    "dealloc": Contract(frees=0),
    "realloc": Definition(Contract(reads=0, frees=0, fresh=0, role=Role.REALLOC), sizes=_reallocated_sizes),
    "alloca_scope": Contract(regions=RegionFlow("once", scopes_stack=True)),
    "alloca_scope.return atomic_yield": YIELD,
    "global rank prefetch": PURE,
    "dim": Definition(PURE, is_dim=True),
    **memref_views.OPS,
    "extract_aligned_pointer_as_index": Contract(handles=0, role=Role.ADDRESS),
    "load": Contract(reads=0, role=Role.LOAD, access=Access(0)),
    "store": Contract(writes=1, captures=0, role=Role.STORE, access=Access(1, 0)),
    "atomic_rmw": Contract(reads=1, writes=1, access=Access(1, 0)),
    "generic_atomic_rmw": Contract(reads=0, writes=0, regions=BODY, access=Access(0)),
    "copy": Contract(reads=0, writes=1, in_place={1: 0}, role=Role.COPY),
    "dma_start": DMA,
    "dma_wait": DMA_WAIT,
}
DIALECTS = {"memref": OPS}
