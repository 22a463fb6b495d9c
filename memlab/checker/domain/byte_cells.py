"""The integers and pointers behind a raw pointer. A cell's key is its offset and its size in bytes.

As for `buffer_cells`, they are known only while every access goes through the one pointer. A pointer that
is itself in a cell keeps its own cells, which is how a descriptor of a descriptor is followed.
"""

from __future__ import annotations

from memlab.checker.domain import buffer_cells
from memlab.checker.domain.abstract_heap import POINTER, Pointer
from memlab.checker.domain.state import AbstractState, Descriptor
from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE
from memlab.ir import Op, Value
from memlab.semantics import GLOBAL, Effects, Role
from memlab.semantics.dialects import llvm

_MOST_CELLS = 512
_ALIGNED_AWAY = ()  # the link from an allocated pointer to the cells of its aligned one


def as_pointer(state: AbstractState, node: int, or_null: bool = True) -> int:
    """A number that is no known address points to memory that is not followed."""
    foreign = state.heap.unknown_pointer()

    def convert(value: object) -> int:
        if isinstance(value, Pointer):
            return state.heap.pointer(*value)
        return FALSE if or_null and value == 0 else foreign

    return node if type(state.d.value.get(node)) is Pointer else state.d.map(None, convert, node)


def offset_of(state: AbstractState, address: llvm.Address) -> int | None:
    total = address.bytes
    for index, scale in address.indices:
        if not isinstance(number := state.d.value.get(state.frame.values[index]), int):
            return None
        total += number * scale
    return total


def track(state: AbstractState, pointer: Value, effects: Effects) -> None:
    """Start to follow the contents of a new allocation."""
    if effects.allocator != GLOBAL and effects.role is not Role.CALL:
        table = state.descriptor(pointer)
        table.cells, table.allocated_if = {}, state.path
        table.holds_pointers = pointer in state.facts.pointer_tables


def hand_over(state: AbstractState, op: Op, allocated: Value, aligned: Value) -> None:
    """The aligned pointer takes over from the allocated one, through which any access then forgets."""
    table = state.frame.descriptors.get(allocated)
    if table is None or table.cells != {} or table.linked or table.shared:
        buffer_cells.forget(state, table, op)
        return
    table.linked[_ALIGNED_AWAY] = state.frame.descriptors[aligned] = Descriptor(
        cells={}, allocated_if=table.allocated_if, holds_pointers=aligned in state.facts.pointer_tables
    )


def _cell(state: AbstractState, op: Op, value: Value) -> tuple[Descriptor, tuple[int, int]] | None:
    """The table and key of a load or store. If it is not of exactly one cell, the table is forgotten."""
    address = llvm.address_of(op)
    table = state.frame.descriptors.get(address.base)
    if table and table.cells is None and table in state.shared_tables.values():
        table.cells, table.types, table.holds_pointers = {}, {}, True  # what it held before is exposed
    if table is None or table.cells is None:
        return None
    offset, size = offset_of(state, address), value.type.bytes or 0
    is_tracked = (value.type.is_buffer or value.type.is_integer) and _ALIGNED_AWAY not in table.linked
    if offset is not None and is_tracked and len(table.cells) < _MOST_CELLS:
        key = (offset, size)
        if key in table.cells or not any(at < offset + size and offset < at + n for at, n in table.cells):
            return table, key
    buffer_cells.forget(state, table, op)
    return None


def _enter(state: AbstractState, op: Op, table: Descriptor) -> None:
    """Check the access, and forget what it may change under another name."""
    state.heap.use(state.frame.values[llvm.address_of(op).base], state.path, op)
    if table.shared:
        buffer_cells.forget_shared(state, op, table)


def load(state: AbstractState, op: Op) -> bool:
    """Return False if the cell is not tracked, as `store` does."""
    result = op.results[0]
    if (found := _cell(state, op, result)) is None:
        return False
    table, key = found
    assert table.cells is not None
    _enter(state, op, table)
    if key not in table.cells:
        table.cells[key], table.types[key] = state.unknown(result) or FALSE, result.type
    if table.types[key].integer_bits not in (0, 64) and table.types[key] is not result.type:
        state.define(result, state.unknown(result))
        return True
    state.define(result, as_pointer(state, table.cells[key]) if result.type.is_buffer else table.cells[key])
    if key in table.linked and result.type.is_buffer:
        state.frame.descriptors[result] = table.linked[key]
    elif key in table.linked:
        buffer_cells.forget(state, table.linked.pop(key), op)
    return True


def store(state: AbstractState, op: Op) -> bool:
    d, value = state.d, op.operands[0]
    if value in state.frame.handles or (found := _cell(state, op, value)) is None:
        return False
    table, key = found
    _enter(state, op, table)
    here, inner = d.restrict(state.path, table.allocated_if), state.frame.descriptors.get(value)
    buffer_cells.forget(state, table.linked.pop(key, None), op)
    if inner and here == TRUE and not (table.shared or inner.shared or inner is table):
        table.linked[key] = inner
    else:
        buffer_cells.forget(state, inner, op)
    if table.cells is None or table.types.setdefault(key, value.type) is not value.type:
        buffer_cells.forget(state, table, op)
        return False
    stored = state.frame.values[value]
    old = (
        stored if here == TRUE else table.cells[key] if key in table.cells else state.unknown(value) or FALSE
    )
    table.holds_pointers |= d.marks[stored] & POINTER > 0
    table.cells[key] = d.pick(here, stored, old)
    return True
