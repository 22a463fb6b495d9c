"""Makes the followed form of a module with LLVM ops, on which the engines work.

Structs are split into their fields, pointers are buffers without a shape, arithmetic is `arith`, and each
idiom of the lowerings is one op. Ops, blocks and values keep their ids, names and lines.
"""

from __future__ import annotations

from collections import Counter

from memlab.ir import Module, Op, Region, Type, Value
from memlab.ir.graphs import reverse_postorder
from memlab.ir.llvm_types import descriptor_rank, fields, is_unranked_descriptor
from memlab.ir.memory import collector_paused
from memlab.ir.symbols import has_body
from memlab.ir.syntax import quote
from memlab.semantics.dialects import llvm
from memlab.semantics.dialects.llvm import constant_of, mark
from memlab.semantics.pointers import addresses, descriptors, functions, lifetime_markers, numbers, rewriting
from memlab.semantics.pointers.contracts import PointerContracts
from memlab.semantics.pointers.function_pointers import as_function_values
from memlab.semantics.pointers.rewriting import Rewrite, made_by
from memlab.semantics.table import Contracts

_RULES = {
    **rewriting.RULES,
    **numbers.RULES,
    **addresses.RULES,
    **descriptors.RULES,
    **functions.RULES,
    **lifetime_markers.RULES,
}
_DROPPED_IF_UNUSED = frozenset(
    (
        *("arith.constant", "arith.addi", "arith.subi", "arith.muli", "arith.remui", "arith.index_cast"),
        *(
            "llvm.mlir.poison",
            "llvm.mlir.zero",
            "llvm.getelementptr",
            "llvm.ptrtoint",
            "llvm.select",
            "arith.select",
        ),
        *(llvm.MEMREF, llvm.FIELDS, "llvm.mlir.addressof"),
    )
)


def follow_pointers(copy: Module, contracts: Contracts) -> tuple[Contracts, dict[int, Value]]:
    """Rewrite a copy. Gives its contracts, and by the id of each value that is gone its buffer."""
    table = PointerContracts(contracts.declared, contracts.places)
    with collector_paused():
        rewrite = Rewrite(table)
        for op in copy.walk():
            if op.name == "llvm.func" and functions.wraps_an_external(rewrite, op):
                op.regions[0].blocks = []
        function_values = as_function_values(copy.walk(), rewrite.symbols)
        _rewrite_region(rewrite, copy.root.regions[0])
        for value, function in function_values.items():
            value.type = Type(function.attr("function_type") or "")
        ops = lifetime_markers.end_until_started(_without_unused(copy.walk()))
        _mark_pointers_from_externals(rewrite, ops)
        _mark_uses_of_saved_stacks(ops)
    kept = set(ops)
    buffers = (
        (value.id, part)
        for value, parts in rewrite.parts.items()
        for part in reversed(parts)
        if part.type.is_buffer and (part.op is None or part.op in kept)
    )
    return table, dict(buffers)


def _rewrite_region(rewrite: Rewrite, region: Region) -> None:
    order, declared = reverse_postorder(region), rewrite.contracts.declared
    if len(order) < len(region.blocks):
        reached = set(order)
        region.blocks = [block for block in region.blocks if block in reached]
    for block in order:
        rewrite.split_arguments(block)
    for block in order:
        ops: list[Op] = []
        rewrite.words.clear()
        for op in block.ops:
            rewrite.ops, rewrite.cause, op.effects_cache = ops, op, None
            rule = functions.keep_declared if op.name in declared else _RULES.get(op.name, Rewrite.keep)
            rule(rewrite, op)
            for inner in op.regions:
                _rewrite_region(rewrite, inner)
                rewrite.words.clear()
        block.set_ops(ops)


def _without_unused(ops: list[Op]) -> list[Op]:
    """Erase what only served an idiom or a struct, and return the ops that are left."""
    spills: dict[Value, list[Op]] = {}
    on_the_stack: set[Value] = set()
    for op in ops:
        if op.name == "llvm.alloca":
            on_the_stack.add(op.results[0])
        elif op.name == "llvm.intr.stackrestore":
            on_the_stack.clear()
        elif _fills_a_descriptor(op) and op.operands[1] in on_the_stack:
            spills.setdefault(op.operands[1], []).append(op)
    uses = Counter(value for op in ops for value in op.operands)
    pending, gone = [value for op in ops for value in op.results], set[Op]()
    while pending:
        value = pending.pop()
        unused = spills.pop(value) if value in spills and uses[value] == len(spills[value]) else []
        if value.op and value.op not in gone and _is_unused(value.op, uses):
            unused.append(value.op)
        gone.update(unused)
        for operand in (operand for op in unused for operand in op.operands):
            uses[operand] -= 1
            pending.append(operand)
    for block in {op.block for op in gone}:
        block.ops = [op for op in block.ops if op not in gone]
    return [op for op in ops if op not in gone]


def _is_unused(op: Op, uses: Counter[Value]) -> bool:
    return op.name in _DROPPED_IF_UNUSED and not any(uses[result] for result in op.results)


def _fills_a_descriptor(op: Op) -> bool:
    slot = (
        made_by(op.operands[1], "llvm.alloca") if op.name == "llvm.store" and len(op.operands) == 2 else None
    )
    if slot is None or slot.block is not op.block or constant_of(slot.operands[0]) != 1:
        return False
    type_ = Type(slot.attr("elem_type") or "")
    is_descriptor = descriptor_rank(type_) is not None or is_unranked_descriptor(type_)
    place = llvm.address_of(op).bytes, op.operands[0].type.bytes
    return is_descriptor and any((field.offset, field.type.bytes) == place for field in fields(type_) or ())


def _mark_pointers_from_externals(rewrite: Rewrite, ops: list[Op]) -> None:
    """An external function may return a pointer through memory, and then nothing says to what."""
    read = {op.operands[0] for op in ops if op.name == "llvm.load" and op.results[0].type.is_buffer}
    for op in ops if read else ():
        slots = [
            value for value in op.operands if value in read and value.op and value.op.name != "llvm.load"
        ]
        if slots and (callee := rewrite.symbols.callee(op)) and not has_body(callee):
            reason = f"@{callee.symbol} may store a pointer in {slots[0]!r}, and nothing says to what"
            mark(op, llvm.UNFOLLOWED, quote(reason))


def _mark_uses_of_saved_stacks(ops: list[Op]) -> None:
    """A saved stack is followed as a depth, which says nothing of its address."""
    for op in ops:
        if op.name != "llvm.intr.stackrestore" and any(
            made_by(v, "llvm.intr.stacksave") for v in op.operands
        ):
            mark(
                op,
                llvm.UNFOLLOWED,
                quote("takes the result of an llvm.intr.stacksave, which is not followed"),
            )
