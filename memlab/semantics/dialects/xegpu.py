"""The `xegpu` dialect. A descriptor refers to the buffer that it was made from, and using it uses that."""

from __future__ import annotations

from memlab.semantics.definition import PURE, READS, UPDATES, WRITES, Ops
from memlab.semantics.model import Contract

OPS: Ops = {
    "create_nd_tdesc create_tdesc create_mem_desc update_nd_offset update_offset": Contract(handles=0),
    "load load_nd load_matrix prefetch prefetch_nd": READS,
    "store store_nd store_matrix": WRITES,
    "atomic_rmw": UPDATES,
    "dpas convert_layout fence alloc_nbarrier init_nbarrier nbarrier_arrive nbarrier_wait": PURE,
}
DIALECTS = {"xegpu": OPS}
