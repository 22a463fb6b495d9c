"""Forms that MLIR's verifier lets pass, though their types and operands disagree about the elements."""

from __future__ import annotations

from collections.abc import Callable

from memlab.ir import Op
from memlab.ir.types import dense_strides


def _changes_shape(op: Op) -> str:
    old, new = op.operands[0].type, op.results[0].type
    if not new.is_memref:
        return ""
    is_kept = (old.shaped.shape, old.shaped.layout) == (new.shaped.shape, new.shaped.layout)
    return "" if is_kept else "it changes the sizes or the layout of a buffer"


def _regroups(op: Op) -> str:
    old, new = (value.type.shaped.shape or () for value in (op.operands[0], op.results[0]))
    if not (old and new) and any(size != 1 for size in (*old, *new)):
        return "it equates one element with sizes that may not be 1"
    given = zip(new, op.integers("static_output_shape"))
    return "its output shape is not that of its type" if any(n not in (None, m) for n, m in given) else ""


def _has_odd_offsets(op: Op) -> str:
    offset = op.operands[-3].type.element
    if offset.is_unsigned and offset.integer_bits < 64:
        return "its offsets are unsigned, and the lowering reads them as signed"
    return "" if op.operands[0].type.shaped.shape else "its buffer has no axis for the offsets"


def _packs_rows(op: Op) -> str:
    return "its vector has several axes" if len(op.operands[-1].type.shaped.shape or ()) > 1 else ""


def _widens_elements(op: Op) -> str:
    vector, buffer = op.operands[:2] if op.name == "vector.transfer_write" else (*op.results, op.operands[0])
    inner = buffer.type.element.shaped.shape or () if buffer.type.element.is_vector else ()
    is_alike = vector.type.element is buffer.type.element.element
    is_kept = is_alike and (not inner or (vector.type.shaped.shape or ())[-len(inner) :] == inner)
    return "" if is_kept else "its vector is not made of the elements of its buffer"


def _states_strides(op: Op) -> str:
    """The lowering allocates a dense buffer, and casts it."""
    shaped = op.results[0].type.shaped
    if not (shaped.layout and shaped.strided):
        return ""
    axes = zip(dense_strides(shaped.shape or ()), shaped.strided[0])
    is_guess = any(dense is None and stated is not None for dense, stated in axes)
    return "its type states a stride that depends on the sizes" if is_guess else ""


def _cannot_be_laid_out(op: Op) -> str:
    if (op.results[0].type.shaped.total_bytes or 0) >> 63:
        return "its size overflows"
    strides, offset = op.results[0].type.shaped.strided or ((), 0)
    is_before = (offset or 0) + sum(
        min(stride or 0, 0) * ((size or 2) - 1)
        for size, stride in zip(op.results[0].type.shaped.shape or (), strides)
    )
    return "its layout puts elements before the allocation" if is_before < 0 else ""


# Each gives the reason why an op is not followed, or "".
ODD_FORMS: dict[str, Callable[[Op], str]] = {
    **dict.fromkeys(("arith.index_cast", "arith.index_castui", "arith.bitcast"), _changes_shape),
    **dict.fromkeys(("tensor.expand_shape", "tensor.collapse_shape"), _regroups),
    **dict.fromkeys(("vector.gather", "vector.scatter"), _has_odd_offsets),
    **dict.fromkeys(("vector.expandload", "vector.compressstore"), _packs_rows),
    **dict.fromkeys(("vector.transfer_read", "vector.transfer_write"), _widens_elements),
    **dict.fromkeys(("memref.alloc", "memref.alloca", "gpu.alloc"), _cannot_be_laid_out),
    "bufferization.clone": _states_strides,
}
