"""The contents of small buffers of flags, integers, addresses and other buffers.

A buffer's cells are known only while every access goes through its own name. Once it gets another, the
cells are forgotten, and the allocations that they referred to are exposed.
"""

from __future__ import annotations

from functools import reduce
from itertools import product

from memlab.checker.domain import global_cells
from memlab.checker.domain.abstract_heap import FOREIGN, OTHER, POINTER
from memlab.checker.domain.state import AbstractState, Descriptor
from memlab.checker.structure.module_facts import holds_buffers
from memlab.checker.structure.statuses import ABSENT
from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE
from memlab.checker.symbolic.terms import Input
from memlab.ir import Op, Value
from memlab.semantics import Access, Effects, Role

_MOST_CELLS_AT_ONCE = 16
# The key of the one cell of a long table that is followed.
CHOSEN = (-1,)
_Places = list[tuple[tuple[int, ...], int]]


def track(state: AbstractState, buffer: Value) -> None:
    """Start to follow the contents of a new buffer."""
    element = buffer.type.element
    if element.is_buffer or element.integer_bits:
        table = state.descriptor(buffer)
        table.cells, table.allocated_if, table.holds_pointers = {}, state.path, element.is_buffer
        if state.facts.follows_data and state.facts.private_memory.holds_rows(buffer):
            table.chosen = tuple(state.integers.unknown(64) for _ in buffer.type.shaped.shape or ())
            table.cells[CHOSEN] = state.heap.unknown_pointer()


def track_shared(state: AbstractState, buffer: Value, key: Op | Value) -> None:
    """Follow what is stored in a global or an entry argument that holds buffers."""
    if holds_buffers(buffer.type) or buffer in state.facts.pointer_tables:
        table = state.shared_tables.get(key)
        if table is None or table.cells is None:
            table = state.shared_tables[key] = Descriptor(cells={}, holds_pointers=True, shared=True)
        state.frame.descriptors[buffer] = table


def forget(state: AbstractState, table: Descriptor | None, op: Op) -> None:
    """Stop tracking a buffer's contents, and expose the allocations that they refer to."""
    if table and table.cells is not None:
        if table.holds_pointers:
            for pointer in table.cells.values():
                state.heap.expose(pointer, table.allocated_if, op)
        table.cells, table.holds_pointers = None, False
        while table.linked:
            forget(state, table.linked.popitem()[1], op)


def forget_shared(state: AbstractState, op: Op, written: Descriptor | None = None) -> None:
    """Forget the contents of globals and entry arguments, except those that cannot alias `written`.

    This is due when untracked code may run, or when `written` is accessed.
    """
    state.inputs_read.clear()
    globals_ = [table for key, table in state.shared_tables.items() if isinstance(key, Op)]
    for table in state.shared_tables.values():
        if table is not written and not (table in globals_ and written in globals_):
            forget(state, table, op)


def yield_to_memory(state: AbstractState, op: Op) -> None:
    """Expose the buffers that the body of a linalg op yields, since they are stored in its outputs."""
    flow = op.parent and state.effects(op.parent).contract.regions
    for value in op.operands if flow and flow.kind == "body" else ():
        if value.type.is_buffer:
            state.heap.expose(state.frame.values[value], state.path, op)


def touch(state: AbstractState, op: Op, effects: Effects) -> None:
    """Forget the contents that an op other than a plain load or store may change or give an alias."""
    adds_alias = any((effects.views, effects.aliases, effects.captures, effects.handles, not effects.known))
    stored = [op.operands[position].type.element for position in effects.writes]
    for position, value in enumerate(op.operands):
        if not value.type.is_buffer:
            continue
        if value.type in stored:
            state.heap.expose(state.frame.values[value], state.path, op)
        table = state.frame.descriptors.get(value)
        reads, writes = position in effects.reads, position in effects.writes
        if table and (adds_alias or writes or ((table.holds_pointers or table.linked) and reads)):
            forget(state, table, op)
        if state.inputs_read or state.shared_tables:
            _touch_foreign(state, op, value, reads or writes, may_write=writes or not effects.known)


def _touch_foreign(state: AbstractState, op: Op, buffer: Value, accesses: bool, may_write: bool) -> None:
    """Entry arguments and globals may alias, so an access to one affects what is known of all."""
    # An argument that a manual free may take is followed like a local allocation.
    if state.d.marks[state.frame.values[buffer]] & FOREIGN or state.facts.frees_manually:
        if accesses and (holds_buffers(buffer.type) or buffer.type.is_resource):
            forget_shared(state, op)
        elif may_write:
            state.inputs_read.clear()


def access(state: AbstractState, op: Op, effects: Effects) -> bool:
    """Run a load or store of one element of a tracked buffer. Return False for any other access."""
    form = effects.contract.access
    if form is None:
        return False
    if state.facts.follows_data and (cell := state.facts.private_memory.global_cells.get(op)):
        return global_cells.access(state, op, form, cell)
    buffer = op.operands[form.buffer]
    table = state.frame.descriptors.get(buffer)
    value = op.results[0] if form.value is None else op.operands[form.value]
    if table is None or value.type is not buffer.type.element:
        return False
    if table.cells is None:
        return effects.role is Role.LOAD and _read_input(state, op, form, table)
    if table.chosen:
        _access_long_table(state, op, table, _indices(state, op, form), value)
        return True
    return _access_cells(state, op, table, _places(state, buffer, _indices(state, op, form)), value)


def _access_long_table(
    state: AbstractState, op: Op, table: Descriptor, indices: tuple[int, ...], value: Value
) -> None:
    """Follow one cell, whose indices are unknowns. An allocation is followed where they name its cell."""
    assert table.cells is not None
    d, heap, is_chosen = state.d, state.heap, _are_equal(state, indices, table.chosen)
    if value.op is op:
        state.define(value, d.pick(is_chosen, table.cells[CHOSEN], heap.unknown_pointer(OTHER)))
        return
    stored = state.frame.values[value]
    forget(state, state.frame.descriptors.get(value), op)
    table.cells[CHOSEN] = d.pick(d.both(state.path, is_chosen), stored, table.cells[CHOSEN])
    for pool, at in heap.shares(stored).items():
        heap.set_status(pool, d.both(at, d.both(state.path, d.negate(is_chosen))), d.leaf(ABSENT))


def _access_cells(
    state: AbstractState, op: Op, table: Descriptor, places: _Places | None, value: Value
) -> bool:
    assert table.cells is not None
    is_load = value.op is op
    if places is None or (not is_load and value in state.frame.handles):
        return False
    if table.shared:
        forget_shared(state, op, table)
    if is_load or state.path != table.allocated_if or len(places) > 1:  # the old contents matter
        missing = [key for key, _ in places if key not in table.cells]
        table.cells.update({key: state.unknown(value) or FALSE for key in missing})
    if is_load:
        state.define(value, state.select([(where, table.cells[key]) for key, where in places]))
    return is_load or _store(state, op, table, places, value)


def _store(state: AbstractState, op: Op, table: Descriptor, places: _Places, value: Value) -> bool:
    d, stored = state.d, state.frame.values[value]
    forget(state, state.frame.descriptors.get(value), op)
    if table.cells is None:
        return False
    table.holds_pointers |= d.marks[stored] & POINTER > 0
    here = d.restrict(state.path, table.allocated_if)
    for key, where in places:
        table.cells[key] = d.pick(d.both(here, where), stored, table.cells.get(key, stored))
    return True


def _read_input(state: AbstractState, op: Op, form: Access, table: Descriptor) -> bool:
    """Load an integer from a parameter as an input, which is the same until the next write."""
    if not table.parameter or not op.results[0].type.integer_bits:
        return False
    key = (table.parameter, _indices(state, op, form))
    node = state.inputs_read.get(key)
    if node is None:
        node = state.unknown(op.results[0], Input(key[0], None, key[1])) or FALSE
        if state.d.marks[state.frame.values[op.operands[form.buffer]]] == FOREIGN:
            state.inputs_read[key] = node
    state.define(op.results[0], node)
    return True


def _indices(state: AbstractState, op: Op, form: Access) -> tuple[int, ...]:
    nodes = [state.frame.values[value] for value in op.operands[form.buffer + 1 :] if value.type.integer_bits]
    text = form.map and op.attr(form.map)
    return tuple(state.integers.affine(text, nodes) if text else nodes)


def _places(state: AbstractState, buffer: Value, indices: tuple[int, ...]) -> _Places | None:
    """The cells that the indices may mean, each with its condition."""
    d, shaped = state.d, buffer.type.shaped
    if shaped.layout:
        return None  # two indices may mean one element
    numbers = tuple([d.value.get(index) for index in indices])
    if all(isinstance(number, int) for number in numbers):
        return [(tuple([number or 0 for number in numbers]), TRUE)]
    if not (shaped.element.is_buffer or state.facts.follows_data):
        return None
    return [(key, _are_equal(state, indices, tuple(map(d.leaf, key)))) for key in all_keys(buffer)] or None


def all_keys(buffer: Value) -> list[tuple[int, ...]]:
    """The indices of each element, or nothing unless they are few."""
    shaped = buffer.type.shaped
    is_small = 0 < (shaped.element_count or 0) <= _MOST_CELLS_AT_ONCE
    return list(product(*(range(size or 0) for size in shaped.shape or ()))) if is_small else []


def _are_equal(state: AbstractState, indices: tuple[int, ...], others: tuple[int, ...]) -> int:
    tests = [state.integers.apply("eq", 64, a, b) for a, b in zip(indices, others)]
    return reduce(state.d.both, tests, TRUE)
