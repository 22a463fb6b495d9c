"""The contracts of MLIR's own dialects.

A dialect has a `dialect.*` entry only if its remaining ops cannot do more to a buffer than that entry says.
"""

from __future__ import annotations

from memlab.ir import Op
from memlab.semantics import hooks, linalg
from memlab.semantics.model import GLOBAL, GPU, STACK, Access, Contract, RegionFlow, Role

_BODY = RegionFlow("body")
_PURE = Contract()
_READS = Contract(reads="all")
_WRITES = Contract(writes="all")
_UPDATES = Contract(reads="all", writes="all")
_DMA = Contract(reads="all", writes="all", lingers="all")
_VIEW = Contract(views={0: 0})
_YIELD = Contract(role=Role.YIELD)
_RETURN = Contract(role=Role.RETURN)
_FUNCTION = Contract(role=Role.FUNCTION)
_MODULE = Contract(role=Role.MODULE)
_BRANCH = Contract(role=Role.BRANCH)
_CONSTANT = Contract(role=Role.CONSTANT)
_CHOICE = Contract(regions=RegionFlow("choice"))
_HAS_BODY = Contract(regions=_BODY)
# The function-boundary ABI: arguments are lent for the call, and results belong to the caller.
_CALL = Contract(reads="all", writes="all", fresh="all", role=Role.CALL)
# An asynchronous op uses its buffers until its token is awaited.
_ASYNC = Contract(reads="all", writes="all", handles="all")


def _each_result_views_its_operand(op: Op) -> dict[int, int]:
    return {i: i for i in range(len(op.results))}


def _buffer_to_buffer(op: Op) -> dict[int, int]:
    return {0: 0} if len(op.operands) == len(op.results) == 1 else {}


def _buffers_from_elsewhere(op: Op) -> list[int]:
    return [] if any(value.type.is_buffer for value in op.operands) else list(range(len(op.results)))


def _second_to_last(op: Op) -> list[int]:
    return [len(op.operands) - 2]


def _dialect(name: str, contracts: dict[str, Contract]) -> dict[str, Contract]:
    return {f"{name}.{op}": contract for ops, contract in contracts.items() for op in ops.split()}


BUILTIN: dict[str, Contract] = {
    **_dialect(
        "builtin",
        {
            "module": _MODULE,
            # A buffer cast from something else is memory that belongs to no one here, like a global.
            "unrealized_conversion_cast": Contract(
                views=_buffer_to_buffer, handles="all", fresh=_buffers_from_elsewhere, allocator=GLOBAL
            ),
        },
    ),
    **_dialect(
        "func", {"func": _FUNCTION, "call call_indirect": _CALL, "return": _RETURN, "constant": _PURE}
    ),
    **_dialect(
        "arith",
        {
            "*": _PURE,
            "constant": Contract(role=Role.CONSTANT, fresh=0, allocator=GLOBAL),
            "select": Contract(aliases={0: (1, 2)}, role=Role.SELECT, indicator=hooks.select_indicator),
            "bitcast index_cast index_castui": _VIEW,
        },
    ),
    **_dialect("math", {"*": _PURE}),
    **_dialect("complex", {"*": _PURE}),
    **_dialect("index", {"*": _PURE, "constant bool.constant": _CONSTANT}),
    **_dialect("ub", {"poison": Contract(fresh=0, allocator=GLOBAL), "unreachable": _PURE}),
    **_dialect(
        "cf",
        {
            "br switch": _BRANCH,
            "cond_br": Contract(role=Role.BRANCH, deallocate=hooks.deallocate_at_conditional_branch),
            "assert": Contract(role=Role.ASSERT),
        },
    ),
    **_dialect(
        "scf",
        {
            "if index_switch": _CHOICE,
            "for": Contract(regions=RegionFlow("loop", "3:", leading_arguments=1)),
            "while": Contract(regions=RegionFlow("while", "all")),
            "execute_region": Contract(regions=RegionFlow("once")),
            "parallel forall": _HAS_BODY,
            "reduce forall.in_parallel": Contract(regions=_BODY, role=Role.YIELD),
            "yield reduce.return": _YIELD,
            "condition": Contract(role=Role.YIELD, forwards="1:"),
        },
    ),
    **_dialect(
        "affine",
        {
            "apply min max delinearize_index linearize_index prefetch": _PURE,
            "for": Contract(regions=RegionFlow("loop", "segment 2", leading_arguments=1)),
            "if": _CHOICE,
            "parallel": _HAS_BODY,
            "yield": _YIELD,
            "load vector_load": Contract(reads=0, role=Role.LOAD, access=Access(0, map="map")),
            "store vector_store": Contract(writes=1, captures=0, role=Role.STORE, access=Access(1, 0, "map")),
            "dma_start": _DMA,
            "dma_wait": _UPDATES,
        },
    ),
    **_dialect(
        "memref",
        {
            "alloc": Contract(fresh=0),
            "alloca": Contract(fresh=0, allocator=STACK),
            "get_global": Contract(fresh=0, allocator=GLOBAL, role=Role.GLOBAL),
            "dealloc": Contract(frees=0),
            "realloc": Contract(reads=0, frees=0, fresh=0, role=Role.REALLOC),
            "alloca_scope": Contract(regions=RegionFlow("once", scopes_stack=True)),
            "alloca_scope.return atomic_yield": _YIELD,
            "global dim rank prefetch": _PURE,
            "subview cast reinterpret_cast expand_shape collapse_shape transpose memory_space_cast": _VIEW,
            "assume_alignment extract_strided_metadata": _VIEW,
            "reshape": Contract(views={0: 0}, reads=1),
            "view": Contract(views={0: 0}, shifts=True),
            "distinct_objects": Contract(views=_each_result_views_its_operand),
            "extract_aligned_pointer_as_index": Contract(handles=0, role=Role.ADDRESS),
            "load": Contract(reads=0, role=Role.LOAD, access=Access(0)),
            "store": Contract(writes=1, captures=0, role=Role.STORE, access=Access(1, 0)),
            "atomic_rmw": Contract(reads=1, writes=1, access=Access(1, 0)),
            "generic_atomic_rmw": Contract(reads=0, writes=0, regions=_BODY, access=Access(0)),
            "copy": Contract(reads=0, writes=1, in_place={1: 0}, role=Role.COPY),
            "dma_start": _DMA,
            "dma_wait": _UPDATES,
        },
    ),
    **_dialect(
        "bufferization",
        {
            "clone": Contract(reads=0, fresh=0, role=Role.CLONE),
            "dealloc": Contract(frees="segment 0", role=Role.CONDITIONAL_FREE),
            "to_tensor": Contract(reads=0, handles=0),
            "to_buffer to_memref": Contract(fresh=0, allocator=GLOBAL),
            "materialize_in_destination": _WRITES,
            "alloc_tensor": Contract(fresh=0),  # a tensor of its own, even if it is a copy
            "dealloc_tensor": _PURE,
        },
    ),
    **_dialect(
        "linalg",
        {
            "*": Contract(
                reads=linalg.read_operands,
                writes=linalg.outputs,
                in_place=linalg.in_place_pairs,
                regions=_BODY,
            ),
            "pack unpack softmax winograd_filter_transform winograd_input_transform": Contract(
                reads=0, writes=1
            ),
            "winograd_output_transform": Contract(reads=0, writes=1),
            "index": _PURE,
            "yield": _YIELD,
        },
    ),
    **_dialect(
        "vector",
        {
            "*": _UPDATES,
            "load maskedload expandload transfer_read": Contract(reads=0, access=Access(0)),
            "gather print": _READS,
            "store transfer_write": Contract(writes=1, access=Access(1, 0)),
            "maskedstore compressstore": Contract(writes=0, access=Access(0, -1)),
            "scatter": _WRITES,
            "type_cast": _VIEW,
            "mask": Contract(regions=RegionFlow("once")),
            "warp_execute_on_lane_0": _HAS_BODY,
            "yield": _YIELD,
        },
    ),
    **_dialect("tensor", {"*": _HAS_BODY, "yield": _YIELD}),
    **_dialect(
        "gpu",
        {
            "*": _ASYNC,
            "module": _MODULE,
            "func": _FUNCTION,
            "return": _RETURN,
            "terminator yield": _YIELD,
            "alloc": Contract(fresh=0, allocator=GPU, handles="all"),
            "dealloc": Contract(frees="all", allocator=GPU),
            "memcpy": Contract(reads=-1, writes=_second_to_last, handles="all", role=Role.COPY),
            "memset": Contract(writes="all", handles="all"),
            "launch": Contract(regions=RegionFlow("body", scopes_stack=True), handles="all"),
            "all_reduce warp_execute_on_lane_0": _HAS_BODY,
            "dynamic_shared_memory": Contract(fresh=0, allocator=GLOBAL),
            "host_register": Contract(lingers=0),
            "host_unregister": _PURE,
            "printf subgroup_mma_load_matrix": _READS,
            "subgroup_mma_store_matrix": _WRITES,
        },
    ),
}
BUILTIN_DIALECTS = frozenset(name.partition(".")[0] for name in BUILTIN)
