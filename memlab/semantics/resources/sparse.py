"""Sparse tensors own storage, which only `bufferization.dealloc_tensor` or the runtime library frees.

In the followed form they are buffers. An op on them has a contract that says what the sparsifier makes of it.
One with a dense namesake is renamed, as in `sparse linalg.matvec`, so that no engine takes it for that.
"""

from __future__ import annotations

import re

from memlab.ir import INDEX, Op
from memlab.ir.nodes import SEGMENTS
from memlab.semantics.definition import Unfollowed
from memlab.semantics.dialects import llvm
from memlab.semantics.model import GLOBAL, Contract
from memlab.semantics.selectors import positions

DIALECT = "sparse_tensor"
FOREACH = "sparse_tensor.foreach"
PREFIX = "sparse "
ALLOCATOR = "sparse"

LATER = "check the program after --sparsification-and-bufferization"
# What only the lowering decides. An op of the followed form is marked with one of these keys.
OPEN = {
    "unknown": Unfollowed(
        "works on a sparse tensor in a way that only its lowering decides", LATER, hides_buffers=True
    ),
    "shared": Unfollowed(
        "writes a sparse tensor that is needed again, so the sparsifier may allocate another",
        LATER,
        hides_buffers=True,
    ),
    "assembled": Unfollowed("copies its buffers with the runtime library, and shares them without it", LATER),
    "temporary": Unfollowed(
        "makes a temporary sparse tensor, for which the sparsifier may allocate nothing", LATER
    ),
}

_READS = Contract(reads="all")
_UPDATES = Contract(reads="all", writes=0)
_NEW = Contract(reads="all", fresh="all", allocator=ALLOCATOR)
_FREES = Contract(frees=0, allocator=ALLOCATOR)
_RENAMES = Contract(views={0: 0})
_SHOWS_STORAGE = Contract(reads=0, views={0: 0}, shifts=True)

_BY_NAMES = {
    "bufferization.alloc_tensor tensor.empty tensor.reshape tensor.expand_shape tensor.collapse_shape": _NEW,
    "sparse_tensor.new sparse_tensor.convert sparse_tensor.concatenate sparse_tensor.assemble": _NEW,
    "bufferization.dealloc_tensor": _FREES,
    "tensor.cast sparse_tensor.reinterpret_map": _RENAMES,
    "sparse_tensor.load sparse_tensor.reorder_coo": Contract(overwrites={0: 0}),
    "tensor.insert": Contract(overwrites={0: 1}),
    "sparse_tensor.values sparse_tensor.positions": _SHOWS_STORAGE,
    "sparse_tensor.coordinates sparse_tensor.coordinates_buffer": _SHOWS_STORAGE,
    "sparse_tensor.number_of_entries sparse_tensor.print sparse_tensor.out sparse_tensor.foreach": _READS,
    "tensor.dim sparse_tensor.lvl": _READS,
    "sparse_tensor.disassemble": _READS._replace(writes="1:"),
    "tensor.rank": Contract(),
}
_OPS = {name: contract for names, contract in _BY_NAMES.items() for name in names.split()}

# They take no coordinates and no room for results, so nothing can be out of bounds.
WHOLE = tuple(
    f"{DIALECT}.{name}"
    for name in ["new", "convert", "concatenate", "load", "number_of_entries", "print", "out", "foreach"]
)

# The functions of libmlir_c_runner_utils, less the suffixes that name their types.
_RUNTIME = {
    "newSparseTensor": _NEW,
    "delSparseTensor": _FREES,
    "sparseValues|sparsePositions|sparseCoordinates(Buffer)?|getSparseTensorReaderDimSizes": _SHOWS_STORAGE,
    "sparseLvlSize|sparseDimSize|getSparseTensorReaderNSE": _READS,
    "lexInsert|endLexInsert|outSparseTensorWriter(MetaData|Next)": _UPDATES,
    "expInsert|getSparseTensorReaderReadToBuffers": Contract(reads="all", writes="all"),
    "createCheckedSparseTensorReader": _NEW._replace(allocator="sparse reader"),
    "delSparseTensorReader": _FREES._replace(allocator="sparse reader"),
    "createSparseTensorWriter": _NEW._replace(allocator="sparse writer"),
    "delSparseTensorWriter": _FREES._replace(allocator="sparse writer"),
    "getTensorFilename": Contract(fresh=0, allocator=GLOBAL),
}
_FUNCTION = re.compile(rf"({'|'.join(_RUNTIME)})\d*((?:BF|[FIC])\d+)?")
# Actions of newSparseTensor. The second alone returns its last argument.
EMPTY, SORT_IN_PLACE = 0, 3


def is_runtime_function(name: str | None) -> bool:
    return _FUNCTION.fullmatch(name or "") is not None


def runtime_call(function: str) -> str:
    """The name that the followed form gives to the calls of one of the runtime's functions."""
    return f"{PREFIX}call @{function}"


def called_function(op: Op) -> str | None:
    """The function of the runtime that an op of the followed form calls, less its suffixes."""
    called = op.name.startswith(PREFIX) and _FUNCTION.fullmatch(op.name.removeprefix(runtime_call("")))
    return called[1] if called else None


def action_of(call: Op) -> int | None:
    return llvm.constant_of(call.operands[-2]) if len(call.operands) > 1 else None


def is_followed(op: Op) -> bool:
    """Whether the op is one of the followed form's on sparse tensors."""
    if not op.name.startswith("sparse"):
        return False
    types = (value.type for value in (*op.operands, *op.results))
    return op.name.startswith(PREFIX) or (
        op.dialect == DIALECT and any(t.is_sparse and t.is_buffer for t in types)
    )


def contract_of(op: Op) -> Contract | None:
    if not is_followed(op):
        return None
    function = called_function(op)
    return _of_call(op, function) if function else as_lowered(op.name.removeprefix(PREFIX), op) or _NEW


def shows_storage(op: Op) -> bool:
    contract = contract_of(op)
    return contract is not None and contract.shifts


def inserts(op: Op) -> bool:
    if op.name == FOREACH:
        return bool(op.results) and op.results[0].type.is_buffer
    return op.name == f"{PREFIX}tensor.insert" or called_function(op) in ("lexInsert", "expInsert")


def _of_call(call: Op, function: str) -> Contract:
    contract = next(contract for names, contract in _RUNTIME.items() if re.fullmatch(names, function))
    if contract is _SHOWS_STORAGE:  # a lowered descriptor has two pointers
        return contract._replace(views=dict.fromkeys(range(len(call.results)), 0))
    if function == "newSparseTensor" and action_of(call) == SORT_IN_PLACE:
        return Contract(reads="all", overwrites={0: -1})
    return contract


def as_lowered(name: str, op: Op) -> Contract | None:
    """What the op of this name does to the sparse tensors among its values, if that is known."""
    if name.startswith("linalg.") and op.attr(SEGMENTS):
        outputs = positions("segment 1", op, op.operands)
        return Contract(reads="all", writes="segment 1", overwrites=dict(enumerate(outputs)))
    source, result = (values[0].type.written if values else INDEX for values in (op.operands, op.results))
    if name == "sparse_tensor.convert" and source.is_sparse and result.is_sparse:
        is_cast = (source.element, source.shaped.space) == (result.element, result.shaped.space)
        return _RENAMES if is_cast else _NEW
    if name == FOREACH and result.is_sparse:
        return Contract(reads=0, overwrites={0: 1})
    if name in ("tensor.dim", "sparse_tensor.lvl") and source.shaped.element_count is not None:
        return Contract()
    return _OPS.get(name)
