"""The `llvm` dialect. Its ops have contracts only in the form that `semantics.pointers` gives them.

Passes see them as written. For those, a few facts tell the ops that only pass a pointer on from the rest.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from memlab.ir import Op, Type, Value, attributes
from memlab.ir.llvm_types import layout
from memlab.semantics.definition import Definition, Ops, by_cases, by_condition


def _named(names: str) -> frozenset[str]:
    return frozenset(f"llvm.{name}" for name in names.split())


CALLS = _named("call invoke")
STARTUP = _named("mlir.global_ctors mlir.global_dtors")
CONSTANT_DATA = _named("mlir.global comdat")  # their regions have no effects

_ON_POINTERS = _named(
    "inttoptr ptrtoint getelementptr addrspacecast bitcast insertvalue extractvalue icmp select load store "
    "intr.memcpy intr.memmove intr.memset mlir.undef mlir.poison mlir.zero mlir.constant mlir.addressof call"
)

# What `malloc` promises on a 64-bit target.
MALLOC_ALIGNMENT = 16
ALLOCATED_POINTER_OF_GLOBALS = 0xDEADBEEF
HINTS = ("assume", "prefetch", "dbg.value", "dbg.declare")  # intrinsics that change nothing
LIFETIME_MARKERS = LIFETIME_START, LIFETIME_END = "llvm.intr.lifetime.start", "llvm.intr.lifetime.end"

# The ops that stand for one of the lowerings' idioms.
ALIGN = "llvm.align"  # (pointer, bump, alignment): the bumped pointer, rounded down
FIELDS = "llvm.descriptor_fields"  # (memref): allocated, aligned and, if it is ranked, the other fields
SPILL = "llvm.spill_descriptor"  # (unranked memref): its rank, and a stack descriptor without the pointers
MEMREF = "llvm.memref"  # (aligned, offset, sizes..., strides...)
MEMREF_AT = "llvm.memref_at"  # (aligned, rank, descriptor): the other fields come out of memory
PAIR = "llvm.pointer_pair"  # (allocated, aligned): expects the start and a part of one allocation

# Attributes that only the followed form has.
UNFOLLOWED = "memlab.unfollowed"  # why the op is a gap
IS_ALIGNED_POINTER = "memlab.aligned"  # on the one `ALIGN` that gives an allocation its aligned pointer
BARE_RESULTS = "memlab.bare_results"  # on a function: the pointers among them that are in no descriptor

DIALECTS: dict[str, Ops] = {
    "llvm": {
        "cond_br": Definition(choice=by_condition),
        "switch": Definition(choice=by_cases("case_values")),
        "unreachable": Definition(is_unreachable=True),
    }
}


class Address(NamedTuple):
    """`base` moved by `bytes`, and by each of the `indices` times its scale in bytes."""

    base: Value
    bytes: int = 0
    indices: tuple[tuple[Value, int], ...] = ()

    @property
    def operands(self) -> list[Value]:
        return [self.base, *(index for index, _ in self.indices)]

    @property
    def properties(self) -> str:
        return f"bytes = {self.bytes}, scales = {attributes.array(scale for _, scale in self.indices)}"


def address_of(op: Op) -> Address:
    """Where a `load`, `store` or `getelementptr` of the followed form points. Its operands come last."""
    scales = op.integers("scales")
    base, *indices = op.operands[-1 - len(scales) :]
    return Address(base, int(op.attr("bytes") or 0), tuple(zip(indices, scales)))


def mark(op: Op, name: str, text: str = "") -> None:
    op.attributes = attributes.dictionary({**attributes.entries(op.attributes), name: text})


def library_call(function: str) -> str:
    """The name that the followed form gives to the calls of a function with a built-in meaning."""
    return f"llvm.call @{function}"


def is_padded(allocation: Op) -> bool:
    """Whether the lowering of an op that allocates a memref puts the aligned pointer past the allocated."""
    if allocation.name not in ("memref.alloc", "memref.realloc"):
        return False
    given = allocation.attr("alignment")
    alignment = attributes.integer(given) if given else allocation.results[0].type.element.bytes
    return (alignment or 0) > MALLOC_ALIGNMENT


def constant_of(value: Value) -> int | None:
    """The followed form writes each integer constant as an `arith.constant`."""
    if value.op and value.op.name == "arith.constant" and value.type.is_integer:
        return attributes.integer(value.op.attr("value") or "")
    return None


def static_bytes(buffer: Value) -> int | None:
    """The size of a memref, or of the allocation that a pointer comes from, if it is a constant."""
    op = buffer.op
    if buffer.type.is_memref or op is None:
        return buffer.type.shaped.total_bytes if buffer.type.is_memref else None
    if op.name == "llvm.alloca":
        count, each = constant_of(op.operands[0]), layout(Type(op.attr("elem_type") or ""))
        return None if count is None or each is None else count * each.bytes
    if not (op.name.startswith(library_call("")) and op.name.endswith("alloc")):
        return None
    factors = [constant_of(value) for value in op.operands[0 if op.name == library_call("calloc") else -1 :]]
    return None if None in factors else math.prod(factor or 0 for factor in factors)


def passes_pointers_on(op: Op) -> bool:
    """Whether the op only uses, stores or passes on the pointers that it takes, which handles can follow."""
    return op.name in _ON_POINTERS


def is_null(value: Value) -> bool:
    return value.op is not None and value.op.name == "llvm.mlir.zero"
