"""The contents of small buffers of flags, integers, addresses and other buffers.

A buffer's cells are known only while every access goes through its own name. Once it gets another, the
cells are forgotten, and the allocations that they referred to are exposed.
"""

from __future__ import annotations

from itertools import product

from memlab.checker.domain.abstract_heap import FOREIGN, POINTER
from memlab.checker.domain.state import AbstractState, Descriptor
from memlab.checker.structure.module_facts import holds_buffers
from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE
from memlab.checker.symbolic.terms import Input
from memlab.ir import Op, Value
from memlab.semantics import Access, Effects, Role

_MOST_CELLS_AT_ONCE = 16


def track(state: AbstractState, buffer: Value) -> None:
    """Start to follow the contents of a new buffer."""
    element = buffer.type.element
    if element.is_buffer or element.integer_bits:
        table = state.descriptor(buffer)
        table.cells, table.born, table.holds_pointers = {}, state.path, element.is_buffer


def track_shared(state: AbstractState, buffer: Value, key: Op | Value) -> None:
    """Follow what is stored in a global or an entry argument that holds buffers."""
    if holds_buffers(buffer.type):
        table = state.shared_tables.get(key)
        if table is None or table.cells is None:
            table = state.shared_tables[key] = Descriptor()
            table.cells, table.holds_pointers, table.shared = {}, True, True
        state.frame.descriptors[buffer] = table


def forget(state: AbstractState, table: Descriptor | None, op: Op) -> None:
    if table and table.cells is not None:
        if table.holds_pointers:
            for pointer in table.cells.values():
                state.heap.expose(pointer, table.born, op)
        table.cells, table.holds_pointers = None, False


def forget_shared(state: AbstractState, op: Op, written: Descriptor | None = None) -> None:
    """Code that is not followed may run here, or `written` changes, which another name may reach."""
    state.inputs_read.clear()
    globals_ = [table for key, table in state.shared_tables.items() if isinstance(key, Op)]
    for table in state.shared_tables.values():
        if table is not written and not (table in globals_ and written in globals_):
            forget(state, table, op)


def yield_to_memory(state: AbstractState, op: Op) -> None:
    """What the body of a linalg op yields goes to no result, but into its outputs."""
    flow = op.parent and state.effects(op.parent).contract.regions
    for value in op.operands if flow and flow.kind == "body" else ():
        if value.type.is_buffer:
            state.heap.expose(state.frame.values[value], state.path, op)


def touch(state: AbstractState, op: Op, effects: Effects) -> None:
    """Account for an op that is no plain load or store."""
    descriptors = state.frame.descriptors
    renames = effects.views or effects.aliases or effects.captures or effects.handles or not effects.known
    stored = [op.operands[position].type.element for position in effects.writes]
    for position, value in enumerate(op.operands):
        if not value.type.is_buffer:
            continue
        if value.type in stored:
            state.heap.expose(state.frame.values[value], state.path, op)
        table, writes = descriptors.get(value), position in effects.writes
        if table and (renames or writes or (table.holds_pointers and position in effects.reads)):
            forget(state, table, op)
        if (state.inputs_read or state.shared_tables) and state.d.marks[state.frame.values[value]] & FOREIGN:
            if holds_buffers(value.type) and (writes or position in effects.reads):
                forget_shared(state, op)
            elif writes or not effects.known:
                state.inputs_read.clear()


def access(state: AbstractState, op: Op, effects: Effects) -> bool:
    """Run a load or store of one element of a known buffer. False if this is none."""
    form = effects.contract.access
    if form is None:
        return False
    buffer = op.operands[form.buffer]
    table = state.frame.descriptors.get(buffer)
    value = op.results[0] if form.value is None else op.operands[form.value]
    if table is None or value.type is not buffer.type.element:
        return False
    if table.cells is None:
        is_input = effects.role is Role.LOAD and table.parameter and value.type.integer_bits
        return bool(is_input) and _read_input(state, op, form, table)
    places = _places(state, buffer, _indices(state, op, form))
    if places is None or (form.value is not None and value in state.frame.handles):
        return False
    if table.shared:
        forget_shared(state, op, table)
    d, cells = state.d, table.cells
    for key, _ in places:
        if key not in cells and (form.value is None or state.path != table.born or len(places) > 1):
            cells[key] = state.unknown(value) or FALSE
    if form.value is None:
        node = cells[places[0][0]]
        for key, where in places[1:]:
            node = d.pick(where, cells[key], node)
        state.define(value, node)
        return True
    stored = state.frame.values[value]
    forget(state, state.frame.descriptors.get(value), op)
    if table.cells is None:
        return False
    table.holds_pointers |= d.marks[stored] & POINTER > 0
    here = d.restrict(state.path, table.born)
    for key, where in places:
        cells[key] = d.pick(d.both(here, where), stored, cells.get(key, stored))
    return True


def _read_input(state: AbstractState, op: Op, form: Access, table: Descriptor) -> bool:
    assert table.parameter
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


def _places(
    state: AbstractState, buffer: Value, indices: tuple[int, ...]
) -> list[tuple[tuple[int, ...], int]] | None:
    """The cells that the indices may mean, each with its condition."""
    d, shaped = state.d, buffer.type.shaped
    if shaped.layout:
        return None  # two indices may mean one element
    numbers = tuple([d.value.get(index) for index in indices])
    if all(isinstance(number, int) for number in numbers):
        return [(tuple([number or 0 for number in numbers]), TRUE)]
    if not 0 < (shaped.element_count or 0) <= _MOST_CELLS_AT_ONCE or not shaped.element.is_buffer:
        return None
    places = []
    for key in product(*(range(size or 0) for size in shaped.shape or ())):
        where = TRUE
        for index, number in zip(indices, key):
            where = d.both(where, state.integers.apply("eq", 64, index, d.leaf(number)))
        places.append((key, where))
    return places
