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
    UPDATES,
    WRITES,
    YIELD,
    Definition,
    Ops,
    Unfollowed,
)
from memlab.semantics.dialects.memref import allocated_sizes
from memlab.semantics.model import GLOBAL, GPU, Contract, RegionFlow, Role


def _second_to_last(op: Op) -> list[int]:
    return [len(op.operands) - 2]


# With a token, an op runs after its dependencies and blocks nothing. Without, it blocks for them.
_ORDERED = Contract(after="all", signals="all")
_ASYNCHRONOUS = _ORDERED._replace(reads="all", writes="all")
_SPARSE_HANDLE = Unfollowed(
    "makes, changes or ends a handle of the sparse library, whose lifetime is not followed",
    "check the program at a stage before it calls the sparse library",
)

OPS: Ops = {
    "*": UPDATES,
    "wait spmv spmm sddmm spmv_buffer_size spmm_buffer_size sddmm_buffer_size": _ASYNCHRONOUS,
    "spmat_get_size spgemm_copy spgemm_work_estimation_or_compute": _ASYNCHRONOUS,
    "launch_func": _ASYNCHRONOUS._replace(stream="segment 12"),
    "create_dn_tensor create_coo create_coo_aos create_csr create_csc create_bsr create_2to4_spmat "
    "spgemm_create_descr spgemm_destroy_descr destroy_dn_tensor destroy_sp_mat": Definition(
        _ASYNCHRONOUS, unfollowed=_SPARSE_HANDLE
    ),
    "set_csr_pointers": Definition(_ASYNCHRONOUS._replace(captures="all"), unfollowed=_SPARSE_HANDLE),
    "subgroup_mma_compute subgroup_mma_constant_matrix subgroup_mma_elementwise": PURE,
    "subgroup_mma_extract_thread_local subgroup_mma_insert_thread_local": PURE,
    "module": MODULE,
    "func": FUNCTION,
    "return": RETURN,
    "terminator yield": YIELD,
    "alloc": Definition(_ORDERED._replace(fresh=0, allocator=GPU), sizes=allocated_sizes),
    "dealloc": _ORDERED._replace(frees="all", allocator=GPU),
    "memcpy": _ORDERED._replace(reads=-1, writes=_second_to_last, role=Role.COPY),
    "memset": _ORDERED._replace(writes="all"),
    "launch": Definition(
        _ORDERED._replace(regions=RegionFlow("body", scopes_stack=True)), owns_region_buffers=True
    ),
    "all_reduce warp_execute_on_lane_0": HAS_BODY,
    "dynamic_shared_memory": Contract(fresh=0, allocator=GLOBAL),
    "host_register": Contract(lingers=0),
    "host_unregister": PURE,
    "printf subgroup_mma_load_matrix": READS,
    "subgroup_mma_store_matrix": WRITES,
}
DIALECTS = {"gpu": OPS}
