"""Rewrites the places where a memref and its descriptor meet: casts in half-lowered IR, and spilled ones."""

from __future__ import annotations

from memlab.ir import INDEX, Op, Type, Value, attributes
from memlab.ir.llvm_types import I64, POINTER, WORD, descriptor_rank, fields, is_unranked_descriptor
from memlab.ir.types import Shaped
from memlab.semantics.dialects import llvm
from memlab.semantics.dialects.llvm import constant_of
from memlab.semantics.pointers.addresses import address
from memlab.semantics.pointers.rewriting import Rewrite, Rule, followed_type, made_by


def load_word(rewrite: Rewrite, pointer: Value, number: int, type_: Type) -> Value:
    start = address(pointer)
    if (known := rewrite.words.get((pointer, number * WORD))) and known.type is followed_type(type_):
        return known
    word = rewrite.load(start._replace(bytes=start.bytes + number * WORD), type_)
    word.name = f"{pointer.name}[{number}]"
    return word


def memref_at(rewrite: Rewrite, rank: Value, descriptor: Value, element: Type) -> Value:
    """The unranked memref whose descriptor lies in memory."""
    aligned = load_word(rewrite, descriptor, 1, POINTER)
    type_, words = Shaped("memref", None, element).type, range(2, 3 + 2 * (constant_of(rank) or 0))
    if constant_of(rank) is not None and all(
        (descriptor, WORD * number) in rewrite.words for number in words
    ):
        numbers = [load_word(rewrite, descriptor, number, I64) for number in words]
        memref = rewrite.value(llvm.MEMREF, [aligned, *numbers], type_)
    else:
        memref = rewrite.value(llvm.MEMREF_AT, [aligned, rank, descriptor], type_)
    memref.name = descriptor.name
    return memref


def unranked_memref_at(rewrite: Rewrite, pointer: Value, element: Type) -> Value:
    """The memref whose rank, and the pointer to whose descriptor, lie in memory."""
    rank, descriptor = load_word(rewrite, pointer, 0, I64), load_word(rewrite, pointer, 1, POINTER)
    memref = memref_at(rewrite, rank, descriptor, element)
    memref.name = pointer.name
    return memref


def spilled_memref(rewrite: Rewrite, pointer: Value, element: Type) -> Value | None:
    """The memref for which a pointer stands, if it is to a descriptor that was put on the stack."""
    alloca = made_by(pointer, "llvm.alloca")
    type_ = Type(alloca.attr("elem_type") or "") if alloca else POINTER
    if (rank := descriptor_rank(type_)) is not None:
        return memref_at(rewrite, rewrite.integer(rank), pointer, element)
    return unranked_memref_at(rewrite, pointer, element) if is_unranked_descriptor(type_) else None


def _describes(descriptor: Type, memref: Type) -> bool:
    """A memref holds other memrefs as objects in a run, where a pointer would expect their bytes."""
    if not memref.is_memref or not memref.element.element.bits or memref.element.is_memref:
        return False
    shape = memref.shaped.shape
    return is_unranked_descriptor(descriptor) if shape is None else descriptor_rank(descriptor) == len(shape)


def _to_memref(rewrite: Rewrite, op: Op) -> None:
    parts, result = rewrite.fields_of(op.operands[0]), op.results[0]
    if result.type.shaped.shape is None:
        allocated, aligned = (load_word(rewrite, parts[1], number, POINTER) for number in (0, 1))
        op.become(llvm.MEMREF_AT)
        op.operands = [aligned, *parts]
    else:
        allocated, aligned = parts[:2]
        op.become(llvm.MEMREF)
        op.operands = parts[1:]
    rewrite.emit(llvm.PAIR, [allocated, aligned])
    rewrite.keep(op)


def _to_descriptor(rewrite: Rewrite, op: Op) -> None:
    (memref,) = rewrite.operands(op.operands)
    if memref.type.shaped.shape is not None:
        op.become(llvm.FIELDS)
        return rewrite.keep(op)
    parts = rewrite.emit(llvm.SPILL, [memref], I64, POINTER).results
    for number, pointer in enumerate(rewrite.emit(llvm.FIELDS, [memref], POINTER, POINTER).results):
        rewrite.store(pointer, llvm.Address(parts[1], number * WORD))
    return rewrite.name_fields(op.results[0], parts)


def _convert_vector(rewrite: Rewrite, op: Op, rows: Type) -> None:
    """A vector of several dimensions is lowered to an array of its rows."""
    source, result = op.operands[0], op.results[0]
    inner = fields(rows) or ()
    places = [f"static_position = {attributes.array(field.position)}" for field in inner]
    if source.type.is_vector:
        whole = rewrite.fields_of(source)
        parts = [rewrite.value("vector.extract", whole, f.type, at) for f, at in zip(inner, places)]
        return rewrite.name_fields(result, parts)
    vector = rewrite.value("arith.constant", [], result.type, f"value = dense<0> : {result.type}")
    for row, at in zip(rewrite.fields_of(source), places):
        vector = rewrite.value("vector.insert", [row, vector], result.type, at)
    return rewrite.replace(op, [vector])


def _cast(rewrite: Rewrite, op: Op) -> None:
    if len(op.operands) != 1 or len(op.results) != 1:
        return _other_cast(rewrite, op)
    source, before, after = op.operands[0], op.operands[0].type, op.results[0].type
    if (original := rewrite.cast_from.get(source)) and original[0] is after:
        return rewrite.replace(op, original[1])
    rewrite.cast_from[op.results[0]] = before, rewrite.fields_of(source)
    if _describes(before, after):
        return _to_memref(rewrite, op)
    if _describes(after, before):
        return _to_descriptor(rewrite, op)
    if (before.is_vector and fields(after)) or (after.is_vector and fields(before)):
        return _convert_vector(rewrite, op, after if before.is_vector else before)
    if {before, after} == {INDEX, I64} and (number := constant_of(rewrite.fields_of(source)[0])) is not None:
        return rewrite.replace(op, [rewrite.integer(number, after)])
    if {before, after} == {INDEX, I64} or (
        before.is_vector and {before.element, after.element} == {INDEX, I64}
    ):
        op.become("arith.index_cast")
    return _other_cast(rewrite, op)


def _other_cast(rewrite: Rewrite, op: Op) -> None:
    if any(value.type.is_raw for value in (*op.operands, *op.results)):
        return rewrite.give_up(op, "converts a pointer or struct in a way that is not followed")
    return rewrite.keep(op)


RULES: dict[str, Rule] = {"builtin.unrealized_conversion_cast": _cast}
