"""Rewrites the ops that compute an address or access one, so that each names its base pointer."""

from __future__ import annotations

from collections.abc import Sequence

from memlab.ir import I1, Op, Type, Value, attributes
from memlab.ir.llvm_types import I64, fields, layout
from memlab.semantics.dialects import llvm
from memlab.semantics.dialects.llvm import Address, constant_of, mark
from memlab.semantics.model import HEAP
from memlab.semantics.pointers.rewriting import Rewrite, Rule, made_by
from memlab.semantics.predicates import Predicate

_DYNAMIC_INDEX = -(2**31)
_ATOMIC_KINDS = {
    1: "addi",
    2: "subi",
    3: "andi",
    5: "ori",
    6: "xori",
    7: "maxsi",
    8: "minsi",
    9: "maxui",
    10: "minui",
    11: "addf",
    12: "subf",
    13: "maxnumf",
    14: "minnumf",
    19: "maximumf",
    20: "minimumf",
}
_NO_LAYOUT = "works on a type whose layout is not followed"


def address(pointer: Value) -> Address:
    """A pointer as its base and the way from there."""
    step = made_by(pointer, "llvm.getelementptr")
    return llvm.address_of(step) if step and step.attr("scales") else Address(pointer)


def _walk(start: Address, type_: Type, indices: Sequence[int | Value]) -> Address | None:
    """Follow the indices of a `getelementptr` into a type."""
    base, constant, scaled = start
    for number, index in enumerate(indices):
        outer = layout(type_)
        if outer and number and outer.members and isinstance(index, int):
            constant, type_ = constant + outer.members[index][0], outer.members[index][1]
            continue
        if outer and number:
            type_ = outer.element or type_.element
        if (each := layout(type_)) is None:
            return None
        if isinstance(index, int):
            constant += index * each.bytes
        else:
            scaled = (*scaled, (index, each.bytes))
    return Address(base, constant, scaled)


def _index(rewrite: Rewrite, value: Value) -> int | Value:
    """An index is signed, even one of a single bit, and only its lowest 64 bits count."""
    bits = value.type.integer_bits
    if (number := constant_of(value)) is None:
        return _resized(rewrite, value, I64, "arith.extsi") if bits == 1 or bits > 64 else value
    half = 1 << (min(bits, 64) - 1)
    return (number + half) % (2 * half) - half


def _element_pointer(rewrite: Rewrite, op: Op) -> None:
    base, *given = rewrite.operands(op.operands)
    dynamic = iter([_index(rewrite, value) for value in given])
    indices = [next(dynamic) if i == _DYNAMIC_INDEX else i for i in op.integers("rawConstantIndices")]
    found = _walk(address(base), Type(op.attr("elem_type") or ""), indices)
    if found is None or op.results[0].type.is_vector:
        if found and not base.type.is_vector and len(found.indices) == 1:
            rewrite.lanes[op.results[0]] = found
        return rewrite.give_up(op, _NO_LAYOUT)
    if found == Address(found.base):
        return rewrite.replace(op, [found.base])
    op.become(op.name, found.properties)
    op.operands = found.operands
    return rewrite.keep(op)


def _is_kept_as_bytes(type_: Type) -> bool:
    return layout(type_) is not None and (not type_.is_raw or type_.bytes is not None)


def _load(rewrite: Rewrite, op: Op) -> None:
    result, start = op.results[0], address(rewrite.fields_of(op.operands[0])[0])
    if (inner := fields(result.type)) is not None:
        parts = [rewrite.load(start._replace(bytes=start.bytes + f.offset), f.type) for f in inner]
        return rewrite.name_fields(result, parts)
    if not _is_kept_as_bytes(result.type):
        return rewrite.give_up(op, _NO_LAYOUT)
    op.become(op.name, start.properties)
    op.operands = start.operands
    return rewrite.keep(op)


def _store(rewrite: Rewrite, op: Op) -> None:
    stored, start = op.operands[0], address(rewrite.fields_of(op.operands[1])[0])
    inner = fields(stored.type)
    if inner is None and not _is_kept_as_bytes(stored.type):
        return rewrite.give_up(op, _NO_LAYOUT)
    offsets = [0] if inner is None else [field.offset for field in inner]
    for part, offset in zip(rewrite.fields_of(stored), offsets):
        rewrite.store(part, start._replace(bytes=start.bytes + offset))
    return None


def _gather_or_scatter(rewrite: Rewrite, op: Op) -> None:
    """In place of its vector of pointers it takes their base, and their indices as its last operands."""
    position = 0 if op.results else 1
    if (lanes := rewrite.lanes.get(op.operands[position])) is None:
        return rewrite.give_up(op, "takes a vector of pointers, which is not followed")
    op.become(op.name, lanes.properties)
    op.operands = [*op.operands[:position], *op.operands[position + 1 :], *lanes.operands]
    return rewrite.keep(op)


def _atomic(rewrite: Rewrite, op: Op) -> None:
    """No two threads run at once, so it is a load and a store."""
    pointer, *given = rewrite.operands(op.operands)
    start, type_, kind = address(pointer), given[0].type, attributes.integer(op.attr("bin_op") or "0")
    if (kind and kind not in _ATOMIC_KINDS) or (op.name == "llvm.cmpxchg" and not type_.is_integer):
        return rewrite.keep(op)
    old = rewrite.load(start, type_)
    if op.name == "llvm.cmpxchg":
        is_equal = rewrite.value("arith.cmpi", [old, given[0]], I1, Predicate.EQ.properties)
        rewrite.store(rewrite.value("arith.select", [is_equal, given[1], old], type_), start)
        return rewrite.name_fields(op.results[0], [old, is_equal])
    rewrite.store(
        rewrite.value(f"arith.{_ATOMIC_KINDS[kind]}", [old, *given], type_) if kind else given[0], start
    )
    return rewrite.replace(op, [old])


def _alloca(rewrite: Rewrite, op: Op) -> None:
    if layout(Type(op.attr("elem_type") or "")) is None:
        return rewrite.give_up(op, _NO_LAYOUT)
    return rewrite.keep(op)


def _resized(rewrite: Rewrite, value: Value, type_: Type, extension: str) -> Value:
    before, after = value.type.integer_bits, type_.integer_bits
    return (
        value
        if before == after
        else rewrite.value(extension if before < after else "arith.trunci", [value], type_)
    )


def _size(rewrite: Rewrite, offset: Address) -> Value:
    """An offset from the null pointer is how the lowerings write a size."""
    total = rewrite.integer(offset.bytes)
    for index, scale in offset.indices:
        wide = _resized(rewrite, index, I64, "arith.extsi")
        product = rewrite.value("arith.muli", [wide, rewrite.integer(scale)], I64)
        total = rewrite.value("arith.addi", [total, product], I64)
    return total


def _to_integer(rewrite: Rewrite, op: Op) -> None:
    (pointer,), type_ = rewrite.operands(op.operands), op.results[0].type
    if type_.is_vector:
        return rewrite.give_up(op, _NO_LAYOUT)
    if llvm.is_null((offset := address(pointer)).base):
        number = _size(rewrite, offset)
    elif type_ is I64:
        return rewrite.keep(op)
    else:
        number = rewrite.value(op.name, [pointer], I64)
    return rewrite.replace(op, [_resized(rewrite, number, type_, "arith.extui")])


def _rounded_down(number: Value) -> tuple[Value, Value, Value] | None:
    """The pointer, bump and alignment, if the number is `b - b % alignment` for `b = pointer + bump`."""
    difference = made_by(number, "arith.subi")
    remainder = difference and made_by(difference.operands[1], "arith.remui")
    if not difference or not remainder or remainder.operands[0] is not difference.operands[0]:
        return None
    bumped = made_by(difference.operands[0], "arith.addi")
    source = bumped and made_by(bumped.operands[0], "llvm.ptrtoint")
    return (source.operands[0], bumped.operands[1], remainder.operands[1]) if bumped and source else None


def _to_pointer(rewrite: Rewrite, op: Op) -> None:
    (number,) = rewrite.operands(op.operands)
    if number.type.is_vector:
        return rewrite.give_up(op, _NO_LAYOUT)
    op.operands = [_resized(rewrite, number, I64, "arith.extui")]
    if found := _rounded_down(number):
        pointer, bump, alignment = found[0], constant_of(found[1]), constant_of(found[2])
        source = pointer.op and rewrite.contracts.builtin.get(pointer.op.name)
        is_from_malloc = source and source.fresh == 0 and source.allocator == HEAP
        is_exact = bump is not None and alignment is not None and 0 <= bump < alignment
        if is_from_malloc and is_exact and alignment and llvm.MALLOC_ALIGNMENT % alignment == 0:
            return rewrite.replace(op, [pointer])
        op.become(llvm.ALIGN)
        op.operands = list(found)
        if is_from_malloc and is_exact and pointer not in rewrite.aligned:
            rewrite.aligned.add(pointer)
            mark(op, llvm.IS_ALIGNED_POINTER)
    return rewrite.keep(op)


def _stack_save(rewrite: Rewrite, op: Op) -> None:
    op.results[0].type = I64  # the depth of the stack
    rewrite.keep(op)


def _stack_restore(rewrite: Rewrite, op: Op) -> None:
    if not made_by(rewrite.fields_of(op.operands[0])[0], "llvm.intr.stacksave"):
        return rewrite.give_up(op, "takes a value that comes from no llvm.intr.stacksave")
    return rewrite.keep(op)


RULES: dict[str, Rule] = {
    "llvm.getelementptr": _element_pointer,
    "llvm.load": _load,
    "llvm.store": _store,
    **dict.fromkeys(("llvm.atomicrmw", "llvm.cmpxchg"), _atomic),
    **dict.fromkeys(("llvm.intr.masked.gather", "llvm.intr.masked.scatter"), _gather_or_scatter),
    "llvm.alloca": _alloca,
    "llvm.ptrtoint": _to_integer,
    "llvm.inttoptr": _to_pointer,
    "llvm.intr.stacksave": _stack_save,
    "llvm.intr.stackrestore": _stack_restore,
}
