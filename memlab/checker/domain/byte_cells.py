"""The integers and pointers behind a raw pointer. A cell's key is its offset and its size in bytes.

As for `buffer_cells`, they are known only while every access goes through the one pointer. A pointer that
is itself in a cell keeps its own cells, which is how a descriptor of a descriptor is followed.
"""

from __future__ import annotations

from itertools import pairwise

from memlab.checker.domain import buffer_cells
from memlab.checker.domain.abstract_heap import OF_A_GLOBAL, POINTER, Pointer
from memlab.checker.domain.state import AbstractState, Descriptor
from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE
from memlab.ir import Op, Type, Value
from memlab.semantics import GLOBAL, Effects, Role
from memlab.semantics.dialects import llvm

_MOST_CELLS = 512
_ALIGNED_AWAY = ()  # the link from an allocated pointer to the cells of its aligned one
_MERGED_AWAY = (-1,)  # the link from a table to the one that has taken over its cells


def as_pointer(state: AbstractState, node: int, or_null: bool = True) -> int:
    """A number that is no known address points to memory that is not followed."""
    foreign = state.heap.unknown_pointer()

    def convert(value: object) -> int:
        if isinstance(value, Pointer):
            return state.heap.pointer(*value)
        if value == OF_A_GLOBAL.shift:
            return state.heap.pointer(*OF_A_GLOBAL)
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


def has_own_cells(state: AbstractState, pointer: Value) -> bool:
    return pointer.type.is_resource and _is_private(state.frame.descriptors.get(pointer))


def _is_private(table: Descriptor | None) -> bool:
    return table is not None and table.cells is not None and not (table.shared or table.element)


def merge(
    state: AbstractState, first: Descriptor | None, second: Descriptor | None, op: Op
) -> Descriptor | None:
    """The cells behind a pointer that comes with `first` on one path and with `second` on another.

    If no run allocates both, the first takes over the other's cells. Otherwise both are forgotten.
    """
    first, second = _latest(first), _latest(second)
    if first is second:
        return first
    for table in filter(None, (first, second)):
        for key in sorted(table.linked.keys() - {_ALIGNED_AWAY}):
            buffer_cells.forget(state, table.linked.pop(key, None), op)
    if not (first and second and _can_merge(state, first, second)):
        buffer_cells.forget(state, first, op)
        buffer_cells.forget(state, second, op)
        return None
    d, ours, theirs = state.d, first.cells or {}, second.cells or {}
    aligned = [table.linked.get(_ALIGNED_AWAY) for table in (first, second)]
    first.types |= second.types
    first.cells = {
        key: d.pick(second.allocated_if, _held(state, theirs, key, type_), _held(state, ours, key, type_))
        for key, type_ in first.types.items()
    }
    first.allocated_if = d.either(first.allocated_if, second.allocated_if)
    first.holds_pointers |= second.holds_pointers
    second.cells, second.types, second.linked = {}, {}, {_MERGED_AWAY: first}
    if any(aligned):
        first.linked[_ALIGNED_AWAY] = merge(state, aligned[0], aligned[1], op) or Descriptor()
    return first


def _latest(table: Descriptor | None) -> Descriptor | None:
    while table and _MERGED_AWAY in table.linked:
        table = table.linked[_MERGED_AWAY]
    return table


def _can_merge(state: AbstractState, first: Descriptor, second: Descriptor) -> bool:
    types = first.types | second.types
    keys = sorted(types)
    return (
        _is_private(first)
        and _is_private(second)
        and first.linked.keys() == second.linked.keys()
        and state.d.both(first.allocated_if, second.allocated_if) == FALSE
        and all(_are_alike(type_, types[key]) for key, type_ in first.types.items())
        and all(at + size <= following for (at, size), (following, _) in pairwise(keys))
    )


def _held(state: AbstractState, cells: dict[tuple[int, ...], int], key: tuple[int, ...], type_: Type) -> int:
    if key in cells:
        return cells[key]
    return state.heap.unknown_pointer() if type_.is_buffer else state.integers.unknown(type_.integer_bits)


def _is_plain_list(memref: Type) -> bool:
    return len(memref.shaped.shape or ()) == 1 and not memref.shaped.layout and memref.element.is_integer


def share_with_pointers(
    state: AbstractState, op: Op, memref: Value, allocated: Value, aligned: Value
) -> None:
    """Half-lowered code fills a list as a memref and reads it through a pointer, or the other way round."""
    table = state.frame.descriptors.get(memref)
    if table is None or table.cells is None or not _is_plain_list(memref.type):
        buffer_cells.forget(state, table, op)
        return
    table.element = memref.type.element
    state.frame.descriptors[aligned] = table
    state.frame.descriptors[allocated] = Descriptor(cells={}, linked={_ALIGNED_AWAY: table})


def share_with_memref(state: AbstractState, op: Op, aligned: Value, memref: Value, size: int) -> bool:
    """The converse of `share_with_pointers`, for a list of this size. False if the cells are forgotten."""
    table, element = state.frame.descriptors.get(aligned), memref.type.element
    if (
        table
        and table.cells is not None
        and _is_plain_list(memref.type)
        and not (table.linked or table.shared)
    ):
        width = element.bytes or 1
        if table.element is None and all(
            _are_alike(table.types[key], element) and key[0] % width == 0 for key in table.cells
        ):
            table.cells = {(key[0] // width,): node for key, node in table.cells.items()}
            table.element, table.types, table.sizes = element, {}, {0: size}
        known = (
            state.d.leaf(table.shape[0]) if table.shape and table.shape[0] is not None else table.sizes.get(0)
        )
        if table.element and _are_alike(table.element, element) and known == size:
            state.frame.descriptors[memref] = table
            return True
    buffer_cells.forget(state, table, op)
    return False


def _are_alike(a: Type, b: Type) -> bool:
    """Whether a value that is stored as one may be loaded as the other. An address is 64 bits."""
    return a.bytes == b.bytes and (a.integer_bits or 64) == (b.integer_bits or 64)


def _cell(state: AbstractState, op: Op, value: Value) -> tuple[Descriptor, tuple[int, ...]] | None:
    """The table and key of a load or store. If it is not of exactly one cell, the table is forgotten."""
    address = llvm.address_of(op)
    table = state.frame.descriptors.get(address.base)
    if table and table.cells is None and table in state.shared_tables.values():
        table.cells, table.types, table.holds_pointers = {}, {}, True  # what it held before is exposed
    if table is None or table.cells is None:
        return None
    offset = offset_of(state, address)
    has_moved = _ALIGNED_AWAY in table.linked or _MERGED_AWAY in table.linked
    is_tracked = (value.type.is_buffer or value.type.is_integer) and not has_moved
    if offset is not None and is_tracked and len(table.cells) < _MOST_CELLS:
        key = _key(table, offset, value.type)
        if key is not None:
            return table, key
    buffer_cells.forget(state, table, op)
    return None


def _key(table: Descriptor, offset: int, type_: Type) -> tuple[int, ...] | None:
    size, cells = type_.bytes or 1, table.cells or {}
    if table.element:
        is_element = type_.is_integer and _are_alike(table.element, type_) and offset % size == 0
        return (offset // size,) if is_element else None
    key = (offset, size)
    if key not in cells and any(at < offset + size and offset < at + width for at, width in cells):
        return None
    return key if _are_alike(table.types.setdefault(key, type_), type_) else None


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
        table.cells[key] = state.unknown(result) or FALSE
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
    if table.cells is None:
        return False
    stored = state.frame.values[value]
    old = (
        stored if here == TRUE else table.cells[key] if key in table.cells else state.unknown(value) or FALSE
    )
    table.holds_pointers |= d.marks[stored] & POINTER > 0
    table.cells[key] = d.pick(here, stored, old)
    return True


def leave_unset(state: AbstractState, op: Op, pointer: Value) -> None:
    """Nothing is known any more of what the cells hold."""
    table = state.frame.descriptors.get(pointer)
    if table is None or table.cells is None or not _is_private(table):
        return buffer_cells.forget(state, table, op)
    here = state.d.restrict(state.path, table.allocated_if)
    while table.linked:
        buffer_cells.forget(state, table.linked.popitem()[1], op)
    for key, old in list((table.cells or {}).items()):
        table.cells[key] = state.d.pick(here, _held(state, {}, key, table.types[key]), old)
    return None
